/* The CUDA kernels of both precisions. */
#include "lqcd/cuda/threads.cuh"
#include "lqcd/site_dirac.h"

/* Where the blocks of a launch add their sums: column c of block b at [c * stride + b]. Launches on
 * one stream follow one another, so this needs no atomics, and the bits do not vary between runs.
 */
struct block_sums {
    double *partial; /* NULL if no sum is wanted */
    size_t stride;
};

static block_sums block_sums_of(const lq_queue *queue, lq_sum sum)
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

static __global__ void __launch_bounds__(LQ_BLOCK)
    pack_kernel(real *out, lq_view view, size_t n_slots)
{
    const size_t slot = tc_thread_index();
    if (slot >= n_slots)
        return;
    const lane_matrix m = load_matrix(neighbour_of(&view, slot, 1, 0));
    store_matrix(out + matrix_offset(slot), &m);
}

static __global__ void __launch_bounds__(LQ_BLOCK)
    combine_kernel(combination terms, block_sums sums, size_t n_slots)
{
    const size_t slot = tc_thread_index();
    lane norm2[LQ_COLUMNS] = {0, 0, 0};
    if (slot < n_slots)
        combine_site(&terms, slot, norm2);
    add_block_sums(sums, norm2);
}

template <bool compressed>
static __global__ void __launch_bounds__(LQ_BLOCK)
    dirac_kernel(dirac_terms terms, lq_view in, block_sums sums, tc_range slots)
{
    const size_t slot = slots.begin + tc_thread_index();
    lane norm2[LQ_COLUMNS] = {0, 0, 0};
    if (slot < slots.end) {
        const real *neighbour[LQ_DIRAC_HOPS];
        TC_UNROLL
        for (int hop = 0; hop < LQ_DIRAC_HOPS; hop++)
            neighbour[hop] = neighbour_of(&in, slot, LQ_DIRAC_HOPS, hop);
        dirac_site(&terms, compressed, slot, neighbour, norm2);
    }
    add_block_sums(sums, norm2);
}

static void pack(const lq_queue *queue, void *out, const lq_view *one_hop, size_t n_slots)
{
    LQ_LAUNCH(pack_kernel, queue, n_slots, (real *)out, *one_hop, n_slots);
}

static void combine(const lq_queue *queue, const lq_combination *job, size_t n_slots)
{
    LQ_LAUNCH(combine_kernel, queue, n_slots, combination_of(job), block_sums_of(queue, job->sum),
              n_slots);
}

static void dirac(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    const auto kernel = job->compressed ? dirac_kernel<TC_REAL_BITS == 32> : dirac_kernel<false>;
    LQ_LAUNCH(kernel, queue, slots.end - slots.begin, dirac_terms_of(job), job->in,
              block_sums_of(queue, job->result.sum), slots);
}

const lq_real_kernels TC_REAL_NAME(lq_cuda_real) = {TC_LANES, LQ_TILE, pack, combine, dirac};
