/* ghosts.h: the reference path's fields of matrices, with ghost layers along the axes that are cut
 * between ranks. It calls MPI itself, so that it shares no exchange with the runs that it checks.
 */
#ifndef LQ_REFERENCE_GHOSTS_H
#define LQ_REFERENCE_GHOSTS_H

#include "lqcd/lattice/colour_matrix.h"
#include "lqcd/lattice/lattice.h"

typedef struct {
    const lq_lattice *lattice;
    int depth[LQ_DIMS], width[LQ_DIMS]; /* the ghost layers on each side, and all layers */
    size_t step[LQ_DIMS], n_cells;
    size_t *cell; /* of each site; free it with free() */
} lq_reference_ghosts;

lq_reference_ghosts lq_reference_ghosts_make(const lq_lattice *lattice, int depth);

/* The cell that lies `distance` further along mu, which is at most the depth outside the box. */
static inline size_t lq_across(const lq_reference_ghosts *ghosts, size_t cell, int mu, int distance)
{
    const int x = (int)(cell / ghosts->step[mu] % (size_t)ghosts->width[mu]);
    return cell + (size_t)(lq_wrap(x + distance, ghosts->width[mu]) - x) * ghosts->step[mu];
}

/* Bring the ghosts of a field of n_cells matrices up to date. Collective. */
void lq_reference_ghosts_fill(const lq_reference_ghosts *ghosts, lq_matrix field[]);

/* Add up over all ranks, in place. Collective. */
void lq_reference_sum(double values[], int count);

#endif
