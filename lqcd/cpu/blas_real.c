/* The CPU's loops over fields of both precisions: packing, combinations and inner products. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/kernel/blas.h"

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

/* A stretch of tiles stays in the cache from pair to pair. */
static void overlap_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_pairs *pairs = t->job;
    for (size_t first = tiles.begin; first < tiles.end; first += LQ_STRETCH)
        for (int pair = 0; pair < pairs->n_pairs; pair++) {
            const real *left = pairs->left[pair], *right = pairs->right[pair];
            lane_complex sum[LQ_COLUMNS] = {0};
            for (size_t tile = first; tile < TC_MIN(first + LQ_STRETCH, tiles.end); tile++) {
                const size_t offset = matrix_offset(tile * LQ_TILE);
                prefetch_tile(left, tile + 2 * AHEAD);
                prefetch_tile(right, tile + 2 * AHEAD);
                TC_UNROLL
                for (int column = 0; column < LQ_COLUMNS; column++)
                    sum[column] = add_overlap(sum[column], left + offset, right + offset, column);
            }
            add_to_overlap(t->queue, thread, pair, sum);
        }
}

static void overlaps(const lq_queue *queue, const lq_pairs *job, size_t n_slots)
{
    tc_pool_for(n_slots / LQ_TILE, overlap_tiles, &(task){queue, job, 0});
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
