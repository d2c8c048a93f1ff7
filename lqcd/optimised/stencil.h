/* stencil.h: the neighbour tables and the halo exchange of a set of hops. */
#ifndef LQ_STENCIL_H
#define LQ_STENCIL_H

#include "lqcd/lattice/blocks.h"
#include "lqcd/optimised/workspace.h"

typedef struct {
    const lq_hop *hops; /* of odd lengths up to LQ_REACH; in each direction the longest first */
    int n_hops;
    bool wilson;                  /* its fields have four spins, and its messages two */
    lq_precision highest, lowest; /* of those fields */
    const lq_blocks *blocks;      /* if given, no halo: a hop that leaves its block reads zero */
    bool may_wait;                /* for lq_stencil_wait(), of staggered fields on a CPU */
} lq_stencil_shape;

typedef struct lq_stencil lq_stencil;

/* Collective. */
lq_stencil *lq_stencil_create(const lq_workspace *space, const lq_stencil_shape *shape);
void lq_stencil_destroy(lq_stencil *stencil);

/* The hops onto this rank's sites of one parity that come from other ranks. */
size_t lq_stencil_remote_hops(const lq_stencil *stencil);

/* Start to fetch halos. field[p] is what the slots of parity p look at, or NULL. The halos of two
 * fields travel in the same messages. Returns the exchange under way, or NULL. Collective. */
tc_exchange *lq_stencil_begin(lq_stencil *stencil, lq_precision precision,
                              const void *const field[2]);

/* The same for several fields, which the slots of the other parity look at. Each channel has one
 * message for all. The passes are those of the first field, and lq_pass_for() gives the others'. */
tc_exchange *lq_stencil_begin_multi(lq_stencil *stencil, const lq_multi_field *in);
lq_pass lq_pass_for(lq_pass first, const lq_multi_field *in, int f);

/* If the shape allows it and the round has one field, wait for all its messages now. The local pass
 * then makes all hops, and is the only one. */
void lq_stencil_wait(lq_stencil *stencil);

/* Give the next pass of each parity that has a field: the local one at once, and then each face's
 * when its message is in. Their order is fixed, so that sums keep their bits. Call it until it
 * returns false. */
bool lq_stencil_next(lq_stencil *stencil, lq_pass pass[2]);

#endif
