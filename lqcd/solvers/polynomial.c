#include "lqcd/solvers/polynomial.h"

#include "lqcd/backend/blas.h"

#include <lapacke.h>

/* The interval begins at this share of the largest eigenvalue. With less, the cubic's dip would
 * look like further low modes; with more, it would be flatter at the true ones. */
#define LOW_END 0.03
/* What so few steps of Lanczos's method miss of the largest eigenvalue. */
#define MARGIN 1.025
enum { LANCZOS_STEPS = 10 };

/* The real inner product of all right-hand sides as one vector. */
static double dot(lq_backend *backend, lq_field a, lq_field b)
{
    double complex products[1][LQ_N_RHS];
    lq_global_dots(backend, a, &(lq_dot_list){1, {a.data}, {b.data}}, products);
    return creal(products[0][0] + products[0][1] + products[0][2]);
}

static double largest_ritz_value(lq_backend *backend, lq_field b)
{
    const lq_precision precision = lq_is_mixed(backend) ? LQ_SINGLE : LQ_DOUBLE;
    lq_field v = lq_new_field(backend, b.parity, precision),
             last = lq_new_field(backend, b.parity, precision);
    const lq_field hopped = lq_new_field(backend, !b.parity, precision);
    const double unit = 1 / sqrt(dot(backend, b, b));
    lq_convert(backend, v, (const double[]){unit, unit, unit}, b);
    double alpha[LANCZOS_STEPS], beta[LANCZOS_STEPS];
    int n = 0;
    for (bool more = true; more; n++) {
        const lq_field next = last;
        lq_dslash(backend, hopped, v);
        lq_dslash_axpby(backend, next, lq_times(-1, hopped), lq_times(n ? -beta[n - 1] : 0, last),
                        lq_nothing);
        alpha[n] = dot(backend, v, next);
        lq_axpy(backend, -alpha[n], v, next);
        beta[n] = sqrt(dot(backend, next, next));
        more = n + 1 < LANCZOS_STEPS && beta[n] > 0;
        lq_scale(backend, more ? 1 / beta[n] : 0, next);
        last = v;
        v = next;
    }
    lq_free_field(backend, v);
    lq_free_field(backend, last);
    lq_free_field(backend, hopped);
    LAPACKE_dsterf(n, alpha, beta);
    return alpha[n - 1];
}

lq_polynomial lq_polynomial_fit(lq_backend *backend, lq_field b)
{
    const double top = MARGIN * largest_ritz_value(backend, b);
    const double middle = (1 + LOW_END) / 2 * top, radius = (1 - LOW_END) / 2 * top;
    return (lq_polynomial){LQ_POLYNOMIAL_DEGREE,
                           {-3 * middle, 3 * middle * middle - 0.75 * radius * radius, 0}};
}

lq_polynomial lq_polynomial_factor(const lq_polynomial *c, double sigma)
{
    lq_polynomial q = {.degree = c->degree - 1};
    for (int i = 0; i < q.degree; i++)
        q.c[i] = c->c[i] - sigma * (i ? q.c[i - 1] : 1);
    return q;
}

lq_polynomial lq_polynomial_shifted(const lq_polynomial *c, double sigma)
{
    lq_polynomial shifted = *c;
    shifted.c[c->degree - 1] = sigma * lq_polynomial_factor(c, sigma).c[c->degree - 2];
    return shifted;
}

void lq_polynomial_apply(lq_backend *backend, const lq_polynomial *p, const lq_multi_field *out,
                         const lq_multi_field *in, const lq_multi_field *hopped)
{
    for (int i = 0; i < p->degree; i++) {
        backend->ops->dslash_multi(backend, hopped, 1, i ? out : in, 0, NULL);
        backend->ops->dslash_multi(backend, out, -1, hopped, p->c[i], in);
    }
}
