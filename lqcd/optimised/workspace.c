#include "lqcd/optimised/workspace.h"

#include "common/base/memory.h"
#include "common/parallel/pool.h"

lq_workspace lq_workspace_open(const lq_kernels *kernels, const lq_lattice *lattice, int reach)
{
    const lq_real_kernels *widest = kernels->real[LQ_SINGLE];
    const lq_site_order layout = lq_site_order_make(lattice, widest->lanes, widest->tile, reach);
    return (lq_workspace){kernels, kernels->open(layout.n_slots), layout};
}

void lq_workspace_close(lq_workspace *space)
{
    space->kernels->close(&space->queue);
    lq_site_order_free(&space->layout);
}

void *lq_workspace_allocate(const lq_workspace *space, size_t slot_reals, lq_precision precision)
{
    const size_t bytes = space->layout.n_slots * slot_reals * lq_real_bytes(precision);
    return space->kernels->allocate(&space->queue, bytes);
}

void *lq_workspace_clone(const lq_workspace *space, const void *host, size_t bytes)
{
    void *copy = space->kernels->allocate(&space->queue, bytes);
    space->kernels->upload(&space->queue, copy, host, bytes);
    return copy;
}

typedef struct {
    const lq_workspace *space;
    int parity;
    size_t n_matrices;
    const lq_matrix *from; /* one of these two is NULL */
    lq_matrix *to;
    const size_t *cell;
    double *tiles;
} reordering;

static void reorder(void *context, tc_range slots, int thread)
{
    (void)thread;
    const reordering *job = context;
    const lq_site_order *layout = &job->space->layout;
    const size_t tile = job->space->kernels->real[LQ_DOUBLE]->tile;
    for (size_t slot = slots.begin; slot < slots.end; slot++) {
        const int32_t site = layout->site[job->parity][slot];
        for (size_t d = 0; d < job->n_matrices && site != LQ_NO_SITE; d++) {
            const size_t host = (job->cell ? job->cell[site] : (size_t)site) * job->n_matrices + d;
            const size_t flat_slot =
                lq_tiled(slot, job->n_matrices, layout->tile) + d * layout->tile;
            double *tiled = job->tiles + lq_tiled(flat_slot, LQ_MATRIX_REALS, tile);
            for (size_t i = 0; i < LQ_MATRIX_REALS; i++)
                if (job->from)
                    tiled[i * tile] = ((const double *)job->from[host].e)[i];
                else
                    ((double *)job->to[host].e)[i] = tiled[i * tile];
        }
    }
}

/* A device's field passes through a copy on the host. */
static void copy_field(reordering job, void *field)
{
    const lq_workspace *space = job.space;
    const size_t n_slots = space->layout.n_slots,
                 bytes = n_slots * job.n_matrices * sizeof(lq_matrix);
    const bool staged = space->kernels->space == TC_DEVICE_MEMORY;
    job.tiles = staged ? tc_allocate(bytes, 1) : field;
    if (staged && job.to)
        space->kernels->download(&space->queue, job.tiles, field, bytes);
    tc_pool_for(n_slots, reorder, &job);
    if (staged && job.from)
        space->kernels->upload(&space->queue, field, job.tiles, bytes);
    if (staged)
        free(job.tiles);
}

void lq_workspace_put(const lq_workspace *space, void *field, int parity, int n_matrices,
                      const lq_matrix sites[], const size_t cell[])
{
    copy_field((reordering){space, parity, (size_t)n_matrices, .from = sites, .cell = cell}, field);
}

void lq_workspace_get(const lq_workspace *space, const void *field, int parity, int n_matrices,
                      lq_matrix sites[])
{
    copy_field((reordering){space, parity, (size_t)n_matrices, .to = sites}, (void *)field);
}

int32_t *lq_workspace_tabulate(const lq_workspace *space, int parity, int32_t empty,
                               int32_t (*value)(const lq_lattice *, lq_point, const void *),
                               const void *context)
{
    const lq_site_order *layout = &space->layout;
    int32_t *host = TC_NEW(int32_t, layout->n_slots);
    for (size_t slot = 0; slot < layout->n_slots; slot++) {
        const int32_t site = layout->site[parity][slot];
        host[slot] = site == LQ_NO_SITE
                         ? empty
                         : value(layout->lattice, lq_point_of(layout->lattice, site), context);
    }
    int32_t *values = lq_workspace_clone(space, host, layout->n_slots * sizeof *host);
    free(host);
    return values;
}
