/* The CPU's loops over fields of both precisions: packing, combinations and inner products. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/site_vectors.h"

enum { AHEAD = 2 }; /* tiles */

typedef struct {
    real *out;
    const lq_view *view;
} packing;

static void pack_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const packing *job = context;
    const lq_view *view = job->view;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        real *to = job->out + deep_offset(tile * LQ_TILE, view->halo_depth);
        const real *from = fetch_tile(view, view->depth, view->table[tile], (spare_matrix *)to);
        for (size_t d = 0; d < view->depth && from != to; d++)
            memcpy(to + d * LQ_DEPTH_STRIDE, from + d * LQ_DEPTH_STRIDE, sizeof(lane_matrix));
    }
}

static void pack(const lq_queue *queue, void *out, const lq_view *one_hop, size_t n_slots)
{
    (void)queue;
    tc_pool_for(n_slots / LQ_TILE, pack_tiles, &(packing){out, one_hop});
}

static void combine_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_combination *job = t->job;
    const combination terms = combination_of(job);
    double total[LQ_COLUMNS] = {0};
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        prefetch_tile(terms.x, tile + AHEAD);
        prefetch_tile(terms.y, tile + AHEAD);
        lane norm2[LQ_COLUMNS] = {0};
        combine_site(&terms, tile * LQ_TILE, norm2);
        add_lanes(total, norm2);
    }
    add_to_sum(t->queue, job->sum, thread, total);
}

static void combine(const lq_queue *queue, const lq_combination *job, size_t n_slots)
{
    tc_pool_for(n_slots / LQ_TILE, combine_tiles, &(task){queue, job, 0});
}

static void blend_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const blend_terms *terms = context;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        for (int column = 0; column < LQ_COLUMNS; column++)
            blend_column(terms, tile * LQ_TILE, column);
}

static void blend(const lq_queue *queue, const lq_blend *job, size_t n_slots)
{
    (void)queue;
    blend_terms terms;
    convert_blend(&terms, job);
    tc_pool_for(n_slots / LQ_TILE, blend_tiles, &terms);
}

/* A stretch of tiles is summed in the working precision; it stays in the cache from pair to pair.
 */
static void overlap_tiles(void *context, tc_range tiles, int thread)
{
    enum { STRETCH = 8 };
    const task *t = context;
    const lq_pairs *pairs = t->job;
    double *total = t->queue->partial_overlaps + thread * LQ_THREAD_OVERLAPS;
    memset(total, 0, LQ_THREAD_OVERLAPS * sizeof *total);
    for (size_t first = tiles.begin; first < tiles.end; first += STRETCH)
        for (int pair = 0; pair < pairs->n_pairs; pair++) {
            lane_complex sum[LQ_COLUMNS] = {0};
            for (size_t tile = first; tile < TC_MIN(first + STRETCH, tiles.end); tile++) {
                TC_UNROLL
                for (int column = 0; column < LQ_COLUMNS; column++)
                    sum[column] = add_overlap(sum[column], pairs, pair, tile * LQ_TILE, column);
            }
            for (int column = 0; column < LQ_COLUMNS; column++) {
                total[pair * LQ_PAIR_SUMS + 2 * column] += lane_sum(sum[column].re);
                total[pair * LQ_PAIR_SUMS + 2 * column + 1] += lane_sum(sum[column].im);
            }
        }
}

static void overlaps(const lq_queue *queue, const lq_pairs *job, size_t n_slots, double sums[])
{
    tc_pool_for(n_slots / LQ_TILE, overlap_tiles, &(task){queue, job, 0});
    for (int i = 0; i < job->n_pairs * LQ_PAIR_SUMS; i++) {
        sums[i] = 0;
        for (size_t thread = 0; thread < queue->n_partial_sums; thread++)
            sums[i] += queue->partial_overlaps[thread * LQ_THREAD_OVERLAPS + i];
    }
}

const lq_real_kernels TC_REAL_NAME(lq_cpu_real) = {
    .lanes = TC_LANES,
    .tile = LQ_TILE,
    .pack = pack,
    .combine = combine,
    .blend = blend,
    .overlaps = overlaps,
    .dirac = TC_REAL_NAME(lq_cpu_dirac),
    .wilson = TC_REAL_NAME(lq_cpu_wilson),
};
