#include "scf/linalg/transfer.h"

#include "common/base/memory.h"
#include "scf/linalg/node_shared.h"

#include <math.h>
#include <string.h>

/* A large transfer goes in rounds, so that its buffers are about the size of a block, or this. On
 * few ranks it also goes in slices, so that they are as small as on MANY_RANKS. */
enum { MIN_IN_A_ROUND = 1 << 16, MAX_ROUNDS = 64, MANY_RANKS = 32 };

static tc_range overlap_of(tc_range a, tc_range b)
{
    const size_t begin = TC_MAX(a.begin, b.begin), end = TC_MIN(a.end, b.end);
    return (tc_range){begin, TC_MAX(begin, end)};
}

/* The first of some entries of a list that is not below `row`. */
static size_t search(const int list[], tc_range entries, size_t row)
{
    while (entries.begin < entries.end) {
        const size_t middle = (entries.begin + entries.end) / 2;
        if ((size_t)list[middle] < row)
            entries.begin = middle + 1;
        else
            entries.end = middle;
    }
    return entries.begin;
}

/* What the block of one rank has of the part of another, counted as that part's box is. */
static scf_box piece_of(const scf_transfer *t, int owner, int user)
{
    const scf_box block = scf_block_of(t->x->grid, owner, t->x->rows, t->x->columns);
    const scf_box box = t->parts->boxes[user];
    const int *list = t->parts->list;
    const tc_range rows = list ? (tc_range){search(list, box.rows, block.rows.begin),
                                            search(list, box.rows, block.rows.end)}
                               : overlap_of(box.rows, block.rows);
    const tc_range slice = tc_split_evenly(scf_length(rows), t->n_slices, t->slice);
    return (scf_box){{rows.begin + slice.begin, rows.begin + slice.end},
                     overlap_of(box.columns, block.columns)};
}

static scf_box piece_sent(const scf_transfer *t, int sender, int receiver)
{
    return t->accumulates ? piece_of(t, receiver, sender) : piece_of(t, sender, receiver);
}

static scf_view in_block(const scf_transfer *t, scf_box piece)
{
    scf_view view = scf_view_of(t->x);
    view.data += piece.columns.begin - t->x->mine.columns.begin;
    if (t->parts->list) {
        view.rows = t->parts->list_on_grid + piece.rows.begin;
        view.first_row = (int)t->x->mine.rows.begin;
    } else {
        view.data += (piece.rows.begin - t->x->mine.rows.begin) * view.stride;
    }
    return view;
}

static scf_view in_part(const scf_transfer *t, scf_box piece)
{
    const scf_box box = t->parts->boxes[t->x->grid->rank];
    scf_view view = {t->part + (piece.columns.begin - box.columns.begin),
                     .stride = scf_length(box.columns)};
    if (t->parts->places)
        view.rows = t->parts->places + piece.rows.begin;
    else
        view.data += (piece.rows.begin - box.rows.begin) * view.stride;
    return view;
}

/* Move a piece towards its receiver. A buffer, if given, stands for that end of its way. */
static void move(const scf_transfer *t, scf_box piece, double *from_buffer, double *to_buffer)
{
    if (scf_area(piece) == 0)
        return;
    const int width = scf_length(piece.columns);
    const scf_view from = from_buffer ? (scf_view){from_buffer, .stride = width}
                                      : (t->accumulates ? in_part : in_block)(t, piece);
    const scf_view to = to_buffer ? (scf_view){to_buffer, .stride = width}
                                  : (t->accumulates ? in_block : in_part)(t, piece);
    t->x->grid->algebra->add(scf_length(piece.rows), width, 1, from, t->accumulates && !to_buffer,
                             to);
}

/* ---- A plan */

/* The rows or columns of the grid whose blocks meet a range of the matrix's. */
static tc_range places_along(tc_range range, int length, int n_places)
{
    const size_t each = TC_CEIL_DIV(length, n_places);
    return (tc_range){range.begin / each, TC_CEIL_DIV(range.end, each)};
}

static void plan_messages_of(const scf_transfer *t, int user, bool sends[], double *buffered)
{
    scf_grid *grid = t->x->grid;
    const scf_box box = t->parts->boxes[user];
    const tc_range rows = t->parts->list ? (tc_range){0, grid->shape[0]}
                                         : places_along(box.rows, t->x->rows, grid->shape[0]);
    const tc_range columns = places_along(box.columns, t->x->columns, grid->shape[1]);
    for (size_t i = rows.begin; i < rows.end; i++)
        for (size_t j = columns.begin; j < columns.end; j++) {
            const int owner = (int)(i * grid->shape[1] + j), sender = t->accumulates ? user : owner;
            const int distance = (owner + user - 2 * sender + grid->n_ranks) % grid->n_ranks;
            if (distance == 0 || (distance - 1) % t->n_rounds != t->round)
                continue;
            const double bytes = (double)scf_area(piece_of(t, owner, user)) * sizeof(double);
            if (bytes == 0)
                continue;
            grid->plan[sender].exchanges += !sends[sender];
            grid->plan[sender].messages++;
            grid->plan[sender].bytes += bytes;
            sends[sender] = true;
            *buffered += owner == 0 || user == 0 ? bytes : 0;
        }
}

/* Returns the bytes in the buffers of rank 0. */
static double plan_round(const scf_transfer *t)
{
    bool *sends = TC_NEW(bool, t->x->grid->n_ranks);
    double buffered = 0;
    for (int user = 0; user < t->x->grid->n_ranks; user++)
        if (scf_area(t->parts->boxes[user]))
            plan_messages_of(t, user, sends, &buffered);
    free(sends);
    return buffered;
}

/* ---- One round. Channel c sends to the rank at some distance, and receives from as far back. */

static int count_channels(const scf_transfer *t)
{
    return TC_CEIL_DIV(t->x->grid->n_ranks - 1 - t->round, t->n_rounds);
}

static int peer_of(const scf_transfer *t, int channel, int direction)
{
    const scf_grid *grid = t->x->grid;
    const int distance = 1 + t->round + channel * t->n_rounds;
    return (grid->rank + direction * distance + grid->n_ranks) % grid->n_ranks;
}

/* Returns the bytes in the buffers. */
static double send_round(const scf_transfer *t)
{
    scf_grid *grid = t->x->grid;
    const int n_channels = count_channels(t), me = grid->rank;
    tc_channel *channels = TC_NEW(tc_channel, n_channels);
    double buffered = 0;
    for (int c = 0; c < n_channels; c++) {
        const int to = peer_of(t, c, 1), from = peer_of(t, c, -1);
        channels[c] =
            (tc_channel){to, from, t->number, scf_area(piece_sent(t, me, to)) * sizeof(double),
                         scf_area(piece_sent(t, from, me)) * sizeof(double)};
        buffered += (double)(channels[c].send_bytes + channels[c].receive_bytes);
    }
    tc_exchange **exchange = &grid->exchanges[t->number];
    if (*exchange)
        tc_exchange_resize(*exchange, channels, n_channels);
    else
        *exchange = tc_exchange_create(channels, n_channels, grid->algebra->space);
    for (int c = 0; c < n_channels; c++)
        move(t, piece_sent(t, me, channels[c].send_to), NULL,
             tc_exchange_send_buffer(*exchange, c));
    tc_exchange_begin(*exchange, grid->stream);
    free(channels);
    return buffered;
}

void scf_transfer_begin(const scf_transfer *t)
{
    scf_grid *grid = t->x->grid;
    if (grid->n_ranks > 1 && !grid->silent)
        grid->buffer_bytes[t->number] =
            fmax(grid->buffer_bytes[t->number], grid->plan ? plan_round(t) : send_round(t));
}

void scf_transfer_end(const scf_transfer *t)
{
    scf_grid *grid = t->x->grid;
    if (grid->plan)
        return;
    if (t->round == 0)
        move(t, piece_of(t, grid->rank, grid->rank), NULL, NULL);
    if (grid->n_ranks == 1)
        return;
    tc_exchange *exchange = grid->exchanges[t->number];
    tc_exchange_end(exchange, grid->stream);
    for (int c = 0; c < count_channels(t); c++)
        move(t, piece_sent(t, peer_of(t, c, -1), grid->rank),
             tc_exchange_receive_buffer(exchange, c), NULL);
}

static void transfer_in_rounds(scf_transfer t)
{
    const scf_grid *grid = t.x->grid;
    const size_t block = scf_area(scf_block_of(grid, 0, t.x->rows, t.x->columns));
    t.n_rounds = 1;
    for (int rank = 0; rank < grid->n_ranks; rank++)
        t.n_rounds = TC_MAX(t.n_rounds, (int)(scf_area(t.parts->boxes[rank]) /
                                              TC_MAX(block, (size_t)MIN_IN_A_ROUND)));
    t.n_rounds = TC_MIN(t.n_rounds, TC_MIN(TC_MAX(grid->n_ranks - 1, 1), MAX_ROUNDS));
    t.n_slices = (int)TC_MAX(TC_MIN(block / MIN_IN_A_ROUND, (size_t)MANY_RANKS / grid->n_ranks), 1);
    for (; t.round < t.n_rounds; t.round++)
        for (t.slice = 0; t.slice < t.n_slices; t.slice++) {
            scf_transfer_begin(&t);
            scf_transfer_end(&t);
        }
}

void scf_get(const scf_matrix *x, const scf_parts *parts, double *part)
{
    transfer_in_rounds((scf_transfer){x, parts, part, .accumulates = false});
}

void scf_accumulate(scf_matrix *x, const scf_parts *parts, const double *part)
{
    transfer_in_rounds((scf_transfer){x, parts, (double *)part, .accumulates = true});
}

/* ---- On the host */

void scf_get_on_host(const scf_matrix *x, const scf_parts *parts, double *part)
{
    scf_matrix *copy = x->grid == scf_host_grid() ? NULL : scf_copy_to(scf_host_grid(), x);
    scf_get(copy ? copy : x, parts, part);
    scf_matrix_free(copy);
}

double *scf_whole(const scf_matrix *x)
{
    scf_grid *grid = scf_host_grid();
    double *whole = SCF_SHARED_NEW(double, (size_t)x->rows * x->columns);
    double *writes = TC_NEW(double, grid->n_ranks);
    writes[grid->rank] = scf_node_barrier(whole);
    scf_grid_sum(grid, writes, grid->n_ranks);
    const scf_parts parts = {.boxes = TC_NEW(scf_box, grid->n_ranks)};
    for (int rank = 0; rank < grid->n_ranks; rank++)
        if (writes[rank] > 0)
            parts.boxes[rank] = (scf_box){{0, x->rows}, {0, x->columns}};
    scf_get_on_host(x, &parts, whole);
    scf_node_barrier(whole);
    free(parts.boxes);
    free(writes);
    return whole;
}

enum { MAP_TURNS = 8 };

typedef struct {
    scf_view in, out;
    scf_row_function *function;
    const void *context;
} mapping;

static void map_some_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const mapping *m = context;
    for (size_t i = rows.begin; i < rows.end; i++)
        m->function(m->context, scf_row_of(m->in, i), scf_row_of(m->out, i));
}

/* Each rank gets an even share of one of `n_turns` ranges of rows. */
static scf_parts slabs_of(const scf_matrix *x, int n_turns, int turn)
{
    const int n_ranks = x->grid->n_ranks;
    const scf_parts parts = {.boxes = TC_NEW(scf_box, n_ranks)};
    for (int rank = 0; rank < n_ranks; rank++)
        parts.boxes[rank] = (scf_box){
            tc_split_evenly(x->rows, n_ranks * n_turns, rank * n_turns + turn), {0, x->columns}};
    return parts;
}

scf_matrix *scf_map_rows(const scf_matrix *x, int columns, scf_row_function *function,
                         const void *context)
{
    scf_matrix *z = scf_zeros(scf_host_grid(), x->rows, columns);
    scf_matrix *copy = x->grid == z->grid ? NULL : scf_copy_to(z->grid, x);
    const size_t share = (size_t)x->rows * columns / x->grid->n_ranks;
    const int n_turns = (int)TC_MIN(1 + share / MIN_IN_A_ROUND, (size_t)MAP_TURNS);
    for (int turn = 0; turn < n_turns; turn++) {
        const scf_parts before = slabs_of(x, n_turns, turn), after = slabs_of(z, n_turns, turn);
        const size_t count = scf_length(before.boxes[x->grid->rank].rows);
        mapping m = {{TC_NEW(double, count * x->columns), .stride = x->columns},
                     {TC_NEW(double, count *columns), .stride = columns},
                     function,
                     context};
        scf_get(copy ? copy : x, &before, m.in.data);
        tc_pool_for(count, map_some_rows, &m);
        scf_accumulate(z, &after, m.out.data);
        free(m.in.data);
        free(m.out.data);
        free(before.boxes);
        free(after.boxes);
    }
    scf_matrix_free(copy);
    return z;
}
