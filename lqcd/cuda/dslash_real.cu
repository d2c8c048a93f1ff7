/* The CUDA kernels of the staggered and Wilson operators, in both precisions. */
#include "common/gpu/tuning.h"
#include "lqcd/cuda/threads.cuh"
#include "lqcd/kernel/dslash_staggered.h"
#include "lqcd/kernel/dslash_wilson.h"

/* Only single precision has compressed links. */
static constexpr lq_compression at_most(lq_compression compression)
{
    return TC_REAL_BITS == 32 ? compression : LQ_UNCOMPRESSED;
}

/* Larger blocks share more neighbours in the first cache; smaller ones fill a multiprocessor
 * better. */
enum { N_SHAPES = 3, MAX_TILES = 4, MAX_WARPS = 8 };
static const int STAGGERED_WARPS[N_SHAPES] = {4, 2, MAX_WARPS},
                 WILSON_TILES[N_SHAPES] = {2, 1, MAX_TILES};

/* launch(shape, summing) queues a job. One that overwrites an operand cannot be tried out. */
template <typename lambda>
static void launch_tuned(const lq_queue *queue, const lq_dslash_job *job, const char *name,
                         size_t n_slots, lambda launch)
{
    const lq_axpby_job *c = &job->result;
    const bool repeatable = job->in.field && c->out != c->x.data && c->out != c->y.data;
    const size_t key =
        n_slots + TC_REAL_BITS / 8 + job->compression; /* tiles leave these bits free */
    launch(repeatable ? tc_tune(name, key, N_SHAPES, queue->stream,
                                [&](int shape) { launch(shape, false); })
                      : 0,
           true);
}

/* A warp takes `n_rows` rows of a tile. */
template <lq_compression compression, int n_rows>
static __global__ void __launch_bounds__(MAX_WARPS *TC_WARP, 2)
    dslash_staggered_kernel(staggered_terms terms, lq_view in, warp_sums sums, tc_range slots)
{
    const unsigned warp = (unsigned)thread_warp(), n_parts = 3 / n_rows;
    const size_t slot = slots.begin + thread_slot(warp / n_parts);
    if (slot >= slots.end)
        return;
    const real *neighbour[LQ_STAGGERED_HOPS];
    TC_UNROLL
    for (int hop = 0; hop < LQ_STAGGERED_HOPS; hop++)
        neighbour[hop] = neighbour_of(&in, slot, 1, LQ_STAGGERED_HOPS, hop);
    lane norm2[LQ_N_RHS] = {0, 0, 0};
    dslash_staggered_rows(&terms, compression, slot, (int)(warp % n_parts), n_rows, neighbour,
                          neighbour, norm2);
    add_norms(sums, norm2);
}

template <int n_rows>
static void launch_staggered(const lq_queue *queue, const lq_dslash_job *job, tc_range slots)
{
    const auto kernel = job->compression == LQ_ALL_COMPRESSED
                            ? dslash_staggered_kernel<at_most(LQ_ALL_COMPRESSED), n_rows>
                        : job->compression
                            ? dslash_staggered_kernel<at_most(LQ_LONG_COMPRESSED), n_rows>
                            : dslash_staggered_kernel<LQ_UNCOMPRESSED, n_rows>;
    const size_t n_slots = slots.end - slots.begin;
    launch_tuned(queue, job, "staggered", n_slots, [&](int shape, bool summing) {
        const int threads = STAGGERED_WARPS[shape] * TC_WARP;
        TC_LAUNCH(kernel, tc_blocks_for(3 / n_rows * n_slots, threads), threads, 0, queue->stream,
                  staggered_terms_of(job), job->in,
                  warp_sums_of(queue, summing ? job->result.sum : LQ_NO_SUM), slots);
    });
}

void TC_REAL_NAME(lq_cuda_dslash_staggered)(const lq_queue *queue, const lq_dslash_job *job,
                                            tc_range slots)
{
    if (slots.end - slots.begin <= queue->few_slots && !job->as_large)
        launch_staggered<1>(queue, job, slots);
    else
        launch_staggered<3>(queue, job, slots);
}

/* A warp takes one right-hand side of a tile. */
template <lq_compression compression>
static __global__ void __launch_bounds__(MAX_TILES *LQ_SHARED_BLOCK, 64 / TC_REAL_BITS)
    dslash_wilson_kernel(const __grid_constant__ wilson_terms terms, lq_view in,
                         const __grid_constant__ lq_dot_list pairs, warp_sums sums, tc_range slots)
{
    const unsigned tile = (unsigned)thread_warp() / LQ_PARTS;
    const size_t slot = slots.begin + thread_slot(tile);
    if (slot >= slots.end)
        return;
    const int rhs = thread_part();
    lane_complex sum[LQ_SPINOR] = {};
    if (in.field) {
        TC_UNROLL
        for (int hop = 0; hop < LQ_KIND_HOPS; hop++) {
            const lane_matrix u = load_wilson_link(&terms, compression, slot, hop);
            const real *v =
                neighbour_of(&in, slot, LQ_SPINS, LQ_KIND_HOPS, hop) + 2 * rhs * LQ_TILE;
            add_half_hop(sum, hop, 0, &u, v);
            add_half_hop(sum, hop, 1, &u, v);
        }
    }
    TC_UNROLL
    for (int block = 0; block < 2; block++)
        finish_wilson_block(&terms, slot, rhs, block, &sum[LQ_CHIRAL * block]);
    for (int pair = 0; pair < pairs.n_pairs; pair++)
        add_product(
            sums, pair, tile,
            add_spinor_dot(complex_of(0, 0), pairs.left[pair], pairs.right[pair], slot, rhs));
}

void TC_REAL_NAME(lq_cuda_dslash_wilson)(const lq_queue *queue, const lq_dslash_job *job,
                                         tc_range slots)
{
    const auto kernel = job->compression ? dslash_wilson_kernel<at_most(LQ_LONG_COMPRESSED)>
                                         : dslash_wilson_kernel<LQ_UNCOMPRESSED>;
    const size_t n_slots = slots.end - slots.begin;
    launch_tuned(queue, job, "wilson", n_slots, [&](int shape, bool summing) {
        const int tiles = WILSON_TILES[shape];
        TC_LAUNCH(kernel, tc_blocks_for(n_slots, tiles * LQ_TILE), tiles * LQ_SHARED_BLOCK, 0,
                  queue->stream, wilson_terms_of(job), job->in,
                  summing && job->pairs ? *job->pairs : lq_dot_list{},
                  warp_sums{queue->partial_dots, queue->n_partial_sums}, slots);
    });
}
