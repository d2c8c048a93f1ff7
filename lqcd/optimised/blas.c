/* The tuned back end's fields, and its operations without hops. */
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "lqcd/optimised/state.h"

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

static void combine(lq_backend *self, lq_field out, lq_term x, lq_term y, lq_sum sum)
{
    const lq_workspace *space = space_of(self);
    const lq_combination job = {out.data, x, y, sum};
    space->kernels->real[out.precision]->combine(&space->queue, &job, flat_slots(self, out.parity));
    count_combination(self, out, &job);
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
          (read.count + n_written) * lq_matrix_bytes(like.precision));
}

static void overlaps(lq_backend *self, lq_field like, const lq_pairs *pairs,
                     double complex products[][LQ_COLUMNS])
{
    const lq_workspace *space = space_of(self);
    space->kernels->real[like.precision]->overlaps(&space->queue, pairs,
                                                   flat_slots(self, like.parity));
    collect_overlaps(self, like, pairs, (field_set){0}, products);
}

static void narrow(lq_backend *self, lq_field out, lq_term x)
{
    const lq_workspace *space = space_of(self);
    space->kernels->narrow(&space->queue, out.data, &x, flat_slots(self, out.parity));
    count(self, out.parity, LQ_MATRIX_REALS,
          lq_matrix_bytes(LQ_DOUBLE) + lq_matrix_bytes(LQ_SINGLE));
}

static void widen(lq_backend *self, lq_field sum, lq_term x)
{
    const lq_workspace *space = space_of(self);
    space->kernels->widen(&space->queue, sum.data, &x, flat_slots(self, sum.parity));
    count(self, sum.parity, 2 * LQ_MATRIX_REALS,
          2 * lq_matrix_bytes(LQ_DOUBLE) + lq_matrix_bytes(LQ_SINGLE));
}

static void advance(lq_backend *self, const lq_batch *batch)
{
    const lq_workspace *space = space_of(self);
    space->kernels->advance(&space->queue, batch, space->layout.n_slots);
    count(self, LQ_EVEN, 4 * (1 + LQ_BATCH_STEPS) * LQ_MATRIX_REALS * batch->n_shifts,
          LQ_BATCH_STEPS * lq_matrix_bytes(batch->precision) +
              4 * (size_t)batch->n_shifts * lq_matrix_bytes(LQ_DOUBLE));
}

/* For `count` slices from `first` on. */
static lq_slices_job slices_of(const lq_backend *self, lq_field field, int parity, int first,
                               int count)
{
    const size_t slice_slots = lq_slice_sites(self->lattice) / 2;
    return (lq_slices_job){lq_half(self, field, parity).data,
                           ((const tuned *)self)->by_slice[parity] + (size_t)first * slice_slots,
                           (size_t)count, slice_slots, (size_t)lq_spins(&self->action)};
}

static void slice_norms(lq_backend *self, lq_field field, double norm2[])
{
    const lq_workspace *space = space_of(self);
    const int nt = self->lattice->local[LQ_T];
    double *sums = ((tuned *)self)->slice_norm2, *host = TC_NEW(double, nt);
    for (int parity = 0; parity < 2 && self->lattice->n_sites; parity++) {
        if (!lq_covers(field, parity))
            continue;
        const lq_slices_job job = slices_of(self, field, parity, 0, nt);
        space->kernels->slice_norms(&space->queue, &job, sums);
        space->kernels->download(&space->queue, host, sums, (size_t)nt * sizeof *host);
        for (int t = 0; t < nt; t++)
            norm2[t] += host[t];
    }
    free(host);
    count(self, field.parity, 2 * LQ_MATRIX_REALS, lq_matrix_bytes(LQ_DOUBLE));
}

static void clear_slices(lq_backend *self, lq_field field, const bool drop[])
{
    const lq_workspace *space = space_of(self);
    const int nt = self->lattice->n_sites ? self->lattice->local[LQ_T] : 0;
    for (int first = 0, end = 0; first < nt; first = ++end) {
        while (end < nt && drop[end])
            end++;
        for (int parity = 0; parity < 2 && end > first; parity++)
            if (lq_covers(field, parity)) {
                const lq_slices_job job = slices_of(self, field, parity, first, end - first);
                space->kernels->clear_slices(&space->queue, &job);
            }
    }
}

static void collect(lq_backend *self, double sums[LQ_N_SUMS][LQ_COLUMNS])
{
    space_of(self)->kernels->collect(&space_of(self)->queue, sums);
}

static double triad(lq_backend *self)
{
    enum { MATRICES = 16, REPEATS = 8 };
    const lq_workspace *space = space_of(self);
    const lq_real_kernels *kernels = space->kernels->real[LQ_DOUBLE];
    const size_t n_slots = MATRICES * space->layout.n_slots;
    void *array[3];
    for (int i = 0; i < 3; i++) { /* pages that were never written are not in memory at all */
        array[i] = lq_workspace_allocate(space, MATRICES * LQ_MATRIX_REALS, LQ_DOUBLE);
        kernels->combine(&space->queue, &(lq_combination){array[i], .sum = LQ_NO_SUM}, n_slots);
    }
    const lq_combination job = {array[0], {array[1], {1, 1, 1}}, {array[2], {3, 3, 3}}, LQ_NO_SUM};
    double unused[LQ_N_SUMS][LQ_COLUMNS];
    collect(self, unused);
    tc_barrier();
    const double start = tc_now();
    for (int i = 0; i < REPEATS; i++)
        kernels->combine(&space->queue, &job, n_slots);
    collect(self, unused);
    const double seconds = tc_now() - start;
    for (int i = 0; i < 3; i++)
        space->kernels->release(array[i]);
    return 3.0 * REPEATS * (double)n_slots * sizeof(lq_matrix) / seconds;
}

void lq_add_field_operations(lq_operations *ops)
{
    ops->new_field = new_field;
    ops->free_field = free_field;
    ops->put = put;
    ops->get = get;
    ops->combine = combine;
    ops->blend = blend;
    ops->overlaps = overlaps;
    ops->narrow = narrow;
    ops->widen = widen;
    ops->advance = advance;
    ops->slice_norms = slice_norms;
    ops->clear_slices = clear_slices;
    ops->collect = collect;
    ops->triad = triad;
}
