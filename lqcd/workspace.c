#include "lqcd/workspace.h"

#include "common/memory.h"

lq_workspace lq_workspace_open(const lq_kernels *kernels, const lq_lattice *lattice)
{
    const lq_real_kernels *widest = kernels->real[LQ_SINGLE];
    const lq_layout layout = lq_layout_make(lattice, widest->lanes, widest->tile);
    return (lq_workspace){kernels, kernels->open(layout.n_slots), layout};
}

void lq_workspace_close(lq_workspace *space)
{
    space->kernels->close(&space->queue);
    lq_layout_free(&space->layout);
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

void lq_workspace_put(const lq_workspace *space, void *field, int parity, const lq_matrix sites[],
                      const size_t cell[])
{
    const size_t n_slots = space->layout.n_slots, tile = space->kernels->real[LQ_DOUBLE]->tile;
    double *tiles = tc_allocate(n_slots, sizeof(lq_matrix));
    for (size_t slot = 0; slot < n_slots; slot++) {
        const int32_t site = space->layout.site[parity][slot];
        if (site == LQ_NO_SITE)
            continue;
        const double *from = (const double *)sites[cell ? cell[site] : (size_t)site].e;
        double *to = tiles + lq_tiled(slot, LQ_MATRIX_REALS, tile);
        for (size_t i = 0; i < LQ_MATRIX_REALS; i++)
            to[i * tile] = from[i];
    }
    space->kernels->upload(&space->queue, field, tiles, n_slots * sizeof(lq_matrix));
    free(tiles);
}

void lq_workspace_get(const lq_workspace *space, const void *field, int parity, lq_matrix sites[])
{
    const size_t n_slots = space->layout.n_slots, tile = space->kernels->real[LQ_DOUBLE]->tile;
    double *tiles = tc_allocate(n_slots, sizeof(lq_matrix));
    space->kernels->download(&space->queue, tiles, field, n_slots * sizeof(lq_matrix));
    for (size_t slot = 0; slot < n_slots; slot++) {
        const int32_t site = space->layout.site[parity][slot];
        if (site == LQ_NO_SITE)
            continue;
        const double *from = tiles + lq_tiled(slot, LQ_MATRIX_REALS, tile);
        double *to = (double *)sites[site].e;
        for (size_t i = 0; i < LQ_MATRIX_REALS; i++)
            to[i] = from[i * tile];
    }
    free(tiles);
}
