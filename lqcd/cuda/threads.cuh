/* threads.cuh: what the CUDA kernels share. A thread takes one slot and a warp one tile, so every
 * load of a link and every store is one full line. */
#ifndef LQ_CUDA_THREADS_CUH
#define LQ_CUDA_THREADS_CUH

#include "common/gpu/device.cuh"
#include "lqcd/kernel/site.h"

extern "C" const lq_real_kernels lq_cuda_real_f32, lq_cuda_real_f64;

enum { LQ_BLOCK = 128 };

/* Queue a kernel with a thread for each of n_slots. */
#define LQ_LAUNCH(kernel, queue, n_slots, ...)                                                     \
    TC_LAUNCH(kernel, tc_blocks_for(n_slots, LQ_BLOCK), LQ_BLOCK, 0, (queue)->stream, __VA_ARGS__)

/* With one lane, no entry of a table is scattered. This is view_matrix() with selections in place
 * of its branch, so that a kernel can have the entries of all its hops under way at once. */
static __device__ __forceinline__ const real *neighbour_of(const lq_view *view, size_t slot,
                                                           size_t n_matrices, int n_hops, int hop)
{
    const unsigned there = (unsigned)view_entry(view, slot, n_hops, hop);
    const bool local = there < (unsigned)view->n_slots;
    const unsigned place = there - (local ? 0 : (unsigned)view->n_slots);
    const unsigned tile_reals =
        (local ? (unsigned)n_matrices : view->halo_matrices) * LQ_MATRIX_STRIDE;
    const real *start = (const real *)(local ? view->field : view->halo);
    return start + ((size_t)(place / LQ_TILE) * tile_reals + place % LQ_TILE);
}

/* Where three warps share a tile, each takes one column or row of its matrices. */
enum { LQ_PARTS = 3, LQ_SHARED_BLOCK = LQ_PARTS * TC_WARP };

static __device__ __forceinline__ size_t thread_warp()
{
    return tc_thread_index() / TC_WARP;
}

static __device__ __forceinline__ int thread_part()
{
    return (int)(threadIdx.x / TC_WARP % LQ_PARTS);
}

static __device__ __forceinline__ size_t thread_slot(size_t tile)
{
    return tile * LQ_TILE + threadIdx.x % TC_WARP;
}

/* Where warps add their sums: total i of warp w at [i * stride + w]. In one launch no two warps
 * share a place, so the bits depend neither on the run nor on the size of a block. */
struct warp_sums {
    double *partial; /* NULL if no sum is wanted */
    size_t stride;
};

static inline warp_sums warp_sums_of(const lq_queue *queue, lq_sum sum)
{
    const size_t stride = queue->n_partial_sums;
    return {sum == LQ_NO_SUM ? nullptr : queue->partial_sums + sum * LQ_N_RHS * stride, stride};
}

/* The atomic addition is one that the warp need not wait for. */
static __device__ __forceinline__ void add_warp_sum(warp_sums sums, int total, size_t warp, lane x)
{
    x = tc_warp_sum(x);
    if (threadIdx.x % TC_WARP == 0)
        atomicAdd(&sums.partial[total * sums.stride + warp], (double)x);
}

static __device__ __forceinline__ void add_norms(warp_sums sums, const lane norm2[LQ_N_RHS])
{
    TC_UNROLL
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
        if (sums.partial)
            add_warp_sum(sums, rhs, thread_warp(), norm2[rhs]);
}

static __device__ __forceinline__ void add_product(warp_sums sums, int pair, size_t place,
                                                   lane_complex z)
{
    add_warp_sum(sums, pair * LQ_DOT_REALS + 2 * thread_part(), place, z.re);
    add_warp_sum(sums, pair * LQ_DOT_REALS + 2 * thread_part() + 1, place, z.im);
}

/* Entries of lq_cuda_real from dslash_real.cu. */
void TC_REAL_NAME(lq_cuda_dslash_staggered)(const lq_queue *queue, const lq_dslash_job *job,
                                            tc_range slots);
void TC_REAL_NAME(lq_cuda_dslash_wilson)(const lq_queue *queue, const lq_dslash_job *job,
                                         tc_range slots);

#endif
