/* bounds.cu: the largest element of each block of the density. Bytes: 8 per element. */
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

void scf_gpu_bound_density(const scf_gpu_view *view, tc_stream *stream)
{
    TC_LAUNCH(bound_blocks, tc_blocks_for((size_t)view->n_groups * view->n_groups, THREADS),
              THREADS, 0, stream, *view);
}
