#include "lqcd/optimised/optimised.h"

#include "common/base/memory.h"
#include "lqcd/optimised/state.h"

static int32_t cut_links(const lq_lattice *lattice, lq_point point, const void *blocks)
{
    int32_t n = 0;
    for (int i = LQ_KIND_HOPS; i < LQ_STAGGERED_HOPS; i++)
        n += lq_leaves_block(lattice, blocks, point, lq_staggered_hop(i));
    return n;
}

/* In the lowest precision only, if there are blocks. */
static void create_stencils(optimised *self, const lq_blocks *blocks)
{
    const lq_action *action = &self->base.action;
    const lq_precision lowest = lq_lowest_precision(&self->base);
    const int first = action->wilson ? LQ_KIND_HOPS : 0;
    lq_hop hops[LQ_STAGGERED_HOPS];
    for (int i = 0; i < LQ_STAGGERED_HOPS; i++)
        hops[i] = lq_staggered_hop(i);
    const lq_stencil_shape shape = {hops + first, LQ_STAGGERED_HOPS - first, lq_spins(action),
                                    blocks};
    if (!blocks) {
        for (lq_precision p = LQ_DOUBLE; p <= lowest; p++)
            self->stencil[p] = lq_stencil_create(&self->space, p, &shape);
        return;
    }
    self->block_stencil = lq_stencil_create(&self->space, lowest, &shape);
    for (int parity = 0; parity < 2; parity++)
        self->cuts[parity] = lq_workspace_tabulate(&self->space, parity, 0, cut_links, blocks);
}

/* Each slice's slots ascend, so that those of one tile follow one another. */
static int32_t *slots_by_slice(const lq_workspace *space, int parity)
{
    const lq_site_order *layout = &space->layout;
    const lq_lattice *lattice = layout->lattice;
    const size_t slice_sites = lq_slice_sites(lattice);
    size_t *filled = TC_NEW(size_t, lattice->local[LQ_T]);
    int32_t *host = TC_NEW(int32_t, lattice->n_sites / 2);
    for (size_t slot = 0; slot < layout->n_slots; slot++)
        if (layout->site[parity][slot] != LQ_NO_SITE) {
            const size_t t = (size_t)layout->site[parity][slot] / slice_sites;
            host[t * slice_sites / 2 + filled[t]++] = (int32_t)slot;
        }
    int32_t *slots = lq_workspace_clone(space, host, lattice->n_sites / 2 * sizeof *host);
    free(host);
    free(filled);
    return slots;
}

static void free_operators(optimised *self)
{
    lq_links_free(&self->space, &self->links);
    for (lq_precision p = LQ_DOUBLE; p < LQ_N_PRECISIONS; p++)
        lq_stencil_destroy(self->stencil[p]);
    lq_stencil_destroy(self->block_stencil);
    for (int parity = 0; parity < 2; parity++)
        self->space.kernels->release(self->cuts[parity]);
}

static void destroy(lq_backend *base)
{
    optimised *self = (optimised *)base;
    free_operators(self);
    if (base->extended) {
        free_operators((optimised *)base->extended);
        free(base->extended);
        lq_overlap_destroy(self->overlap);
    }
    for (int parity = 0; parity < 2; parity++)
        self->space.kernels->release(self->by_slice[parity]);
    self->space.kernels->release(self->slice_norm2);
    lq_workspace_close(&self->space);
    free(self);
}

static optimised *new_optimised(lq_workspace space, const lq_action *action, bool mixed)
{
    static lq_operations operations = {.destroy = destroy};
    lq_add_field_operations(&operations);
    lq_add_dslash_operations(&operations);
    optimised *self = TC_NEW(optimised, 1);
    self->base = (lq_backend){&operations, space.layout.lattice, *action, .mixed = mixed};
    self->space = space;
    for (lq_precision p = LQ_DOUBLE; p < LQ_N_PRECISIONS; p++)
        self->base.parity_bytes[p] = flat_slots(&self->base, LQ_EVEN) * lq_matrix_bytes(p);
    return self;
}

lq_backend *lq_optimised_create(const lq_kernels *kernels, bool mixed, const lq_gauge *gauge,
                                const lq_action *action, const lq_blocks *blocks)
{
    const int reach = action->wilson ? 1 : LQ_REACH;
    optimised *self =
        new_optimised(lq_workspace_open(kernels, &gauge->lattice, reach), action, mixed);
    optimised *of_blocks = self;
    if (blocks && blocks->overlap) {
        self->overlap = lq_overlap_create(&self->space, blocks);
        of_blocks = new_optimised(self->overlap->space, action, mixed);
        of_blocks->base.compression = LQ_LONG_COMPRESSED;
        self->base.extended = &of_blocks->base;
    }
    const lq_extended_links extended = {self->overlap, &of_blocks->links};
    self->links = action->wilson ? lq_wilson_links(&self->space, gauge, &self->base)
                                 : lq_staggered_links(&self->space, gauge, &self->base, extended);
    create_stencils(self, NULL);
    for (int parity = 0; parity < 2; parity++)
        self->by_slice[parity] = slots_by_slice(&self->space, parity);
    self->slice_norm2 =
        kernels->allocate(&self->space.queue, (size_t)gauge->lattice.local[LQ_T] * sizeof(double));
    if (blocks)
        create_stencils(of_blocks, blocks);
    return &self->base;
}
