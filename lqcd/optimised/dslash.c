/* The optimised back ends' dslash operators, which make all local hops while the halo travels. */
#include "common/base/counts.h"
#include "lqcd/backend/steps.h"
#include "lqcd/optimised/optimised.h"
#include "lqcd/optimised/state.h"

typedef struct {
    lq_field out;
    lq_term in, x, y;
    const lq_dot_fields *dots;
    lq_factor factor;
    const lq_damping *damping; /* given within blocks */
} dslash_call;

size_t lq_stencil_bytes(const lq_kernels *kernels, bool wilson, lq_precision precision,
                        bool compressed)
{
    const size_t table = LQ_KIND_HOPS * sizeof(int32_t) / kernels->real[precision]->lanes;
    if (wilson)
        return lq_link_bytes(lq_fat_format(precision, false)) + table;
    return lq_link_bytes(lq_fat_format(precision, compressed)) +
           lq_link_bytes(lq_long_format(precision, compressed)) + 2 * table;
}

static size_t stencil_bytes(const lq_backend *self, lq_field out)
{
    return lq_stencil_bytes(space_of(self)->kernels, self->action.wilson, out.precision,
                            out.compressed);
}

/* Whether the result is not read here, and will have left the cache before it is. */
static bool is_streaming(const optimised *self, const dslash_call *h)
{
    const size_t moved = stencil_bytes(&self->base, h->out) * self->space.layout.n_slots +
                         2 * self->base.parity_bytes[h->out.precision];
    return h->out.precision != LQ_HALF && !h->dots && h->out.data != h->x.data &&
           h->out.data != h->y.data &&
           (self->base.as_large || moved > self->space.queue.cache_bytes / 2);
}

/* For the local pass. */
static lq_dslash_job job_of(const optimised *self, const dslash_call *h, int parity)
{
    const lq_backend *base = &self->base;
    const lq_precision precision = h->out.precision;
    const lq_links *links = &self->links;
    const bool compressed = h->out.compressed && !base->action.wilson;
    lq_dslash_job job = {.result = {lq_parity_of(base, h->out, parity).data,
                                    lq_term_parity(base, h->x, h->out, parity),
                                    lq_term_parity(base, h->y, h->out, parity), false},
                         .weight = {h->in.weight[0], h->in.weight[1], h->in.weight[2]},
                         .fat_links = links->fat[parity].of[lq_fat_format(precision, compressed)],
                         .long_links =
                             links->naik[parity].of[lq_long_format(precision, compressed)],
                         .compressed = compressed,
                         .fat_bound = links->fat[parity].bound,
                         .streaming = is_streaming(self, h),
                         .as_large = base->as_large,
                         .naik = base->action.naik};
    if (h->dots)
        job.dots = *h->dots;
    if (h->factor != LQ_ONE)
        job.clover =
            (h->factor == LQ_CLOVER ? links->clover : links->clover_inverse)[parity][precision];
    if (h->damping) {
        job.cuts = self->cuts[parity];
        job.stiffness = h->damping->stiffness;
        job.absorption = h->damping->absorption;
    }
    return job;
}

/* The least work: what the faces read and write a second time is left out. */
static void count_dslash(lq_backend *self, const dslash_call *h)
{
    const bool wilson = self->action.wilson;
    const int spins = lq_spins(&self->action), parity = h->out.parity;
    const size_t matrix_bytes = lq_matrix_bytes(h->out.precision);
    if (h->in.data)
        count(self, parity,
              (double)LQ_N_RHS * (wilson ? LQ_WILSON_FLOPS : LQ_STAGGERED_FLOPS) / spins,
              (double)stencil_bytes(self, h->out) / spins + (double)matrix_bytes);
    if (h->factor != LQ_ONE)
        count(self, parity, (double)LQ_N_RHS * LQ_CLOVER_FLOPS / spins, matrix_bytes);
    if (h->dots) {
        const void *const fields[] = {h->dots->a, h->dots->b, h->dots->c};
        size_t n_more = 0;
        for (size_t i = 0; i < TC_COUNT(fields); i++)
            n_more += fields[i] && fields[i] != h->x.data && fields[i] != h->y.data;
        count(self, parity, LQ_N_RHS * (wilson ? 120 : 60), n_more * matrix_bytes);
    }
    count_axpby(self, h->out, &(lq_axpby_job){.x = h->x, .y = h->y});
}

/* The operators are linear, so a face adds its hops, with their factor, to what the result holds.
 */
static void run_pass(const optimised *self, const dslash_call *h, int parity, const lq_pass *pass,
                     tc_exchange *under_way)
{
    lq_dslash_job job = job_of(self, h, parity);
    job.pass = *pass;
    if (pass->number == 0) {
        job.under_way = under_way;
    } else {
        job.result.x = lq_nothing;
        job.result.y = (lq_term){job.result.out, {1, 1, 1}};
        job.streaming = false;
    }
    const lq_real_kernels *kernels = self->space.kernels->real[h->out.precision];
    if (pass->n_slots > 0)
        (self->base.action.wilson ? kernels->dslash_wilson
                                  : kernels->dslash_staggered)(&self->space.queue, &job);
}

static void run_dslash(lq_backend *base, const dslash_call *h)
{
    const optimised *self = (const optimised *)base;
    lq_stencil *stencil = h->damping ? self->block_stencil : self->stencil;
    count_dslash(base, h);
    const void *field[2] = {NULL, NULL};
    for (int parity = 0; parity < 2; parity++)
        if (lq_covers(h->out, parity) && h->in.data)
            field[parity] = lq_term_parity(base, h->in, h->out, !parity).data;
        else if (lq_covers(h->out, parity))
            run_pass(self, h, parity, &(lq_pass){.n_slots = self->space.layout.n_slots}, NULL);
    if (!h->in.data)
        return;
    tc_exchange *under_way = lq_stencil_begin(stencil, h->out.precision, field);
    if (!base->as_large)
        lq_stencil_wait(stencil);
    for (lq_pass pass[2]; lq_stencil_next(stencil, pass);)
        for (int parity = 0; parity < 2; parity++)
            if (field[parity])
                run_pass(self, h, parity, &pass[parity], under_way);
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
                             const lq_dot_fields *dots)
{
    dslash(self, &(dslash_call){out, in, x, y, dots, .factor = LQ_ONE});
}

typedef struct {
    const lq_multi_field *out, *in, *x;
    double weight, x_weight;
} multi_call;

static dslash_call call_for(const multi_call *all, int f)
{
    return (dslash_call){lq_field_in(all->out, f), lq_times(all->weight, lq_field_in(all->in, f)),
                         .x =
                             all->x ? lq_times(all->x_weight, lq_field_in(all->x, f)) : lq_nothing};
}

/* The faces are small, so only the local pass shares its links. */
static void run_multi_pass(const optimised *self, const multi_call *all, lq_pass first,
                           tc_exchange *under_way)
{
    lq_dslash_job jobs[LQ_MAX_BATCH];
    for (int f = 0; f < all->out->n_fields; f++) {
        const dslash_call h = call_for(all, f);
        jobs[f] = job_of(self, &h, h.out.parity);
        jobs[f].pass = lq_pass_for(first, all->in, f);
        jobs[f].under_way = under_way;
        if (first.number > 0)
            run_pass(self, &h, h.out.parity, &jobs[f].pass, NULL);
    }
    if (first.number == 0 && first.n_slots > 0)
        self->space.kernels->real[all->out->precision]->dslash_multi(&self->space.queue, jobs,
                                                                     all->out->n_fields);
}

static void dslash_multi(lq_backend *base, const lq_multi_field *out, double weight,
                         const lq_multi_field *in, double x_weight, const lq_multi_field *x)
{
    const optimised *self = (const optimised *)base;
    const int n = out->n_fields;
    const multi_call all = {out, in, x, weight, x_weight};
    const dslash_call first = call_for(&all, 0);
    const char *step = lq_step_name(LQ_DSLASH_MULTI, out->precision);
    for (int f = 0; f < n; f++)
        count_dslash(base, &first);
    count(base, out->parity, 0, (1.0 - n) * (double)stencil_bytes(base, first.out));

    tc_step_begin();
    tc_exchange *under_way = lq_stencil_begin_multi(self->stencil, in);
    lq_stencil_wait(self->stencil);
    for (lq_pass pass[2]; lq_stencil_next(self->stencil, pass);)
        run_multi_pass(self, &all, pass[out->parity], under_way);
    tc_step_end(step, n * (double)base->lattice->n_sites / 2);
    base->counts.halo_exchanges++;
}

static void dslash_wilson(lq_backend *self, lq_field out, lq_factor factor, lq_term in, lq_term x,
                          lq_term y, const lq_dot_fields *dots)
{
    dslash(self, &(dslash_call){out, in, x, y, dots, .factor = factor});
}

static void dslash_blocks(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y,
                          lq_damping damping)
{
    const lq_factor factor = self->action.wilson ? LQ_CLOVER_INVERSE : LQ_ONE;
    dslash(self, &(dslash_call){out, in, x, y, NULL, factor, .damping = &damping});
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
    ops->dslash_multi = dslash_multi;
    ops->dslash_wilson = dslash_wilson;
    ops->dslash_blocks = dslash_blocks;
    ops->extend_blocks = extend_blocks;
    ops->restrict_blocks = restrict_blocks;
}
