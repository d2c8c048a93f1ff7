#include "common/parallel/grid.h"

#include <math.h>
#include <string.h>

typedef struct {
    int n_axes, granule;
    const double *extents;
    int trial[TC_GRID_MAX_AXES], best[TC_GRID_MAX_AXES];
    double least_surface;
} shape_search;

/* The surface-to-volume ratio of a part, up to a factor. An axis with one rank has no surface. */
static double cut_surface(const shape_search *search)
{
    double surface = 0;
    for (int axis = 0; axis < search->n_axes; axis++)
        if (search->trial[axis] > 1)
            surface += search->trial[axis] / search->extents[axis];
    return surface;
}

static void try_shapes(shape_search *search, int axis, int ranks_left)
{
    if (axis == search->n_axes || axis == TC_GRID_MAX_AXES) {
        const double surface = cut_surface(search);
        if (ranks_left == 1 && surface < search->least_surface * (1 - 1e-12)) {
            search->least_surface = surface;
            memcpy(search->best, search->trial, sizeof search->best);
        }
        return;
    }
    for (int parts = 1; parts <= ranks_left; parts++) {
        if (ranks_left % parts)
            continue;
        if (search->granule > 0 && fmod(search->extents[axis], parts * search->granule) != 0)
            continue;
        search->trial[axis] = parts;
        try_shapes(search, axis + 1, ranks_left / parts);
    }
}

bool tc_grid_best_shape(int n_axes, const double extents[], int granule, int n_ranks, int shape[])
{
    shape_search search = {
        .n_axes = n_axes, .granule = granule, .extents = extents, .least_surface = INFINITY};
    try_shapes(&search, 0, n_ranks);
    memcpy(shape, search.best, n_axes * sizeof *shape);
    return isfinite(search.least_surface);
}

tc_grid tc_grid_make(int n_axes, const int shape[], int rank)
{
    tc_grid grid = {.n_axes = n_axes};
    for (int axis = 0; axis < n_axes; axis++) {
        grid.shape[axis] = shape[axis];
        grid.coordinates[axis] = rank % shape[axis];
        rank /= shape[axis];
    }
    return grid;
}

int tc_grid_rank_at(const tc_grid *grid, const int coordinates[])
{
    int rank = 0;
    for (int axis = grid->n_axes - 1; axis >= 0; axis--) {
        const int n = grid->shape[axis];
        rank = rank * n + (coordinates[axis] % n + n) % n;
    }
    return rank;
}

int tc_grid_neighbour(const tc_grid *grid, int axis, int steps)
{
    tc_grid moved = *grid;
    moved.coordinates[axis] += steps;
    return tc_grid_rank_at(grid, moved.coordinates);
}
