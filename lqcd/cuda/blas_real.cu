/* The CUDA kernels on fields of both precisions: packing, combinations and inner products. */
#include "lqcd/cuda/threads.cuh"
#include "lqcd/kernel/blas.h"

static __global__ void __launch_bounds__(LQ_BLOCK)
    pack_kernel(real *out, lq_view view, size_t n_slots)
{
    const size_t slot = tc_thread_index();
    if (slot >= n_slots)
        return;
    const real *from = neighbour_of(&view, slot, view.n_matrices, 1, 0);
    for (size_t d = 0; d < view.n_matrices; d++) {
        const lane_matrix m = load_matrix(from + d * LQ_MATRIX_STRIDE);
        store_matrix(out + first_matrix_offset(slot, view.halo_matrices) + d * LQ_MATRIX_STRIDE,
                     &m);
    }
}

static void pack(const lq_queue *queue, void *out, const lq_view *one_hop, size_t n_slots)
{
    LQ_LAUNCH(pack_kernel, queue, n_slots, (real *)out, *one_hop, n_slots);
}

static __global__ void __launch_bounds__(LQ_BLOCK)
    axpby_kernel(axpby_terms terms, warp_sums sums, size_t n_slots)
{
    if (tc_thread_index() >= n_slots)
        return;
    lane norm2[LQ_N_RHS] = {0, 0, 0};
    axpby_site(&terms, tc_thread_index(), norm2);
    add_norms(sums, norm2);
}

static void axpby(const lq_queue *queue, const lq_axpby_job *job, size_t n_slots)
{
    LQ_LAUNCH(axpby_kernel, queue, n_slots, axpby_terms_of(job), warp_sums_of(queue, job->sum),
              n_slots);
}

static __global__ void __launch_bounds__(LQ_SHARED_BLOCK)
    multi_caxpy_kernel(const __grid_constant__ caxpy_terms terms, size_t n_tiles)
{
    if (blockIdx.x < n_tiles)
        multi_caxpy_site(&terms, thread_slot(blockIdx.x), thread_part());
}

static void multi_caxpy(const lq_queue *queue, const lq_multi_caxpy *job, size_t n_slots)
{
    caxpy_terms terms = {};
    convert_caxpy(&terms, job);
    TC_LAUNCH(multi_caxpy_kernel, tc_blocks_for(n_slots, LQ_TILE), LQ_SHARED_BLOCK, 0,
              queue->stream, terms, n_slots / LQ_TILE);
}

/* A warp sums a stretch of tiles, which stays in the cache from pair to pair. A field has at most
 * so many for each tile of the layout. */
enum { STRETCH = 2 * LQ_SPINS };

static __global__ void __launch_bounds__(LQ_SHARED_BLOCK)
    dots_kernel(const __grid_constant__ lq_dot_list pairs, warp_sums sums, size_t n_tiles)
{
    for (int pair = 0; pair < pairs.n_pairs; pair++) {
        lane_complex sum = complex_of(0, 0);
        TC_UNROLL
        for (int i = 0; i < STRETCH; i++) {
            const size_t tile = (size_t)blockIdx.x * STRETCH + i,
                         offset = matrix_offset(thread_slot(tile));
            if (tile < n_tiles)
                sum = add_dot(sum, (const real *)pairs.left[pair] + offset,
                              (const real *)pairs.right[pair] + offset, thread_part());
        }
        add_product(sums, pair, blockIdx.x, sum);
    }
}

static void dots(const lq_queue *queue, const lq_dot_list *job, size_t n_slots)
{
    TC_LAUNCH(dots_kernel, tc_blocks_for(n_slots, STRETCH * LQ_TILE), LQ_SHARED_BLOCK, 0,
              queue->stream, *job, warp_sums{queue->partial_dots, queue->n_partial_sums},
              n_slots / LQ_TILE);
}

const lq_real_kernels TC_REAL_NAME(lq_cuda_real) = {TC_LANES,
                                                    LQ_TILE,
                                                    pack,
                                                    axpby,
                                                    multi_caxpy,
                                                    dots,
                                                    TC_REAL_NAME(lq_cuda_dslash_staggered),
                                                    TC_REAL_NAME(lq_cuda_dslash_wilson)};
