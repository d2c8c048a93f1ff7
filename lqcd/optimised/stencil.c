/* The halo is a list of layers: all sites of one parity with one coordinate outside the box. A
 * layer's sites lie in the order of the slots that they would have if the box were periodic, so a
 * vector of lanes finds its neighbours side by side, and the kernels read the receive buffer as it
 * is. Each rank tells the owners what it wants; their boxes need not have its size. */
#include "lqcd/optimised/stencil.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "lqcd/lattice/gather.h"
#include "lqcd/optimised/neighbour_table.h"

enum { N_LAYERS = 2 * LQ_REACH, UNUSED = -1 };

struct lq_stencil {
    const lq_workspace *space;
    const lq_real_kernels *kernels;
    unsigned n_matrices;
    size_t matrix_bytes;
    lq_gather gather; /* a layer has as many sites of one parity as of the other, so one will do */
    tc_exchange *exchange[2]; /* of one field and of two; made when first used */
    tc_exchange *under_way;
    void *zeros;                        /* a tile of them, which is the halo of blocks */
    lq_table neighbours[2], packing[2]; /* by the parity of the slots that look */
};

/* ---- The halo of the field of one parity */

typedef struct {
    const lq_site_order *layout;
    int parity;
    int64_t layer_start[LQ_DIMS][N_LAYERS]; /* in `wanted`, or UNUSED */
    int32_t *place[LQ_DIMS];                /* of each slot among those of its layer */
    int64_t *wanted;
    size_t n_wanted, capacity;
    lq_gather gather;
} halo;

/* Layers below the box come first. */
static int layer_at(int x, int extent)
{
    return x < 0 ? x + LQ_REACH : x - extent + LQ_REACH;
}

static void want(halo *h, int64_t global_number)
{
    h->wanted = tc_reserve(h->wanted, &h->capacity, h->n_wanted + 1, sizeof *h->wanted);
    h->wanted[h->n_wanted++] = global_number;
}

/* Add the layer at coordinate x, filled up to whole tiles, unless it is there or is this rank's. */
static void want_layer(halo *h, int mu, int x)
{
    const lq_site_order *layout = h->layout;
    const lq_lattice *lattice = layout->lattice;
    lq_point corner = {{0}};
    corner.x[mu] = x;
    if (lq_owner(lattice, lq_global_number(lattice, corner)) == tc_rank())
        return;
    int64_t *start = &h->layer_start[mu][layer_at(x, lattice->local[mu])];
    if (*start != UNUSED)
        return;
    *start = (int64_t)h->n_wanted;
    for (size_t slot = 0; slot < layout->n_slots; slot++) {
        if (layout->site[h->parity][slot] == LQ_NO_SITE)
            continue;
        lq_point point = lq_point_of(lattice, (size_t)layout->site[h->parity][slot]);
        if (point.x[mu] != lq_wrap(x, lattice->local[mu]))
            continue;
        point.x[mu] = x;
        h->place[mu][slot] = (int32_t)((int64_t)h->n_wanted - *start);
        want(h, lq_global_number(lattice, point));
    }
    while (h->n_wanted % layout->tile)
        want(h, h->wanted[*start]);
}

static halo plan_halo(const lq_site_order *layout, int parity, const lq_stencil_shape *shape)
{
    const lq_hop *hops = shape->hops;
    halo h = {.layout = layout, .parity = parity};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        h.place[mu] = TC_NEW(int32_t, layout->n_slots);
        for (int layer = 0; layer < N_LAYERS; layer++)
            h.layer_start[mu][layer] = UNUSED;
    }
    for (int i = 0; i < shape->n_hops && !shape->blocks; i++)
        for (int x = 0; x < layout->lattice->local[hops[i].mu]; x++)
            want_layer(&h, hops[i].mu, x + hops[i].distance);
    h.gather = lq_gather_plan(layout->lattice, h.wanted, h.n_wanted);
    return h;
}

static void free_halo(halo *h)
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        free(h->place[mu]);
    free(h->wanted);
}

/* The slot, perhaps in the halo, that a hop from this point reaches. */
static int32_t slot_across(const halo *h, lq_point point, lq_hop hop)
{
    const lq_site_order *layout = h->layout;
    const lq_lattice *lattice = layout->lattice;
    const int mu = hop.mu, x = point.x[mu] + hop.distance;
    point.x[mu] = lq_wrap(x, lattice->extent[mu]);
    if (point.x[mu] < lattice->local[mu])
        return layout->slot[lq_site_at(lattice, point)];
    point.x[mu] = lq_wrap(x, lattice->local[mu]);
    const int64_t wanted = h->layer_start[mu][layer_at(x, lattice->local[mu])] +
                           h->place[mu][layout->slot[lq_site_at(lattice, point)]];
    return (int32_t)(layout->n_slots + h->gather.arrival[wanted]);
}

static lq_table neighbour_table(const lq_stencil *stencil, const halo *h,
                                const lq_stencil_shape *shape)
{
    const lq_hop *hops = shape->hops;
    const int n_hops = shape->n_hops;
    const lq_site_order *layout = h->layout;
    const int lanes = stencil->kernels->lanes;
    lq_table_draft draft =
        lq_table_start(stencil->kernels, layout->n_slots, n_hops, layout->quarters);
    for (size_t first = 0; first < layout->n_slots; first += (size_t)lanes) {
        const int32_t *site = &layout->site[!h->parity][first];
        lq_point point[LQ_MAX_LANES];
        for (int l = 0; l < lanes; l++)
            point[l] = lq_point_of(layout->lattice, (size_t)TC_MAX(site[l], 0));
        for (int hop = 0; hop < n_hops; hop++) {
            int32_t read[LQ_MAX_LANES] = {0};
            for (int l = 0; l < lanes; l++)
                if (site[l] == LQ_NO_SITE)
                    read[l] = LQ_ANY_SLOT;
                else if (shape->blocks &&
                         lq_leaves_block(layout->lattice, shape->blocks, point[l], hops[hop]))
                    read[l] = (int32_t)layout->n_slots + l;
                else
                    read[l] = slot_across(h, point[l], hops[hop]);
            lq_table_enter(&draft, first, hop, read);
        }
    }
    return lq_table_finish(stencil->space, &draft);
}

static lq_table packing_table(const lq_workspace *space, lq_precision precision, const halo *h)
{
    int32_t *read = TC_NEW(int32_t, h->gather.n_sent);
    for (size_t i = 0; i < h->gather.n_sent; i++)
        read[i] = h->layout->slot[h->gather.sent[i]];
    const lq_table table = lq_table_of(space, precision, read, h->gather.n_sent);
    free(read);
    return table;
}

/* ---- The stencil */

lq_stencil *lq_stencil_create(const lq_workspace *space, lq_precision precision,
                              const lq_stencil_shape *shape)
{
    lq_stencil *stencil = TC_NEW(lq_stencil, 1);
    *stencil = (lq_stencil){space, space->kernels->real[precision], (unsigned)shape->n_matrices,
                            .matrix_bytes = lq_matrix_bytes(precision)};
    for (int parity = 0; parity < 2; parity++) {
        halo h = plan_halo(&space->layout, !parity, shape);
        stencil->neighbours[parity] = neighbour_table(stencil, &h, shape);
        stencil->packing[parity] = packing_table(space, precision, &h);
        lq_gather_free(&stencil->gather);
        stencil->gather = h.gather;
        free_halo(&h);
    }
    if (shape->blocks)
        stencil->zeros = space->kernels->allocate(
            &space->queue, space->layout.tile * stencil->n_matrices * stencil->matrix_bytes);
    return stencil;
}

void lq_stencil_destroy(lq_stencil *stencil)
{
    if (!stencil)
        return;
    for (int i = 0; i < 2; i++) {
        lq_table_free(stencil->space, stencil->neighbours[i]);
        lq_table_free(stencil->space, stencil->packing[i]);
        if (stencil->exchange[i])
            tc_exchange_destroy(stencil->exchange[i]);
    }
    stencil->space->kernels->release(stencil->zeros);
    lq_gather_free(&stencil->gather);
    free(stencil);
}

tc_exchange *lq_stencil_begin(lq_stencil *stencil, const void *const field[2], lq_view view[2])
{
    const lq_workspace *space = stencil->space;
    const unsigned n_fields = field[0] && field[1] ? 2 : 1,
                   halo_matrices = n_fields * stencil->n_matrices;
    tc_exchange **kept = &stencil->exchange[n_fields - 1];
    if (!*kept)
        *kept = lq_gather_exchange(&stencil->gather, halo_matrices * stencil->matrix_bytes,
                                   space->kernels->space);
    tc_exchange *exchange = stencil->under_way = *kept;

    size_t start = 0; /* of a field's part in each tile of the halo */
    for (int parity = 0; parity < 2; parity++) {
        if (!field[parity])
            continue;
        const lq_table *neighbours = &stencil->neighbours[parity],
                       *packing = &stencil->packing[parity];
        view[parity] = (lq_view){.field = field[parity],
                                 .halo = stencil->zeros,
                                 .n_slots = space->layout.n_slots,
                                 .table = neighbours->entries,
                                 .scattered = neighbours->scattered,
                                 .n_matrices = stencil->n_matrices,
                                 .halo_matrices = halo_matrices,
                                 .quarters = space->layout.quarters};
        if (!exchange)
            continue;
        lq_view outgoing = view[parity];
        outgoing.quarters = 0;
        outgoing.table = packing->entries;
        outgoing.scattered = packing->scattered;
        stencil->kernels->pack(&space->queue, (char *)tc_exchange_send_buffer(exchange, 0) + start,
                               &outgoing, stencil->gather.n_sent);
        view[parity].halo = (char *)tc_exchange_receive_buffer(exchange, 0) + start;
        start += space->layout.tile * stencil->n_matrices * stencil->matrix_bytes;
    }
    if (exchange)
        tc_exchange_begin(exchange, space->queue.stream);
    return exchange;
}

void lq_stencil_end(lq_stencil *stencil)
{
    if (stencil->under_way)
        tc_exchange_end(stencil->under_way, stencil->space->queue.stream);
}
