/* The CUDA kernels on fields of both precisions: packing, combinations and inner products. */
#include "lqcd/cuda/threads.cuh"
#include "lqcd/site_vectors.h"

static __global__ void __launch_bounds__(LQ_BLOCK)
    pack_kernel(real *out, lq_view view, size_t n_slots)
{
    const size_t slot = tc_thread_index();
    if (slot >= n_slots)
        return;
    const real *from = neighbour_of(&view, slot, view.depth, 1, 0);
    for (size_t d = 0; d < view.depth; d++) {
        const lane_matrix m = load_matrix(from + d * LQ_DEPTH_STRIDE);
        store_matrix(out + deep_offset(slot, view.halo_depth) + d * LQ_DEPTH_STRIDE, &m);
    }
}

static void pack(const lq_queue *queue, void *out, const lq_view *one_hop, size_t n_slots)
{
    LQ_LAUNCH(pack_kernel, queue, n_slots, (real *)out, *one_hop, n_slots);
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

static void combine(const lq_queue *queue, const lq_combination *job, size_t n_slots)
{
    LQ_LAUNCH(combine_kernel, queue, n_slots, combination_of(job), block_sums_of(queue, job->sum),
              n_slots);
}

static __global__ void __launch_bounds__(LQ_COLUMN_BLOCK)
    blend_kernel(const __grid_constant__ blend_terms terms, size_t n_slots)
{
    if (thread_slot(blockIdx.x) < n_slots)
        blend_column(&terms, thread_slot(blockIdx.x), thread_column());
}

static void blend(const lq_queue *queue, const lq_blend *job, size_t n_slots)
{
    blend_terms terms = {};
    convert_blend(&terms, job);
    LQ_LAUNCH_COLUMNS(blend_kernel, queue, n_slots / LQ_TILE, terms, n_slots);
}

/* A warp sums a stretch of tiles at a time, which stays in the cache from pair to pair. */
enum { STRETCH = 4 };

static __global__ void __launch_bounds__(LQ_COLUMN_BLOCK)
    overlaps_kernel(const __grid_constant__ lq_pairs pairs, double *partial, size_t n_tiles)
{
    const int column = thread_column();
    for (size_t first = blockIdx.x * STRETCH; first < n_tiles; first += gridDim.x * STRETCH)
        for (int pair = 0; pair < pairs.n_pairs; pair++) {
            lane_complex sum = complex_of(0, 0);
            TC_UNROLL
            for (int i = 0; i < STRETCH; i++)
                if (first + i < n_tiles)
                    sum = add_overlap(sum, &pairs, pair, thread_slot(first + i), column);
            sum = complex_of(tc_warp_sum(sum.re), tc_warp_sum(sum.im));
            const unsigned part = threadIdx.x % TC_WARP;
            if (part < 2)
                partial[(pair * LQ_PAIR_SUMS + 2 * column + part) * gridDim.x + blockIdx.x] +=
                    part ? sum.im : sum.re;
        }
}

static void overlaps(const lq_queue *queue, const lq_pairs *job, size_t n_slots, double sums[])
{
    const size_t n_tiles = n_slots / LQ_TILE;
    const unsigned n_blocks = TC_MIN(tc_blocks_for(n_tiles, STRETCH), (unsigned)LQ_OVERLAP_BLOCKS);
    LQ_LAUNCH_COLUMNS(overlaps_kernel, queue, n_blocks, *job, queue->partial_overlaps, n_tiles);
    lq_cuda_collect(queue, queue->partial_overlaps, n_blocks, job->n_pairs * LQ_PAIR_SUMS, sums);
}

const lq_real_kernels TC_REAL_NAME(lq_cuda_real) = {TC_LANES,
                                                    LQ_TILE,
                                                    pack,
                                                    combine,
                                                    blend,
                                                    overlaps,
                                                    TC_REAL_NAME(lq_cuda_dirac),
                                                    TC_REAL_NAME(lq_cuda_wilson)};
