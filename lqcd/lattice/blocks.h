/* blocks.h: the blocks of the Schwarz preconditioner. Each rank's box is cut into the same number
 * of them, in pairs of layers. An axis with a single block is not cut, and stays periodic. */
#ifndef LQ_BLOCKS_H
#define LQ_BLOCKS_H

#include "lqcd/lattice/lattice.h"

typedef struct {
    int mu, distance;
} lq_hop;

typedef struct {
    int count[LQ_DIMS]; /* along each axis of the whole lattice */
    int overlap;        /* so many layers are added on each cut face */
} lq_blocks;

/* `count` blocks without overlap, or one per rank if that is NULL. Blocks that do not fit the
 * ranks' boxes end the job as bad input. */
lq_blocks lq_blocks_make(const lq_lattice *lattice, const long count[LQ_DIMS]);

/* Whether a hop from this local point crosses a face of its block. */
bool lq_leaves_block(const lq_lattice *lattice, const lq_blocks *blocks, lq_point point,
                     lq_hop hop);

/* A box that holds this rank's blocks with their overlaps, side by side. */
lq_lattice lq_extended_box(const lq_lattice *lattice, const lq_blocks *blocks);

/* The local coordinates, perhaps outside the rank's own box, for which a point of that box stands;
 * `own` tells whether it is its block's, and not in the overlap. */
lq_point lq_original_point(const lq_lattice *box, const lq_blocks *blocks, lq_point point,
                           bool *own);

#endif
