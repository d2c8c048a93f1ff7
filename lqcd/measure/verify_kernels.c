#include "lqcd/measure/verify_kernels.h"

#include "common/base/memory.h"
#include "lqcd/lattice/noise.h"
#include "lqcd/reference/ghosts.h"

#include <string.h>

/* One back end's operands in one precision. A trial reads x, y and z. What it leaves in `out` is
 * added to `exact`, and that and its sums are compared. All three begin as zeros. */
typedef struct {
    lq_backend *backend;
    lq_field x, y, z, out, exact;
    double *sums;
} operands;

typedef void trial(const operands *o);

static const double ONES[] = {1, 1, 1}, A[] = {0.9, -1.1, 1.3}, B[] = {-0.7, 0.6, 0.8},
                    C[] = {1.2, 0.5, -1};

static lq_field even(const operands *o, lq_field field)
{
    return lq_parity_of(o->backend, field, LQ_EVEN);
}

static lq_field odd(const operands *o, lq_field field)
{
    return lq_parity_of(o->backend, field, LQ_ODD);
}

/* ---- Vector updates and sums */

static void try_axpby(const operands *o)
{
    const lq_operations *ops = o->backend->ops;
    const bool summing = !o->backend->action.wilson;
    const lq_field first = even(o, o->out), second = odd(o, o->out);
    ops->axpby(o->backend, o->out, lq_weighted(A, o->x), lq_weighted(B, o->y), LQ_NO_SUM);
    ops->axpby(o->backend, first, lq_weighted(B, first), lq_nothing,
               summing ? LQ_FIRST_SUM : LQ_NO_SUM);
    ops->axpby(o->backend, second, lq_weighted(C, odd(o, o->z)), lq_weighted(A, second),
               summing ? LQ_SECOND_SUM : LQ_NO_SUM);
    lq_allreduce_norms(o->backend, (double(*)[LQ_N_RHS])o->sums);
}

static void try_caxpy_and_dots(const operands *o)
{
    static const double complex u[] = {1 + I, 0.5 - I, -1 + 0.3 * I},
                                v[] = {I, -0.8, 0.6 - 0.6 * I};
    const lq_field x = even(o, o->x), y = even(o, o->y);
    const lq_field first = even(o, o->out), second = odd(o, o->out);
    lq_multi_caxpy caxpy = {0};
    lq_caxpy_add(&caxpy, u, x);
    lq_caxpy_add(&caxpy, v, y);
    lq_caxpy_store(&caxpy, first);
    lq_caxpy_add(&caxpy, v, first);
    lq_caxpy_add(&caxpy, NULL, even(o, o->z));
    lq_caxpy_store(&caxpy, second);
    o->backend->ops->multi_caxpy(o->backend, x, &caxpy);
    const lq_dot_list pairs = {
        3, {x.data, y.data, first.data}, {first.data, second.data, first.data}};
    lq_global_dots(o->backend, x, &pairs, (double complex(*)[LQ_N_RHS])o->sums);
}

/* The two halves of `exact` stand for x and p. Two shifts share them, one after the other. */
static void try_multishift_update(const operands *o)
{
    const lq_field residuals[] = {even(o, o->x), odd(o, o->x), even(o, o->y), odd(o, o->y)};
    lq_multishift_batch batch = {o->x.precision, .n_shifts = 2};
    for (int j = 0; j < LQ_BATCH_STEPS; j++)
        batch.residual[j] = residuals[j % TC_COUNT(residuals)].data;
    for (int s = 0; s < batch.n_shifts; s++) {
        lq_shift_update *shift = &batch.shift[s];
        shift->x = even(o, o->exact).data;
        shift->p = odd(o, o->exact).data;
        for (int j = 0; j <= LQ_BATCH_STEPS; j++)
            for (int c = 0; c < LQ_N_RHS; c++) {
                shift->to_x[j][c] = A[c] / (1 + j + s);
                shift->to_p[j][c] = B[c] / (2 + j - s);
            }
    }
    lq_accumulate(o->backend, o->exact, C, o->z);
    o->backend->ops->multishift_update(o->backend, &batch);
}

static void try_slices(const operands *o)
{
    const lq_lattice *lattice = o->backend->lattice;
    bool *drop = TC_NEW(bool, lattice->local[LQ_T]);
    for (int t = 0; t < lattice->local[LQ_T]; t++)
        drop[t] = (lattice->origin[LQ_T] + t) % 4 % 3 != 0;
    lq_accumulate(o->backend, o->exact, A, o->x);
    o->backend->ops->clear_slices(o->backend, o->exact, drop);
    o->backend->ops->slice_norms(o->backend, o->exact, o->sums + lattice->origin[LQ_T]);
    lq_reference_sum(o->sums, lattice->extent[LQ_T]);
    free(drop);
}

/* ---- Stencils. Those on one parity and on both have halo exchanges of their own. */

static void try_stencil(const operands *o)
{
    lq_backend *backend = o->backend;
    const lq_term in = lq_weighted(A, o->z), x = lq_weighted(B, o->x), y = lq_weighted(C, o->y);
    if (backend->action.wilson) {
        backend->ops->dslash_wilson(backend, o->out, LQ_CLOVER, in, x, y);
        return;
    }
    backend->ops->dslash_staggered(backend, o->out, in, x, y, LQ_FIRST_SUM);
    lq_allreduce_norms(backend, (double(*)[LQ_N_RHS])o->sums);
}

static void try_stencil_by_parity(const operands *o)
{
    lq_backend *backend = o->backend;
    const lq_field first = even(o, o->out), second = odd(o, o->out);
    const lq_term in = lq_weighted(A, odd(o, o->z)), y = lq_weighted(B, even(o, o->y));
    if (backend->action.wilson) {
        backend->ops->dslash_wilson(backend, second, LQ_ONE, lq_weighted(C, even(o, o->x)),
                                    lq_nothing, lq_nothing);
        lq_global_dslash_dots(backend, first, in, y,
                              &(lq_dot_list){2, {first.data, y.data}, {first.data, first.data}},
                              (double complex(*)[LQ_N_RHS])o->sums);
        return;
    }
    backend->ops->dslash_staggered(backend, second, lq_weighted(C, even(o, o->x)), lq_nothing,
                                   lq_nothing, LQ_SECOND_SUM);
    backend->ops->dslash_staggered(backend, first, in, lq_nothing, y, LQ_FIRST_SUM);
    lq_allreduce_norms(backend, (double(*)[LQ_N_RHS])o->sums);
}

static void dslash_blocks_both(lq_backend *backend, lq_field out, lq_field in)
{
    for (int parity = 0; parity < 2; parity++) {
        const lq_field own = lq_parity_of(backend, in, parity);
        backend->ops->dslash_blocks(backend, lq_parity_of(backend, out, parity),
                                    lq_weighted(A, lq_parity_of(backend, in, !parity)),
                                    lq_weighted(B, own), lq_weighted(C, own),
                                    (lq_damping){1.5, 0.5});
    }
}

static void try_blocks(const operands *o)
{
    lq_backend *backend = o->backend, *extended = backend->extended;
    if (!extended) {
        dslash_blocks_both(backend, o->out, o->z);
        return;
    }
    const lq_field in = extended->ops->new_field(extended, LQ_BOTH, o->z.precision);
    const lq_field out = extended->ops->new_field(extended, LQ_BOTH, o->z.precision);
    backend->ops->extend_blocks(backend, in, o->z);
    dslash_blocks_both(extended, out, in);
    backend->ops->restrict_blocks(backend, o->out, out);
    extended->ops->free_field(extended, in);
    extended->ops->free_field(extended, out);
}

/* ---- Running the trials */

/* What a trial gave, on the host. */
typedef struct {
    lq_matrix *sites;
    double *sums;
} outcome;

static size_t n_matrices(const lq_backend *backend)
{
    return backend->lattice->n_sites * (size_t)lq_spins(&backend->action);
}

static size_t n_sums(const lq_backend *backend)
{
    return (size_t)TC_MAX(backend->lattice->extent[LQ_T], LQ_MAX_FUSED_DOTS * LQ_DOT_REALS);
}

static void fill_with_noise(const lq_backend *backend, int seed, lq_matrix sites[])
{
    const size_t spins = (size_t)lq_spins(&backend->action);
    for (size_t i = 0; i < n_matrices(backend); i++) {
        const lq_point point = lq_point_of(backend->lattice, i / spins);
        for (int k = 0; k < 9; k++) {
            double u[2];
            lq_noise_pair(LQ_VERIFY_NOISE, seed, backend->lattice, point, 9 * (int)(i % spins) + k,
                          u);
            sites[i].e[k / 3][k % 3] = u[0] - 0.5 + I * (u[1] - 0.5);
        }
    }
}

/* `scratch` holds a field on the host. */
static operands open_operands(lq_backend *backend, lq_precision precision, lq_matrix scratch[])
{
    const lq_operations *ops = backend->ops;
    operands o = {backend, .out = ops->new_field(backend, LQ_BOTH, precision),
                  .exact = ops->new_field(backend, LQ_BOTH, LQ_DOUBLE)};
    lq_field *const inputs[] = {&o.x, &o.y, &o.z};
    for (int i = 0; i < (int)TC_COUNT(inputs); i++) {
        *inputs[i] = ops->new_field(backend, LQ_BOTH, precision);
        fill_with_noise(backend, i, scratch);
        ops->put(backend, o.exact, scratch);
        lq_convert(backend, *inputs[i], lq_weighted(C, o.exact));
    }
    return o;
}

static void close_operands(const operands *o)
{
    const lq_field fields[] = {o->x, o->y, o->z, o->out, o->exact};
    for (size_t i = 0; i < TC_COUNT(fields); i++)
        o->backend->ops->free_field(o->backend, fields[i]);
}

static void perform(trial *try, operands o, const outcome *result)
{
    lq_backend *backend = o.backend;
    o.sums = memset(result->sums, 0, n_sums(backend) * sizeof(double));
    backend->ops->axpby(backend, o.out, lq_nothing, lq_nothing, LQ_NO_SUM);
    backend->ops->axpby(backend, o.exact, lq_nothing, lq_nothing, LQ_NO_SUM);
    try(&o);
    lq_accumulate(backend, o.exact, ONES, o.out);
    backend->ops->get(backend, o.exact, result->sites);
}

/* The fields' relative distance, or that of the sums if it is greater. */
static double distance(const lq_backend *backend, const outcome *got, const outcome *want)
{
    enum { ERROR, NORM, SUM_ERROR, SUM_NORM, N_TOTALS };
    double total[N_TOTALS] = {0};
    for (size_t i = 0; i < n_matrices(backend); i++) {
        lq_matrix difference = got->sites[i];
        lq_add(&difference, -1, want->sites[i]);
        total[ERROR] += lq_norm2(&difference);
        total[NORM] += lq_norm2(&want->sites[i]);
    }
    for (size_t i = 0; i < n_sums(backend); i++) {
        total[SUM_ERROR] += pow(got->sums[i] - want->sums[i], 2);
        total[SUM_NORM] += pow(want->sums[i], 2);
    }
    lq_reference_sum(total, N_TOTALS);
    return sqrt(lq_worse(total[ERROR] / total[NORM],
                         total[SUM_ERROR] == 0 ? 0 : total[SUM_ERROR] / total[SUM_NORM]));
}

typedef struct {
    operands optimised, reference;
    outcome got, want;
    lq_errors *errors;
} comparison;

static void compare_vectors(const comparison *c, trial *try)
{
    perform(try, c->reference, &c->want);
    perform(try, c->optimised, &c->got);
    lq_note_error(c->errors, LQ_CHECK_VECTORS_DOUBLE + c->optimised.x.precision,
                  distance(c->optimised.backend, &c->got, &c->want));
}

/* Overlapping blocks have their long links only in 16 bits. */
static void compare_stencils(const comparison *c, trial *try)
{
    lq_backend *backend = c->optimised.backend;
    lq_backend *acting = try == try_blocks && backend->extended ? backend->extended : backend;
    const bool single = c->optimised.x.precision == LQ_SINGLE;
    const lq_compression before = acting->compression;
    const lq_compression highest = acting != backend        ? before
                                   : !single                ? LQ_UNCOMPRESSED
                                   : backend->action.wilson ? LQ_LONG_COMPRESSED
                                                            : LQ_ALL_COMPRESSED;
    perform(try, c->reference, &c->want);
    for (lq_compression k = acting != backend ? before : LQ_UNCOMPRESSED; k <= highest; k++)
        for (int large = 0; large < 2; large++) {
            acting->compression = k;
            acting->as_large = large;
            perform(try, c->optimised, &c->got);
            lq_note_error(c->errors, LQ_CHECK_STENCILS_DOUBLE + (single ? 1 + (k > 0) : 0),
                          distance(backend, &c->got, &c->want));
        }
    acting->compression = before;
    acting->as_large = false;
}

void lq_verify_kernels(lq_backend *backend, lq_backend *reference, bool blocks, lq_errors *errors)
{
    const lq_counts counts = backend->counts;
    comparison c = {
        .got = {TC_NEW(lq_matrix, n_matrices(backend)), TC_NEW(double, n_sums(backend))},
        .want = {TC_NEW(lq_matrix, n_matrices(backend)), TC_NEW(double, n_sums(backend))},
        .errors = errors};
    c.reference = open_operands(reference, LQ_DOUBLE, c.got.sites);
    for (lq_precision p = LQ_DOUBLE; p <= lq_lowest_precision(backend); p++) {
        c.optimised = open_operands(backend, p, c.got.sites);
        compare_vectors(&c, try_axpby);
        compare_vectors(&c, try_caxpy_and_dots);
        if (!backend->action.wilson)
            compare_vectors(&c, try_multishift_update);
        if (p == LQ_DOUBLE)
            compare_vectors(&c, try_slices);
        compare_stencils(&c, try_stencil);
        compare_stencils(&c, try_stencil_by_parity);
        if (blocks && p == lq_lowest_precision(backend))
            compare_stencils(&c, try_blocks);
        close_operands(&c.optimised);
    }
    close_operands(&c.reference);
    free(c.got.sites);
    free(c.got.sums);
    free(c.want.sites);
    free(c.want.sums);
    backend->counts = counts;
    backend->flops = backend->bytes = 0;
}
