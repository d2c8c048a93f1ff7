#include "lqcd/lattice/lattice.h"

#include "common/base/fail.h"
#include "common/parallel/split.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Sites of one rank are counted in 32 bits. */
#define MAX_LOCAL_SITES 0x1p28
/* What a site on a cut face costs, beyond the work on it. */
#define FACE_WEIGHT 0.25

bool lq_extent_is_valid(long extent)
{
    return extent >= 2 && extent <= LQ_MAX_EXTENT && extent % 2 == 0;
}

/* The pairs of layers of the rank at `position` along axis mu. */
static tc_range pairs_at(const lq_lattice *lattice, int mu, int position)
{
    return tc_split_evenly((size_t)lattice->extent[mu] / 2, lattice->grid.shape[mu], position);
}

/* The sites of the largest box, and `face_weight` times those on its cut faces. */
static double largest_box(const int extent[], const int shape[], double face_weight)
{
    double volume = 1, faces_per_site = 0;
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        const int local = 2 * TC_CEIL_DIV(extent[mu] / 2, shape[mu]);
        volume *= local;
        faces_per_site += shape[mu] > 1 ? 2.0 / local : 0;
    }
    return volume * (1 + face_weight * faces_per_site);
}

/* Where no grid gives equal boxes: the one with the lightest largest box, on any number of ranks
 * up to n_ranks. */
static void best_uneven_shape(const int extent[], int n_ranks, int best[])
{
    double least = INFINITY;
    int s[LQ_DIMS];
    for (s[0] = 1; s[0] <= TC_MIN(extent[0] / 2, n_ranks); s[0]++)
        for (s[1] = 1; s[1] <= TC_MIN(extent[1] / 2, n_ranks / s[0]); s[1]++)
            for (s[2] = 1; s[2] <= TC_MIN(extent[2] / 2, n_ranks / (s[0] * s[1])); s[2]++) {
                s[3] = TC_MIN(extent[3] / 2, n_ranks / (s[0] * s[1] * s[2]));
                const double cost = largest_box(extent, s, FACE_WEIGHT);
                if (cost < least) {
                    least = cost;
                    memcpy(best, s, sizeof s);
                }
            }
}

static void choose_shape(const int extent[], int n_ranks, int shape[])
{
    const double lengths[LQ_DIMS] = {extent[0], extent[1], extent[2], extent[3]};
    if (!tc_grid_best_shape(LQ_DIMS, lengths, 2, n_ranks, shape))
        best_uneven_shape(extent, n_ranks, shape);
}

static void accept_shape(const int extent[], const long given[], int n_ranks, int shape[])
{
    int best[LQ_DIMS];
    choose_shape(extent, n_ranks, best);
    const double needed = (double)given[0] * given[1] * given[2] * given[3];
    if (needed != n_ranks)
        tc_fail(TC_EXIT_BAD_INPUT, "--grid %ld,%ld,%ld,%ld needs %.0f ranks, but the job has %d",
                given[0], given[1], given[2], given[3], needed, n_ranks);
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        if (2 * given[mu] > extent[mu])
            tc_fail(TC_EXIT_BAD_INPUT,
                    "cannot split the %s lattice over --grid %ld,%ld,%ld,%ld\n"
                    "  each rank needs 2 layers in %c; without --grid it would be %d,%d,%d,%d",
                    lq_size_of(extent).text, given[0], given[1], given[2], given[3],
                    lq_axis_name(mu), best[0], best[1], best[2], best[3]);
        shape[mu] = (int)given[mu];
    }
}

lq_lattice lq_lattice_share(const int extent[LQ_DIMS], const long shape[LQ_DIMS], int n_ranks,
                            int rank)
{
    int used[LQ_DIMS];
    if (shape)
        accept_shape(extent, shape, n_ranks, used);
    else
        choose_shape(extent, n_ranks, used);
    if (largest_box(extent, used, 0) > MAX_LOCAL_SITES)
        tc_fail(TC_EXIT_BAD_INPUT, "the %s lattice needs more ranks: one holds at most %.0f sites",
                lq_size_of(extent).text, MAX_LOCAL_SITES);

    lq_lattice whole = {.grid = tc_grid_make(LQ_DIMS, used, 0)};
    memcpy(whole.extent, extent, sizeof whole.extent);
    if (lq_ranks_used(&whole) < n_ranks)
        tc_warn("the %s lattice is split over only %d of the %d ranks", lq_size_of(extent).text,
                lq_ranks_used(&whole), n_ranks);
    return lq_lattice_of_rank(&whole, rank);
}

int lq_ranks_used(const lq_lattice *lattice)
{
    const int *shape = lattice->grid.shape;
    return shape[0] * shape[1] * shape[2] * shape[3];
}

lq_lattice lq_lattice_of_rank(const lq_lattice *of_any, int rank)
{
    const bool idle = rank >= lq_ranks_used(of_any);
    lq_lattice lattice = {.grid = tc_grid_make(LQ_DIMS, of_any->grid.shape, idle ? 0 : rank),
                          .n_sites = 1};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        lattice.extent[mu] = of_any->extent[mu];
        const tc_range pairs = pairs_at(&lattice, mu, lattice.grid.coordinates[mu]);
        lattice.origin[mu] = 2 * (int)pairs.begin;
        lattice.local[mu] = idle ? 0 : 2 * (int)(pairs.end - pairs.begin);
        lattice.n_sites *= (size_t)lattice.local[mu];
    }
    return lattice;
}

lq_size lq_size_of(const int extent[LQ_DIMS])
{
    lq_size size;
    snprintf(size.text, sizeof size.text, "%dx%dx%dx%d", extent[0], extent[1], extent[2],
             extent[3]);
    return size;
}

int64_t lq_global_volume(const lq_lattice *lattice)
{
    const int *extent = lattice->extent;
    return (int64_t)extent[0] * extent[1] * extent[2] * extent[3];
}

static lq_point point_in(const int extent[], size_t number)
{
    lq_point point;
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        point.x[mu] = (int)(number % (size_t)extent[mu]);
        number /= (size_t)extent[mu];
    }
    return point;
}

lq_point lq_point_of(const lq_lattice *lattice, size_t site)
{
    return point_in(lattice->local, site);
}

size_t lq_site_at(const lq_lattice *lattice, lq_point point)
{
    size_t site = 0;
    for (int mu = LQ_DIMS - 1; mu >= 0; mu--)
        site = site * (size_t)lattice->local[mu] + (size_t)point.x[mu];
    return site;
}

int64_t lq_global_number(const lq_lattice *lattice, lq_point point)
{
    int64_t number = 0;
    for (int mu = LQ_DIMS - 1; mu >= 0; mu--) {
        const int extent = lattice->extent[mu];
        number = number * extent + lq_wrap(lattice->origin[mu] + point.x[mu], extent);
    }
    return number;
}

int lq_owner(const lq_lattice *lattice, int64_t global_number)
{
    const lq_point point = point_in(lattice->extent, (size_t)global_number);
    int position[LQ_DIMS] = {0};
    for (int mu = 0; mu < LQ_DIMS; mu++)
        while (pairs_at(lattice, mu, position[mu]).end <= (size_t)point.x[mu] / 2)
            position[mu]++;
    return tc_grid_rank_at(&lattice->grid, position);
}

size_t lq_local_site(const lq_lattice *lattice, int64_t global_number)
{
    lq_point point = point_in(lattice->extent, (size_t)global_number);
    for (int mu = 0; mu < LQ_DIMS; mu++)
        point.x[mu] -= lattice->origin[mu];
    return lq_site_at(lattice, point);
}
