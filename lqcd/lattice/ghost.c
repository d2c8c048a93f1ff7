#include "lqcd/lattice/ghost.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/parallel/pool.h"

/* The local coordinates of a cell; returns along how many axes it lies outside the box. */
static int locate(const lq_lattice *lattice, int depth, size_t cell, lq_point *point)
{
    int n_outside = 0;
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        const size_t width = (size_t)lattice->local[mu] + 2 * (size_t)depth;
        point->x[mu] = (int)(cell % width) - depth;
        cell /= width;
        n_outside += point->x[mu] < 0 || point->x[mu] >= lattice->local[mu];
    }
    return n_outside;
}

lq_padding lq_padding_make(const lq_lattice *lattice, int depth)
{
    lq_padding padding = {.n_cells = lattice->n_sites ? 1 : 0};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        padding.step[mu] = (ptrdiff_t)padding.n_cells;
        padding.n_cells *= (size_t)lattice->local[mu] + 2 * (size_t)depth;
    }
    const size_t n_rim = padding.n_cells - lattice->n_sites;
    padding.cell = TC_NEW(size_t, lattice->n_sites);
    padding.wrapped = TC_NEW(size_t, n_rim);
    padding.original = TC_NEW(size_t, n_rim);
    padding.remote = TC_NEW(size_t, n_rim);
    int64_t *wanted = TC_NEW(int64_t, n_rim);

    for (size_t cell = 0; cell < padding.n_cells; cell++) {
        lq_point point;
        const int n_outside = locate(lattice, depth, cell, &point);
        if (n_outside == 0)
            padding.cell[lq_site_at(lattice, point)] = cell;
        if (n_outside == 0 || n_outside > 2)
            continue;
        const int64_t number = lq_global_number(lattice, point);
        if (lq_owner(lattice, number) == tc_rank()) {
            padding.original[padding.n_wrapped] = lq_local_site(lattice, number);
            padding.wrapped[padding.n_wrapped++] = cell;
        } else {
            wanted[padding.n_remote] = number;
            padding.remote[padding.n_remote++] = cell;
        }
    }
    padding.route = lq_route_plan(lattice, wanted, padding.n_remote);
    padding.exchange = lq_route_exchange(&padding.route, sizeof(lq_matrix), TC_HOST_MEMORY);
    free(wanted);
    return padding;
}

void lq_padding_free(lq_padding *padding)
{
    if (padding->exchange)
        tc_exchange_destroy(padding->exchange);
    lq_route_free(&padding->route);
    free(padding->cell);
    free(padding->wrapped);
    free(padding->original);
    free(padding->remote);
}

typedef struct {
    const lq_padding *padding;
    lq_matrix *field;
} filling;

static void copy_wrapped(void *context, tc_range items, int thread)
{
    (void)thread;
    const filling *job = context;
    const lq_padding *padding = job->padding;
    for (size_t i = items.begin; i < items.end; i++)
        job->field[padding->wrapped[i]] = job->field[padding->cell[padding->original[i]]];
}

void lq_padding_fill(const lq_padding *padding, lq_matrix field[])
{
    tc_pool_for(padding->n_wrapped, copy_wrapped, &(filling){padding, field});
    if (!padding->exchange)
        return;
    lq_matrix *outgoing = tc_exchange_send_buffer(padding->exchange, 0);
    for (size_t i = 0; i < padding->route.n_sent; i++)
        outgoing[i] = field[padding->cell[padding->route.sent[i]]];
    tc_exchange_begin(padding->exchange, NULL);
    tc_exchange_end(padding->exchange, NULL);
    const lq_matrix *incoming = tc_exchange_receive_buffer(padding->exchange, 0);
    for (size_t i = 0; i < padding->n_remote; i++)
        field[padding->remote[i]] = incoming[padding->route.arrival[i]];
}
