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
enum { N_SHAPES = 3, MOST_TILES = 4, MOST_WARPS = 8 };
static const int DIRAC_WARPS[N_SHAPES] = {4, 2, MOST_WARPS},
                 WILSON_TILES[N_SHAPES] = {2, 1, MOST_TILES};

/* launch(shape, summing) queues a job. One that overwrites an operand cannot be tried out. */
template <typename lambda>
static void launch_tuned(const lq_queue *queue, const lq_dirac_job *job, const char *name,
                         size_t n_slots, lambda launch)
{
    const lq_combination *c = &job->result;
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
static __global__ void __launch_bounds__(MOST_WARPS *TC_WARP, 2)
    dirac_kernel(dirac_terms terms, lq_view in, warp_sums sums, tc_range slots)
{
    const unsigned warp = (unsigned)thread_warp(), n_parts = 3 / n_rows;
    const size_t slot = slots.begin + thread_slot(warp / n_parts);
    if (slot >= slots.end)
        return;
    const real *neighbour[LQ_DIRAC_HOPS];
    TC_UNROLL
    for (int hop = 0; hop < LQ_DIRAC_HOPS; hop++)
        neighbour[hop] = neighbour_of(&in, slot, 1, LQ_DIRAC_HOPS, hop);
    lane norm2[LQ_COLUMNS] = {0, 0, 0};
    dirac_rows(&terms, compression, slot, (int)(warp % n_parts), n_rows, neighbour, neighbour,
               norm2);
    add_norms(sums, norm2);
}

template <int n_rows>
static void launch_dirac(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    const auto kernel = job->compression == LQ_ALL_COMPRESSED
                            ? dirac_kernel<at_most(LQ_ALL_COMPRESSED), n_rows>
                        : job->compression ? dirac_kernel<at_most(LQ_LONG_COMPRESSED), n_rows>
                                           : dirac_kernel<LQ_UNCOMPRESSED, n_rows>;
    const size_t n_slots = slots.end - slots.begin;
    launch_tuned(queue, job, "staggered", n_slots, [&](int shape, bool summing) {
        const int threads = DIRAC_WARPS[shape] * TC_WARP;
        TC_LAUNCH(kernel, tc_blocks_for(3 / n_rows * n_slots, threads), threads, 0, queue->stream,
                  dirac_terms_of(job), job->in,
                  warp_sums_of(queue, summing ? job->result.sum : LQ_NO_SUM), slots);
    });
}

void TC_REAL_NAME(lq_cuda_dirac)(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    if (slots.end - slots.begin <= queue->few_slots && !job->as_large)
        launch_dirac<1>(queue, job, slots);
    else
        launch_dirac<3>(queue, job, slots);
}

/* A warp takes one column of a tile. */
template <lq_compression compression>
static __global__ void __launch_bounds__(MOST_TILES *LQ_SHARED_BLOCK, 64 / TC_REAL_BITS)
    wilson_kernel(const __grid_constant__ wilson_terms terms, lq_view in,
                  const __grid_constant__ lq_pairs pairs, warp_sums sums, tc_range slots)
{
    const unsigned tile = (unsigned)thread_warp() / LQ_PARTS;
    const size_t slot = slots.begin + thread_slot(tile);
    if (slot >= slots.end)
        return;
    const int column = thread_part();
    lane_complex sum[LQ_SPINOR] = {};
    if (in.field) {
        TC_UNROLL
        for (int hop = 0; hop < LQ_KIND_HOPS; hop++) {
            const lane_matrix u = load_wilson_link(&terms, compression, slot, hop);
            const real *v =
                neighbour_of(&in, slot, LQ_SPINS, LQ_KIND_HOPS, hop) + 2 * column * LQ_TILE;
            add_half_hop(sum, hop, 0, &u, v);
            add_half_hop(sum, hop, 1, &u, v);
        }
    }
    TC_UNROLL
    for (int block = 0; block < 2; block++)
        finish_wilson_block(&terms, slot, column, block, &sum[LQ_CHIRAL * block]);
    for (int pair = 0; pair < pairs.n_pairs; pair++)
        add_product(sums, pair, tile,
                    add_spinor_overlap(complex_of(0, 0), pairs.left[pair], pairs.right[pair], slot,
                                       column));
}

void TC_REAL_NAME(lq_cuda_wilson)(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    const auto kernel = job->compression ? wilson_kernel<at_most(LQ_LONG_COMPRESSED)>
                                         : wilson_kernel<LQ_UNCOMPRESSED>;
    const size_t n_slots = slots.end - slots.begin;
    launch_tuned(queue, job, "wilson", n_slots, [&](int shape, bool summing) {
        const int tiles = WILSON_TILES[shape];
        TC_LAUNCH(kernel, tc_blocks_for(n_slots, tiles * LQ_TILE), tiles * LQ_SHARED_BLOCK, 0,
                  queue->stream, wilson_terms_of(job), job->in,
                  summing && job->pairs ? *job->pairs : lq_pairs{},
                  warp_sums{queue->partial_overlaps, queue->n_partial_sums}, slots);
    });
}
