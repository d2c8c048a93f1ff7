#include "lqcd/measure/verify_kernels.h"

#include "common/base/memory.h"
#include "lqcd/lattice/noise.h"
#include "lqcd/reference/ghosts.h"

#include <string.h>

/* One back end's operands in one precision. A trial reads x, y and z. What it leaves in `out` and
 * in the even field `second` is added to `exact`, and that and its sums are compared. All four
 * begin as zeros. A field keeps its parity, since each back end orders the two in its own way. */
typedef struct {
    lq_backend *backend;
    lq_field x, y, z, out, second, exact;
    double *sums;
} operands;

typedef void trial(const operands *o);

static const double A[] = {0.9, -1.1, 1.3}, B[] = {-0.7, 0.6, 0.8}, C[] = {1.2, 0.5, -1};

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
    const lq_field first = even(o, o->out), second = odd(o, o->out);
    ops->axpby(o->backend, o->out, lq_weighted(A, o->x), lq_weighted(B, o->y));
    ops->axpby(o->backend, first, lq_weighted(B, first), lq_nothing);
    ops->axpby(o->backend, second, lq_weighted(C, odd(o, o->z)), lq_weighted(A, second));
    if (o->backend->action.wilson)
        ops->gamma_5(o->backend, second);
}

static void try_caxpy_and_dots(const operands *o)
{
    static const double complex u[] = {1 + I, 0.5 - I, -1 + 0.3 * I},
                                v[] = {I, -0.8, 0.6 - 0.6 * I};
    const lq_field x = even(o, o->x), y = even(o, o->y);
    const lq_field first = even(o, o->out), second = o->second;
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

/* Three shifts share their x and w, and the first has no w. */
static void try_multishift_update(const operands *o)
{
    const lq_field directions[] = {even(o, o->x), even(o, o->y), even(o, o->z)};
    const lq_field x = even(o, o->exact),
                   w = o->backend->ops->new_field(o->backend, LQ_EVEN, LQ_DOUBLE);
    lq_multishift_batch batch = {o->x.precision, .n_shifts = 3};
    for (int j = 0; j < LQ_BATCH_STEPS; j++)
        batch.direction[j] = directions[j % TC_COUNT(directions)].data;
    for (int s = 0; s < batch.n_shifts; s++) {
        lq_shift_update *shift = &batch.shift[s];
        shift->x = x.data;
        shift->w = s ? w.data : NULL;
        for (int j = 0; j <= LQ_BATCH_STEPS; j++)
            for (int c = 0; c < LQ_N_RHS; c++) {
                shift->to_x[j][c] = A[c] / (1 + j + s);
                shift->to_w[j][c] = B[c] / (3 + j - s);
            }
    }
    lq_accumulate(o->backend, x, C, directions[2]);
    lq_accumulate(o->backend, w, B, directions[1]);
    o->backend->ops->multishift_update(o->backend, &batch);
    lq_accumulate(o->backend, x, A, w);
    o->backend->ops->free_field(o->backend, w);
}

static void try_slices(const operands *o)
{
    lq_backend *backend = o->backend;
    const lq_lattice *lattice = backend->lattice;
    bool *drop = TC_NEW(bool, lattice->local[LQ_T]);
    for (int t = 0; t < lattice->local[LQ_T]; t++)
        drop[t] = (lattice->origin[LQ_T] + t) % 4 % 3 != 0;
    double *values = TC_NEW(double, lq_slice_sites(lattice));
    for (size_t i = 0; i < lq_slice_sites(lattice); i++)
        values[i] = sin((double)i);
    lq_accumulate(backend, o->exact, A, o->x);
    backend->ops->clear_slices(backend, o->exact, drop);
    if (lattice->n_sites)
        backend->ops->put_slice(backend, o->exact, 1, lq_spins(&backend->action) / 2, values);
    backend->ops->slice_products(backend, o->exact, o->x, o->sums + lattice->origin[LQ_T]);
    lq_reference_sum(o->sums, lattice->extent[LQ_T]);
    free(drop);
    free(values);
}

/* ---- Stencils. Those on one parity and on both have halo exchanges of their own. */

static void dslash(lq_backend *backend, lq_field out, lq_factor factor, lq_term in, lq_term x,
                   lq_term y, const lq_dot_fields *dots)
{
    if (backend->action.wilson)
        backend->ops->dslash_wilson(backend, out, factor, in, x, y, dots);
    else
        backend->ops->dslash_staggered(backend, out, in, x, y, dots);
}

static void try_stencil(const operands *o)
{
    dslash(o->backend, o->out, LQ_CLOVER, lq_weighted(A, o->z), lq_weighted(B, o->x),
           lq_weighted(C, o->y), NULL);
}

static void try_stencil_by_parity(const operands *o)
{
    lq_backend *backend = o->backend;
    const lq_field first = even(o, o->out), second = odd(o, o->out), y = even(o, o->y);
    const lq_term in = lq_weighted(A, odd(o, o->z));
    dslash(backend, second, LQ_ONE, lq_weighted(C, even(o, o->x)), lq_nothing, lq_nothing, NULL);
    dslash(backend, first, LQ_CLOVER_INVERSE, in, lq_nothing, lq_weighted(B, y),
           &(lq_dot_fields){y.data, even(o, o->z).data,
                            backend->action.wilson ? even(o, o->x).data : NULL});
    lq_global_collect(backend, LQ_FUSED_DOTS, (double complex(*)[LQ_N_RHS])o->sums);
}

/* A step like CG's, with `out` as s, `second` as r, and y as p. The operator changes
 * from step to step, since the same one would find nothing left to do. */
static void queue_step(void *context, int number, lq_multi_caxpy *update)
{
    const operands *o = context;
    const lq_field s = even(o, o->out), r = o->second, p = even(o, o->y);
    dslash(o->backend, s, LQ_ONE, lq_times(0.1 + number, odd(o, o->z)), lq_nothing, lq_times(1, p),
           &(lq_dot_fields){r.data, p.data, o->backend->action.wilson ? p.data : NULL});
    lq_caxpy_add(update, NULL, r);
    lq_caxpy_add(update, NULL, s);
    lq_caxpy_store(update, r);
    lq_caxpy_add(update, NULL, r);
    lq_caxpy_add(update, NULL, p);
    lq_caxpy_store(update, s);
}

/* The first of two steps is enough, so the second must do nothing, even if it was queued. */
static void try_recurrence(const operands *o)
{
    lq_recurrence state = {LQ_CG, .max_steps = 2};
    for (int c = 0; c < LQ_N_RHS; c++)
        state.rhs[c].enough2 = INFINITY;
    o->backend->ops->axpby(o->backend, o->second, lq_times(2, even(o, o->x)),
                           lq_weighted(C, even(o, o->y)));
    lq_iterate(o->backend, even(o, o->out), &state, queue_step, (void *)o);
    for (int c = 0; c < LQ_N_RHS; c++) {
        o->sums[c] = state.rhs[c].alpha[0];
        o->sums[LQ_N_RHS + c] = state.rhs[c].alpha[1];
    }
}

/* For block CG: the even sites of two fields. */
static lq_multi_field pair_of(const operands *o, lq_field a, lq_field b)
{
    return (lq_multi_field){2, LQ_EVEN, {even(o, a).data, even(o, b).data}, a.precision};
}

static void try_multi_stencil(const operands *o)
{
    const lq_operations *ops = o->backend->ops;
    const lq_field spare = ops->new_field(o->backend, LQ_ODD, o->out.precision);
    const lq_multi_field between = {2, LQ_ODD, {odd(o, o->out).data, spare.data}, spare.precision};
    const lq_multi_field x = pair_of(o, o->x, o->y), y = pair_of(o, o->z, o->x),
                         out = pair_of(o, o->out, o->second);
    ops->dslash_multi(o->backend, &between, A[0], &x, 0, NULL);
    ops->dslash_multi(o->backend, &out, A[1], &between, A[2], &y);
    ops->free_field(o->backend, spare);
}

static void try_multi_products(const operands *o)
{
    enum { N = 2 * LQ_N_RHS };
    double complex m[3][N * N], g[N * N];
    for (int i = 0; i < N * N; i++) {
        m[LQ_FULL][i] = sin(i + 1) + I * cos(3 * i);
        m[LQ_UPPER][i] = i % N <= i / N ? m[LQ_FULL][i] : 0;
        m[LQ_LOWER][i] = i % N >= i / N ? m[LQ_FULL][i] : 0;
    }
    const lq_multi_field x = pair_of(o, o->x, o->y), y = pair_of(o, o->z, o->x),
                         out = pair_of(o, o->out, o->second);
    const lq_multi_product products[] = {{out, x, y, m[LQ_FULL], LQ_FULL},
                                         {out, {0}, out, m[LQ_UPPER], LQ_UPPER},
                                         {out, y, out, m[LQ_LOWER], LQ_LOWER}};
    o->backend->ops->multiply(o->backend, TC_COUNT(products), products);
    lq_global_gram(o->backend, &x, &out, g);
    for (int i = 0; i < N * N; i++)
        o->sums[i] = creal(g[i]) + cimag(g[i]);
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
    return (size_t)TC_MAX(backend->lattice->extent[LQ_T], LQ_FUSED_DOTS * LQ_DOT_REALS);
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
                  .second = ops->new_field(backend, LQ_EVEN, precision),
                  .exact = ops->new_field(backend, LQ_BOTH, LQ_DOUBLE)};
    lq_field *const inputs[] = {&o.x, &o.y, &o.z};
    for (int i = 0; i < (int)TC_COUNT(inputs); i++) {
        *inputs[i] = ops->new_field(backend, LQ_BOTH, precision);
        fill_with_noise(backend, i, scratch);
        ops->put(backend, o.exact, scratch);
        lq_convert(backend, *inputs[i], C, o.exact);
    }
    return o;
}

static void close_operands(const operands *o)
{
    const lq_field fields[] = {o->x, o->y, o->z, o->out, o->second, o->exact};
    for (size_t i = 0; i < TC_COUNT(fields); i++)
        o->backend->ops->free_field(o->backend, fields[i]);
}

static void perform(trial *try, operands o, const outcome *result)
{
    lq_backend *backend = o.backend;
    o.sums = memset(result->sums, 0, n_sums(backend) * sizeof(double));
    backend->ops->axpby(backend, o.out, lq_nothing, lq_nothing);
    backend->ops->axpby(backend, o.second, lq_nothing, lq_nothing);
    backend->ops->axpby(backend, o.exact, lq_nothing, lq_nothing);
    try(&o);
    lq_accumulate(backend, o.exact, NULL, o.out);
    lq_accumulate(backend, even(&o, o.exact), (const double[]){2, 2, 2}, o.second);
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
    static const lq_check checks[] = {LQ_CHECK_VECTORS_DOUBLE, LQ_CHECK_VECTORS_SINGLE,
                                      LQ_CHECK_VECTORS_HALF};
    perform(try, c->reference, &c->want);
    perform(try, c->optimised, &c->got);
    lq_note_error(c->errors, checks[c->optimised.x.precision],
                  distance(c->optimised.backend, &c->got, &c->want));
}

/* With `variants`, also with compressed links and with the kernels of a large lattice. */
static void compare_stencils(const comparison *c, trial *try, bool variants)
{
    static const lq_check checks[][2] = {{LQ_CHECK_STENCILS_DOUBLE, LQ_CHECK_STENCILS_32_BIT},
                                         {LQ_CHECK_STENCILS_SINGLE, LQ_CHECK_STENCILS_16_BIT},
                                         {LQ_CHECK_STENCILS_HALF}};
    operands o = c->optimised;
    lq_backend *backend = o.backend;
    const bool has_compressed =
        variants && lq_is_mixed(backend) && !backend->action.wilson && o.out.precision != LQ_HALF;
    perform(try, c->reference, &c->want);
    for (int compressed = 0; compressed <= has_compressed; compressed++)
        for (int large = 0; large <= variants; large++) {
            o.out.compressed = compressed;
            backend->as_large = large;
            perform(try, o, &c->got);
            lq_note_error(c->errors, checks[o.out.precision][compressed],
                          distance(backend, &c->got, &c->want));
        }
    backend->as_large = false;
}

void lq_verify_kernels(lq_backend *backend, lq_backend *reference, bool blocks, bool batches,
                       lq_errors *errors)
{
    const lq_counts counts = backend->counts;
    comparison c = {
        .got = {TC_NEW(lq_matrix, n_matrices(backend)), TC_NEW(double, n_sums(backend))},
        .want = {TC_NEW(lq_matrix, n_matrices(backend)), TC_NEW(double, n_sums(backend))},
        .errors = errors};
    c.reference = open_operands(reference, LQ_DOUBLE, c.got.sites);
    for (lq_precision p = LQ_DOUBLE; p <= backend->lowest; p++) {
        c.optimised = open_operands(backend, p, c.got.sites);
        compare_vectors(&c, try_axpby);
        compare_vectors(&c, try_caxpy_and_dots);
        if (!backend->action.wilson)
            compare_vectors(&c, try_multishift_update);
        if (p == LQ_DOUBLE)
            compare_vectors(&c, try_slices);
        compare_stencils(&c, try_stencil, true);
        compare_stencils(&c, try_stencil_by_parity, true);
        compare_stencils(&c, try_recurrence, false);
        if (batches && p != LQ_HALF) {
            compare_vectors(&c, try_multi_products);
            compare_stencils(&c, try_multi_stencil, false);
        }
        if (blocks && p == backend->lowest)
            compare_stencils(&c, try_blocks, false);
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
