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

lq_ghosts lq_ghosts_make(const lq_lattice *lattice, int depth)
{
    lq_ghosts ghosts = {.n_cells = lattice->n_sites ? 1 : 0};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        ghosts.step[mu] = (ptrdiff_t)ghosts.n_cells;
        ghosts.n_cells *= (size_t)lattice->local[mu] + 2 * (size_t)depth;
    }
    const size_t n_ghosts = ghosts.n_cells - lattice->n_sites;
    ghosts.cell = TC_NEW(size_t, lattice->n_sites);
    ghosts.wrapped = TC_NEW(size_t, n_ghosts);
    ghosts.original = TC_NEW(size_t, n_ghosts);
    ghosts.remote = TC_NEW(size_t, n_ghosts);
    int64_t *wanted = TC_NEW(int64_t, n_ghosts);

    for (size_t cell = 0; cell < ghosts.n_cells; cell++) {
        lq_point point;
        const int n_outside = locate(lattice, depth, cell, &point);
        if (n_outside == 0)
            ghosts.cell[lq_site_at(lattice, point)] = cell;
        if (n_outside == 0 || n_outside > 2)
            continue;
        const int64_t number = lq_global_number(lattice, point);
        if (lq_owner(lattice, number) == tc_rank()) {
            ghosts.original[ghosts.n_wrapped] = lq_local_site(lattice, number);
            ghosts.wrapped[ghosts.n_wrapped++] = cell;
        } else {
            wanted[ghosts.n_remote] = number;
            ghosts.remote[ghosts.n_remote++] = cell;
        }
    }
    ghosts.gather = lq_gather_plan(lattice, wanted, ghosts.n_remote);
    ghosts.exchange = lq_gather_exchange(&ghosts.gather, sizeof(lq_matrix), TC_HOST_MEMORY);
    free(wanted);
    return ghosts;
}

void lq_ghosts_free(lq_ghosts *ghosts)
{
    if (ghosts->exchange)
        tc_exchange_destroy(ghosts->exchange);
    lq_gather_free(&ghosts->gather);
    free(ghosts->cell);
    free(ghosts->wrapped);
    free(ghosts->original);
    free(ghosts->remote);
}

typedef struct {
    const lq_ghosts *ghosts;
    lq_matrix *field;
} filling;

static void copy_wrapped(void *context, tc_range items, int thread)
{
    (void)thread;
    const filling *job = context;
    const lq_ghosts *ghosts = job->ghosts;
    for (size_t i = items.begin; i < items.end; i++)
        job->field[ghosts->wrapped[i]] = job->field[ghosts->cell[ghosts->original[i]]];
}

void lq_ghosts_fill(const lq_ghosts *ghosts, lq_matrix field[])
{
    tc_pool_for(ghosts->n_wrapped, copy_wrapped, &(filling){ghosts, field});
    if (!ghosts->exchange)
        return;
    lq_matrix *outgoing = tc_exchange_send_buffer(ghosts->exchange, 0);
    for (size_t i = 0; i < ghosts->gather.n_sent; i++)
        outgoing[i] = field[ghosts->cell[ghosts->gather.sent[i]]];
    tc_exchange_begin(ghosts->exchange, NULL);
    tc_exchange_end(ghosts->exchange, NULL);
    const lq_matrix *incoming = tc_exchange_receive_buffer(ghosts->exchange, 0);
    for (size_t i = 0; i < ghosts->n_remote; i++)
        field[ghosts->remote[i]] = incoming[ghosts->gather.arrival[i]];
}
