/* Each direction has a channel of its own, whose tag it is, or two if its layers have two owners.
 * The pass of channel c has the number c + 1. */
#include "lqcd/optimised/stencil.h"

#include "common/base/memory.h"
#include "lqcd/optimised/face.h"
#include "lqcd/optimised/neighbour_table.h"

#include <string.h>

/* A face's pass, in the kernels' memory. */
typedef struct {
    int32_t *vectors;
    size_t n_slots;
    lq_table table;
} face_pass;

/* What the slots of one parity need, with one number of lanes. */
typedef struct {
    lq_table local, packing;
    lq_table whole; /* the local one with the hops from the receive buffer too, or none */
    face_pass faces[LQ_MAX_MESSAGES];
    uint8_t *last;
} tables;

struct lq_stencil {
    const lq_workspace *space;
    bool wilson, may_wait;
    tables of[2][2];                      /* by owner_of_tables() and parity */
    tc_channel channels[LQ_MAX_MESSAGES]; /* in sites, of which both parities have as many */
    int n_channels;
    size_t n_remote_hops, n_received;          /* the latter in slots */
    tc_exchange *exchange[LQ_N_PRECISIONS][2]; /* of one field and of two; made when first used */

    tc_exchange *of_multi; /* for so many bytes a site: */
    size_t multi_bytes;

    /* The round under way */
    lq_precision precision;
    const void *field[2];
    tc_exchange *under_way;
    int n_fields, next_pass;
    bool waited;
};

/* Precisions with as many lanes share their tables. */
static lq_precision owner_of_tables(const lq_kernels *kernels, lq_precision precision)
{
    return kernels->real[precision]->lanes == kernels->real[LQ_SINGLE]->lanes ? LQ_SINGLE
                                                                              : LQ_DOUBLE;
}

static bool has_one_lane(const lq_workspace *space)
{
    return space->kernels->real[LQ_SINGLE]->lanes == 1;
}

/* ---- Making the tables of one parity */

typedef struct {
    lq_stencil *stencil;
    const lq_stencil_shape *shape;
    int parity;
    lq_precision first, last; /* the owners of tables */
    int32_t *read;            /* the local table with one lane, in the kernels' memory */
    uint8_t *last_pass[2];    /* for each, on the host */
    int32_t *sent;
    size_t n_sent, capacity;
} draft;

static int32_t coordinate_reached(const lq_lattice *lattice, const lq_blocks *blocks, lq_hop hop,
                                  int x)
{
    lq_point point = {{0}};
    point.x[hop.mu] = x;
    const int to = lq_wrap(x + hop.distance, lattice->extent[hop.mu]);
    const bool dropped = blocks && lq_leaves_block(lattice, blocks, point, hop);
    return to < lattice->local[hop.mu] && !dropped ? to : -1;
}

static void tabulate_local_hops(draft *d)
{
    const lq_workspace *space = d->stencil->space;
    const lq_site_order *layout = &space->layout;
    lq_table_job job = {.parity = d->parity,
                        .stride = lq_longest_extent(layout->lattice),
                        .empty = has_one_lane(space) ? 0 : LQ_ANY_SLOT,
                        .n_hops = d->shape->n_hops};
    int32_t *along = TC_NEW(int32_t, job.n_hops * job.stride);
    for (int i = 0; i < job.n_hops; i++) {
        const lq_hop hop = d->shape->hops[i];
        job.axis[i] = hop.mu;
        for (int x = 0; x < layout->lattice->local[hop.mu]; x++)
            along[i * job.stride + x] =
                coordinate_reached(layout->lattice, d->shape->blocks, hop, x);
    }
    job.along = along;
    d->read = lq_workspace_table(space, job);
    free(along);
}

/* A GPU uses the table as its kernel has made it. A CPU makes one for each number of lanes of it.
 */
static lq_table table_for(const draft *d, lq_precision p)
{
    const lq_workspace *space = d->stencil->space;
    if (has_one_lane(space))
        return (lq_table){d->read, NULL};
    return lq_table_of(space, p, d->read, space->layout.n_slots, d->shape->n_hops,
                       space->layout.quarters);
}

/* Let a hop of the whole table read a face, whose messages come next in the receive buffer. */
static void read_face_at_once(const draft *d, int hop, const int32_t places[])
{
    const lq_site_order *layout = &d->stencil->space->layout;
    for (size_t slot = 0; slot < layout->n_slots; slot++)
        if (places[slot] != LQ_NO_SITE)
            d->read[lq_tiled(slot, d->shape->n_hops, layout->tile) + hop * layout->tile] =
                (int32_t)(layout->n_slots + d->stencil->n_received) + places[slot];
}

/* Where a hop of a slot reads in the message that has these sites of its face; past its end if not.
 */
static size_t place_in(tc_range message, const lq_face *face, int hop, size_t slot)
{
    const size_t site = (size_t)face->read[hop][slot];
    return (site >= message.begin && site < message.end ? site : message.end) - message.begin;
}

/* Returns the number of vectors that read the message, and lists their first slots. */
static size_t list_vectors(const lq_site_order *layout, size_t lanes, const lq_face *face,
                           int n_hops, tc_range message, int32_t vectors[])
{
    size_t count = 0;
    for (size_t slot = 0; slot < layout->n_slots; slot++)
        for (int hop = 0; hop < n_hops; hop++)
            if (place_in(message, face, hop, slot) < message.end - message.begin &&
                (count == 0 || slot >= vectors[count - 1] + lanes))
                vectors[count++] = (int32_t)(slot / lanes * lanes);
    return count;
}

static void make_face_pass(const draft *d, lq_precision p, int channel, const lq_face *face,
                           int n_hops, tc_range message)
{
    const lq_workspace *space = d->stencil->space;
    const lq_site_order *layout = &space->layout;
    const size_t lanes = (size_t)space->kernels->real[p]->lanes, tile = layout->tile;
    int32_t *vectors = TC_NEW(int32_t, layout->n_slots / lanes);
    const size_t n_slots = lanes * list_vectors(layout, lanes, face, n_hops, message, vectors);
    int32_t *read = TC_NEW(int32_t, (n_slots + tile) * n_hops);
    for (size_t i = 0; i < n_slots; i++) {
        const size_t slot = vectors[i / lanes] + i % lanes;
        d->last_pass[p][slot / lanes] = (uint8_t)(channel + 1);
        for (int hop = 0; hop < n_hops; hop++) {
            const size_t place = place_in(message, face, hop, slot);
            const size_t among_zeros = place == message.end - message.begin ? i % tile : 0;
            read[lq_tiled(i, n_hops, tile) + hop * tile] =
                layout->site[d->parity][slot] == LQ_NO_SITE ? LQ_ANY_SLOT
                                                            : (int32_t)(place + among_zeros);
        }
    }
    d->stencil->of[p][d->parity].faces[channel] =
        (face_pass){lq_workspace_clone(space, vectors, n_slots / lanes * sizeof *vectors), n_slots,
                    lq_table_of(space, p, read, n_slots, n_hops, layout->quarters)};
    free(vectors);
    free(read);
}

/* A gather has a channel for each peer. Here its i-th message out shares one with its i-th in. */
static void add_channels(draft *d, int direction, const lq_face *face, int n_hops)
{
    lq_stencil *stencil = d->stencil;
    int out = stencil->n_channels, in = out;
    tc_range message = {0, 0};
    for (int i = 0; i < face->gather.n_channels; i++) {
        const tc_channel *peer = &face->gather.channels[i];
        if (peer->send_bytes) {
            stencil->channels[out].send_to = peer->send_to;
            stencil->channels[out++].send_bytes = peer->send_bytes;
        }
        if (!peer->receive_bytes)
            continue;
        message = (tc_range){message.end, message.end + peer->receive_bytes};
        for (lq_precision p = d->first; p <= d->last; p++)
            make_face_pass(d, p, in, face, n_hops, message);
        stencil->n_received += peer->receive_bytes;
        stencil->channels[in].receive_from = peer->receive_from;
        stencil->channels[in++].receive_bytes = peer->receive_bytes;
    }
    while (stencil->n_channels < TC_MAX(out, in))
        stencil->channels[stencil->n_channels++].tag = direction;
}

static void add_direction(draft *d, int direction)
{
    const lq_site_order *layout = &d->stencil->space->layout;
    lq_hop hops[LQ_FACE_HOPS];
    int numbers[LQ_FACE_HOPS], n_hops = 0;
    for (int i = 0; i < d->shape->n_hops; i++)
        if (2 * d->shape->hops[i].mu + (d->shape->hops[i].distance < 0) == direction) {
            numbers[n_hops] = i;
            hops[n_hops++] = d->shape->hops[i];
        }
    if (n_hops == 0 || layout->lattice->grid.shape[direction / 2] == 1)
        return;
    lq_face face = lq_face_plan(layout, d->parity, hops, n_hops);
    for (int k = 0; k < n_hops && d->shape->may_wait; k++)
        read_face_at_once(d, numbers[k], face.read[k]);
    add_channels(d, direction, &face, n_hops);
    d->sent = tc_reserve(d->sent, &d->capacity, d->n_sent + face.gather.n_sent, sizeof *d->sent);
    for (size_t i = 0; i < face.gather.n_sent; i++)
        d->sent[d->n_sent++] = layout->slot[face.gather.sent[i]];
    d->stencil->n_remote_hops += face.n_reads;
    lq_face_free(&face);
}

static void make_face_tables(draft *d)
{
    lq_stencil *stencil = d->stencil;
    const lq_workspace *space = stencil->space;
    stencil->n_channels = 0;
    stencil->n_remote_hops = stencil->n_received = 0;
    for (lq_precision p = d->first; p <= d->last; p++)
        d->last_pass[p] = TC_NEW(uint8_t, space->layout.n_slots);
    for (int direction = 0; direction < LQ_KIND_HOPS; direction++)
        add_direction(d, direction);
    for (lq_precision p = d->first; p <= d->last; p++) {
        tables *t = &stencil->of[p][d->parity];
        if (stencil->n_channels > 0) {
            t->whole = d->shape->may_wait ? table_for(d, p) : (lq_table){0};
            t->packing = lq_table_of(space, p, d->sent, d->n_sent, 1, 0);
            t->last = lq_workspace_clone(space, d->last_pass[p],
                                         space->layout.n_slots / space->kernels->real[p]->lanes);
        }
        free(d->last_pass[p]);
    }
    free(d->sent);
}

lq_stencil *lq_stencil_create(const lq_workspace *space, const lq_stencil_shape *shape)
{
    lq_stencil *stencil = TC_NEW(lq_stencil, 1);
    stencil->space = space;
    stencil->wilson = shape->wilson;
    stencil->may_wait = shape->may_wait;
    for (int parity = 0; parity < 2; parity++) {
        draft d = {stencil, shape, parity, owner_of_tables(space->kernels, shape->highest),
                   .last = owner_of_tables(space->kernels, shape->lowest)};
        tabulate_local_hops(&d);
        for (lq_precision p = d.first; p <= d.last; p++)
            stencil->of[p][parity].local = table_for(&d, p);
        if (!shape->blocks)
            make_face_tables(&d);
        if (!has_one_lane(space))
            space->kernels->release(d.read);
    }
    return stencil;
}

static void free_tables(const lq_workspace *space, const tables *t)
{
    lq_table_free(space, t->local);
    lq_table_free(space, t->whole);
    lq_table_free(space, t->packing);
    space->kernels->release(t->last);
    for (int c = 0; c < LQ_MAX_MESSAGES; c++) {
        space->kernels->release(t->faces[c].vectors);
        lq_table_free(space, t->faces[c].table);
    }
}

void lq_stencil_destroy(lq_stencil *stencil)
{
    if (!stencil)
        return;
    for (int i = 0; i < 2; i++) {
        for (int parity = 0; parity < 2; parity++)
            free_tables(stencil->space, &stencil->of[i][parity]);
        for (lq_precision p = LQ_DOUBLE; p < LQ_N_PRECISIONS; p++)
            tc_exchange_destroy(stencil->exchange[p][i]);
    }
    tc_exchange_destroy(stencil->of_multi);
    free(stencil);
}

size_t lq_stencil_remote_hops(const lq_stencil *stencil)
{
    return stencil->n_remote_hops;
}

/* ---- A round */

static size_t site_bytes(const lq_stencil *stencil)
{
    return (stencil->wilson ? 2 : 1) * lq_matrix_bytes(stencil->precision);
}

static const tables *tables_of(const lq_stencil *stencil, int parity)
{
    return &stencil->of[owner_of_tables(stencil->space->kernels, stencil->precision)][parity];
}

/* In a message of so many sites, each field has a part of its own. */
static void *part_of(const lq_stencil *stencil, void *message, size_t n_sites, int part)
{
    return (char *)message + part * n_sites * site_bytes(stencil);
}

static int part_for(const lq_stencil *stencil, int parity)
{
    return parity && stencil->field[0];
}

/* Make the exchange, or change its sizes if it is there. */
static void size_exchange(const lq_stencil *stencil, tc_exchange **exchange, int n_fields)
{
    tc_channel channels[LQ_MAX_MESSAGES];
    for (int c = 0; c < stencil->n_channels; c++) {
        channels[c] = stencil->channels[c];
        channels[c].send_bytes *= n_fields * site_bytes(stencil);
        channels[c].receive_bytes *= n_fields * site_bytes(stencil);
    }
    if (*exchange)
        tc_exchange_resize(*exchange, channels, stencil->n_channels);
    else
        *exchange =
            tc_exchange_create(channels, stencil->n_channels, stencil->space->kernels->space);
}

static void pack(const lq_stencil *stencil, int parity, const void *field, int part)
{
    const lq_workspace *space = stencil->space;
    const lq_table *table = &tables_of(stencil, parity)->packing;
    lq_pack_job job = {{field, NULL, space->layout.n_slots, table->entries, table->scattered, 0, 0},
                       stencil->wilson,
                       .n_messages = stencil->n_channels};
    size_t first = 0;
    for (int c = 0; c < stencil->n_channels; c++) {
        const size_t n_sites = stencil->channels[c].send_bytes;
        job.message[c].out =
            part_of(stencil, tc_exchange_send_buffer(stencil->under_way, c), n_sites, part);
        job.message[c].first = first;
        job.message[c].n_slots = n_sites;
        job.message[c].direction = stencil->channels[c].tag;
        first += n_sites;
    }
    space->kernels->real[stencil->precision]->pack(&space->queue, &job);
}

tc_exchange *lq_stencil_begin(lq_stencil *stencil, lq_precision precision,
                              const void *const field[2])
{
    stencil->precision = precision;
    memcpy(stencil->field, field, sizeof stencil->field);
    const int n_fields = stencil->n_fields = field[0] && field[1] ? 2 : 1;
    if (stencil->n_channels == 0)
        return NULL;
    tc_exchange **kept = &stencil->exchange[precision][n_fields - 1];
    if (!*kept)
        size_exchange(stencil, kept, n_fields);
    stencil->under_way = *kept;
    for (int parity = 0; parity < 2; parity++)
        if (field[parity])
            pack(stencil, parity, field[parity], part_for(stencil, parity));
    tc_exchange_begin(stencil->under_way, stencil->space->queue.stream);
    return stencil->under_way;
}

tc_exchange *lq_stencil_begin_multi(lq_stencil *stencil, const lq_multi_field *in)
{
    const int parity = !in->parity;
    stencil->precision = in->precision;
    stencil->field[parity] = in->data[0];
    stencil->field[!parity] = NULL;
    stencil->n_fields = in->n_fields;
    if (stencil->n_channels == 0)
        return NULL;
    if (stencil->multi_bytes != in->n_fields * site_bytes(stencil))
        size_exchange(stencil, &stencil->of_multi, in->n_fields);
    stencil->multi_bytes = in->n_fields * site_bytes(stencil);
    stencil->under_way = stencil->of_multi;
    for (int f = 0; f < in->n_fields; f++)
        pack(stencil, parity, in->data[f], f);
    tc_exchange_begin(stencil->under_way, stencil->space->queue.stream);
    return stencil->under_way;
}

void lq_stencil_wait(lq_stencil *stencil)
{
    stencil->waited = stencil->may_wait && stencil->n_fields == 1 && stencil->n_channels > 0;
    for (int c = 0; c < stencil->n_channels && stencil->waited; c++)
        tc_exchange_finish(stencil->under_way, c, stencil->space->queue.stream);
}

lq_pass lq_pass_for(lq_pass first, const lq_multi_field *in, int f)
{
    const size_t part_bytes = first.in.n_slots * lq_matrix_bytes(in->precision);
    first.in.field = first.number ? (const char *)first.in.field + f * part_bytes : in->data[f];
    return first;
}

static lq_pass pass_of(const lq_stencil *stencil, int number, int parity)
{
    const lq_workspace *space = stencil->space;
    const tables *t = tables_of(stencil, parity);
    const size_t n_slots = space->layout.n_slots;
    const lq_table *table = stencil->waited ? &t->whole : &t->local;
    lq_pass pass = {{stencil->field[parity], space->zeros, n_slots, table->entries,
                     table->scattered, space->layout.quarters, 0},
                    number,
                    .n_slots = n_slots,
                    .last = stencil->waited ? NULL : t->last};
    if (stencil->waited) {
        pass.in.halo = tc_exchange_receive_buffer(stencil->under_way, 0);
        pass.in.n_received = (int)stencil->n_received;
    }
    if (number == 0)
        return pass;
    const tc_channel *channel = &stencil->channels[number - 1];
    const face_pass *face = &t->faces[number - 1];
    pass.in.field = part_of(stencil, tc_exchange_receive_buffer(stencil->under_way, number - 1),
                            channel->receive_bytes, part_for(stencil, parity));
    pass.in.n_slots = channel->receive_bytes;
    pass.in.table = face->table.entries;
    pass.in.scattered = face->table.scattered;
    pass.direction = channel->tag;
    pass.n_slots = face->n_slots;
    pass.vectors = face->vectors;
    return pass;
}

bool lq_stencil_next(lq_stencil *stencil, lq_pass pass[2])
{
    tc_stream *stream = stencil->space->queue.stream;
    int number = stencil->next_pass;
    while (number > 0 && number <= stencil->n_channels &&
           !stencil->channels[number - 1].receive_bytes)
        number++;
    if (number > stencil->n_channels) {
        if (stencil->under_way)
            tc_exchange_end(stencil->under_way, stream);
        stencil->next_pass = 0;
        stencil->waited = false;
        return false;
    }
    if (number > 0)
        tc_exchange_finish(stencil->under_way, number - 1, stream);
    for (int parity = 0; parity < 2; parity++)
        if (stencil->field[parity])
            pass[parity] = pass_of(stencil, number, parity);
    stencil->next_pass = (stencil->waited ? stencil->n_channels : number) + 1;
    return true;
}
