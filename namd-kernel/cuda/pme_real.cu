/* PME on the GPU, with cuFFT. The work is counted in md_pme_count_work(). */
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/simd/real.h"
#include "namd-kernel/cuda/totals.cuh"
#include "namd-kernel/pme/solver.h"

#include <cufft.h>

namespace
{

#if TC_REAL_BITS == 32
typedef cufftComplex wave;
constexpr cufftType TO_WAVES = CUFFT_R2C, TO_REALS = CUFFT_C2R, AMONG_WAVES = CUFFT_C2C;
constexpr auto to_waves = cufftExecR2C;
constexpr auto to_reals = cufftExecC2R;
constexpr auto among_waves = cufftExecC2C;
#else
typedef cufftDoubleComplex wave;
constexpr cufftType TO_WAVES = CUFFT_D2Z, TO_REALS = CUFFT_Z2D, AMONG_WAVES = CUFFT_Z2Z;
constexpr auto to_waves = cufftExecD2Z;
constexpr auto to_reals = cufftExecZ2D;
constexpr auto among_waves = cufftExecZ2Z;
#endif

enum { THREADS = 128 };

struct stencil_input {
    md_brick brick;
    double period[3], over_period[3]; /* the grid's size */
    real spline[MD_HIGHEST_ORDER][MD_HIGHEST_ORDER];
};

struct solver {
    const md_system *system;
    tc_stream *stream;
    md_slabs slabs, device_slabs; /* the second points to copies on the device */
    md_bricks bricks;
    stencil_input stencils;
    md_sheet *sheets;
    real *planes;
    wave *rows; /* the transformed slab; on one rank it is the transpose's buffer */
    cufftHandle planes_forward, planes_backward, along_x;
};

void check(cufftResult result)
{
    if (result != CUFFT_SUCCESS)
        tc_fail(TC_EXIT_FAILED, "cuFFT failed with status %d", (int)result);
}

/* ---- Between the atoms and the brick: `width` adjacent threads per atom, one per point along z */

struct spline_point {
    real weight, derivative;
};

template <int width>
__device__ __forceinline__ spline_point spline_at(const stencil_input &in, int j, real t)
{
    spline_point point = {in.spline[width - 1][j], 0};
    TC_UNROLL
    for (int p = width - 2; p >= 0; p--)
        point = {point.weight * t + in.spline[p][j], point.derivative * t + point.weight};
    return point;
}

/* A stencil wraps around at the brick's ends. That is right if the brick is the whole grid.
 * Otherwise it keeps accesses in bounds when a speculation meets an atom that has left the brick,
 * or whose position is not finite. */
template <int width> struct stencil {
    size_t plane[width]; /* where each begins */
    unsigned row[width]; /* this thread's point in each, within a plane */
    spline_point x[width], y[width], z;
};

__device__ __forceinline__ unsigned next_around(unsigned index, int extent)
{
    return index + 1 < (unsigned)extent ? index + 1 : 0;
}

template <int width>
__device__ __forceinline__ stencil<width> stencil_of(const stencil_input &in, const double at[3])
{
    const md_brick &brick = in.brick;
    stencil<width> s;
    real t[3];
    unsigned index[3];
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const double u = md_dot(brick.to_grid[axis], at) + brick.offset[axis], below = floor(u);
        const double start = below - brick.lowest[axis];
        const double laps = floor((start + 0.5) * in.over_period[axis]);
        t[axis] = (real)(u - below);
        const int first = __double2int_rz(start - laps * in.period[axis]);
        index[axis] = min((unsigned)first, brick.extent[axis] - 1u); /* also after a blow-up */
    }
    for (index[2] += threadIdx.x % width; index[2] >= (unsigned)brick.extent[2];)
        index[2] -= brick.extent[2];
    TC_UNROLL
    for (int j = 0; j < width; j++) {
        s.x[j] = spline_at<width>(in, j, t[0]);
        s.y[j] = spline_at<width>(in, j, t[1]);
        s.plane[j] = (size_t)index[0] * (unsigned)(brick.extent[1] * brick.extent[2]);
        s.row[j] = index[1] * brick.extent[2] + index[2];
        index[0] = next_around(index[0], brick.extent[0]);
        index[1] = next_around(index[1], brick.extent[1]);
    }
    s.z = spline_at<width>(in, (int)threadIdx.x % width, t[2]);
    return s;
}

template <int width>
__global__ void __launch_bounds__(THREADS)
    spread(const __grid_constant__ stencil_input in, const md_local_atoms local, real *points)
{
    const size_t atom = tc_thread_index() / width;
    if (atom >= (size_t)local.n_atoms || (int)threadIdx.x % width >= in.brick.order)
        return;
    const stencil<width> s = stencil_of<width>(in, local.position[atom]);
    const real charge = (real)local.charge[atom] * s.z.weight;
    TC_UNROLL
    for (int i = 0; i < width; i++) {
        TC_UNROLL
        for (int j = 0; j < width; j++)
            if (width == 4 || (i < in.brick.order && j < in.brick.order))
                atomicAdd(&points[s.plane[i] + s.row[j]], charge * s.x[i].weight * s.y[j].weight);
    }
}

template <int width>
__global__ void __launch_bounds__(THREADS)
    gather(const __grid_constant__ stencil_input in, const md_local_atoms local, const real *points)
{
    const size_t atom = tc_thread_index() / width;
    const bool exists = atom < (size_t)local.n_atoms;
    real by_u[3] = {0, 0, 0};
    if (exists) {
        const stencil<width> s = stencil_of<width>(in, local.position[atom]);
        TC_UNROLL
        for (int i = 0; i < width; i++) {
            TC_UNROLL
            for (int j = 0; j < width; j++)
                if (width == 4 || (i < in.brick.order && j < in.brick.order)) {
                    const real potential = points[s.plane[i] + s.row[j]];
                    by_u[0] += potential * s.x[i].derivative * s.y[j].weight;
                    by_u[1] += potential * s.x[i].weight * s.y[j].derivative;
                    by_u[2] += potential * s.x[i].weight * s.y[j].weight;
                }
        }
        by_u[0] *= s.z.weight;
        by_u[1] *= s.z.weight;
        by_u[2] *= s.z.derivative;
    }
    const int k = TC_MIN((int)threadIdx.x % width, 2);
    double push = 0;
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        for (int distance = 1; distance < width; distance *= 2)
            by_u[axis] += __shfl_xor_sync(TC_FULL_WARP, by_u[axis], distance);
        push -= by_u[axis] * in.brick.to_grid[axis][k];
    }
    if (exists && threadIdx.x % width < 3)
        local.pme_force[atom][k] = push * local.charge[atom];
}

/* ---- The transforms */

/* Add the sheets to their planes, or fill them from those. blockIdx.y shares out a sheet. */
__global__ void visit_sheets(bool adds, const md_slabs slabs, const md_sheet *sheets, real *values,
                             real *planes)
{
    const md_sheet sheet = sheets[blockIdx.x];
    for (unsigned i = blockIdx.y * THREADS + threadIdx.x;
         i < (unsigned)(sheet.extent[0] * sheet.extent[1]); i += gridDim.y * THREADS) {
        const unsigned y = (sheet.corner[0] + i / sheet.extent[1]) % slabs.size[1];
        const unsigned z = (sheet.corner[1] + i % sheet.extent[1]) % slabs.size[2];
        real *point = &planes[((size_t)sheet.plane * slabs.size[1] + y) * slabs.size[2] + z];
        if (adds)
            atomicAdd(point, values[sheet.first + i]);
        else
            values[sheet.first + i] = *point;
    }
}

/* Copy the slab's rows to their places in the messages, or back. */
__global__ void visit_rows(bool packs, const md_slabs slabs, wave *rows, wave *messages)
{
    const size_t i = tc_thread_index(), row = i / slabs.row_length, plane = row / slabs.size[1];
    if (plane >= (size_t)slabs.n_x)
        return;
    const md_row_place place = slabs.row_places[row % slabs.size[1]];
    wave *sent =
        &messages[(place.first + plane * place.stride) * slabs.row_length + i % slabs.row_length];
    *(packs ? sent : &rows[i]) = packs ? rows[i] : *sent;
}

/* A block takes some rows of the same x, which blockIdx.y names. */
__global__ void __launch_bounds__(THREADS)
    convolve(const __grid_constant__ md_slabs slabs, wave *waves, double *energies)
{
    const unsigned x = blockIdx.y, length = slabs.row_length, area = slabs.n_y * length;
    double energy = 0, virial[MD_N_VIRIAL] = {};
    for (unsigned i = blockIdx.x * THREADS + threadIdx.x; i < area; i += gridDim.x * THREADS) {
        const unsigned y = i / length, z = i % length;
        const real influence =
            ((const real *)slabs.influence)[((size_t)y * slabs.size[0] + x) * length + z];
        wave &value = waves[(size_t)x * area + i];
        const real power = influence * (value.x * value.x + value.y * value.y);
        const int point[3] = {(int)x, slabs.first_y + (int)y, (int)z};
        value = {influence * value.x, influence * value.y};
        if (energies)
            md_add_wave(&slabs, point, power, &energy, virial);
    }
    if (energies)
        md_add_over_warp(energies, virial, MD_ENERGY_ELEC, energy);
}

/* ---- The host's part */

/* One rank spreads its atoms straight on the planes, and needs no sheets and no messages. */
bool is_alone()
{
    return tc_rank_count() == 1;
}

size_t n_points(const md_slabs &slabs)
{
    return (size_t)slabs.n_x * slabs.size[1] * slabs.size[2];
}

size_t n_waves_by_x(const md_slabs &slabs)
{
    return (size_t)slabs.n_x * slabs.size[1] * slabs.row_length;
}

size_t n_waves_by_y(const md_slabs &slabs)
{
    return (size_t)slabs.n_y * slabs.size[0] * slabs.row_length;
}

cufftHandle make_plan(int n_axes, int sizes[], int stride, cufftType type, int batch,
                      tc_stream *stream)
{
    cufftHandle plan;
    int *embedding = n_axes == 1 ? sizes : nullptr;
    check(cufftPlanMany(&plan, n_axes, sizes, embedding, stride, 1, embedding, stride, 1, type,
                        batch));
    check(cufftSetStream(plan, stream));
    return plan;
}

void *create(const md_system *system, tc_stream *stream)
{
    solver *s = TC_NEW(solver, 1);
    s->system = system;
    s->stream = stream;
    md_slabs &slabs = s->slabs = md_slabs_make(system, TC_REAL_BITS == 64, TC_DEVICE_MEMORY);
    s->device_slabs = slabs;
    s->device_slabs.influence =
        tc_device_clone(slabs.influence, n_waves_by_y(slabs) * sizeof(real), stream);
    s->device_slabs.row_places = (md_row_place *)tc_device_clone(
        slabs.row_places, slabs.size[1] * sizeof(md_row_place), stream);
    s->planes = TC_DEVICE_NEW(real, n_points(slabs));
    s->rows = is_alone() ? (wave *)slabs.transpose.sent : TC_DEVICE_NEW(wave, n_waves_by_x(slabs));
    if (slabs.n_x) {
        s->planes_forward = make_plan(2, slabs.size + 1, 1, TO_WAVES, slabs.n_x, stream);
        s->planes_backward = make_plan(2, slabs.size + 1, 1, TO_REALS, slabs.n_x, stream);
    }
    const int n_columns = slabs.n_y * slabs.row_length;
    if (n_columns)
        s->along_x = make_plan(1, slabs.size, n_columns, AMONG_WAVES, n_columns, stream);
    return s;
}

void load(void *context, const md_atoms *home, double margin)
{
    solver *s = (solver *)context;
    md_brick &brick = s->stencils.brick;
    if (is_alone()) {
        brick = md_whole_brick(s->system);
    } else {
        md_bricks_free(&s->bricks);
        tc_device_free(s->sheets);
        s->bricks = md_bricks_make(s->system, home, margin, TC_REAL_BITS == 64, TC_DEVICE_MEMORY);
        s->sheets = (md_sheet *)tc_device_clone(s->bricks.sheets,
                                                s->bricks.n_sheets * sizeof(md_sheet), s->stream);
        brick = s->bricks.brick;
    }
    for (int axis = 0; axis < 3; axis++) {
        s->stencils.period[axis] = brick.size[axis];
        s->stencils.over_period[axis] = 1.0 / brick.size[axis];
    }
    for (int p = 0; p < MD_HIGHEST_ORDER; p++)
        for (int j = 0; j < MD_HIGHEST_ORDER; j++)
            s->stencils.spline[p][j] = (real)brick.spline[p][j];
}

void destroy(void *context)
{
    solver *s = (solver *)context;
    if (s->slabs.n_x) {
        check(cufftDestroy(s->planes_forward));
        check(cufftDestroy(s->planes_backward));
    }
    if (s->slabs.n_y)
        check(cufftDestroy(s->along_x));
    if (!is_alone())
        tc_device_free(s->rows);
    tc_device_free(s->planes);
    tc_device_free(s->sheets);
    tc_device_free(s->device_slabs.influence);
    tc_device_free(s->device_slabs.row_places);
    md_bricks_free(&s->bricks);
    md_slabs_free(&s->slabs);
    free(s);
}

void move_sheets(bool adds, const solver *s, void *values)
{
    enum { BLOCKS_PER_SHEET = 8 };
    if (s->bricks.n_sheets)
        TC_LAUNCH(visit_sheets, dim3(s->bricks.n_sheets, BLOCKS_PER_SHEET), THREADS, 0, s->stream,
                  adds, s->device_slabs, s->sheets, (real *)values, s->planes);
}

void move_rows(bool packs, const solver *s, void *messages)
{
    if (messages != s->rows)
        TC_LAUNCH(visit_rows, tc_blocks_for(n_waves_by_x(s->slabs), THREADS), THREADS, 0, s->stream,
                  packs, s->device_slabs, s->rows, (wave *)messages);
}

/* From the charges in the sheets that have arrived to the potential in those that go back. */
void solve(const solver *s, double *energies)
{
    const md_slabs &slabs = s->slabs;
    if (slabs.n_x) {
        if (!is_alone())
            tc_device_zero(s->planes, n_points(slabs) * sizeof(real), s->stream);
        move_sheets(true, s, s->bricks.round_trip.arrived);
        check(to_waves(s->planes_forward, s->planes, s->rows));
        move_rows(true, s, slabs.transpose.sent);
    }
    md_round_trip_out(&slabs.transpose, s->stream);
    if (slabs.n_y) {
        enum { WAVES_PER_THREAD = 4 };
        const dim3 blocks(
            tc_blocks_for((size_t)slabs.n_y * slabs.row_length, WAVES_PER_THREAD * THREADS),
            slabs.size[0]);
        wave *waves = (wave *)slabs.transpose.sent_back;
        check(among_waves(s->along_x, (wave *)slabs.transpose.arrived, waves, CUFFT_FORWARD));
        TC_LAUNCH(convolve, blocks, THREADS, 0, s->stream, s->device_slabs, waves, energies);
        check(among_waves(s->along_x, waves, waves, CUFFT_INVERSE));
    }
    md_round_trip_back(&slabs.transpose, s->stream);
    if (slabs.n_x) {
        move_rows(false, s, slabs.transpose.returned);
        check(to_reals(s->planes_backward, s->rows, s->planes));
        move_sheets(false, s, s->bricks.round_trip.sent_back);
    }
}

void evaluate(void *context, const md_local_atoms *local, double energies[MD_ENERGIES_SIZE])
{
    const solver *s = (const solver *)context;
    const md_brick &brick = s->stencils.brick;
    const md_round_trip &round_trip = s->bricks.round_trip;
    real *charges = is_alone() ? s->planes : (real *)round_trip.sent;
    const int width = md_stencil_width(brick.order);
    const unsigned blocks = tc_blocks_for((size_t)local->n_atoms * width, THREADS);
    const auto spreader = width == 4 ? spread<4> : spread<MD_HIGHEST_ORDER>;
    const auto gatherer = width == 4 ? gather<4> : gather<MD_HIGHEST_ORDER>;

    tc_device_zero(charges, sizeof(real) * brick.extent[0] * brick.extent[1] * brick.extent[2],
                   s->stream);
    TC_LAUNCH(spreader, blocks, THREADS, 0, s->stream, s->stencils, *local, charges);
    md_round_trip_out(&round_trip, s->stream);
    solve(s, energies);
    md_round_trip_back(&round_trip, s->stream);
    TC_LAUNCH(gatherer, blocks, THREADS, 0, s->stream, s->stencils, *local,
              is_alone() ? s->planes : (real *)round_trip.returned);
    md_pme_count_work(&s->slabs, &brick, local->n_atoms, TC_REAL_BITS == 64);
}

} // namespace

const md_pme_solver TC_REAL_NAME(md_gpu_pme) = {create, load, evaluate, destroy};
