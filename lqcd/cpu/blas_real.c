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
        real *to = job->out + first_matrix_offset(tile * LQ_TILE, view->halo_matrices);
        const real *from =
            fetch_tile(view, view->n_matrices, view->table[tile], (spare_matrix *)to);
        for (size_t d = 0; d < view->n_matrices && from != to; d++)
            memcpy(to + d * LQ_MATRIX_STRIDE, from + d * LQ_MATRIX_STRIDE, sizeof(lane_matrix));
    }
}

static void pack(const lq_queue *queue, void *out, const lq_view *one_hop, size_t n_slots)
{
    (void)queue;
    tc_pool_for(n_slots / LQ_TILE, pack_tiles, &(packing){out, one_hop});
}

static void axpby_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_axpby_job *job = t->job;
    const axpby_terms terms = axpby_terms_of(job);
    double total[LQ_N_RHS] = {0};
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        prefetch_tile(terms.x, tile + AHEAD);
        prefetch_tile(terms.y, tile + AHEAD);
        lane norm2[LQ_N_RHS] = {0};
        axpby_site(&terms, tile * LQ_TILE, norm2);
        add_lanes(total, norm2);
    }
    add_to_sum(t->queue, job->sum, thread, total);
}

static void axpby(const lq_queue *queue, const lq_axpby_job *job, size_t n_slots)
{
    tc_pool_for(n_slots / LQ_TILE, axpby_tiles, &(task){queue, job, 0});
}

static void multi_caxpy_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const caxpy_terms *terms = context;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
            multi_caxpy_site(terms, tile * LQ_TILE, rhs);
}

static void multi_caxpy(const lq_queue *queue, const lq_multi_caxpy *job, size_t n_slots)
{
    (void)queue;
    caxpy_terms terms;
    convert_caxpy(&terms, job);
    tc_pool_for(n_slots / LQ_TILE, multi_caxpy_tiles, &terms);
}

/* A stretch of tiles stays in the cache from pair to pair. */
static void dot_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_dot_list *pairs = t->job;
    for (size_t first = tiles.begin; first < tiles.end; first += LQ_STRETCH)
        for (int pair = 0; pair < pairs->n_pairs; pair++) {
            const real *left = pairs->left[pair], *right = pairs->right[pair];
            lane_complex sum[LQ_N_RHS] = {0};
            for (size_t tile = first; tile < TC_MIN(first + LQ_STRETCH, tiles.end); tile++) {
                const size_t offset = matrix_offset(tile * LQ_TILE);
                prefetch_tile(left, tile + 2 * AHEAD);
                prefetch_tile(right, tile + 2 * AHEAD);
                TC_UNROLL
                for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
                    sum[rhs] = add_dot(sum[rhs], left + offset, right + offset, rhs);
            }
            add_to_dot(t->queue, thread, pair, sum);
        }
}

static void dots(const lq_queue *queue, const lq_dot_list *job, size_t n_slots)
{
    tc_pool_for(n_slots / LQ_TILE, dot_tiles, &(task){queue, job, 0});
}

const lq_real_kernels TC_REAL_NAME(lq_cpu_real) = {
    .lanes = TC_LANES,
    .tile = LQ_TILE,
    .pack = pack,
    .axpby = axpby,
    .multi_caxpy = multi_caxpy,
    .dots = dots,
    .dslash_staggered = TC_REAL_NAME(lq_cpu_dslash_staggered),
    .dslash_wilson = TC_REAL_NAME(lq_cpu_dslash_wilson),
};
