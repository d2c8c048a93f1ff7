#include "lqcd/optimised/optimised.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "lqcd/backend/steps.h"
#include "lqcd/optimised/state.h"

static int32_t cut_links(const lq_lattice *lattice, lq_point point, const void *blocks)
{
    int32_t n = 0;
    for (int i = LQ_KIND_HOPS; i < LQ_STAGGERED_HOPS; i++)
        n += lq_leaves_block(lattice, blocks, point, lq_staggered_hop(i));
    return n;
}

/* Within a node the cores copy the messages, so there is no wait to hide. The faces of D, which
 * are three layers thick, would then cost more than their hops do in one pass. */
static bool cores_move_messages(const lq_kernels *kernels)
{
    return kernels->space == TC_HOST_MEMORY && tc_rank_count() > 1 &&
           tc_node_rank_count() == tc_rank_count();
}

/* In the lowest precision only, if there are blocks. */
static lq_stencil *new_stencil(const optimised *self, const lq_blocks *blocks)
{
    const lq_backend *base = &self->base;
    const int first = base->action.wilson ? LQ_KIND_HOPS : 0;
    lq_hop hops[LQ_STAGGERED_HOPS];
    for (int i = 0; i < LQ_STAGGERED_HOPS; i++)
        hops[i] = lq_staggered_hop(i);
    const bool may_wait = !base->action.wilson && cores_move_messages(self->space.kernels);
    const lq_stencil_shape shape = {hops + first,
                                    LQ_STAGGERED_HOPS - first,
                                    base->action.wilson,
                                    blocks ? base->lowest : LQ_DOUBLE,
                                    base->lowest,
                                    blocks,
                                    may_wait};
    return lq_stencil_create(&self->space, &shape);
}

static void add_blocks(optimised *self, const lq_blocks *blocks)
{
    self->block_stencil = new_stencil(self, blocks);
    for (int parity = 0; parity < 2; parity++)
        self->cuts[parity] =
            lq_workspace_tabulate(&self->space, parity, 0, false, cut_links, blocks);
}

static void free_operators(optimised *self)
{
    lq_links_free(&self->space, &self->links);
    lq_stencil_destroy(self->stencil);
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
    self->space.kernels->release(self->scratch);
    lq_workspace_close(&self->space);
    free(self);
}

static optimised *new_optimised(lq_workspace space, const lq_action *action, bool mixed)
{
    static lq_operations operations = {.destroy = destroy};
    lq_add_field_operations(&operations);
    lq_add_dslash_operations(&operations);
    lq_add_measuring_operations(&operations);
    optimised *self = TC_NEW(optimised, 1);
    self->base = (lq_backend){&operations, space.layout.lattice, *action,
                              .lowest = mixed ? lq_lowest_for(action) : LQ_DOUBLE};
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
        self->overlap = lq_overlap_create(&self->space, blocks, self->base.lowest);
        of_blocks = new_optimised(self->overlap->space, action, mixed);
        self->base.extended = &of_blocks->base;
    }
    const lq_extended_links extended = {self->overlap, &of_blocks->links};
    self->links = action->wilson ? lq_wilson_links(&self->space, gauge, &self->base)
                                 : lq_staggered_links(&self->space, gauge, &self->base, extended);
    self->stencil = new_stencil(self, NULL);
    self->base.runs_ahead = kernels->advance && tc_rank_count() == 1;
    self->base.overlap = lq_overlap_share(action->wilson, (double)gauge->lattice.n_sites / 2,
                                          (double)lq_stencil_remote_hops(self->stencil));
    if (blocks)
        add_blocks(of_blocks, blocks);
    return &self->base;
}
