/* The CUDA kernels on fields of both precisions: packing, combinations and inner products. */
#include "lqcd/cuda/threads.cuh"
#include "lqcd/kernel/blas.h"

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
    combine_kernel(combination terms, warp_sums sums, size_t n_slots)
{
    if (tc_thread_index() >= n_slots)
        return;
    lane norm2[LQ_COLUMNS] = {0, 0, 0};
    combine_site(&terms, tc_thread_index(), norm2);
    add_norms(sums, norm2);
}

static void combine(const lq_queue *queue, const lq_combination *job, size_t n_slots)
{
    LQ_LAUNCH(combine_kernel, queue, n_slots, combination_of(job), warp_sums_of(queue, job->sum),
              n_slots);
}

static __global__ void __launch_bounds__(LQ_SHARED_BLOCK)
    blend_kernel(const __grid_constant__ blend_terms terms, size_t n_tiles)
{
    if (blockIdx.x < n_tiles)
        blend_column(&terms, thread_slot(blockIdx.x), thread_part());
}

static void blend(const lq_queue *queue, const lq_blend *job, size_t n_slots)
{
    blend_terms terms = {};
    convert_blend(&terms, job);
    TC_LAUNCH(blend_kernel, tc_blocks_for(n_slots, LQ_TILE), LQ_SHARED_BLOCK, 0, queue->stream,
              terms, n_slots / LQ_TILE);
}

/* A warp sums a stretch of tiles, which stays in the cache from pair to pair. A field has at most
 * so many for each tile of the layout. */
enum { STRETCH = 2 * LQ_SPINS };

static __global__ void __launch_bounds__(LQ_SHARED_BLOCK)
    overlaps_kernel(const __grid_constant__ lq_pairs pairs, warp_sums sums, size_t n_tiles)
{
    for (int pair = 0; pair < pairs.n_pairs; pair++) {
        lane_complex sum = complex_of(0, 0);
        TC_UNROLL
        for (int i = 0; i < STRETCH; i++) {
            const size_t tile = (size_t)blockIdx.x * STRETCH + i,
                         offset = matrix_offset(thread_slot(tile));
            if (tile < n_tiles)
                sum = add_overlap(sum, (const real *)pairs.left[pair] + offset,
                                  (const real *)pairs.right[pair] + offset, thread_part());
        }
        add_product(sums, pair, blockIdx.x, sum);
    }
}

static void overlaps(const lq_queue *queue, const lq_pairs *job, size_t n_slots)
{
    TC_LAUNCH(overlaps_kernel, tc_blocks_for(n_slots, STRETCH * LQ_TILE), LQ_SHARED_BLOCK, 0,
              queue->stream, *job, warp_sums{queue->partial_overlaps, queue->n_partial_sums},
              n_slots / LQ_TILE);
}

const lq_real_kernels TC_REAL_NAME(lq_cuda_real) = {TC_LANES,
                                                    LQ_TILE,
                                                    pack,
                                                    combine,
                                                    blend,
                                                    overlaps,
                                                    TC_REAL_NAME(lq_cuda_dirac),
                                                    TC_REAL_NAME(lq_cuda_wilson)};
