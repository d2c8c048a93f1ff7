/* Block CG with the residuals kept as R = Q C, where Q has orthonormal columns and C is small. With
 * A the first system's operator under the polynomial of polynomial.h, a step is
 *
 *     H = P^dagger A P,     Q S = Q - A P H^-1  (a QR decomposition, by Cholesky's method),
 *     X += P H^-1 C,        P = Q + P S^dagger,        C = S C.
 *
 * The blocks Q are those of the block Lanczos process, which no shift changes. So a system whose
 * operator is larger by d needs only its own X, P and small matrices. From E = d on, it takes
 *
 *     K = (H + E)^-1 H S^dagger,
 *     X += P (H + E)^-1 C,  P = Q + P K,  C = K^dagger C,  E = d + K^dagger E S^dagger.
 *
 * The columns of R soon are nearly dependent, and then the drift that a reliable update would
 * remove outweighs the smallest of them. So there is none. The steps are in double precision until
 * the residuals are so small that the drift of single precision stays below the goal. */
#include "lqcd/solvers/block_cg.h"

#include "common/base/memory.h"
#include "common/base/progress.h"
#include "lqcd/backend/blas.h"
#include "lqcd/solvers/polynomial.h"

#include <cblas.h>
#include <lapacke.h>
#include <string.h>

/* Columns count as dependent if the part of one that the others lack has a smaller square. */
static const double SMALLEST_PIVOT[] = {[LQ_DOUBLE] = 1e-12, [LQ_SINGLE] = 1e-4};

/* The drift of single precision is about this times the residual at which it takes over, times the
 * iterations so far, which stand for the root of the condition number. */
#define SINGLE_DRIFT 1e-8
/* Above this residual the lowest modes are still being found, which rounding would delay. */
#define SINGLE_RESIDUAL 1e-4

enum { MAX_COLUMNS = LQ_N_RHS * LQ_MAX_BATCH, STEPS_PER_SAVE = 4 };

typedef struct {
    double complex e[MAX_COLUMNS * MAX_COLUMNS];
} small;

typedef struct {
    lq_block_system given;
    lq_multi_field x, p; /* q(B) times this x is still to be added to the given one */
    lq_multi_field gain; /* in single precision, what X has gained of late */
    bool has_gain;
    double shift;
    small c, e, to_x, k;
    double residual;
} shifted;

typedef struct {
    lq_backend *backend;
    int n, n_systems; /* the columns */
    shifted *systems;
    lq_multi_field q, dp, ap;
    lq_polynomial cubic, a;
    double source2[MAX_COLUMNS];
    small h, s, inverse;
    int n_products;
    lq_multi_product *products;
} iteration;

/* ---- Small matrices */

static small diagonal(int n, double value)
{
    small m = {0};
    for (int i = 0; i < n; i++)
        m.e[i + n * i] = value;
    return m;
}

static small product(int n, const small *a, bool adjoint_a, const small *b, bool adjoint_b)
{
    small m;
    cblas_zgemm(CblasColMajor, adjoint_a ? CblasConjTrans : CblasNoTrans,
                adjoint_b ? CblasConjTrans : CblasNoTrans, n, n, n, &(double complex){1}, a->e, n,
                b->e, n, &(double complex){0}, m.e, n);
    return m;
}

static small sum(int n, small a, const small *b)
{
    for (int i = 0; i < n * n; i++)
        a.e[i] += b->e[i];
    return a;
}

/* The upper triangle u with u^dagger u = g, and its inverse; false if g is nearly singular. */
static bool factor(const iteration *it, const small *g, small *u, small *inverse)
{
    const int n = it->n;
    *u = (small){0};
    LAPACKE_zlacpy_work(LAPACK_COL_MAJOR, 'U', n, n, g->e, n, u->e, n);
    bool regular = LAPACKE_zpotrf(LAPACK_COL_MAJOR, 'U', n, u->e, n) == 0;
    for (int i = 0; i < n; i++)
        regular &=
            lq_abs2(u->e[i + n * i]) > SMALLEST_PIVOT[it->q.precision] * creal(g->e[i + n * i]);
    *inverse = *u;
    return regular && LAPACKE_ztrtri(LAPACK_COL_MAJOR, 'U', 'N', n, inverse->e, n) == 0;
}

/* Of a positive matrix, times a sign. */
static bool invert(const iteration *it, const small *g, double sign, small *inverse)
{
    const int n = it->n;
    small u, v;
    const bool regular = factor(it, g, &u, &v);
    *inverse = product(n, &v, false, &v, true);
    cblas_zdscal(n * n, sign, inverse->e, 1);
    return regular;
}

/* ---- Blocks */

static lq_multi_field new_block(lq_backend *backend, int n_fields, int parity)
{
    lq_multi_field block = {.n_fields = n_fields, .parity = parity};
    for (int f = 0; f < n_fields; f++)
        block.data[f] = lq_new_field(backend, parity, LQ_DOUBLE).data;
    return block;
}

static void free_block(lq_backend *backend, lq_multi_field block)
{
    block.precision = LQ_DOUBLE;
    for (int f = 0; f < block.n_fields; f++)
        lq_free_field(backend, lq_field_in(&block, f));
}

static small gram(const iteration *it, const lq_multi_field *a, const lq_multi_field *b)
{
    small g;
    lq_global_gram(it->backend, a, b, g.e);
    return g;
}

/* Note out = add + in m. The products are made in one pass over memory, and m must last till then.
 */
static void add_product(iteration *it, const lq_multi_field *out, const lq_multi_field *add,
                        const lq_multi_field *in, const small *m, lq_triangle triangle)
{
    it->products[it->n_products++] =
        (lq_multi_product){*out, add ? *add : (lq_multi_field){0}, *in, m->e, triangle};
}

static void make_products(iteration *it)
{
    it->backend->ops->multiply(it->backend, it->n_products, it->products);
    it->n_products = 0;
}

/* Find S, and note the product that makes Q orthonormal. */
static bool orthonormalise(iteration *it)
{
    const small g = gram(it, &it->q, &it->q);
    const bool regular = factor(it, &g, &it->s, &it->inverse);
    if (regular)
        add_product(it, &it->q, NULL, &it->q, &it->inverse, LQ_UPPER);
    return regular;
}

/* ---- The iteration */

static int iterations_of_step(const iteration *it)
{
    return LQ_POLYNOMIAL_DEGREE * it->q.n_fields;
}

static bool is_moving(const shifted *system)
{
    return system->residual > system->given.goal;
}

static void set_c(const iteration *it, shifted *system, small c)
{
    system->c = c;
    system->residual = 0;
    for (int j = 0; j < it->n; j++)
        system->residual = lq_worse(system->residual,
                                    cblas_dznrm2(it->n, &c.e[it->n * j], 1) / sqrt(it->source2[j]));
}

/* A restart's residuals are nearly dependent, so one pass would not make them orthonormal. */
static bool start(iteration *it, const lq_multi_field *b)
{
    lq_backend *backend = it->backend;
    const small g = gram(it, b, b);
    for (int j = 0; j < it->n; j++)
        it->source2[j] = creal(g.e[j + it->n * j]);
    const lq_block_system *first = &it->systems[0].given;
    lq_polynomial_apply(backend, &(lq_polynomial){1, {first->sigma}}, &it->ap, &first->x, &it->dp);
    for (int f = 0; f < b->n_fields; f++)
        backend->ops->axpby(backend, lq_field_in(&it->q, f), lq_times(1, lq_field_in(b, f)),
                            lq_times(-1, lq_field_in(&it->ap, f)));
    small c = diagonal(it->n, 1);
    for (int pass = 0; pass < 2; pass++) {
        if (!orthonormalise(it))
            return false;
        make_products(it);
        c = product(it->n, &it->s, false, &c, false);
    }
    it->a = lq_polynomial_shifted(&it->cubic, first->sigma);
    for (shifted *system = it->systems; system < it->systems + it->n_systems; system++) {
        const lq_polynomial own = lq_polynomial_shifted(&it->cubic, system->given.sigma);
        system->shift = own.c[own.degree - 1] - it->a.c[own.degree - 1];
        set_c(it, system, c);
        system->e = diagonal(it->n, system->shift);
        for (int f = 0; f < b->n_fields; f++)
            lq_copy(backend, lq_field_in(&system->p, f), lq_field_in(&it->q, f));
    }
    return true;
}

/* Without a new Q, only X takes its last step. */
static void advance(iteration *it, shifted *system, bool has_q)
{
    const int n = it->n;
    const bool first = system == it->systems;
    const small own = sum(n, it->h, &system->e);
    small inverse;
    if (!invert(it, &own, 1, &inverse)) {
        system->residual = 0;
        return;
    }
    system->to_x = product(n, &inverse, false, &system->c, false);
    const bool in_double = system->p.precision == LQ_DOUBLE;
    const lq_multi_field *x = in_double ? &system->x : &system->gain;
    add_product(it, x, in_double || system->has_gain ? x : NULL, &system->p, &system->to_x,
                LQ_FULL);
    system->has_gain = !in_double;
    if (!has_q)
        return;
    const small ratio = first ? diagonal(n, 1) : product(n, &inverse, false, &it->h, false);
    system->k = product(n, &ratio, false, &it->s, true);
    add_product(it, &system->p, &it->q, &system->p, &system->k, first ? LQ_LOWER : LQ_FULL);
    set_c(it, system, product(n, &system->k, true, &system->c, false));
    small e = product(n, &system->k, true, &system->e, false);
    e = product(n, &e, false, &it->s, true);
    system->e = sum(n, diagonal(n, system->shift), &e);
}

/* Six dslashes and two global sums. Returns false if there can be no further step. */
static bool take_step(iteration *it)
{
    lq_polynomial_apply(it->backend, &it->a, &it->ap, &it->systems[0].p, &it->dp);
    it->h = gram(it, &it->systems[0].p, &it->ap);
    if (!invert(it, &it->h, -1, &it->inverse))
        return false;
    add_product(it, &it->q, &it->q, &it->ap, &it->inverse, LQ_FULL);
    make_products(it);
    const bool has_q = orthonormalise(it);
    for (int i = 0; i < it->n_systems; i++)
        if (i == 0 || is_moving(&it->systems[i]))
            advance(it, &it->systems[i], has_q);
    make_products(it);
    it->backend->counts.iterations += iterations_of_step(it);
    it->backend->counts.in_single += it->q.precision == LQ_DOUBLE ? 0 : iterations_of_step(it);
    return has_q;
}

/* Whether no residual is above so many times its goal. */
static bool is_within(const iteration *it, double times)
{
    for (int i = 0; i < it->n_systems; i++)
        if (it->systems[i].residual > times * it->systems[i].given.goal)
            return false;
    return true;
}

/* ---- Single precision */

/* A P is not needed between two steps, so the block changes places with it. */
static void convert_block(iteration *it, lq_multi_field *block)
{
    const lq_multi_field old = *block;
    *block = it->ap;
    block->precision = LQ_SINGLE;
    for (int f = 0; f < old.n_fields; f++)
        lq_convert(it->backend, lq_field_in(block, f), NULL, lq_field_in(&old, f));
    it->ap = old;
}

/* A system's gain takes the half of P's memory that this frees. */
static void change_to_single(iteration *it)
{
    convert_block(it, &it->q);
    for (shifted *system = it->systems; system < it->systems + it->n_systems; system++) {
        convert_block(it, &system->p);
        system->gain = system->p;
        for (int f = 0; f < it->q.n_fields; f++)
            system->gain.data[f] = (char *)system->p.data[f] + it->backend->parity_bytes[LQ_SINGLE];
    }
    it->ap.precision = it->dp.precision = LQ_SINGLE;
}

static void add_gains(iteration *it)
{
    for (shifted *system = it->systems; system < it->systems + it->n_systems; system++) {
        for (int f = 0; f < it->q.n_fields && system->has_gain; f++)
            lq_accumulate(it->backend, lq_field_in(&system->x, f), NULL,
                          lq_field_in(&system->gain, f));
        system->has_gain = false;
    }
}

/* ---- The whole solve */

/* Bring the given solutions up to date. */
static void hand_over(iteration *it)
{
    add_gains(it);
    lq_multi_field product = it->ap, hopped = it->dp;
    product.precision = hopped.precision = LQ_DOUBLE;
    for (shifted *system = it->systems; system < it->systems + it->n_systems; system++) {
        const lq_polynomial q = lq_polynomial_factor(&it->cubic, system->given.sigma);
        lq_polynomial_apply(it->backend, &q, &product, &system->x, &hopped);
        for (int f = 0; f < product.n_fields; f++) {
            lq_axpy(it->backend, 1, lq_field_in(&product, f), lq_field_in(&system->given.x, f));
            lq_zero(it->backend, lq_field_in(&system->x, f));
        }
    }
}

static bool may_go_on_in_single(const iteration *it, double n_iterations)
{
    const double margin =
        fmin(1 / (SINGLE_DRIFT * n_iterations), SINGLE_RESIDUAL / it->systems[0].given.goal);
    return it->q.precision == LQ_DOUBLE && lq_is_mixed(it->backend) && is_within(it, margin);
}

void lq_block_cg(const lq_equation *equation, const lq_multi_field *b,
                 const lq_block_system systems[], int n_systems)
{
    lq_backend *backend = equation->backend;
    const int n_fields = b->n_fields;
    iteration it = {backend,
                    LQ_N_RHS * n_fields,
                    n_systems,
                    TC_NEW(shifted, n_systems),
                    new_block(backend, n_fields, b->parity),
                    new_block(backend, n_fields, !b->parity),
                    new_block(backend, n_fields, b->parity),
                    lq_polynomial_fit(backend, lq_field_in(b, 0)),
                    .products = TC_NEW(lq_multi_product, 1 + 2 * n_systems)};
    for (int i = 0; i < n_systems; i++) {
        it.systems[i].given = systems[i];
        it.systems[i].x = new_block(backend, n_fields, b->parity);
        it.systems[i].p = new_block(backend, n_fields, b->parity);
    }
    bool going = start(&it, b);
    const long last_start = equation->last_iteration - iterations_of_step(&it);
    for (long step = 1; going && !is_within(&it, 1) && backend->counts.iterations <= last_start;
         step++) {
        going = take_step(&it);
        const long n_iterations = LQ_POLYNOMIAL_DEGREE * step;
        tc_progress(lq_fraction_solved(it.systems[0].residual, systems[0].goal),
                    "block of %d, mass %g: iteration %ld, residual %.1e", it.n,
                    sqrt(systems[0].sigma) / 2, n_iterations, it.systems[0].residual);
        if (step % STEPS_PER_SAVE == 0)
            add_gains(&it);
        if (step % STEPS_PER_SAVE == 0 && lq_save_is_due(&equation->save_hook)) {
            hand_over(&it);
            equation->save_hook.save(equation->save_hook.context);
        }
        if (may_go_on_in_single(&it, (double)n_iterations))
            change_to_single(&it);
    }
    hand_over(&it);
    for (int i = 0; i < n_systems; i++) {
        free_block(backend, it.systems[i].x);
        free_block(backend, it.systems[i].p);
    }
    free_block(backend, it.q);
    free_block(backend, it.dp);
    free_block(backend, it.ap);
    free(it.products);
    free(it.systems);
}
