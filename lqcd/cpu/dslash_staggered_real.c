/* The CPU's loop over the staggered operator, in both precisions. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/kernel/dslash_staggered.h"

/* The fields' tiles that the next tile will need. Its neighbours along x are in the cache, so
 * three of their places go to the result and the other operands. */
TC_INLINE void list_next_tiles(const axpby_terms *c, const lq_view *in, size_t slot,
                               const real *soon[LQ_STAGGERED_HOPS])
{
    const size_t next = TC_MIN(slot + LQ_TILE, in->n_slots - LQ_TILE), here = matrix_offset(next);
    for (int hop = 0; hop < LQ_STAGGERED_HOPS; hop++) {
        const size_t there = tile_across(in, next, LQ_STAGGERED_HOPS, hop);
        soon[hop] = (const real *)in->field + (there < in->n_slots ? matrix_offset(there) : here);
    }
    soon[1] = c->streaming ? soon[0] : c->out + here;
    soon[LQ_KIND_HOPS] = c->x ? c->x + here : soon[1];
    soon[LQ_KIND_HOPS + 1] = c->y ? c->y + here : soon[1];
}

static void dslash_staggered_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_dslash_job *job = t->job;
    const staggered_terms terms = staggered_terms_of(job);
    const lq_view in = job->in;
    double total[LQ_N_RHS] = {0};
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        const size_t slot = t->first_slot + tile * LQ_TILE;
        keep_moving(job, tile, thread);
        spare_matrix spare[LQ_STAGGERED_HOPS];
        lane norm2[LQ_N_RHS] = {0};
        const real *neighbour[LQ_STAGGERED_HOPS], *soon[LQ_STAGGERED_HOPS];
        list_next_tiles(&terms.result, &in, slot, soon);
        LQ_HOP_LOOP
        for (int hop = 0; hop < LQ_STAGGERED_HOPS; hop++)
            neighbour[hop] =
                fetch_tile(&in, 1, view_entry(&in, slot, LQ_STAGGERED_HOPS, hop), &spare[hop]);
        LQ_HOP_LOOP
        for (int row = 0; row < 3; row += LQ_ROWS)
            if (TC_REAL_BITS == 64 || job->compression == LQ_UNCOMPRESSED)
                dslash_staggered_rows(&terms, LQ_UNCOMPRESSED, slot, row, LQ_ROWS, neighbour, soon,
                                      norm2);
            else if (job->compression == LQ_LONG_COMPRESSED)
                dslash_staggered_rows(&terms, LQ_LONG_COMPRESSED, slot, row, LQ_ROWS, neighbour,
                                      soon, norm2);
            else
                dslash_staggered_rows(&terms, LQ_ALL_COMPRESSED, slot, row, LQ_ROWS, neighbour,
                                      soon, norm2);
        add_lanes(total, norm2);
    }
    add_to_sum(t->queue, job->result.sum, thread, total);
    finish_streaming();
}

void TC_REAL_NAME(lq_cpu_dslash_staggered)(const lq_queue *queue, const lq_dslash_job *job,
                                           tc_range slots)
{
    tc_pool_for((slots.end - slots.begin) / LQ_TILE, dslash_staggered_tiles,
                &(task){queue, job, slots.begin});
}
