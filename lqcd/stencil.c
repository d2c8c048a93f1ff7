/* The halo is a list of layers: all sites of one parity with one coordinate outside the box. A
 * layer's sites lie in the order of the slots that they would have if the box were periodic, so a
 * vector of lanes finds its neighbours side by side, and the kernels read the receive buffer as it
 * is. Each rank tells the owners what it wants; their boxes need not have its size. */
#include "lqcd/stencil.h"

#include "common/memory.h"
#include "common/ranks.h"
#include "lqcd/route.h"

enum { N_LAYERS = 2 * LQ_REACH, MAX_LANES = 16, UNUSED = -1 };

typedef struct {
    int32_t *entries, *scattered;
} table;

struct lq_stencil {
    const lq_workspace *space;
    const lq_real_kernels *kernels;
    tc_exchange *exchange;
    size_t n_sent;
    table neighbours[2], packing[2]; /* by the parity of the slots that look */
};

/* ---- Tables */

typedef struct {
    const lq_real_kernels *kernels;
    size_t n_hops, n_entries, n_scattered, capacity;
    int32_t *entries, *scattered;
} table_draft;

static table_draft draft_table(const lq_real_kernels *kernels, size_t n_slots, int n_hops)
{
    const size_t n_entries = n_slots / (size_t)kernels->lanes * (size_t)n_hops;
    return (table_draft){kernels, (size_t)n_hops, n_entries, .entries = TC_NEW(int32_t, n_entries)};
}

/* Enter the slots that the vector of lanes from `first` on reads; UNUSED lanes may read any. */
static void enter(table_draft *draft, size_t first, int hop, const int32_t read[])
{
    const int lanes = draft->kernels->lanes;
    int32_t entry = TC_MAX(read[0], 0);
    bool regular = true;
    for (int l = 0; l < lanes; l++)
        regular = regular && (read[l] == UNUSED || read[l] == (entry ^ l));
    if (!regular) {
        entry = ~(int32_t)draft->n_scattered;
        draft->scattered = tc_reserve(draft->scattered, &draft->capacity,
                                      draft->n_scattered + (size_t)lanes, sizeof(int32_t));
        for (int l = 0; l < lanes; l++)
            draft->scattered[draft->n_scattered++] = TC_MAX(read[l], 0);
    }
    const size_t tile = (size_t)(draft->kernels->tile / lanes);
    draft->entries[lq_tiled(first / (size_t)lanes, draft->n_hops, tile) + hop * tile] = entry;
}

static table finish_table(const lq_workspace *space, table_draft *draft)
{
    const table result = {
        lq_workspace_clone(space, draft->entries, draft->n_entries * sizeof(int32_t)),
        lq_workspace_clone(space, draft->scattered, draft->n_scattered * sizeof(int32_t))};
    free(draft->entries);
    free(draft->scattered);
    return result;
}

/* ---- The halo of the field of one parity */

typedef struct {
    const lq_layout *layout;
    int parity;
    int64_t layer_start[LQ_DIMS][N_LAYERS]; /* in `wanted`, or UNUSED */
    int32_t *place[LQ_DIMS];                /* of each slot among those of its layer */
    int64_t *wanted;
    size_t n_wanted, capacity;
    lq_route route;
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
    const lq_layout *layout = h->layout;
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

static halo plan_halo(const lq_layout *layout, int parity, const lq_hop hops[], int n_hops)
{
    halo h = {.layout = layout, .parity = parity};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        h.place[mu] = TC_NEW(int32_t, layout->n_slots);
        for (int layer = 0; layer < N_LAYERS; layer++)
            h.layer_start[mu][layer] = UNUSED;
    }
    for (int i = 0; i < n_hops; i++)
        for (int x = 0; x < layout->lattice->local[hops[i].mu]; x++)
            want_layer(&h, hops[i].mu, x + hops[i].distance);
    h.route = lq_route_plan(layout->lattice, h.wanted, h.n_wanted);
    return h;
}

static void free_halo(halo *h)
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        free(h->place[mu]);
    free(h->wanted);
    lq_route_free(&h->route);
}

/* The slot, perhaps in the halo, that a hop from this point reaches. */
static int32_t slot_across(const halo *h, lq_point point, lq_hop hop)
{
    const lq_layout *layout = h->layout;
    const lq_lattice *lattice = layout->lattice;
    const int mu = hop.mu, x = point.x[mu] + hop.distance;
    point.x[mu] = lq_wrap(x, lattice->extent[mu]);
    if (point.x[mu] < lattice->local[mu])
        return layout->slot[lq_site_at(lattice, point)];
    point.x[mu] = lq_wrap(x, lattice->local[mu]);
    const int64_t wanted = h->layer_start[mu][layer_at(x, lattice->local[mu])] +
                           h->place[mu][layout->slot[lq_site_at(lattice, point)]];
    return (int32_t)(layout->n_slots + h->route.arrival[wanted]);
}

static table neighbour_table(const lq_stencil *stencil, const halo *h, const lq_hop hops[],
                             int n_hops)
{
    const lq_layout *layout = h->layout;
    const int lanes = stencil->kernels->lanes;
    table_draft draft = draft_table(stencil->kernels, layout->n_slots, n_hops);
    for (size_t first = 0; first < layout->n_slots; first += (size_t)lanes) {
        const int32_t *site = &layout->site[!h->parity][first];
        lq_point point[MAX_LANES];
        for (int l = 0; l < lanes; l++)
            point[l] = lq_point_of(layout->lattice, (size_t)TC_MAX(site[l], 0));
        for (int hop = 0; hop < n_hops; hop++) {
            int32_t read[MAX_LANES] = {0};
            for (int l = 0; l < lanes; l++)
                read[l] = site[l] == LQ_NO_SITE ? UNUSED : slot_across(h, point[l], hops[hop]);
            enter(&draft, first, hop, read);
        }
    }
    return finish_table(stencil->space, &draft);
}

static table packing_table(const lq_stencil *stencil, const halo *h)
{
    const int lanes = stencil->kernels->lanes;
    table_draft draft = draft_table(stencil->kernels, h->route.n_sent, 1);
    for (size_t first = 0; first < h->route.n_sent; first += (size_t)lanes) {
        int32_t read[MAX_LANES] = {0};
        for (int l = 0; l < lanes; l++)
            read[l] = h->layout->slot[h->route.sent[first + (size_t)l]];
        enter(&draft, first, 0, read);
    }
    return finish_table(stencil->space, &draft);
}

/* ---- The stencil */

lq_stencil *lq_stencil_create(const lq_workspace *space, lq_precision precision,
                              const lq_hop hops[], int n_hops)
{
    lq_stencil *stencil = TC_NEW(lq_stencil, 1);
    *stencil = (lq_stencil){.space = space, .kernels = space->kernels->real[precision]};
    for (int parity = 0; parity < 2; parity++) {
        halo h = plan_halo(&space->layout, !parity, hops, n_hops);
        stencil->neighbours[parity] = neighbour_table(stencil, &h, hops, n_hops);
        stencil->packing[parity] = packing_table(stencil, &h);
        if (parity == LQ_EVEN) { /* a layer has as many sites of one parity as of the other */
            const size_t site_bytes = LQ_MATRIX_REALS * lq_real_bytes(precision);
            stencil->exchange = lq_route_exchange(&h.route, site_bytes, space->kernels->space);
            stencil->n_sent = h.route.n_sent;
        }
        free_halo(&h);
    }
    return stencil;
}

void lq_stencil_destroy(lq_stencil *stencil)
{
    const lq_kernels *kernels = stencil->space->kernels;
    for (int parity = 0; parity < 2; parity++) {
        kernels->release(stencil->neighbours[parity].entries);
        kernels->release(stencil->neighbours[parity].scattered);
        kernels->release(stencil->packing[parity].entries);
        kernels->release(stencil->packing[parity].scattered);
    }
    if (stencil->exchange)
        tc_exchange_destroy(stencil->exchange);
    free(stencil);
}

lq_view lq_stencil_begin(lq_stencil *stencil, const void *field, int parity)
{
    const lq_queue *queue = &stencil->space->queue;
    const size_t n_slots = stencil->space->layout.n_slots;
    const table *neighbours = &stencil->neighbours[parity], *packing = &stencil->packing[parity];
    lq_view view = {field, NULL, n_slots, neighbours->entries, neighbours->scattered};
    if (stencil->exchange) {
        const lq_view outgoing = {field, NULL, n_slots, packing->entries, packing->scattered};
        stencil->kernels->pack(queue, tc_exchange_send_buffer(stencil->exchange, 0), &outgoing,
                               stencil->n_sent);
        tc_exchange_begin(stencil->exchange, queue->stream);
        view.halo = tc_exchange_receive_buffer(stencil->exchange, 0);
    }
    return view;
}

void lq_stencil_end(lq_stencil *stencil)
{
    if (stencil->exchange)
        tc_exchange_end(stencil->exchange, stencil->space->queue.stream);
}

tc_exchange *lq_stencil_exchange(const lq_stencil *stencil)
{
    return stencil->exchange;
}
