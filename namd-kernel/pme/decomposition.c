#include "namd-kernel/pme/decomposition.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/parallel/pool.h"
#include "namd-kernel/domain/kd_tree.h"
#include "namd-kernel/system/nonbonded_tables.h"

#include <string.h>

enum { SHEET_TAG = 10, ROW_TAG = 12 };

/* The cardinal B-spline M_n as polynomials in t. Point j has the weight M_n(t + n - 1 - j), and (n
 * - 1) M_n(x) = x M_n-1(x) + (n - x) M_n-1(x - 1). */
static void expand_spline(int order, double spline[MD_HIGHEST_ORDER][MD_HIGHEST_ORDER])
{
    memset(spline, 0, MD_HIGHEST_ORDER * sizeof *spline);
    spline[0][0] = 1;
    for (int n = 2; n <= order; n++)
        for (int j = n - 1; j >= 0; j--)
            for (int p = n - 1; p >= 0; p--) {
                const double left = j ? spline[p][j - 1] : 0, right = spline[p][j];
                const double lower_left = p && j ? spline[p - 1][j - 1] : 0;
                const double raised = p ? lower_left - spline[p - 1][j] : 0;
                spline[p][j] = ((n - 1 - j) * left + (j + 1) * right + raised) / (n - 1);
            }
}

/* A new array of the B-spline moduli 1 / |b(m)|^2 along one axis. For an odd order b vanishes at
 * the Nyquist frequency, so that wave is left out. */
static double *spline_factors(int order, int size)
{
    double spline[MD_HIGHEST_ORDER][MD_HIGHEST_ORDER], *factors = TC_NEW(double, size);
    expand_spline(order, spline);
    for (int m = 0; m < size; m++) {
        double re = 0, im = 0;
        for (int j = 0; j < order; j++) {
            re += spline[0][j] * cos(2 * M_PI * m * j / size);
            im += spline[0][j] * sin(2 * M_PI * m * j / size);
        }
        factors[m] = order % 2 && 2 * m == size ? 0 : 1 / (re * re + im * im);
    }
    return factors;
}

typedef struct {
    const md_slabs *slabs;
    double scale, *factors[3];
    bool all_double;
} influence_job;

static void fill_influence(void *context, tc_range rows, int thread)
{
    (void)thread;
    const double negligible = 1e-22; /* its products would be slow subnormal floats */
    const influence_job *job = context;
    const md_slabs *slabs = job->slabs;
    for (size_t row = rows.begin; row < rows.end; row++)
        for (int z = 0; z < slabs->row_length; z++) {
            const int point[3] = {(int)(row % slabs->size[0]),
                                  slabs->first_y + (int)(row / slabs->size[0]), z};
            md_vector wave;
            md_wave_vector(slabs, point, wave);
            const double m2 = md_dot(wave, wave), gaussian = exp(-slabs->damping * m2);
            double value = m2 > 0 && gaussian > negligible ? job->scale * gaussian / m2 : 0;
            for (int axis = 0; axis < 3; axis++)
                value *= job->factors[axis][point[axis]];
            md_store_real(slabs->influence, row * slabs->row_length + z, value, job->all_double);
        }
}

static tc_range part_of(int size, int rank)
{
    return tc_split_evenly(size, tc_rank_count(), rank);
}

static void plan_rows(md_slabs *slabs, bool all_double, tc_memory_space space)
{
    const size_t row_bytes = 2 * md_real_bytes(all_double) * slabs->row_length;
    tc_channel *channels = TC_NEW(tc_channel, tc_rank_count());
    slabs->row_places = TC_NEW(md_row_place, slabs->size[1]);
    for (int rank = 0; rank < tc_rank_count(); rank++) {
        const tc_range xs = part_of(slabs->size[0], rank), ys = part_of(slabs->size[1], rank);
        channels[rank] =
            (tc_channel){rank, rank, ROW_TAG, slabs->n_x * (ys.end - ys.begin) * row_bytes,
                         (xs.end - xs.begin) * slabs->n_y * row_bytes};
        for (size_t y = ys.begin; y < ys.end; y++)
            slabs->row_places[y] = (md_row_place){(int)(slabs->n_x * ys.begin + y - ys.begin),
                                                  (int)(ys.end - ys.begin)};
    }
    slabs->transpose = md_round_trip_create(channels, tc_rank_count(), space);
    free(channels);
}

md_slabs md_slabs_make(const md_system *system, bool all_double, tc_memory_space space)
{
    const int *size = system->pme.size;
    const tc_range xs = part_of(size[0], tc_rank()), ys = part_of(size[1], tc_rank());
    md_slabs slabs = {.size = {size[0], size[1], size[2]},
                      .row_length = size[2] / 2 + 1,
                      .n_x = (int)(xs.end - xs.begin),
                      .first_y = (int)ys.begin,
                      .n_y = (int)(ys.end - ys.begin),
                      .damping = pow(M_PI / system->model.beta, 2)};
    memcpy(slabs.reciprocal, system->cell.reciprocal, sizeof slabs.reciprocal);
    plan_rows(&slabs, all_double, space);

    const size_t n_rows = (size_t)slabs.n_y * size[0];
    influence_job job = {&slabs, system->model.coulomb / (M_PI * md_cell_volume(&system->cell)),
                         .all_double = all_double};
    for (int axis = 0; axis < 3; axis++)
        job.factors[axis] = spline_factors(system->pme.order, size[axis]);
    slabs.influence = tc_allocate(n_rows * slabs.row_length, md_real_bytes(all_double));
    tc_pool_for(n_rows, fill_influence, &job);
    for (int axis = 0; axis < 3; axis++)
        free(job.factors[axis]);
    return slabs;
}

void md_slabs_free(md_slabs *slabs)
{
    md_round_trip_destroy(&slabs->transpose);
    free(slabs->row_places);
    free(slabs->influence);
}

md_brick md_whole_brick(const md_system *system)
{
    const md_cell *cell = &system->cell;
    md_brick brick = {.order = system->pme.order};
    expand_spline(brick.order, brick.spline);
    for (int axis = 0; axis < 3; axis++) {
        const int size = brick.size[axis] = system->pme.size[axis];
        for (int k = 0; k < 3; k++)
            brick.to_grid[axis][k] = size * cell->reciprocal[axis][k];
        brick.offset[axis] = -md_dot(brick.to_grid[axis], cell->origin);
        brick.lowest[axis] = brick.order - 1;
        brick.extent[axis] = size;
    }
    return brick;
}

md_brick md_brick_around(const md_system *system, const md_atoms *home, double margin)
{
    const md_cell *cell = &system->cell;
    md_brick brick = md_whole_brick(system);
    memset(brick.extent, 0, sizeof brick.extent);
    md_box box = md_box_empty();
    for (int atom = 0; atom < home->count; atom++) {
        md_vector u;
        for (int axis = 0; axis < 3; axis++)
            u[axis] = md_dot(brick.to_grid[axis], home->position[atom]) + brick.offset[axis];
        md_box_include(&box, u, u);
    }
    for (int axis = 0; axis < 3 && home->count; axis++) {
        const double padding = margin * brick.size[axis] / cell->width[axis] + 1e-6;
        brick.lowest[axis] = (int)floor(box.low[axis] - padding);
        const int n_starts = (int)floor(box.high[axis] + padding) - brick.lowest[axis] + 1;
        brick.extent[axis] = TC_MIN(n_starts, brick.size[axis]) - 1 +
                             (axis == 2 ? md_stencil_width(brick.order) : brick.order);
    }
    return brick;
}

/* A brick's place on the grid, as doubles for the sake of tc_allreduce_sum(). */
typedef struct {
    double corner[3], extent[3];
} brick_bounds;

typedef struct {
    int *owner; /* of each x */
    tc_channel *channels;
    md_sheet *sheets; /* in the order of arrival */
    size_t n_channels, n_sheets, channel_capacity, sheet_capacity, n_reals;
} sheet_plan;

/* The sheets that follow one another to the same rank share a message, for which this adds a
 * channel, or lengthens the last one. Returns that channel. */
static tc_channel *channel_for(sheet_plan *plan, int peer, bool continues)
{
    if (!continues) {
        plan->channels = tc_reserve(plan->channels, &plan->channel_capacity, plan->n_channels + 1,
                                    sizeof(tc_channel));
        plan->channels[plan->n_channels++] = (tc_channel){peer, peer, SHEET_TAG, 0, 0};
    }
    return &plan->channels[plan->n_channels - 1];
}

/* Plan the sheets that `sender` sends here, and if that is this rank, all that it sends. */
static void plan_sheets(sheet_plan *plan, const brick_bounds *brick, int sender, int n_planes,
                        size_t bytes_per_real)
{
    const size_t area = (size_t)(brick->extent[1] * brick->extent[2]);
    for (int i = 0, last_owner = -1; i < brick->extent[0]; i++) {
        const int x = ((int)brick->corner[0] + i) % n_planes, owner = plan->owner[x];
        const bool sends = sender == tc_rank(), receives = owner == tc_rank();
        const bool continues = owner == last_owner;
        last_owner = owner;
        if (!sends && !receives)
            continue;
        tc_channel *channel = channel_for(plan, sends ? owner : sender, continues);
        channel->send_bytes += sends * area * bytes_per_real;
        channel->receive_bytes += receives * area * bytes_per_real;
        if (!receives)
            continue;
        plan->sheets =
            tc_reserve(plan->sheets, &plan->sheet_capacity, plan->n_sheets + 1, sizeof(md_sheet));
        plan->sheets[plan->n_sheets++] = (md_sheet){plan->n_reals,
                                                    x - (int)part_of(n_planes, owner).begin,
                                                    {(int)brick->corner[1], (int)brick->corner[2]},
                                                    {(int)brick->extent[1], (int)brick->extent[2]}};
        plan->n_reals += area;
    }
}

static void sort_sheets(md_bricks *bricks, const sheet_plan *plan, int n_planes)
{
    bricks->n_sheets = (int)plan->n_sheets;
    bricks->sheets = TC_NEW(md_sheet, plan->n_sheets);
    int *first = bricks->plane_first = TC_NEW(int, n_planes + 1);
    for (size_t s = 0; s < plan->n_sheets; s++)
        first[plan->sheets[s].plane]++;
    for (int plane = 0; plane < n_planes; plane++)
        first[plane + 1] += first[plane];
    for (size_t s = plan->n_sheets; s-- > 0;)
        bricks->sheets[--first[plan->sheets[s].plane]] = plan->sheets[s];
}

int *md_plane_owners(int n_planes, int n_ranks)
{
    int *owners = TC_NEW(int, n_planes);
    for (int rank = 0; rank < n_ranks; rank++) {
        const tc_range slab = tc_split_evenly(n_planes, n_ranks, rank);
        for (size_t x = slab.begin; x < slab.end; x++)
            owners[x] = rank;
    }
    return owners;
}

md_bricks md_bricks_make(const md_system *system, const md_atoms *home, double margin,
                         bool all_double, tc_memory_space space)
{
    const int *size = system->pme.size;
    md_bricks bricks = {.brick = md_brick_around(system, home, margin)};
    brick_bounds *all = TC_NEW(brick_bounds, tc_rank_count());
    for (int axis = 0; axis < 3; axis++) {
        all[tc_rank()].corner[axis] = md_brick_corner(&bricks.brick, axis);
        all[tc_rank()].extent[axis] = bricks.brick.extent[axis];
    }
    tc_allreduce_sum((double *)all, 6 * (size_t)tc_rank_count());

    sheet_plan plan = {.owner = md_plane_owners(size[0], tc_rank_count())};
    for (int rank = 0; rank < tc_rank_count(); rank++)
        plan_sheets(&plan, &all[rank], rank, size[0], md_real_bytes(all_double));
    bricks.round_trip = md_round_trip_create(plan.channels, (int)plan.n_channels, space);
    sort_sheets(&bricks, &plan, size[0]);
    free(plan.owner);
    free(plan.channels);
    free(plan.sheets);
    free(all);
    return bricks;
}

void md_bricks_free(md_bricks *bricks)
{
    md_round_trip_destroy(&bricks->round_trip);
    free(bricks->sheets);
    free(bricks->plane_first);
}

/* Flops: 2 per point of a stencil to spread and 4 to gather; 2.5 N log2 N for each real transform.
 * Bytes: 88 per atom; the brick and the slab each pass through memory about six times. */
void md_pme_count_work(const md_slabs *slabs, const md_brick *brick, int n_atoms, bool all_double)
{
    const double plane = (double)slabs->size[1] * slabs->size[2], slab = plane * slabs->n_x;
    const double points = (double)brick->extent[0] * brick->extent[1] * brick->extent[2];
    tc_timer_count("pme",
                   6 * pow(brick->order, 3) * n_atoms + 5 * slab * log2(plane * slabs->size[0]),
                   88.0 * n_atoms + 6 * (double)md_real_bytes(all_double) * (points + slab));
}
