#include "namd-kernel/domain/balance.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

enum { BINS_PER_DOMAIN = 128 };

/* Cut each of `n_lines` slabs or columns into `n_parts` of equal weight along one axis, by a
 * histogram over all ranks. On entry `owners` says which slab or column a point is in. */
static void cut_axis(md_vector places[], size_t count, double weight, int axis, int n_lines,
                     int n_parts, int owners[])
{
    double ends[2] = {-INFINITY, -INFINITY}; /* minus the lowest place, and the highest */
    for (size_t i = 0; i < count; i++) {
        ends[0] = TC_MAX(ends[0], -places[i][axis]);
        ends[1] = TC_MAX(ends[1], places[i][axis]);
    }
    tc_allreduce_max(ends, 2);
    const size_t n_bins = (size_t)BINS_PER_DOMAIN * n_parts, row = n_bins + 1;
    const double scale = (double)(n_bins - 1) / fmax(ends[0] + ends[1], 1e-9);

    double *below = TC_NEW(double, n_lines *row); /* the weight below each bin of each line */
    for (size_t i = 0; i < count; i++)
        below[owners[i] * row + (size_t)((places[i][axis] + ends[0]) * scale) + 1] += weight;
    tc_allreduce_sum(below, n_lines * row);
    for (double *line = below; line < below + n_lines * row; line += row)
        for (size_t bin = 0; bin < n_bins; bin++)
            line[bin + 1] += line[bin];

    for (size_t i = 0; i < count; i++) {
        const double *line = below + owners[i] * row, at = (places[i][axis] + ends[0]) * scale;
        const size_t bin = (size_t)at;
        const double before = line[bin] + (at - (double)bin) * (line[bin + 1] - line[bin]);
        owners[i] += n_lines * TC_MIN((int)(n_parts * before / line[n_bins]), n_parts - 1);
    }
    free(below);
}

int *md_balance(const tc_grid *grid, md_vector places[], size_t count, double weight)
{
    int *owners = TC_NEW(int, count);
    for (int axis = 0, n_lines = 1; axis < 3; n_lines *= grid->shape[axis], axis++)
        if (grid->shape[axis] > 1)
            cut_axis(places, count, weight, axis, n_lines, grid->shape[axis], owners);
    return owners;
}
