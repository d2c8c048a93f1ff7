/* The CPU's loops over fields of each precision: packing, combinations and inner products. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/kernel/dslash_wilson.h"

enum { AHEAD = 2 /* tiles */, PACK_AHEAD = 4096 / sizeof(real) };

static void pack_tile(const lq_pack_job *job, int m, size_t position)
{
    const int32_t entry = view_entry(&job->from, job->message[m].first + position, 1, 0);
    real *to = (real *)job->message[m].out + first_matrix_offset(position, job->wilson ? 2 : 1);
    if (job->wilson) {
        spare_matrix spare[LQ_SPINS];
        pack_projected(to, fetch_tile(&job->from, LQ_SPINS, entry, spare),
                       job->message[m].direction);
        return;
    }
    const real *from = fetch_tile(&job->from, 1, entry, (spare_matrix *)to);
    TC_UNROLL
    for (int i = 0; i < LQ_MATRIX_WORDS * LQ_TILE; i += LQ_LINE_BYTES / sizeof(real)) {
        __builtin_prefetch(to + PACK_AHEAD + i, 1); /* another core has read the last message */
        __builtin_prefetch(from + PACK_AHEAD + i);
    }
    TC_UNROLL
    for (int i = 0; i < LQ_MATRIX_WORDS; i++)
        lane_store(to + i * LQ_TILE, in_register(lane_load(from + i * LQ_TILE)));
}

static void pack_messages(void *context, int thread)
{
    const lq_pack_job *job = context;
    for (int m = 0; m < job->n_messages; m++) {
        const tc_range tiles =
            tc_split_evenly(job->message[m].n_slots / LQ_TILE, tc_pool_size(), thread);
        for (size_t tile = tiles.begin; tile < tiles.end; tile++)
            pack_tile(job, m, tile * LQ_TILE);
    }
}

static void pack(const lq_queue *queue, const lq_pack_job *job)
{
    (void)queue;
    tc_pool_run(pack_messages, (void *)job);
}

static void axpby_tiles(void *job, tc_range tiles, int thread)
{
    (void)thread;
    const axpby_terms terms = axpby_terms_of(job);
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        prefetch_tile(terms.x, tile + AHEAD);
        prefetch_tile(terms.y, tile + AHEAD);
        axpby_site(&terms, tile * LQ_TILE);
    }
}

static void axpby(const lq_queue *queue, const lq_axpby_job *job, size_t n_slots)
{
    (void)queue;
    tc_pool_for(n_slots / LQ_TILE, axpby_tiles, (void *)job);
}

static void multi_caxpy_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const caxpy_terms *terms = context;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
            multi_caxpy_site(terms, NULL, tile * LQ_TILE, rhs);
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
            for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
                add_to_dot(t->queue, thread, pair, rhs, sum[rhs]);
        }
}

static void dots(const lq_queue *queue, const lq_dot_list *job, size_t n_slots)
{
    tc_pool_for(n_slots / LQ_TILE, dot_tiles, &(task){queue, job});
}

const lq_real_kernels LQ_NAME(lq_cpu_real) = {
    .lanes = TC_LANES,
    .tile = LQ_TILE,
    .pack = pack,
    .axpby = axpby,
    .multi_caxpy = multi_caxpy,
    .dots = dots,
    .dslash_staggered = LQ_NAME(lq_cpu_dslash_staggered),
    .dslash_wilson = LQ_NAME(lq_cpu_dslash_wilson),
    .dslash_multi = LQ_UNLESS_HALF(lq_cpu_dslash_multi),
    .multiply = LQ_UNLESS_HALF(lq_cpu_multiply),
    .gram = LQ_UNLESS_HALF(lq_cpu_gram),
};
