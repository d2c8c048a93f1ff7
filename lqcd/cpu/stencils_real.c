/* The CPU's loops over the staggered and Wilson operators, in both precisions. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/site_dirac.h"
#include "lqcd/site_wilson.h"

/* The fields' tiles that the next tile will need. Its neighbours along x are in the cache. */
TC_INLINE void list_next_tiles(const combination *c, const lq_view *in, size_t slot,
                               const real *soon[LQ_DIRAC_HOPS])
{
    const size_t next = TC_MIN(slot + LQ_TILE, in->n_slots - LQ_TILE), here = matrix_offset(next);
    for (int hop = 0; hop < LQ_DIRAC_HOPS; hop++) {
        const size_t there = (size_t)(view_entry(in, next, LQ_DIRAC_HOPS, hop) & -TC_LANES);
        soon[hop] = (const real *)in->field + (there < in->n_slots ? matrix_offset(there) : here);
    }
    soon[1] = c->out + here;
    soon[LQ_KIND_HOPS] = (c->x ? c->x : c->out) + here;
    soon[LQ_KIND_HOPS + 1] = (c->y ? c->y : c->out) + here;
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
        keep_moving(job, tile, thread);
        spare_matrix spare[LQ_DIRAC_HOPS];
        lane norm2[LQ_COLUMNS] = {0};
        const real *neighbour[LQ_DIRAC_HOPS], *soon[LQ_DIRAC_HOPS];
        list_next_tiles(&terms.result, &in, slot, soon);
        LQ_HOP_LOOP
        for (int hop = 0; hop < LQ_DIRAC_HOPS; hop++)
            neighbour[hop] =
                fetch_tile(&in, 1, view_entry(&in, slot, LQ_DIRAC_HOPS, hop), &spare[hop]);
        if (TC_REAL_BITS == 32 && job->compressed)
            dirac_site(&terms, true, slot, neighbour, soon, norm2);
        else
            dirac_site(&terms, false, slot, neighbour, soon, norm2);
        add_lanes(total, norm2);
    }
    add_to_sum(t->queue, job->result.sum, thread, total);
}

void TC_REAL_NAME(lq_cpu_dirac)(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    tc_pool_for((slots.end - slots.begin) / LQ_TILE, dirac_tiles, &(task){queue, job, slots.begin});
}

/* The columns take turns, so compressed links are unpacked once for all of them. */
TC_INLINE const real *unpack_links(const real *compressed, lane spare[2 * LQ_KIND_ELEMENTS])
{
    for (int i = 0; i < LQ_KIND_ELEMENTS; i++)
        store_element((real *)spare, i, load_link_element(compressed + i * LQ_TILE, true));
    return (const real *)spare;
}

/* What a tile will need that those just before it do not bring into the cache, as eight stretches
 * of 72 vectors. In double precision two tiles share their memory, and each takes one half of it.
 */
TC_INLINE void list_new_data(const wilson_terms *terms, const lq_view *in, bool compressed,
                             size_t slot, const real *soon[LQ_KIND_HOPS])
{
    const combination *c = &terms->result;
    const size_t site = matrix_offset(LQ_SPINS * slot);
    for (int hop = 4; hop < LQ_KIND_HOPS; hop++) { /* along z and t */
        const size_t there = (size_t)(view_entry(in, slot, LQ_KIND_HOPS, hop) & -TC_LANES);
        soon[hop] = (const real *)in->field +
                    (there < in->n_slots ? matrix_offset(LQ_SPINS * there) : site);
    }
    soon[0] = wilson_links(terms, compressed, slot);
    soon[1] = c->out + site;
    soon[2] = terms->clover ? terms->clover + site : soon[0];
    soon[3] = c->y ? c->y + site : c->x ? c->x + site : soon[0];
    if (!compressed)
        soon[5] = soon[0] + LQ_KIND_ELEMENTS * LQ_TILE;
}

static void wilson_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_dirac_job *job = t->job;
    const wilson_terms terms = wilson_terms_of(job);
    const lq_view in = job->in;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        const size_t slot = t->first_slot + tile * LQ_TILE;
        keep_moving(job, tile, thread);
        spare_matrix spare[LQ_KIND_HOPS][LQ_SPINS];
        lane unpacked[2 * LQ_KIND_ELEMENTS];
        const real *neighbour[LQ_KIND_HOPS] = {0}, *soon[LQ_KIND_HOPS] = {0}, *links = NULL;
        if (in.field) {
            LQ_HOP_LOOP
            for (int hop = 0; hop < LQ_KIND_HOPS; hop++)
                neighbour[hop] =
                    fetch_tile(&in, LQ_SPINS, view_entry(&in, slot, LQ_KIND_HOPS, hop), spare[hop]);
            list_new_data(&terms, &in, job->compressed,
                          TC_MIN(slot + LQ_SINGLE_TILE, in.n_slots - LQ_TILE), soon);
            links = wilson_links(&terms, job->compressed, slot);
            if (TC_REAL_BITS == 32 && job->compressed)
                links = unpack_links(links, unpacked);
        }
        LQ_HOP_LOOP
        for (int column = 0; column < LQ_COLUMNS; column++)
            wilson_column(&terms, links, false, slot, column, neighbour, soon);
    }
}

void TC_REAL_NAME(lq_cpu_wilson)(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    tc_pool_for((slots.end - slots.begin) / LQ_TILE, wilson_tiles,
                &(task){queue, job, slots.begin});
}
