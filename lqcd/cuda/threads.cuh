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
                                                           size_t depth, int n_hops, int hop)
{
    return view_matrix(view, depth, (size_t)view_entry(view, slot, n_hops, hop));
}

/* In the kernels that treat each column by itself, three warps share a tile, and so its links. */
enum { LQ_COLUMN_BLOCK = LQ_COLUMNS * TC_WARP, LQ_OVERLAP_BLOCKS = 2048 };

#define LQ_LAUNCH_COLUMNS(kernel, queue, n_tiles, ...)                                             \
    TC_LAUNCH(kernel, tc_blocks_for(n_tiles, 1), LQ_COLUMN_BLOCK, 0, (queue)->stream, __VA_ARGS__)

static __device__ __forceinline__ int thread_column()
{
    return (int)(threadIdx.x / TC_WARP);
}

static __device__ __forceinline__ size_t thread_slot(size_t tile)
{
    return tile * LQ_TILE + threadIdx.x % TC_WARP;
}

/* Where the blocks of a launch add their sums: column c of block b at [c * stride + b]. Launches on
 * one stream follow one another, so this needs no atomics, and the bits do not vary between runs.
 */
struct block_sums {
    double *partial; /* NULL if no sum is wanted */
    size_t stride;
};

static inline block_sums block_sums_of(const lq_queue *queue, lq_sum sum)
{
    const size_t stride = queue->n_partial_sums;
    return {sum == LQ_NO_SUM ? nullptr : queue->partial_sums + sum * LQ_COLUMNS * stride, stride};
}

static __device__ __forceinline__ void add_block_sums(block_sums sums, const lane norm2[LQ_COLUMNS])
{
    __shared__ double of_warp[LQ_COLUMNS][LQ_BLOCK / TC_WARP];
    if (!sums.partial)
        return;
    TC_UNROLL
    for (int column = 0; column < LQ_COLUMNS; column++) {
        const real total = tc_warp_sum(norm2[column]);
        if (threadIdx.x % TC_WARP == 0)
            of_warp[column][threadIdx.x / TC_WARP] = total;
    }
    __syncthreads();
    if (threadIdx.x < LQ_COLUMNS) {
        double total = 0;
        for (int warp = 0; warp < LQ_BLOCK / TC_WARP; warp++)
            total += of_warp[threadIdx.x][warp];
        sums.partial[threadIdx.x * sums.stride + blockIdx.x] += total;
    }
}

/* Add up and clear `n_partial` consecutive partial sums for each total. This waits. */
void lq_cuda_collect(const lq_queue *queue, double *partial, size_t n_partial, int n_totals,
                     double totals[]);

/* Entries of lq_cuda_real from stencils_real.cu. */
void TC_REAL_NAME(lq_cuda_dirac)(const lq_queue *queue, const lq_dirac_job *job, tc_range slots);
void TC_REAL_NAME(lq_cuda_wilson)(const lq_queue *queue, const lq_dirac_job *job, tc_range slots);

#endif
