/* stencil.h: the neighbour tables and the halo exchange of a set of hops, in one precision. */
#ifndef LQ_STENCIL_H
#define LQ_STENCIL_H

#include "lqcd/workspace.h"

/* The distance is odd, so that a hop changes the parity, and at most LQ_REACH either way. */
typedef struct {
    int mu, distance;
} lq_hop;

typedef struct lq_stencil lq_stencil;

/* Collective. */
lq_stencil *lq_stencil_create(const lq_workspace *space, lq_precision precision,
                              const lq_hop hops[], int n_hops);
void lq_stencil_destroy(lq_stencil *stencil);

/* Start to fetch the halo of a field, and return the view of it from the slots of `parity`, which
 * is not the field's. Before lq_stencil_end() only the interior slots may use it. Collective. */
lq_view lq_stencil_begin(lq_stencil *stencil, const void *field, int parity);
void lq_stencil_end(lq_stencil *stencil);

/* NULL if the hops stay on this rank. */
tc_exchange *lq_stencil_exchange(const lq_stencil *stencil);

#endif
