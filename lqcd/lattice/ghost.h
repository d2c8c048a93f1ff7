/* ghost.h: host fields of matrices with a rim of copies around this rank's box, so that the
 * neighbour of cell c in direction mu is simply cell c + step[mu]. */
#ifndef LQ_GHOST_H
#define LQ_GHOST_H

#include "lqcd/lattice/colour_matrix.h"
#include "lqcd/lattice/gather.h"

typedef struct {
    ptrdiff_t step[LQ_DIMS];
    size_t n_cells;
    size_t *cell; /* of each site */

    size_t n_wrapped, n_remote; /* rim cells whose originals are on this rank, and on others */
    size_t *wrapped, *original, *remote;
    lq_route route;
    tc_exchange *exchange;
} lq_padding;

/* The rim is `depth` cells deep. It covers the faces, and the edges between two. Collective. */
lq_padding lq_padding_make(const lq_lattice *lattice, int depth);
void lq_padding_free(lq_padding *padding);

/* Bring the rim of a field of n_cells matrices up to date. Collective. */
void lq_padding_fill(const lq_padding *padding, lq_matrix field[]);

#endif
