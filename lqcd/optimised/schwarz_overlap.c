/* Here the slots of both parities are numbered through, the even ones first. */
#include "lqcd/optimised/schwarz_overlap.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

static int32_t slot_of(const lq_site_order *layout, size_t site)
{
    return lq_parity(lq_point_of(layout->lattice, site)) * (int32_t)layout->n_slots +
           layout->slot[site];
}

/* The slot that each slot of one box reads in the other. */
typedef struct {
    int32_t *extension, *restriction;
    int64_t *wanted; /* the sites of other ranks */
    int32_t *asker;  /* the extended slot that reads each of the first n_read */
    size_t n_read, n_wanted;
} plan;

/* Messages are read in place, so each must be whole tiles. */
static void pad_messages(plan *p, const lq_site_order *layout)
{
    size_t *count = TC_NEW(size_t, tc_rank_count()), capacity = p->n_read;
    for (size_t i = 0; i < p->n_read; i++)
        count[lq_owner(layout->lattice, p->wanted[i])]++;
    p->n_wanted = p->n_read;
    for (size_t i = 0; i < p->n_read; i++)
        for (size_t *n = &count[lq_owner(layout->lattice, p->wanted[i])]; *n % layout->tile; ++*n) {
            p->wanted = tc_reserve(p->wanted, &capacity, p->n_wanted + 1, sizeof *p->wanted);
            p->wanted[p->n_wanted++] = p->wanted[i];
        }
    free(count);
}

static plan match_slots(const lq_overlap *o)
{
    const lq_site_order *local = &o->local->layout, *extended = &o->space.layout;
    const lq_lattice *lattice = local->lattice;
    plan p = {TC_NEW(int32_t, 2 * extended->n_slots), TC_NEW(int32_t, 2 * local->n_slots),
              TC_NEW(int64_t, o->box.n_sites), .asker = TC_NEW(int32_t, o->box.n_sites)};
    for (size_t slot = 0; slot < 2 * local->n_slots; slot++) /* an empty one reads the zeros */
        p.restriction[slot] = (int32_t)(2 * extended->n_slots + slot % local->tile);
    for (size_t slot = 0; slot < 2 * extended->n_slots; slot++) {
        const int32_t site = extended->site[slot / extended->n_slots][slot % extended->n_slots];
        p.extension[slot] = LQ_ANY_SLOT;
        if (site == LQ_NO_SITE)
            continue;
        bool own;
        const lq_point point =
            lq_original_point(&o->box, &o->blocks, lq_point_of(&o->box, site), &own);
        const int64_t number = lq_global_number(lattice, point);
        if (lq_owner(lattice, number) == tc_rank()) {
            p.extension[slot] = slot_of(local, lq_local_site(lattice, number));
            if (own)
                p.restriction[p.extension[slot]] = (int32_t)slot;
        } else {
            p.wanted[p.n_read] = number;
            p.asker[p.n_read++] = (int32_t)slot;
        }
    }
    pad_messages(&p, local);
    return p;
}

lq_overlap *lq_overlap_create(const lq_workspace *local, const lq_blocks *blocks,
                              lq_precision lowest)
{
    const lq_site_order *layout = &local->layout;
    const lq_kernels *kernels = local->kernels;
    lq_overlap *o = TC_NEW(lq_overlap, 1);
    *o = (lq_overlap){local, *blocks, .box = lq_extended_box(layout->lattice, blocks)};
    o->space = lq_workspace_branch(local, &o->box);

    const plan p = match_slots(o);
    const lq_gather gather = lq_gather_plan(layout->lattice, p.wanted, p.n_wanted);
    o->gather = gather;
    for (size_t i = 0; i < p.n_read; i++)
        p.extension[p.asker[i]] = (int32_t)(2 * layout->n_slots + gather.arrival[i]);
    int32_t *packing = TC_NEW(int32_t, gather.n_sent);
    for (size_t i = 0; i < gather.n_sent; i++)
        packing[i] = slot_of(layout, gather.sent[i]);
    for (lq_precision q = LQ_DOUBLE; q < LQ_N_PRECISIONS; q++) {
        if (q != LQ_DOUBLE && q != lowest)
            continue;
        o->in[q].packing = lq_table_of(local, q, packing, gather.n_sent, 1, 0);
        o->in[q].extension = lq_table_of(local, q, p.extension, 2 * o->space.layout.n_slots, 1, 0);
        o->in[q].restriction = lq_table_of(local, q, p.restriction, 2 * layout->n_slots, 1, 0);
        o->in[q].exchange = lq_gather_exchange(&o->gather, lq_matrix_bytes(q), kernels->space);
    }
    free(packing);
    free(p.extension);
    free(p.restriction);
    free(p.wanted);
    free(p.asker);
    return o;
}

void lq_overlap_destroy(lq_overlap *o)
{
    for (lq_precision q = LQ_DOUBLE; q < LQ_N_PRECISIONS; q++) {
        lq_table_free(o->local, o->in[q].packing);
        lq_table_free(o->local, o->in[q].extension);
        lq_table_free(o->local, o->in[q].restriction);
        tc_exchange_destroy(o->in[q].exchange);
    }
    lq_gather_free(&o->gather);
    lq_workspace_close_branch(&o->space);
    free(o);
}

static void copy(const lq_workspace *from, lq_precision precision, void *out, size_t n_slots,
                 lq_table table, const void *field, const void *halo)
{
    const lq_pack_job job = {
        .from = {field, halo, 2 * from->layout.n_slots, table.entries, table.scattered, 0, 0},
        .n_messages = 1,
        .message = {{.out = out, .n_slots = n_slots}}};
    from->kernels->real[precision]->pack(&from->queue, &job);
}

void lq_overlap_extend(const lq_overlap *o, lq_precision precision, void *extended,
                       const void *field)
{
    tc_exchange *exchange = o->in[precision].exchange;
    if (exchange) {
        copy(o->local, precision, tc_exchange_send_buffer(exchange, 0), o->gather.n_sent,
             o->in[precision].packing, field, NULL);
        tc_exchange_begin(exchange, o->space.queue.stream);
        tc_exchange_end(exchange, o->space.queue.stream);
    }
    copy(o->local, precision, extended, 2 * o->space.layout.n_slots, o->in[precision].extension,
         field, exchange ? tc_exchange_receive_buffer(exchange, 0) : NULL);
}

void lq_overlap_restrict(const lq_overlap *o, lq_precision precision, void *field,
                         const void *extended)
{
    copy(&o->space, precision, field, 2 * o->local->layout.n_slots, o->in[precision].restriction,
         extended, o->space.zeros);
}
