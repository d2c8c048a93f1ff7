/* Here the slots of both parities are numbered through, the even ones first. */
#include "lqcd/optimised/schwarz_overlap.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

static int32_t slot_of(const lq_layout *layout, size_t site)
{
    return lq_parity(lq_point_of(layout->lattice, site)) * (int32_t)layout->n_slots +
           layout->slot[site];
}

/* The slot that each slot of one box reads in the other. */
typedef struct {
    int32_t *spreading, *trimming;
    int64_t *wanted; /* the sites of other ranks */
    int32_t *asker;  /* the wide slot that reads each of the first n_read */
    size_t n_read, n_wanted;
} plan;

/* Messages are read in place, so each must be whole tiles. */
static void pad_messages(plan *p, const lq_layout *layout)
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
    const lq_layout *narrow = &o->narrow->layout, *wide = &o->space.layout;
    const lq_lattice *lattice = narrow->lattice;
    plan p = {TC_NEW(int32_t, 2 * wide->n_slots), TC_NEW(int32_t, 2 * narrow->n_slots),
              TC_NEW(int64_t, o->box.n_sites), .asker = TC_NEW(int32_t, o->box.n_sites)};
    for (size_t slot = 0; slot < 2 * narrow->n_slots; slot++) /* an empty one reads the zeros */
        p.trimming[slot] = (int32_t)(2 * wide->n_slots + slot % narrow->tile);
    for (size_t slot = 0; slot < 2 * wide->n_slots; slot++) {
        const int32_t site = wide->site[slot / wide->n_slots][slot % wide->n_slots];
        p.spreading[slot] = LQ_ANY_SLOT;
        if (site == LQ_NO_SITE)
            continue;
        bool own;
        const lq_point point = lq_unwidened(&o->box, &o->blocks, lq_point_of(&o->box, site), &own);
        const int64_t number = lq_global_number(lattice, point);
        if (lq_owner(lattice, number) == tc_rank()) {
            p.spreading[slot] = slot_of(narrow, lq_local_site(lattice, number));
            if (own)
                p.trimming[p.spreading[slot]] = (int32_t)slot;
        } else {
            p.wanted[p.n_read] = number;
            p.asker[p.n_read++] = (int32_t)slot;
        }
    }
    pad_messages(&p, narrow);
    return p;
}

lq_overlap *lq_overlap_create(const lq_workspace *narrow, const lq_blocks *blocks)
{
    const lq_layout *layout = &narrow->layout;
    const lq_kernels *kernels = narrow->kernels;
    lq_overlap *o = TC_NEW(lq_overlap, 1);
    *o = (lq_overlap){narrow, *blocks, .box = lq_widened_box(layout->lattice, blocks),
                      .space = *narrow};
    o->space.layout =
        lq_layout_make(&o->box, kernels->real[LQ_SINGLE]->lanes, (int)layout->tile, 0);
    o->zeros = kernels->allocate(&narrow->queue, layout->tile * sizeof(lq_matrix));

    const plan p = match_slots(o);
    const lq_route route = lq_route_plan(layout->lattice, p.wanted, p.n_wanted);
    o->route = route;
    for (size_t i = 0; i < p.n_read; i++)
        p.spreading[p.asker[i]] = (int32_t)(2 * layout->n_slots + route.arrival[i]);
    int32_t *packing = TC_NEW(int32_t, route.n_sent);
    for (size_t i = 0; i < route.n_sent; i++)
        packing[i] = slot_of(layout, route.sent[i]);
    for (lq_precision q = LQ_DOUBLE; q < LQ_N_PRECISIONS; q++) {
        o->in[q].packing = lq_table_of(narrow, q, packing, route.n_sent);
        o->in[q].spreading = lq_table_of(narrow, q, p.spreading, 2 * o->space.layout.n_slots);
        o->in[q].trimming = lq_table_of(narrow, q, p.trimming, 2 * layout->n_slots);
        o->in[q].exchange = lq_route_exchange(&o->route, lq_matrix_bytes(q), kernels->space);
    }
    free(packing);
    free(p.spreading);
    free(p.trimming);
    free(p.wanted);
    free(p.asker);
    return o;
}

void lq_overlap_destroy(lq_overlap *o)
{
    for (lq_precision q = LQ_DOUBLE; q < LQ_N_PRECISIONS; q++) {
        lq_table_free(o->narrow, o->in[q].packing);
        lq_table_free(o->narrow, o->in[q].spreading);
        lq_table_free(o->narrow, o->in[q].trimming);
        if (o->in[q].exchange)
            tc_exchange_destroy(o->in[q].exchange);
    }
    o->narrow->kernels->release(o->zeros);
    lq_route_free(&o->route);
    lq_layout_free(&o->space.layout);
    free(o);
}

static void copy(const lq_workspace *from, lq_precision precision, void *out, size_t n_slots,
                 lq_table table, const void *field, const void *halo)
{
    const lq_view view = {.field = field,
                          .halo = halo,
                          .n_slots = 2 * from->layout.n_slots,
                          .table = table.entries,
                          .scattered = table.scattered,
                          .depth = 1,
                          .halo_depth = 1};
    from->kernels->real[precision]->pack(&from->queue, out, &view, n_slots);
}

void lq_overlap_spread(const lq_overlap *o, lq_precision precision, void *wide, const void *field)
{
    tc_exchange *exchange = o->in[precision].exchange;
    if (exchange) {
        copy(o->narrow, precision, tc_exchange_send_buffer(exchange, 0), o->route.n_sent,
             o->in[precision].packing, field, NULL);
        tc_exchange_begin(exchange, o->space.queue.stream);
        tc_exchange_end(exchange, o->space.queue.stream);
    }
    copy(o->narrow, precision, wide, 2 * o->space.layout.n_slots, o->in[precision].spreading, field,
         exchange ? tc_exchange_receive_buffer(exchange, 0) : NULL);
}

void lq_overlap_trim(const lq_overlap *o, lq_precision precision, void *field, const void *wide)
{
    copy(&o->space, precision, field, 2 * o->narrow->layout.n_slots, o->in[precision].trimming,
         wide, o->zeros);
}
