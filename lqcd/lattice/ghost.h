/* ghost.h: host fields of matrices with ghost layers, copies of the neighbouring sites around this
 * rank's box. The neighbour of cell c in direction mu is then simply cell c + step[mu]. */
#ifndef LQ_GHOST_H
#define LQ_GHOST_H

#include "lqcd/lattice/colour_matrix.h"
#include "lqcd/lattice/gather.h"

typedef struct {
    ptrdiff_t step[LQ_DIMS];
    size_t n_cells;
    size_t *cell; /* of each site */

    size_t n_wrapped, n_remote; /* ghost cells whose originals are on this rank, and on others */
    size_t *wrapped, *original, *remote;
    lq_gather gather;
    tc_exchange *exchange;
} lq_ghosts;

/* There are `depth` ghost layers. They cover the faces, and the edges between two. Collective. */
lq_ghosts lq_ghosts_make(const lq_lattice *lattice, int depth);
void lq_ghosts_free(lq_ghosts *ghosts);

/* Bring the ghosts of a field of n_cells matrices up to date. Collective. */
void lq_ghosts_fill(const lq_ghosts *ghosts, lq_matrix field[]);

#endif
