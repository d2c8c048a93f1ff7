#include "lqcd/tuned.h"

#include "common/memory.h"
#include "lqcd/smearing.h"

typedef struct {
    lq_backend base;
    lq_workspace space;
    lq_dirac_links links;
    double naik;
    lq_stencil *stencil[LQ_N_PRECISIONS];
} tuned;

static const lq_workspace *space_of(const lq_backend *self)
{
    return &((const tuned *)self)->space;
}

static size_t matrix_bytes(lq_precision precision)
{
    return LQ_MATRIX_REALS * lq_real_bytes(precision);
}

/* Count the work per site of one parity; site_*.h explain the numbers. */
static void count(lq_backend *self, double flops, size_t bytes)
{
    const double n_sites = (double)self->lattice->n_sites / 2;
    self->flops += n_sites * flops;
    self->bytes += n_sites * (double)bytes;
}

static void count_combination(lq_backend *self, const lq_combination *job, lq_precision precision)
{
    const int n_terms = (job->x.data != NULL) + (job->y.data != NULL);
    count(self, 2 * LQ_MATRIX_REALS * (n_terms + (job->sum != LQ_NO_SUM)),
          (size_t)(n_terms + 1) * matrix_bytes(precision));
}

static void destroy(lq_backend *base)
{
    tuned *self = (tuned *)base;
    lq_dirac_links_free(&self->space, &self->links);
    for (lq_precision p = LQ_DOUBLE; p <= lq_lowest_precision(base); p++)
        lq_stencil_destroy(self->stencil[p]);
    lq_workspace_close(&self->space);
    free(self);
}

static lq_field new_field(lq_backend *self, int parity, lq_precision precision)
{
    return (lq_field){lq_workspace_allocate(space_of(self), LQ_MATRIX_REALS, precision), parity,
                      precision};
}

static void free_field(lq_backend *self, lq_field field)
{
    space_of(self)->kernels->release(field.data);
}

static void put(lq_backend *self, lq_field field, const lq_matrix sites[])
{
    lq_workspace_put(space_of(self), field.data, field.parity, sites, NULL);
}

static void get(lq_backend *self, lq_field field, lq_matrix sites[])
{
    lq_workspace_get(space_of(self), field.data, field.parity, sites);
}

static void combine(lq_backend *self, lq_field out, lq_term x, lq_term y, lq_sum sum)
{
    const lq_workspace *space = space_of(self);
    const lq_combination job = {out.data, x, y, sum};
    space->kernels->real[out.precision]->combine(&space->queue, &job, space->layout.n_slots);
    count_combination(self, &job, out.precision);
}

/* The interior is done while the halo travels. */
static void dirac(lq_backend *base, lq_field out, lq_term in, lq_term x, lq_term y, lq_sum sum)
{
    const tuned *self = (const tuned *)base;
    const lq_workspace *space = &self->space;
    const lq_real_kernels *kernels = space->kernels->real[out.precision];
    lq_stencil *stencil = self->stencil[out.precision];
    const lq_link_copies *naik = &self->links.naik[out.parity];
    const bool compressed = base->compressing && out.precision == LQ_SINGLE;
    lq_dirac_job job = {.result = {out.data, x, y, sum},
                        .in = lq_stencil_begin(stencil, in.data, out.parity),
                        .weight = {in.weight[0], in.weight[1], in.weight[2]},
                        .fat_links = self->links.fat[out.parity].of[out.precision],
                        .long_links = compressed ? naik->compressed : naik->of[out.precision],
                        .compressed = compressed,
                        .naik = self->naik,
                        .under_way = lq_stencil_exchange(stencil)};
    const size_t n_slots = space->layout.n_slots;
    const size_t n_first = job.under_way ? space->layout.n_interior : n_slots;
    if (n_first > 0)
        kernels->dirac(&space->queue, &job, (tc_range){0, n_first});
    lq_stencil_end(stencil);
    job.under_way = NULL;
    if (n_first < n_slots)
        kernels->dirac(&space->queue, &job, (tc_range){n_first, n_slots});

    count(base, LQ_COLUMNS * LQ_DIRAC_FLOPS,
          ((compressed ? 3 : 4) * LQ_KIND_ELEMENTS + LQ_MATRIX_REALS) *
              lq_real_bytes(out.precision));
    count_combination(base, &job.result, out.precision);
}

static void narrow(lq_backend *self, lq_field out, lq_term x)
{
    const lq_workspace *space = space_of(self);
    space->kernels->narrow(&space->queue, out.data, &x, space->layout.n_slots);
    count(self, LQ_MATRIX_REALS, matrix_bytes(LQ_DOUBLE) + matrix_bytes(LQ_SINGLE));
}

static void advance(lq_backend *self, const lq_batch *batch)
{
    const lq_workspace *space = space_of(self);
    space->kernels->advance(&space->queue, batch, space->layout.n_slots);
    count(self, 4 * (1 + LQ_BATCH_STEPS) * LQ_MATRIX_REALS * batch->n_shifts,
          LQ_BATCH_STEPS * matrix_bytes(batch->precision) +
              4 * (size_t)batch->n_shifts * matrix_bytes(LQ_DOUBLE));
}

static void collect(lq_backend *self, double sums[LQ_N_SUMS][LQ_COLUMNS])
{
    space_of(self)->kernels->collect(&space_of(self)->queue, sums);
}

lq_backend *lq_tuned_create(const lq_kernels *kernels, bool mixed, const lq_gauge *gauge,
                            const lq_action *action)
{
    static const lq_operations operations = {destroy, new_field, free_field, put,     get,
                                             combine, dirac,     narrow,     advance, collect};
    tuned *self = TC_NEW(tuned, 1);
    self->base = (lq_backend){.ops = &operations, .lattice = &gauge->lattice, .mixed = mixed};
    self->space = lq_workspace_open(kernels, &gauge->lattice);
    self->links = lq_smear_links(&self->space, gauge, action, &self->base);
    self->naik = action->naik;

    lq_hop hops[LQ_DIRAC_HOPS];
    for (int hop = 0; hop < LQ_DIRAC_HOPS; hop++)
        hops[hop] = lq_dirac_hop(hop);
    for (lq_precision p = LQ_DOUBLE; p <= lq_lowest_precision(&self->base); p++)
        self->stencil[p] = lq_stencil_create(&self->space, p, hops, LQ_DIRAC_HOPS);
    return &self->base;
}
