/* The optimised back ends' dense algebra of block CG, and their contractions. */
#include "common/base/memory.h"
#include "lqcd/optimised/state.h"

#include <string.h>

/* ---- Block CG */

enum { PAIR_FLOPS = 216 };

/* Memory of the kernels that lasts until the next call. */
static double *scratch_for(lq_backend *base, size_t n_reals)
{
    optimised *self = (optimised *)base;
    const lq_workspace *space = &self->space;
    if (n_reals > self->scratch_reals) {
        space->kernels->release(self->scratch);
        self->scratch = space->kernels->allocate(&space->queue, n_reals * sizeof(double));
        self->scratch_reals = n_reals;
    }
    return self->scratch;
}

/* The weights of kernel/kernels.h, from place `first` on. */
static void list_weights(void *weights, size_t first, const lq_multi_product *product)
{
    const int n = LQ_N_RHS * product->in.n_fields;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) {
            const double complex z = ((const double complex *)product->m)[i + n * j];
            const double of_kind[] = {[LQ_OF_SUM] = creal(z),
                                      [LQ_OF_IMAGINARY] = -creal(z) - cimag(z),
                                      [LQ_OF_REAL] = cimag(z) - creal(z)};
            for (int kind = 0; kind < LQ_WEIGHT_KINDS; kind++) {
                const int row = (j / LQ_N_RHS * LQ_WEIGHT_KINDS + kind) * n + i;
                const size_t place = first + (size_t)(LQ_N_RHS * row + j % LQ_N_RHS);
                if (product->in.precision == LQ_DOUBLE)
                    ((double *)weights)[place] = of_kind[kind];
                else
                    ((float *)weights)[place] = (float)of_kind[kind];
            }
        }
}

static void multiply(lq_backend *self, int n_products, const lq_multi_product products[])
{
    const lq_workspace *space = space_of(self);
    const int n_fields = products->in.n_fields;
    const lq_precision precision = products->in.precision;
    const size_t reals = (size_t)9 * LQ_WEIGHT_KINDS * n_fields * n_fields;
    const size_t bytes = reals * (precision == LQ_DOUBLE ? sizeof(double) : sizeof(float));
    void *weights = tc_allocate((size_t)n_products, bytes);
    char *copy = (char *)scratch_for(self, n_products * reals);
    lq_multi_product *jobs = tc_copy_of(products, (size_t)n_products, sizeof *jobs);
    for (int i = 0; i < n_products; i++) {
        list_weights(weights, i * reals, &products[i]);
        jobs[i].m = copy + i * bytes;
        count(self, LQ_EVEN,
              PAIR_FLOPS * (jobs[i].triangle ? lq_count_pairs(n_fields) : n_fields * n_fields),
              (2.0 * n_fields + jobs[i].add.n_fields) * (double)lq_matrix_bytes(precision));
    }
    space->kernels->upload(&space->queue, copy, weights, n_products * bytes);
    space->kernels->real[precision]->multiply(&space->queue, n_products, jobs,
                                              space->layout.n_slots);
    free(jobs);
    free(weights);
}

static void gram(lq_backend *self, const lq_multi_field *a, const lq_multi_field *b,
                 double complex g[])
{
    const lq_workspace *space = space_of(self);
    const int n = LQ_N_RHS * a->n_fields;
    double complex sums[LQ_MAX_BATCH * LQ_MAX_BATCH][LQ_N_RHS][LQ_N_RHS];
    space->kernels->real[a->precision]->gram(&space->queue, a, b, space->layout.n_slots,
                                             scratch_for(self, LQ_GRAM_SUMS * LQ_MATRIX_REALS),
                                             (double *)sums);
    for (int j = 0; j < n; j++)
        for (int i = 0; i <= j; i++)
            g[i + n * j] =
                sums[lq_count_pairs(j / LQ_N_RHS) + i / LQ_N_RHS][i % LQ_N_RHS][j % LQ_N_RHS];
    count(self, LQ_EVEN, PAIR_FLOPS * lq_count_pairs(a->n_fields),
          (a == b ? 1.0 : 2.0) * a->n_fields * (double)lq_matrix_bytes(a->precision));
}

/* ---- Contractions */

/* The phases of lq_contraction_job, in the kernels' memory. */
static double *new_phases(const lq_workspace *space, const lq_fourier *fourier)
{
    const lq_lattice *lattice = space->layout.lattice;
    const size_t count =
        (size_t)fourier->n_momenta * (lattice->local[0] + lattice->local[1] + lattice->local[2]);
    double complex *phases = TC_NEW(double complex, count), *next = phases;
    for (int p = 0; p < fourier->n_momenta; p++)
        for (int mu = 0; mu < 3; mu++)
            for (int x = 0; x < lattice->local[mu]; x++) {
                const int from_source = lattice->origin[mu] + x - fourier->origin.x[mu];
                const int turn =
                    lq_wrap(fourier->momenta[p][mu] * from_source, lattice->extent[mu]);
                *next++ = cexp(2 * M_PI * I * turn / lattice->extent[mu]);
            }
    double *copy = lq_workspace_clone(space, phases, count * sizeof *phases);
    free(phases);
    return copy;
}

/* A term for each pair of a source's and a sink's elements that are not zero. */
static void list_terms(lq_contraction_job *job, const lq_contraction *c)
{
    const int spins = (int)job->n_matrices;
    job->term[0].a = c->a[0];
    job->n_terms = 0;
    for (int i = 0; i < spins * spins && c->b[0]; i++)
        for (int k = 0; k < spins * spins; k++) {
            const double complex weight =
                c->source[i / spins][i % spins] * c->sink[k / spins][k % spins];
            if (weight != 0)
                job->term[job->n_terms++] =
                    (lq_contraction_term){c->a[i % spins], c->b[i / spins], k / spins,
                                          k % spins,       creal(weight),   cimag(weight)};
        }
}

static void contract(lq_backend *self, int n_contractions, const lq_contraction list[],
                     const lq_fourier *fourier, double complex sums[])
{
    const lq_workspace *space = space_of(self);
    const lq_kernels *kernels = space->kernels;
    const size_t n_sites = self->lattice->n_sites;
    if (n_sites == 0)
        return;
    const size_t each = (size_t)fourier->n_momenta * self->lattice->local[LQ_T];
    double *density =
        kernels->allocate(&space->queue, (n_sites + n_contractions * each) * sizeof *sums);
    double *phases = new_phases(space, fourier), *all_sums = density + 2 * n_sites;
    lq_contraction_job job = {space->sites, (size_t)lq_spins(&self->action), .density = density,
                              .n_momenta = fourier->n_momenta, .phases = phases};
    for (int i = 0; i < n_contractions; i++) {
        list_terms(&job, &list[i]);
        job.sums = all_sums + 2 * (i * each);
        kernels->contract(&space->queue, &job);
        self->flops += (double)n_sites * (80 * TC_MAX(job.n_terms, 1) + 20 * job.n_momenta);
        self->bytes += (double)n_sites * TC_MAX(2 * job.n_terms, 1) * sizeof(lq_matrix);
    }
    kernels->download(&space->queue, sums, all_sums, n_contractions * each * sizeof *sums);
    kernels->release(phases);
    kernels->release(density);
}

void lq_add_measuring_operations(lq_operations *ops)
{
    ops->multiply = multiply;
    ops->gram = gram;
    ops->contract = contract;
}
