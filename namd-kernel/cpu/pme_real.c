/* PME on the CPU. A thread takes whole planes through every stage, so they stay in its cache, and
 * no two threads write the same point. The work is counted in md_pme_count_work(). */
#include "common/base/memory.h"
#include "common/parallel/pool.h"
#include "common/simd/real.h"
#include "namd-kernel/pme/solver.h"

#include <fftw3.h>
#include <string.h>

#if TC_REAL_BITS == 32
#define FFTW(name) fftwf_##name
#else
#define FFTW(name) fftw_##name
#endif
typedef FFTW(complex) wave;
enum { FORWARDS, BACKWARDS };

/* Four points of a stencil along z. */
typedef real quad __attribute__((vector_size(4 * sizeof(real)), aligned(sizeof(real)), may_alias));
enum { MAX_QUADS = MD_HIGHEST_ORDER / 4 };

typedef struct {
    real t[3], charge;
    int start[3];
} stencil;

typedef struct {
    _Alignas(64) real *plane;
    wave *rows, *transformed; /* the rows lie `pitch` apart */
    double energy, virial[MD_N_VIRIAL];
} workspace;

typedef struct {
    const md_system *system;
    md_slabs slabs;
    md_bricks bricks;
    quad spline[MD_HIGHEST_ORDER][MAX_QUADS];
    FFTW(plan) along[3][2]; /* by axis and way */
    int pitch;
    workspace *workspaces;
    stencil *stencils;
    size_t *bounds; /* of the planes of the brick that each thread spreads on */
    const md_local_atoms *local;
    bool with_energies;
} solver;

/* FFTW_ESTIMATE, since measured plans would differ from run to run, and with them the last digits.
 * Estimated plans are much faster out of place. */
static void make_plans(solver *s)
{
    const workspace *w = s->workspaces;
    const int *size = s->slabs.size, pitch = s->pitch;
    for (int axis = 0; axis < 2; axis++)
        for (int way = FORWARDS; way <= BACKWARDS; way++)
            s->along[axis][way] = FFTW(plan_many_dft)(
                1, size + axis, pitch, w->rows, NULL, pitch, 1, w->transformed, NULL, pitch, 1,
                way == FORWARDS ? FFTW_FORWARD : FFTW_BACKWARD, FFTW_ESTIMATE);
    s->along[2][FORWARDS] = FFTW(plan_many_dft_r2c)(
        1, size + 2, size[1], w->plane, NULL, 1, size[2], w->rows, NULL, 1, pitch, FFTW_ESTIMATE);
    s->along[2][BACKWARDS] = FFTW(plan_many_dft_c2r)(1, size + 2, size[1], w->rows, NULL, 1, pitch,
                                                     w->plane, NULL, 1, size[2], FFTW_ESTIMATE);
}

static void *create(const md_system *system, tc_stream *stream)
{
    (void)stream;
    solver *s = TC_NEW(solver, 1);
    s->system = system;
    s->slabs = md_slabs_make(system, TC_REAL_BITS == 64, TC_HOST_MEMORY);
    s->bounds = TC_NEW(size_t, tc_pool_size() + 1);
    s->workspaces = TC_NEW(workspace, tc_pool_size());
    const int *size = s->slabs.size;
    s->pitch = 4 * TC_CEIL_DIV(s->slabs.row_length, 4); /* whole vectors for FFTW */
    for (workspace *w = s->workspaces; w < s->workspaces + tc_pool_size(); w++) {
        w->plane = TC_NEW(real, (size_t)size[1] * size[2]);
        w->rows = TC_NEW(wave, (size_t)TC_MAX(size[0], size[1]) * s->pitch);
        w->transformed = TC_NEW(wave, (size_t)TC_MAX(size[0], size[1]) * s->pitch);
    }
    make_plans(s);
    return s;
}

static void load(void *context, const md_atoms *home, double margin)
{
    solver *s = context;
    md_bricks_free(&s->bricks);
    free(s->stencils);
    s->bricks = md_bricks_make(s->system, home, margin, TC_REAL_BITS == 64, TC_HOST_MEMORY);
    s->stencils = TC_NEW(stencil, home->count);
    const md_brick *brick = &s->bricks.brick;
    for (int p = 0; p < MD_HIGHEST_ORDER; p++)
        for (int j = 0; j < MD_HIGHEST_ORDER; j++)
            s->spline[p][j / 4][j % 4] = (real)brick->spline[p][j];

    double *costs = TC_NEW(double, brick->extent[0]), t;
    for (int atom = 0; atom < home->count; atom++)
        costs[md_stencil_start(brick, home->position[atom], 0, &t) + brick->order / 2]++;
    tc_split_in_order(costs, brick->extent[0], tc_pool_size(), s->bounds);
    free(costs);
}

static void destroy(void *context)
{
    solver *s = context;
    for (int axis = 0; axis < 3; axis++)
        for (int way = FORWARDS; way <= BACKWARDS; way++)
            FFTW(destroy_plan)(s->along[axis][way]);
    for (workspace *w = s->workspaces; w < s->workspaces + tc_pool_size(); w++) {
        free(w->plane);
        free(w->rows);
        free(w->transformed);
    }
    md_bricks_free(&s->bricks);
    md_slabs_free(&s->slabs);
    free(s->workspaces);
    free(s->stencils);
    free(s->bounds);
    free(s);
}

/* ---- Between the atoms and the brick */

static void find_stencils(void *context, tc_range atoms, int thread)
{
    (void)thread;
    const solver *s = context;
    const md_brick brick = s->bricks.brick;
    for (size_t atom = atoms.begin; atom < atoms.end; atom++) {
        stencil *found = &s->stencils[atom];
        found->charge = (real)s->local->charge[atom];
        for (int axis = 0; axis < 3; axis++) {
            double t;
            found->start[axis] = md_stencil_start(&brick, s->local->position[atom], axis, &t);
            found->t[axis] = (real)t;
        }
    }
}

/* The weights along one axis, and their derivatives by u. */
typedef struct {
    quad weight[MAX_QUADS], derivative[MAX_QUADS];
} weights;

TC_INLINE weights weights_at(int order, const solver *s, real t)
{
    weights w;
    for (int q = 0; q < md_stencil_width(order) / 4; q++) {
        w.weight[q] = s->spline[order - 1][q];
        w.derivative[q] = (quad){0};
        for (int p = order - 2; p >= 0; p--) {
            w.derivative[q] = w.derivative[q] * t + w.weight[q];
            w.weight[q] = w.weight[q] * t + s->spline[p][q];
        }
    }
    return w;
}

TC_INLINE size_t first_point(const md_brick *brick, const stencil *atom)
{
    return ((size_t)atom->start[0] * brick->extent[1] + atom->start[1]) * brick->extent[2] +
           atom->start[2];
}

/* Prefetch the rows of a later atom's stencil. Consecutive atoms share most rows, so every third is
 * enough. */
TC_INLINE void fetch_ahead(int order, const solver *s, const real *points, size_t atom)
{
    enum { EVERY = 3, AHEAD = 12 };
    const md_brick *brick = &s->bricks.brick;
    if (atom % EVERY || atom + AHEAD >= (size_t)s->local->n_atoms)
        return;
    const real *corner = points + first_point(brick, &s->stencils[atom + AHEAD]) + order - 1;
    for (size_t i = 0; i < (size_t)order; i++)
        for (int j = 0; j < order; j++)
            __builtin_prefetch(corner + (i * brick->extent[1] + j) * brick->extent[2]);
}

TC_INLINE void spread_planes(int order, const solver *s, int begin, int end)
{
    const md_brick *brick = &s->bricks.brick;
    const size_t row = brick->extent[2], area = brick->extent[1] * row;
    real *points = s->bricks.round_trip.sent;
    memset(points + begin * area, 0, (end - begin) * area * sizeof(real));
    for (const stencil *atom = s->stencils, *last = atom + s->local->n_atoms; atom < last; atom++) {
        const int first_i = begin - atom->start[0], end_i = end - atom->start[0];
        if (first_i >= order || end_i <= 0)
            continue;
        fetch_ahead(order, s, points, atom - s->stencils);
        const weights x = weights_at(order, s, atom->t[0]), y = weights_at(order, s, atom->t[1]);
        const weights z = weights_at(order, s, atom->t[2]);
        real *corner = points + first_point(brick, atom);
        for (int i = 0; i < order; i++) {
            if (i < first_i || i >= end_i)
                continue;
            for (int q = 0; q < md_stencil_width(order) / 4; q++) {
                const quad charges = atom->charge * x.weight[i / 4][i % 4] * z.weight[q];
                for (int j = 0; j < order; j++)
                    *(quad *)(corner + i * area + j * row + 4 * q) +=
                        y.weight[j / 4][j % 4] * charges;
            }
        }
    }
}

static void spread(void *context, int thread)
{
    const solver *s = context;
    const int order = s->bricks.brick.order;
    const int begin = (int)s->bounds[thread], end = (int)s->bounds[thread + 1];
    if (order == 4)
        spread_planes(4, s, begin, end);
    else if (order == 6)
        spread_planes(6, s, begin, end);
    else
        spread_planes(order, s, begin, end);
}

TC_INLINE void gather_atom(int order, const solver *s, const stencil *atom, double force[3])
{
    const md_brick *brick = &s->bricks.brick;
    const size_t row = brick->extent[2], area = brick->extent[1] * row;
    const real *corner = (const real *)s->bricks.round_trip.returned + first_point(brick, atom);
    const weights x = weights_at(order, s, atom->t[0]), y = weights_at(order, s, atom->t[1]);
    const weights z = weights_at(order, s, atom->t[2]);
    fetch_ahead(order, s, s->bricks.round_trip.returned, atom - s->stencils);
    quad by_u[3] = {{0}};
    for (int q = 0; q < md_stencil_width(order) / 4; q++) {
        quad value = {0}, by_x = {0}, by_y = {0};
        for (int i = 0; i < order; i++) {
            quad line = {0}, line_by_y = {0};
            for (int j = 0; j < order; j++) {
                const quad potential = *(const quad *)(corner + i * area + j * row + 4 * q);
                line += y.weight[j / 4][j % 4] * potential;
                line_by_y += y.derivative[j / 4][j % 4] * potential;
            }
            value += x.weight[i / 4][i % 4] * line;
            by_x += x.derivative[i / 4][i % 4] * line;
            by_y += x.weight[i / 4][i % 4] * line_by_y;
        }
        by_u[0] += by_x * z.weight[q];
        by_u[1] += by_y * z.weight[q];
        by_u[2] += value * z.derivative[q];
    }
    md_vector push;
    for (int axis = 0; axis < 3; axis++)
        push[axis] =
            -atom->charge * ((by_u[axis][0] + by_u[axis][2]) + (by_u[axis][1] + by_u[axis][3]));
    for (int k = 0; k < 3; k++)
        force[k] = push[0] * brick->to_grid[0][k] + push[1] * brick->to_grid[1][k] +
                   push[2] * brick->to_grid[2][k];
}

static void gather(void *context, tc_range atoms, int thread)
{
    (void)thread;
    const solver *s = context;
    const int order = s->bricks.brick.order;
    for (size_t atom = atoms.begin; atom < atoms.end; atom++)
        if (order == 4)
            gather_atom(4, s, &s->stencils[atom], s->local->pme_force[atom]);
        else if (order == 6)
            gather_atom(6, s, &s->stencils[atom], s->local->pme_force[atom]);
        else
            gather_atom(order, s, &s->stencils[atom], s->local->pme_force[atom]);
}

/* ---- The transforms */

/* Add a plane's sheets to it, or fill them from it. */
TC_INLINE void visit_sheets(bool adds, const solver *s, size_t plane, real *points)
{
    const md_bricks *bricks = &s->bricks;
    const int *size = s->slabs.size;
    for (int n = bricks->plane_first[plane]; n < bricks->plane_first[plane + 1]; n++) {
        const md_sheet *sheet = &bricks->sheets[n];
        real *restrict next =
            (real *)(adds ? bricks->round_trip.arrived : bricks->round_trip.sent_back) +
            sheet->first;
        for (int j = 0, y = sheet->corner[0]; j < sheet->extent[0];
             j++, y = y + 1 < size[1] ? y + 1 : 0)
            for (int left = sheet->extent[1], z = sheet->corner[1]; left > 0; z = 0) {
                real *restrict run = points + (size_t)y * size[2] + z;
                const int count = TC_MIN(left, size[2] - z);
                for (int i = 0; i < count; i++)
                    if (adds)
                        run[i] += next[i];
                    else
                        next[i] = run[i];
                next += count;
                left -= count;
            }
    }
}

static wave *row_in(const md_slabs *slabs, void *rows, size_t plane, int y)
{
    const md_row_place place = slabs->row_places[y];
    return (wave *)rows + (place.first + plane * place.stride) * slabs->row_length;
}

static void transform_planes(void *context, tc_range planes, int thread)
{
    const solver *s = context;
    const md_slabs *slabs = &s->slabs;
    const workspace *w = &s->workspaces[thread];
    for (size_t plane = planes.begin; plane < planes.end; plane++) {
        memset(w->plane, 0, (size_t)slabs->size[1] * slabs->size[2] * sizeof(real));
        visit_sheets(true, s, plane, w->plane);
        FFTW(execute_dft_r2c)(s->along[2][FORWARDS], w->plane, w->rows);
        FFTW(execute_dft)(s->along[1][FORWARDS], w->rows, w->transformed);
        for (int y = 0; y < slabs->size[1]; y++)
            memcpy(row_in(slabs, slabs->transpose.sent, plane, y), w->transformed + y * s->pitch,
                   slabs->row_length * sizeof(wave));
    }
}

static void restore_planes(void *context, tc_range planes, int thread)
{
    const solver *s = context;
    const md_slabs *slabs = &s->slabs;
    const workspace *w = &s->workspaces[thread];
    for (size_t plane = planes.begin; plane < planes.end; plane++) {
        for (int y = 0; y < slabs->size[1]; y++)
            memcpy(w->rows + y * s->pitch, row_in(slabs, slabs->transpose.returned, plane, y),
                   slabs->row_length * sizeof(wave));
        FFTW(execute_dft)(s->along[1][BACKWARDS], w->rows, w->transformed);
        FFTW(execute_dft_c2r)(s->along[2][BACKWARDS], w->transformed, w->plane);
        visit_sheets(false, s, plane, w->plane);
    }
}

static void add_energies(const solver *s, int y, const real *influence, workspace *w)
{
    const md_slabs *slabs = &s->slabs;
    double energy = 0, virial[MD_N_VIRIAL] = {0};
    for (int x = 0; x < slabs->size[0]; x++)
        for (int z = 0; z < slabs->row_length; z++) {
            const real *value = w->transformed[x * s->pitch + z];
            md_add_wave(slabs, (int[]){x, y, z},
                        *influence++ * (value[0] * value[0] + value[1] * value[1]), &energy,
                        virial);
        }
    w->energy += energy;
    for (int c = 0; c < MD_N_VIRIAL; c++)
        w->virial[c] += virial[c];
}

static void multiply_row(size_t length, const real *restrict factors, wave *restrict from,
                         wave *restrict to)
{
    for (size_t z = 0; z < length; z++)
        for (int part = 0; part < 2; part++)
            to[z][part] = factors[z] * from[z][part];
}

static void convolve(void *context, tc_range ys, int thread)
{
    const solver *s = context;
    const md_slabs *slabs = &s->slabs;
    const size_t length = slabs->row_length, n_rows = slabs->size[0];
    wave *arrived = slabs->transpose.arrived, *sent_back = slabs->transpose.sent_back;
    workspace *w = &s->workspaces[thread];
    w->energy = 0;
    memset(w->virial, 0, sizeof w->virial);
    for (size_t y = ys.begin; y < ys.end; y++) {
        const real *influence = (const real *)slabs->influence + y * n_rows * length;
        for (size_t x = 0; x < n_rows; x++)
            memcpy(w->rows + x * s->pitch, arrived + (x * slabs->n_y + y) * length,
                   length * sizeof(wave));
        FFTW(execute_dft)(s->along[0][FORWARDS], w->rows, w->transformed);
        if (s->with_energies)
            add_energies(s, slabs->first_y + (int)y, influence, w);
        for (size_t x = 0; x < n_rows; x++)
            multiply_row(length, influence + x * length, w->transformed + x * s->pitch,
                         w->rows + x * s->pitch);
        FFTW(execute_dft)(s->along[0][BACKWARDS], w->rows, w->transformed);
        for (size_t x = 0; x < n_rows; x++)
            memcpy(sent_back + (x * slabs->n_y + y) * length, w->transformed + x * s->pitch,
                   length * sizeof(wave));
    }
}

static void evaluate(void *context, const md_local_atoms *local, double energies[MD_ENERGIES_SIZE])
{
    solver *s = context;
    s->local = local;
    s->with_energies = energies;
    tc_pool_for(local->n_atoms, find_stencils, s);
    tc_pool_run(spread, s);
    md_round_trip_out(&s->bricks.round_trip, NULL);
    tc_pool_for(s->slabs.n_x, transform_planes, s);
    md_round_trip_out(&s->slabs.transpose, NULL);
    tc_pool_for(s->slabs.n_y, convolve, s);
    md_round_trip_back(&s->slabs.transpose, NULL);
    tc_pool_for(s->slabs.n_x, restore_planes, s);
    md_round_trip_back(&s->bricks.round_trip, NULL);
    tc_pool_for(local->n_atoms, gather, s);

    for (const workspace *w = s->workspaces; energies && w < s->workspaces + tc_pool_size(); w++) {
        energies[MD_ENERGY_ELEC] += w->energy;
        for (int c = 0; c < MD_N_VIRIAL; c++)
            energies[MD_VIRIAL + c] += w->virial[c];
    }
    md_pme_count_work(&s->slabs, &s->bricks.brick, local->n_atoms, TC_REAL_BITS == 64);
}

const md_pme_solver TC_REAL_NAME(md_cpu_pme) = {create, load, evaluate, destroy};
