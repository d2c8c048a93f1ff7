#include "lqcd/tuned.h"

#include "common/counts.h"
#include "common/memory.h"
#include "common/ranks.h"
#include "common/timers.h"
#include "lqcd/links.h"
#include "lqcd/plan.h"
#include "lqcd/stencil.h"

typedef struct {
    lq_backend base;
    lq_workspace space;
    lq_links links;
    lq_stencil *stencil[LQ_N_PRECISIONS], *block_stencil;
    int32_t *cuts[2];
    lq_overlap *overlap;
} tuned;

static const lq_workspace *space_of(const lq_backend *self)
{
    return &((const tuned *)self)->space;
}

static size_t matrix_bytes(lq_precision precision)
{
    return LQ_MATRIX_REALS * lq_real_bytes(precision);
}

/* The matrices that a field has for each slot. */
static size_t matrices_per_slot(const lq_backend *self, int parity)
{
    return (parity == LQ_BOTH ? 2 : 1) * (size_t)lq_spins(&self->action);
}

static size_t flat_slots(const lq_backend *self, int parity)
{
    return matrices_per_slot(self, parity) * space_of(self)->layout.n_slots;
}

/* Count the work for each matrix of a field; site_*.h explain the numbers. */
static void count(lq_backend *self, int parity, double flops, size_t bytes)
{
    const double n_matrices =
        (double)(matrices_per_slot(self, parity) * self->lattice->n_sites) / 2;
    self->flops += n_matrices * flops;
    self->bytes += n_matrices * (double)bytes;
}

/* ---- Fields */

static lq_field new_field(lq_backend *self, int parity, lq_precision precision)
{
    const size_t slot_reals = matrices_per_slot(self, parity) * LQ_MATRIX_REALS;
    return (lq_field){lq_workspace_allocate(space_of(self), slot_reals, precision), parity,
                      precision};
}

static void free_field(lq_backend *self, lq_field field)
{
    space_of(self)->kernels->release(field.data);
}

static void put(lq_backend *self, lq_field field, const lq_matrix sites[])
{
    for (int parity = 0; parity < 2; parity++)
        if (lq_covers(field, parity))
            lq_workspace_put(space_of(self), lq_half(self, field, parity).data, parity,
                             lq_spins(&self->action), sites, NULL);
}

static void get(lq_backend *self, lq_field field, lq_matrix sites[])
{
    for (int parity = 0; parity < 2; parity++)
        if (lq_covers(field, parity))
            lq_workspace_get(space_of(self), lq_half(self, field, parity).data, parity,
                             lq_spins(&self->action), sites);
}

/* ---- Operations without hops */

static void count_combination(lq_backend *self, lq_field out, const lq_combination *job)
{
    const int n_terms = (job->x.data != NULL) + (job->y.data != NULL);
    count(self, out.parity, 2 * LQ_MATRIX_REALS * (n_terms + (job->sum != LQ_NO_SUM)),
          (size_t)(n_terms + 1) * matrix_bytes(out.precision));
}

static void combine(lq_backend *self, lq_field out, lq_term x, lq_term y, lq_sum sum)
{
    const lq_workspace *space = space_of(self);
    const lq_combination job = {out.data, x, y, sum};
    space->kernels->real[out.precision]->combine(&space->queue, &job, flat_slots(self, out.parity));
    count_combination(self, out, &job);
}

/* The fields that a pass has touched; the caches serve a second read. */
typedef struct {
    size_t count;
    const void *data[2 * LQ_MAX_TERMS];
} field_set;

static void touch(field_set *set, const void *data)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->data[i] == data)
            return;
    set->data[set->count++] = data;
}

static void blend(lq_backend *self, lq_field like, const lq_blend *job)
{
    const lq_workspace *space = space_of(self);
    space->kernels->real[like.precision]->blend(&space->queue, job, flat_slots(self, like.parity));
    field_set read = {0};
    size_t n_written = 0;
    for (int i = 0; i < job->n_terms; i++) {
        touch(&read, job->term[i].data);
        n_written += job->term[i].out != NULL;
    }
    count(self, like.parity, 4 * LQ_MATRIX_REALS * job->n_terms,
          (read.count + n_written) * matrix_bytes(like.precision));
}

static void overlaps(lq_backend *self, lq_field like, const lq_pairs *pairs,
                     double complex products[][LQ_COLUMNS])
{
    const lq_workspace *space = space_of(self);
    space->kernels->real[like.precision]->overlaps(
        &space->queue, pairs, flat_slots(self, like.parity), (double *)products);
    field_set read = {0};
    for (int i = 0; i < pairs->n_pairs; i++) {
        touch(&read, pairs->left[i]);
        touch(&read, pairs->right[i]);
    }
    count(self, like.parity, 4 * LQ_MATRIX_REALS * pairs->n_pairs,
          read.count * matrix_bytes(like.precision));
}

static void narrow(lq_backend *self, lq_field out, lq_term x)
{
    const lq_workspace *space = space_of(self);
    space->kernels->narrow(&space->queue, out.data, &x, flat_slots(self, out.parity));
    count(self, out.parity, LQ_MATRIX_REALS, matrix_bytes(LQ_DOUBLE) + matrix_bytes(LQ_SINGLE));
}

static void widen(lq_backend *self, lq_field sum, lq_term x)
{
    const lq_workspace *space = space_of(self);
    space->kernels->widen(&space->queue, sum.data, &x, flat_slots(self, sum.parity));
    count(self, sum.parity, 2 * LQ_MATRIX_REALS,
          2 * matrix_bytes(LQ_DOUBLE) + matrix_bytes(LQ_SINGLE));
}

static void advance(lq_backend *self, const lq_batch *batch)
{
    const lq_workspace *space = space_of(self);
    space->kernels->advance(&space->queue, batch, space->layout.n_slots);
    count(self, LQ_EVEN, 4 * (1 + LQ_BATCH_STEPS) * LQ_MATRIX_REALS * batch->n_shifts,
          LQ_BATCH_STEPS * matrix_bytes(batch->precision) +
              4 * (size_t)batch->n_shifts * matrix_bytes(LQ_DOUBLE));
}

static void collect(lq_backend *self, double sums[LQ_N_SUMS][LQ_COLUMNS])
{
    space_of(self)->kernels->collect(&space_of(self)->queue, sums);
}

static double triad(lq_backend *self)
{
    enum { MATRICES = 16, REPEATS = 8 };
    const lq_workspace *space = space_of(self);
    void *array[3];
    for (int i = 0; i < 3; i++) { /* pages that were never written are not in memory at all */
        array[i] = lq_workspace_allocate(space, MATRICES * LQ_MATRIX_REALS, LQ_DOUBLE);
        space->kernels->real[LQ_DOUBLE]->combine(&space->queue,
                                                 &(lq_combination){array[i], .sum = LQ_NO_SUM},
                                                 MATRICES * space->layout.n_slots);
    }
    const lq_combination job = {array[0], {array[1], {1, 1, 1}}, {array[2], {3, 3, 3}}, LQ_NO_SUM};
    double unused[LQ_N_SUMS][LQ_COLUMNS];
    collect(self, unused);
    tc_ranks_barrier();
    const double start = tc_now();
    for (int i = 0; i < REPEATS; i++)
        space->kernels->real[LQ_DOUBLE]->combine(&space->queue, &job,
                                                 MATRICES * space->layout.n_slots);
    collect(self, unused);
    const double seconds = tc_now() - start;
    for (int i = 0; i < 3; i++)
        space->kernels->release(array[i]);
    return 3.0 * REPEATS * MATRICES * (double)space->layout.n_slots * sizeof(lq_matrix) / seconds;
}

/* ---- Hops */

typedef struct {
    lq_field out;
    lq_term in, x, y;
    lq_sum sum;
    lq_factor factor;
    const lq_damping *damping; /* given within blocks */
} hopping;

static lq_dirac_job job_of(const tuned *self, const hopping *h, int parity)
{
    const lq_backend *base = &self->base;
    const lq_precision precision = h->out.precision;
    const lq_links *links = &self->links;
    const bool compressed = base->compressing && precision == LQ_SINGLE;
    const bool wilson = base->action.wilson;
    lq_dirac_job job = {.result = {lq_half(base, h->out, parity).data,
                                   lq_term_half(base, h->x, h->out, parity),
                                   lq_term_half(base, h->y, h->out, parity), h->sum},
                        .weight = {h->in.weight[0], h->in.weight[1], h->in.weight[2]},
                        .fat_links = compressed && wilson ? links->fat[parity].compressed
                                                          : links->fat[parity].of[precision],
                        .long_links = compressed ? links->naik[parity].compressed
                                                 : links->naik[parity].of[precision],
                        .compressed = compressed,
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

static void count_hopping(lq_backend *self, const hopping *h, const lq_dirac_job *job)
{
    const bool wilson = self->action.wilson;
    const int spins = lq_spins(&self->action), parity = h->out.parity;
    const size_t link_reals = (size_t)((wilson ? 2 : 4) - job->compressed) * LQ_KIND_ELEMENTS;
    if (h->in.data)
        count(self, parity,
              (double)LQ_COLUMNS * (wilson ? LQ_WILSON_FLOPS : LQ_DIRAC_FLOPS) / spins,
              (link_reals / spins + LQ_MATRIX_REALS) * lq_real_bytes(h->out.precision));
    if (job->clover)
        count(self, parity, (double)LQ_COLUMNS * LQ_CLOVER_FLOPS / spins,
              matrix_bytes(h->out.precision));
    count_combination(self, h->out, &job->result);
    self->counts.halo_exchanges += h->in.data && !h->damping;
}

static void run_jobs(const tuned *self, lq_field out, const lq_dirac_job job[2], tc_range slots)
{
    const lq_real_kernels *kernels = self->space.kernels->real[out.precision];
    for (int parity = 0; parity < 2 && slots.begin < slots.end; parity++)
        if (lq_covers(out, parity))
            (self->base.action.wilson ? kernels->wilson : kernels->dirac)(&self->space.queue,
                                                                          &job[parity], slots);
}

/* The interior is done while the halo travels. */
static void hop(lq_backend *base, const hopping *h)
{
    const tuned *self = (const tuned *)base;
    const lq_layout *layout = &self->space.layout;
    lq_stencil *stencil = h->damping ? self->block_stencil : self->stencil[h->out.precision];
    const void *field[2] = {NULL, NULL};
    for (int parity = 0; parity < 2; parity++)
        if (lq_covers(h->out, parity))
            field[parity] = lq_term_half(base, h->in, h->out, !parity).data;
    lq_view view[2] = {0};
    tc_step_begin();
    tc_exchange *under_way = h->in.data ? lq_stencil_begin(stencil, field, view) : NULL;

    lq_dirac_job job[2];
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
    count_hopping(base, h, &job[0]);
    const bool full = h->out.parity == LQ_BOTH;
    if (h->in.data && !h->damping)
        tc_step_end(lq_step_name(full ? LQ_FULL_HOP : LQ_HALF_HOP, h->out.precision),
                    (double)base->lattice->n_sites / (full ? 1 : 2));
}

static void dirac(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y, lq_sum sum)
{
    hop(self, &(hopping){out, in, x, y, sum, LQ_ONE, NULL});
}

static void wilson(lq_backend *self, lq_field out, lq_factor factor, lq_term in, lq_term x,
                   lq_term y)
{
    hop(self, &(hopping){out, in, x, y, LQ_NO_SUM, factor, NULL});
}

static void relax(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y,
                  lq_damping damping)
{
    const lq_factor factor = self->action.wilson ? LQ_CLOVER_INVERSE : LQ_ONE;
    hop(self, &(hopping){out, in, x, y, LQ_NO_SUM, factor, &damping});
}

static void spread(lq_backend *self, lq_field wide, lq_field field)
{
    tc_step_begin();
    lq_overlap_spread(((tuned *)self)->overlap, field.precision, wide.data, field.data);
    tc_step_end(lq_step_name(LQ_SPREAD, field.precision), 0);
    count(self->wide, LQ_BOTH, 0, 2 * matrix_bytes(field.precision));
    self->counts.halo_exchanges++;
}

static void trim(lq_backend *self, lq_field field, lq_field wide)
{
    lq_overlap_trim(((tuned *)self)->overlap, field.precision, field.data, wide.data);
    count(self, LQ_BOTH, 0, 2 * matrix_bytes(field.precision));
    self->flops += self->wide->flops;
    self->bytes += self->wide->bytes;
    self->wide->flops = self->wide->bytes = 0;
}

/* ---- Set-up */

static int32_t cut_links(const lq_lattice *lattice, lq_point point, const void *blocks)
{
    int32_t n = 0;
    for (int i = LQ_KIND_HOPS; i < LQ_DIRAC_HOPS; i++)
        n += lq_leaves_block(lattice, blocks, point, lq_dirac_hop(i));
    return n;
}

/* In the lowest precision only, if there are blocks. */
static void create_stencils(tuned *self, const lq_blocks *blocks)
{
    const lq_action *action = &self->base.action;
    const lq_precision lowest = lq_lowest_precision(&self->base);
    const int first = action->wilson ? LQ_KIND_HOPS : 0;
    lq_hop hops[LQ_DIRAC_HOPS];
    for (int i = 0; i < LQ_DIRAC_HOPS; i++)
        hops[i] = lq_dirac_hop(i);
    const lq_stencil_shape shape = {hops + first, LQ_DIRAC_HOPS - first, lq_spins(action), blocks};
    if (!blocks) {
        for (lq_precision p = LQ_DOUBLE; p <= lowest; p++)
            self->stencil[p] = lq_stencil_create(&self->space, p, &shape);
        return;
    }
    self->block_stencil = lq_stencil_create(&self->space, lowest, &shape);
    for (int parity = 0; parity < 2; parity++)
        self->cuts[parity] = lq_workspace_tabulate(&self->space, parity, 0, cut_links, blocks);
}

static void free_operators(tuned *self)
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
    tuned *self = (tuned *)base;
    free_operators(self);
    if (base->wide) {
        free_operators((tuned *)base->wide);
        free(base->wide);
        lq_overlap_destroy(self->overlap);
    }
    lq_workspace_close(&self->space);
    free(self);
}

static tuned *new_tuned(lq_workspace space, const lq_action *action, bool mixed)
{
    static const lq_operations operations = {
        .destroy = destroy,
        .new_field = new_field,
        .free_field = free_field,
        .put = put,
        .get = get,
        .combine = combine,
        .blend = blend,
        .overlaps = overlaps,
        .dirac = dirac,
        .advance = advance,
        .wilson = wilson,
        .collect = collect,
        .narrow = narrow,
        .widen = widen,
        .relax = relax,
        .spread = spread,
        .trim = trim,
        .triad = triad,
    };
    tuned *self = TC_NEW(tuned, 1);
    self->base = (lq_backend){&operations, space.layout.lattice, *action, .mixed = mixed};
    self->space = space;
    for (lq_precision p = LQ_DOUBLE; p < LQ_N_PRECISIONS; p++)
        self->base.half_bytes[p] = flat_slots(&self->base, LQ_EVEN) * matrix_bytes(p);
    return self;
}

lq_backend *lq_tuned_create(const lq_kernels *kernels, bool mixed, const lq_gauge *gauge,
                            const lq_action *action, const lq_blocks *blocks)
{
    const int reach = action->wilson ? 1 : LQ_REACH;
    tuned *self = new_tuned(lq_workspace_open(kernels, &gauge->lattice, reach), action, mixed);
    tuned *of_blocks = self;
    if (blocks && blocks->overlap) {
        self->overlap = lq_overlap_create(&self->space, blocks);
        of_blocks = new_tuned(self->overlap->space, action, mixed);
        of_blocks->base.compressing = true;
        self->base.wide = &of_blocks->base;
    }
    const lq_wide_links wide = {self->overlap, &of_blocks->links};
    self->links = action->wilson ? lq_wilson_links(&self->space, gauge, &self->base)
                                 : lq_staggered_links(&self->space, gauge, &self->base, wide);
    create_stencils(self, NULL);
    if (blocks)
        create_stencils(of_blocks, blocks);
    return &self->base;
}
