/* gather.h: the messages that bring a rank the sites it wants, whoever holds them. */
#ifndef LQ_GATHER_H
#define LQ_GATHER_H

#include "common/parallel/exchange.h"
#include "lqcd/lattice/lattice.h"

typedef struct {
    size_t n_sent;
    size_t *sent;    /* the local sites to pack, in the order of the send buffer */
    size_t *arrival; /* where each wanted site lies in the receive buffer, counted in sites */
    int n_channels;
    tc_channel *channels; /* with sizes counted in sites */
} lq_gather;

/* `wanted` holds global site numbers; those of one owner arrive in the order given. Collective. */
lq_gather lq_gather_plan(const lq_lattice *lattice, const int64_t wanted[], size_t n_wanted);
void lq_gather_free(lq_gather *gather);

/* An exchange of these sites, or NULL if this rank neither sends nor receives. */
tc_exchange *lq_gather_exchange(const lq_gather *gather, size_t site_bytes, tc_memory_space space);

#endif
