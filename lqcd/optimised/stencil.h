/* stencil.h: the neighbour tables and the halo exchange of a set of hops, in one precision. */
#ifndef LQ_STENCIL_H
#define LQ_STENCIL_H

#include "lqcd/lattice/blocks.h"
#include "lqcd/optimised/workspace.h"

typedef struct {
    const lq_hop *hops; /* of odd lengths up to LQ_REACH */
    int n_hops;
    int n_matrices;          /* of the fields that it serves */
    const lq_blocks *blocks; /* if given, no halo: a hop that leaves its block reads zero */
} lq_stencil_shape;

typedef struct lq_stencil lq_stencil;

/* Collective. */
lq_stencil *lq_stencil_create(const lq_workspace *space, lq_precision precision,
                              const lq_stencil_shape *shape);
void lq_stencil_destroy(lq_stencil *stencil);

/* Start to fetch halos. field[p] is what the slots of parity p look at, or NULL; view[p] becomes
 * their view of it. The halos of two fields travel in the same messages. Returns the exchange under
 * way, or NULL if the hops stay on this rank. Before lq_stencil_end() only the interior slots may
 * use a view. Collective. */
tc_exchange *lq_stencil_begin(lq_stencil *stencil, const void *const field[2], lq_view view[2]);
void lq_stencil_end(lq_stencil *stencil);

#endif
