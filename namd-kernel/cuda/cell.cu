/* The cell on the device: as the host gives it, or as the piston scales it. Each kernel is one
 * warp. */
#include "namd-kernel/cuda/totals.cuh"
#include "namd-kernel/integrator/piston.h"

static_assert((int)MD_GPU_COPIES == TC_WARP, "each thread reads one copy of the totals");

static __device__ __forceinline__ void store_cell(const md_gpu_data &data, const md_cell &cell)
{
    if (threadIdx.x == 0)
        *data.cell = cell;
    for (int image = (int)threadIdx.x; image < data.n_images; image += TC_WARP) {
        int steps[3];
        for (int axis = 0, rest = image; axis < 3; rest /= 2 * data.reach[axis] + 1, axis++)
            steps[axis] = rest % (2 * data.reach[axis] + 1) - data.reach[axis];
        md_cell_translation(&cell, steps, data.image_shift[image]);
    }
}

static __global__ void set_cell(const __grid_constant__ md_gpu_data data,
                                const __grid_constant__ md_cell cell)
{
    store_cell(data, cell);
}

/* All threads get the same sums, and compute the same outcome. */
static __global__ void move_piston(const __grid_constant__ md_gpu_data data,
                                   const __grid_constant__ md_piston_step step,
                                   const double *totals, md_piston_outcome *outcome)
{
    const double *copy = totals + threadIdx.x * MD_GPU_TOTALS;
    md_vector pressure_volume;
    for (int k = 0; k < 3; k++) {
        double sum =
            md_pressure_volume(copy, copy + MD_ENERGIES_SIZE, k, step.pair_weight, step.pme_weight);
        for (int distance = TC_WARP / 2; distance > 0; distance /= 2)
            sum += __shfl_xor_sync(TC_FULL_WARP, sum, distance);
        pressure_volume[k] = sum + step.tail_virial;
    }
    md_cell scaled;
    const md_piston_outcome next = md_piston_move(&step, pressure_volume, &scaled);
    if (threadIdx.x == 0)
        *outcome = next;
    if (!next.fault)
        store_cell(data, scaled);
}

void md_gpu_set_cell(const md_gpu_data *data, const md_cell *cell, tc_stream *stream)
{
    TC_LAUNCH(set_cell, 1, TC_WARP, 0, stream, *data, *cell);
}

void md_gpu_move_piston(const md_gpu_data *data, const md_piston_step *step, const double *totals,
                        md_piston_outcome *outcome, tc_stream *stream)
{
    TC_LAUNCH(move_piston, 1, TC_WARP, 0, stream, *data, *step, totals, outcome);
}
