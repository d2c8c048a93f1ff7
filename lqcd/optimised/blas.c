/* The optimised back ends' fields, vector updates and inner products. */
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
            lq_workspace_put(space_of(self), lq_parity_of(self, field, parity).data, parity,
                             lq_spins(&self->action), sites, NULL);
}

static void get(lq_backend *self, lq_field field, lq_matrix sites[])
{
    for (int parity = 0; parity < 2; parity++)
        if (lq_covers(field, parity))
            lq_workspace_get(space_of(self), lq_parity_of(self, field, parity).data, parity,
                             lq_spins(&self->action), sites);
}

static void axpby(lq_backend *self, lq_field out, lq_term x, lq_term y, lq_sum sum)
{
    const lq_workspace *space = space_of(self);
    const lq_axpby_job job = {out.data, x, y, sum};
    space->kernels->real[out.precision]->axpby(&space->queue, &job, flat_slots(self, out.parity));
    count_axpby(self, out, &job);
}

static void multi_caxpy(lq_backend *self, lq_field like, const lq_multi_caxpy *job)
{
    const lq_workspace *space = space_of(self);
    space->kernels->real[like.precision]->multi_caxpy(&space->queue, job,
                                                      flat_slots(self, like.parity));
    field_set read = {0};
    size_t n_written = 0;
    for (int i = 0; i < job->n_terms; i++) {
        touch(&read, job->term[i].data);
        n_written += job->term[i].out != NULL;
    }
    count(self, like.parity, 4 * LQ_MATRIX_REALS * job->n_terms,
          (read.count + n_written) * lq_matrix_bytes(like.precision));
}

static void dots(lq_backend *self, lq_field like, const lq_dot_list *pairs,
                 double complex products[][LQ_N_RHS])
{
    const lq_workspace *space = space_of(self);
    space->kernels->real[like.precision]->dots(&space->queue, pairs, flat_slots(self, like.parity));
    collect_dots(self, like, pairs, (field_set){0}, products);
}

static void to_single(lq_backend *self, lq_field out, lq_term x)
{
    const lq_workspace *space = space_of(self);
    space->kernels->to_single(&space->queue, out.data, &x, flat_slots(self, out.parity));
    count(self, out.parity, LQ_MATRIX_REALS,
          lq_matrix_bytes(LQ_DOUBLE) + lq_matrix_bytes(LQ_SINGLE));
}

static void add_to_double(lq_backend *self, lq_field sum, lq_term x)
{
    const lq_workspace *space = space_of(self);
    space->kernels->add_to_double(&space->queue, sum.data, &x, flat_slots(self, sum.parity));
    count(self, sum.parity, 2 * LQ_MATRIX_REALS,
          2 * lq_matrix_bytes(LQ_DOUBLE) + lq_matrix_bytes(LQ_SINGLE));
}

static void multishift_update(lq_backend *self, const lq_multishift_batch *batch)
{
    const lq_workspace *space = space_of(self);
    space->kernels->multishift_update(&space->queue, batch, space->layout.n_slots);
    count(self, LQ_EVEN, 4 * (1 + LQ_BATCH_STEPS) * LQ_MATRIX_REALS * batch->n_shifts,
          LQ_BATCH_STEPS * lq_matrix_bytes(batch->precision) +
              4 * (size_t)batch->n_shifts * lq_matrix_bytes(LQ_DOUBLE));
}

/* For `count` slices from `first` on. */
static lq_slices_job slices_of(const lq_backend *self, lq_field field, int parity, int first,
                               int count)
{
    const size_t slice_slots = lq_slice_sites(self->lattice) / 2;
    return (lq_slices_job){lq_parity_of(self, field, parity).data,
                           ((const optimised *)self)->by_slice[parity] +
                               (size_t)first * slice_slots,
                           (size_t)count, slice_slots, (size_t)lq_spins(&self->action)};
}

static void slice_norms(lq_backend *self, lq_field field, double norm2[])
{
    const lq_workspace *space = space_of(self);
    const int nt = self->lattice->local[LQ_T];
    double *sums = ((optimised *)self)->slice_norm2, *host = TC_NEW(double, nt);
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

static void collect(lq_backend *self, double sums[LQ_N_SUMS][LQ_N_RHS])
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
        kernels->axpby(&space->queue, &(lq_axpby_job){array[i], .sum = LQ_NO_SUM}, n_slots);
    }
    const lq_axpby_job job = {array[0], {array[1], {1, 1, 1}}, {array[2], {3, 3, 3}}, LQ_NO_SUM};
    double unused[LQ_N_SUMS][LQ_N_RHS];
    collect(self, unused);
    tc_barrier();
    const double start = tc_now();
    for (int i = 0; i < REPEATS; i++)
        kernels->axpby(&space->queue, &job, n_slots);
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
    ops->axpby = axpby;
    ops->multi_caxpy = multi_caxpy;
    ops->dots = dots;
    ops->to_single = to_single;
    ops->add_to_double = add_to_double;
    ops->multishift_update = multishift_update;
    ops->slice_norms = slice_norms;
    ops->clear_slices = clear_slices;
    ops->collect = collect;
    ops->triad = triad;
}
