/* The CPU's kernels of both precisions. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/site_dirac.h"

/* Tiles between two calls that let MPI move a halo along. */
enum { PROGRESS_TILES = 64 };

typedef struct {
    const lq_queue *queue;
    const void *job;
    size_t first_slot;
} task;

static void add_to_sum(const lq_queue *queue, lq_sum sum, int thread, const double norm2[])
{
    for (int column = 0; column < LQ_COLUMNS && sum != LQ_NO_SUM; column++)
        queue->partial_sums[thread * LQ_THREAD_SUMS + sum * LQ_COLUMNS + column] += norm2[column];
}

TC_INLINE void add_lanes(double total[LQ_COLUMNS], const lane norm2[LQ_COLUMNS])
{
    TC_UNROLL
    for (int column = 0; column < LQ_COLUMNS; column++)
        total[column] += lane_sum(norm2[column]);
}

typedef struct {
    real *out;
    const lq_view *view;
} packing;

static void pack_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const packing *job = context;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        real *to = job->out + matrix_offset(tile * LQ_TILE);
        const real *from = fetch_tile(job->view, job->view->table[tile], (lane *)to);
        for (int i = 0; i < LQ_MATRIX_REALS && from != to; i++)
            lane_store(to + i * LQ_TILE, lane_load(from + i * LQ_TILE));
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

static void dirac_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_dirac_job *job = t->job;
    const dirac_terms terms = dirac_terms_of(job);
    const lq_view in = job->in;
    double total[LQ_COLUMNS] = {0};
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        const size_t slot = t->first_slot + tile * LQ_TILE;
        if (thread == 0 && job->under_way && tile % PROGRESS_TILES == 0)
            tc_exchange_progress(job->under_way);
        lane spare[LQ_DIRAC_HOPS][LQ_MATRIX_REALS], norm2[LQ_COLUMNS] = {0};
        const real *neighbour[LQ_DIRAC_HOPS];
        LQ_HOP_LOOP
        for (int hop = 0; hop < LQ_DIRAC_HOPS; hop++)
            neighbour[hop] = fetch_tile(&in, view_entry(&in, slot, LQ_DIRAC_HOPS, hop), spare[hop]);
        if (TC_REAL_BITS == 32 && job->compressed)
            dirac_site(&terms, true, slot, neighbour, norm2);
        else
            dirac_site(&terms, false, slot, neighbour, norm2);
        add_lanes(total, norm2);
    }
    add_to_sum(t->queue, job->result.sum, thread, total);
}

static void dirac(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    tc_pool_for((slots.end - slots.begin) / LQ_TILE, dirac_tiles, &(task){queue, job, slots.begin});
}

const lq_real_kernels TC_REAL_NAME(lq_cpu_real) = {TC_LANES, LQ_TILE, pack, combine, dirac};
