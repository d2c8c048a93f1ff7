/* threads.cuh: what the CUDA kernels share. A thread takes one slot and a warp one tile, so every
 * load of a link and every store is one full line. */
#ifndef LQ_CUDA_THREADS_CUH
#define LQ_CUDA_THREADS_CUH

#include "common/device.cuh"
#include "lqcd/site.h"

extern "C" const lq_real_kernels lq_cuda_real_f32, lq_cuda_real_f64;

enum { LQ_BLOCK = 128 };

/* Queue a kernel with a thread for each of n_slots. */
#define LQ_LAUNCH(kernel, queue, n_slots, ...)                                                     \
    TC_LAUNCH(kernel, tc_blocks_for(n_slots, LQ_BLOCK), LQ_BLOCK, 0, (queue)->stream, __VA_ARGS__)

/* With one lane, no entry of a table is scattered. */
static __device__ __forceinline__ const real *neighbour_of(const lq_view *view, size_t slot,
                                                           int n_hops, int hop)
{
    return view_matrix(view, (size_t)view_entry(view, slot, n_hops, hop));
}

#endif
