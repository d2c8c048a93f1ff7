/* grid.h: the ranks as a periodic grid of up to four dimensions; axis 0 runs fastest. */
#ifndef TC_GRID_H
#define TC_GRID_H

#include "common/base/compiler.h"

TC_BEGIN_DECLARATIONS

enum { TC_GRID_MAX_AXES = 4 };

typedef struct {
    int n_axes;
    int shape[TC_GRID_MAX_AXES];       /* ranks along each axis */
    int coordinates[TC_GRID_MAX_AXES]; /* of this rank */
} tc_grid;

/* Find the shape that cuts a box into `n_ranks` equal parts with the least cut surface; ties go to
 * cutting the later axes. If `granule` is positive, each part's extents must be multiples of it.
 * Returns false if no shape will do. */
bool tc_grid_best_shape(int n_axes, const double extents[], int granule, int n_ranks, int shape[]);

/* The grid as `rank` sees it. */
tc_grid tc_grid_make(int n_axes, const int shape[], int rank);

/* The rank at these coordinates, which wrap around. */
int tc_grid_rank_at(const tc_grid *grid, const int coordinates[]);

/* The rank `steps` away along `axis`; steps may be negative. */
int tc_grid_neighbour(const tc_grid *grid, int axis, int steps);

TC_END_DECLARATIONS

#endif
