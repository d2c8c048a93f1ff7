/* layout.cu: move the density into the order of the pair list, and the Coulomb sums out of it.
 * Each kernel reads and writes its elements once; their cost is small beside the quartets'. */
#include "scf/cuda/gpu.h"

#include "common/device.cuh"

enum { THREADS = 128 };

static __global__ void bound_blocks(const scf_gpu_view view)
{
    const size_t block = tc_thread_index(), n = view.n_functions;
    float largest = 0;
    if (block < (size_t)view.n_groups * view.n_groups) {
        const scf_group *a = &view.groups[block / view.n_groups],
                        *b = &view.groups[block % view.n_groups];
        for (int i = a->first; i < a->first + a->width; i++)
            for (int j = b->first; j < b->first + b->width; j++)
                largest = fmaxf(largest, (float)fabs(view.density[i * n + j]));
        view.block_bounds[block] = largest;
    }
    for (int distance = TC_WARP / 2; distance > 0; distance /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(TC_FULL_WARP, largest, distance));
    if (threadIdx.x % TC_WARP == 0) /* positive floats are ordered as their bits are */
        atomicMax((int *)view.density_bound, __float_as_int(largest));
}

/* One thread per slot. An empty slot repeats a pair, so it must not write to the matrix. */
static __global__ void move_pairs(const scf_gpu_view view, bool pack)
{
    const size_t slot = tc_thread_index(), n = view.n_functions;
    if (slot >= view.n_batches * SCF_GPU_WIDTH)
        return;
    const scf_batch *batch = &view.batches[slot / SCF_GPU_WIDTH];
    const scf_pair_shape shape = scf_shape_of(batch->type);
    const size_t corner = view.slots.first[0][slot] * n + view.slots.first[1][slot];
    size_t packed = batch->elements + slot % SCF_GPU_WIDTH;
    for (int a = 0; a < shape.n_a; a++)
        for (int b = 0; b < shape.n_b; b++, packed += SCF_GPU_WIDTH)
            if (pack)
                view.packed_density[packed] = view.density[corner + a * n + b];
            else if (view.slots.n_primitives[slot] > 0)
                view.half_g[corner + a * n + b] += SCF_COULOMB * view.coulomb[packed];
    if (pack)
        view.slot_bounds[slot] =
            view.block_bounds[(size_t)view.slots.group[0][slot] * view.n_groups +
                              view.slots.group[1][slot]];
}

void scf_gpu_prepare(const scf_gpu_view *view, tc_stream *stream)
{
    TC_LAUNCH(bound_blocks, tc_blocks_for((size_t)view->n_groups * view->n_groups, THREADS),
              THREADS, 0, stream, *view);
    TC_LAUNCH(move_pairs, tc_blocks_for(view->n_batches * SCF_GPU_WIDTH, THREADS), THREADS, 0,
              stream, *view, true);
}

void scf_gpu_collect(const scf_gpu_view *view, tc_stream *stream)
{
    TC_LAUNCH(move_pairs, tc_blocks_for(view->n_batches * SCF_GPU_WIDTH, THREADS), THREADS, 0,
              stream, *view, false);
}
