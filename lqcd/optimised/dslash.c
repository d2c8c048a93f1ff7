/* The optimised back ends' dslash operators, which overlap the halo exchange with the interior. */
#include "common/base/counts.h"
#include "lqcd/backend/steps.h"
#include "lqcd/optimised/state.h"

typedef struct {
    lq_field out;
    lq_term in, x, y;
    lq_sum sum;
    lq_factor factor;
    const lq_damping *damping; /* given within blocks */
    const lq_dot_list *pairs;
} dslash_call;

/* Per slot. An element is two reals, or one if it is compressed. */
static size_t link_bytes(const lq_backend *self, lq_precision precision, lq_compression compression)
{
    const size_t n_kinds = self->action.wilson ? 1 : 2, n_compressed = compression;
    return (2 * n_kinds - n_compressed) * LQ_KIND_ELEMENTS * lq_real_bytes(precision);
}

/* Whether the result is not read here, and will have left the cache before it is. */
static bool is_streaming(const optimised *self, const dslash_call *h, lq_compression compression)
{
    const size_t moved =
        link_bytes(&self->base, h->out.precision, compression) * self->space.layout.n_slots +
        2 * self->base.parity_bytes[h->out.precision];
    return !h->pairs && h->out.data != h->x.data && h->out.data != h->y.data &&
           (self->base.as_large || moved > self->space.queue.cache_bytes / 2);
}

static lq_dslash_job job_of(const optimised *self, const dslash_call *h, int parity)
{
    const lq_backend *base = &self->base;
    const lq_precision precision = h->out.precision;
    const lq_links *links = &self->links;
    const lq_compression of_fat = base->action.wilson ? LQ_LONG_COMPRESSED : LQ_ALL_COMPRESSED;
    const lq_compression compression =
        precision == LQ_SINGLE ? TC_MIN(base->compression, of_fat) : LQ_UNCOMPRESSED;
    lq_dslash_job job = {.result = {lq_parity_of(base, h->out, parity).data,
                                    lq_term_parity(base, h->x, h->out, parity),
                                    lq_term_parity(base, h->y, h->out, parity), h->sum},
                         .weight = {h->in.weight[0], h->in.weight[1], h->in.weight[2]},
                         .fat_links = compression == of_fat ? links->fat[parity].compressed
                                                            : links->fat[parity].of[precision],
                         .long_links = compression ? links->naik[parity].compressed
                                                   : links->naik[parity].of[precision],
                         .compression = compression,
                         .fat_bound = links->fat[parity].bound,
                         .pairs = h->pairs,
                         .streaming = is_streaming(self, h, compression),
                         .as_large = base->as_large,
                         .naik = base->action.naik};
    if (h->factor != LQ_ONE)
        job.clover =
            (h->factor == LQ_CLOVER ? links->clover : links->clover_inverse)[parity].of[precision];
    if (h->damping) {
        job.cuts = self->cuts[parity];
        job.stiffness = h->damping->stiffness;
        job.absorption = h->damping->absorption;
    }
    return job;
}

static void count_dslash(lq_backend *self, const dslash_call *h, const lq_dslash_job *job)
{
    const bool wilson = self->action.wilson;
    const int spins = lq_spins(&self->action), parity = h->out.parity;
    if (h->in.data)
        count(self, parity,
              (double)LQ_N_RHS * (wilson ? LQ_WILSON_FLOPS : LQ_STAGGERED_FLOPS) / spins,
              link_bytes(self, h->out.precision, job->compression) / spins +
                  lq_matrix_bytes(h->out.precision));
    if (job->clover)
        count(self, parity, (double)LQ_N_RHS * LQ_CLOVER_FLOPS / spins,
              lq_matrix_bytes(h->out.precision));
    count_axpby(self, h->out, &job->result);
}

static void run_jobs(const optimised *self, lq_field out, const lq_dslash_job job[2],
                     tc_range slots)
{
    const lq_real_kernels *kernels = self->space.kernels->real[out.precision];
    for (int parity = 0; parity < 2 && slots.begin < slots.end; parity++)
        if (lq_covers(out, parity))
            (self->base.action.wilson ? kernels->dslash_wilson : kernels->dslash_staggered)(
                &self->space.queue, &job[parity], slots);
}

/* The interior is done while the halo travels. */
static void run_dslash(lq_backend *base, const dslash_call *h)
{
    const optimised *self = (const optimised *)base;
    const lq_site_order *layout = &self->space.layout;
    lq_stencil *stencil = h->damping ? self->block_stencil : self->stencil[h->out.precision];
    const void *field[2] = {NULL, NULL};
    for (int parity = 0; parity < 2; parity++)
        if (lq_covers(h->out, parity))
            field[parity] = lq_term_parity(base, h->in, h->out, !parity).data;
    lq_view view[2] = {0};
    tc_exchange *under_way = h->in.data ? lq_stencil_begin(stencil, field, view) : NULL;

    lq_dslash_job job[2];
    for (int parity = 0; parity < 2; parity++) {
        job[parity] = job_of(self, h, parity);
        job[parity].in = view[parity];
        job[parity].under_way = under_way;
    }
    const size_t n_first = under_way ? layout->n_interior : layout->n_slots;
    run_jobs(self, h->out, job, (tc_range){0, n_first});
    if (under_way)
        lq_stencil_end(stencil);
    job[0].under_way = job[1].under_way = NULL;
    run_jobs(self, h->out, job, (tc_range){n_first, layout->n_slots});
    count_dslash(base, h, &job[0]);
}

/* A dslash that exchanges a halo is counted as a step, which plan.c can predict. */
static void dslash(lq_backend *self, const dslash_call *h)
{
    if (!h->in.data || h->damping) {
        run_dslash(self, h);
        return;
    }
    const bool full = h->out.parity == LQ_BOTH;
    tc_step_begin();
    run_dslash(self, h);
    tc_step_end(
        lq_step_name(full ? LQ_DSLASH_BOTH_PARITIES : LQ_DSLASH_ONE_PARITY, h->out.precision),
        (double)self->lattice->n_sites / (full ? 1 : 2));
    self->counts.halo_exchanges++;
}

static void dslash_staggered(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y,
                             lq_sum sum)
{
    dslash(self, &(dslash_call){out, in, x, y, sum, .factor = LQ_ONE});
}

static void dslash_wilson(lq_backend *self, lq_field out, lq_factor factor, lq_term in, lq_term x,
                          lq_term y)
{
    dslash(self, &(dslash_call){out, in, x, y, LQ_NO_SUM, .factor = factor});
}

static void dslash_wilson_dots(lq_backend *self, lq_field out, lq_term in, lq_term y,
                               const lq_dot_list *pairs, double complex products[][LQ_N_RHS])
{
    dslash(self,
           &(dslash_call){out, in, lq_nothing, y, LQ_NO_SUM, LQ_CLOVER_INVERSE, .pairs = pairs});
    collect_dots(self, out, pairs, (field_set){2, {out.data, y.data}}, products);
}

static void dslash_blocks(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y,
                          lq_damping damping)
{
    const lq_factor factor = self->action.wilson ? LQ_CLOVER_INVERSE : LQ_ONE;
    dslash(self, &(dslash_call){out, in, x, y, LQ_NO_SUM, factor, .damping = &damping});
}

static void extend_blocks(lq_backend *self, lq_field extended, lq_field field)
{
    tc_step_begin();
    lq_overlap_extend(((optimised *)self)->overlap, field.precision, extended.data, field.data);
    tc_step_end(lq_step_name(LQ_EXTEND_BLOCKS, field.precision), 0);
    count(self->extended, LQ_BOTH, 0, 2 * lq_matrix_bytes(field.precision));
    self->counts.halo_exchanges++;
}

static void restrict_blocks(lq_backend *self, lq_field field, lq_field extended)
{
    lq_overlap_restrict(((optimised *)self)->overlap, field.precision, field.data, extended.data);
    count(self, LQ_BOTH, 0, 2 * lq_matrix_bytes(field.precision));
    self->flops += self->extended->flops;
    self->bytes += self->extended->bytes;
    self->extended->flops = self->extended->bytes = 0;
}

void lq_add_dslash_operations(lq_operations *ops)
{
    ops->dslash_staggered = dslash_staggered;
    ops->dslash_wilson = dslash_wilson;
    ops->dslash_wilson_dots = dslash_wilson_dots;
    ops->dslash_blocks = dslash_blocks;
    ops->extend_blocks = extend_blocks;
    ops->restrict_blocks = restrict_blocks;
}
