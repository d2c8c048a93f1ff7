#include "lqcd/reference/ghosts.h"

#include "common/base/memory.h"

#include <mpi.h>

lq_reference_ghosts lq_reference_ghosts_make(const lq_lattice *lattice, int depth)
{
    lq_reference_ghosts ghosts = {lattice, .n_cells = lattice->n_sites ? 1 : 0,
                                  .cell = TC_NEW(size_t, lattice->n_sites)};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        ghosts.depth[mu] = lattice->grid.shape[mu] > 1 && lattice->n_sites ? depth : 0;
        ghosts.width[mu] = lattice->local[mu] + 2 * ghosts.depth[mu];
        ghosts.step[mu] = ghosts.n_cells;
        ghosts.n_cells *= (size_t)ghosts.width[mu];
    }
    for (size_t site = 0; site < lattice->n_sites; site++) {
        const lq_point point = lq_point_of(lattice, site);
        for (int mu = 0; mu < LQ_DIMS; mu++)
            ghosts.cell[site] += (size_t)(point.x[mu] + ghosts.depth[mu]) * ghosts.step[mu];
    }
    return ghosts;
}

/* Send layer `from` to the next rank in the sense +-1 along mu, which takes it as its layer `to`.
 */
static void pass_layer(const lq_reference_ghosts *ghosts, lq_matrix field[], int mu, int sense,
                       int from, int to)
{
    const tc_grid *grid = &ghosts->lattice->grid;
    const size_t run = ghosts->step[mu], period = run * (size_t)ghosts->width[mu];
    MPI_Datatype layer;
    MPI_Type_create_hvector((int)(ghosts->n_cells / period),
                            (int)(run * sizeof *field / sizeof(double)),
                            (MPI_Aint)(period * sizeof *field), MPI_DOUBLE, &layer);
    MPI_Type_commit(&layer);
    MPI_Sendrecv(field + (size_t)from * run, 1, layer, tc_grid_neighbour(grid, mu, sense), 0,
                 field + (size_t)to * run, 1, layer, tc_grid_neighbour(grid, mu, -sense), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&layer);
}

/* Ghosts that have arrived are passed on, which serves edges, corners and thin boxes. */
void lq_reference_ghosts_fill(const lq_reference_ghosts *ghosts, lq_matrix field[])
{
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        const int first = ghosts->depth[mu], last = first + ghosts->lattice->local[mu] - 1;
        for (int d = 0; d < ghosts->depth[mu]; d++) {
            pass_layer(ghosts, field, mu, 1, last - d, first - 1 - d);
            pass_layer(ghosts, field, mu, -1, first + d, last + 1 + d);
        }
    }
}

void lq_reference_sum(double values[], int count)
{
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}
