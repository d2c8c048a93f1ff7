#include "lqcd/backend/backend.h"

#include "common/base/ranks.h"
#include "common/base/timers.h"

void lq_allreduce_norms(lq_backend *backend, double sums[LQ_N_SUMS][LQ_N_RHS])
{
    backend->ops->collect(backend, sums);
    tc_allreduce_sum((double *)sums, LQ_N_SUMS * LQ_N_RHS);
    backend->counts.global_sums++;
}

static void sum_products(lq_backend *backend, int n_pairs, double complex products[][LQ_N_RHS])
{
    tc_allreduce_sum((double *)products, (size_t)n_pairs * LQ_DOT_REALS);
    backend->counts.global_sums++;
}

void lq_global_dots(lq_backend *backend, lq_field like, const lq_dot_list *pairs,
                    double complex products[][LQ_N_RHS])
{
    backend->ops->dots(backend, like, pairs, products);
    sum_products(backend, pairs->n_pairs, products);
}

void lq_global_dslash_dots(lq_backend *backend, lq_field out, lq_term in, lq_term y,
                           const lq_dot_list *pairs, double complex products[][LQ_N_RHS])
{
    if (backend->ops->dslash_wilson_dots) {
        backend->ops->dslash_wilson_dots(backend, out, in, y, pairs, products);
    } else {
        backend->ops->dslash_wilson(backend, out, LQ_CLOVER_INVERSE, in, lq_nothing, y);
        backend->ops->dots(backend, out, pairs, products);
    }
    sum_products(backend, pairs->n_pairs, products);
}

void lq_global_norms(lq_backend *backend, lq_field field, double norm2[LQ_N_RHS])
{
    double complex products[1][LQ_N_RHS];
    lq_global_dots(backend, field, &(lq_dot_list){1, {field.data}, {field.data}}, products);
    for (int c = 0; c < LQ_N_RHS; c++)
        norm2[c] = creal(products[0][c]);
}

void lq_convert(lq_backend *backend, lq_field out, lq_term x)
{
    if (out.precision == LQ_SINGLE)
        backend->ops->to_single(backend, out, x);
    else
        backend->ops->axpby(backend, out, x, lq_nothing, LQ_NO_SUM);
}

void lq_accumulate(lq_backend *backend, lq_field sum, const double weight[LQ_N_RHS], lq_field x)
{
    if (x.precision == LQ_SINGLE)
        backend->ops->add_to_double(backend, sum, lq_weighted(weight, x));
    else
        backend->ops->axpby(backend, sum, lq_weighted(weight, x), lq_times(1, sum), LQ_NO_SUM);
}

void lq_backend_flush(lq_backend *backend, const char *phase)
{
    double sums[LQ_N_SUMS][LQ_N_RHS];
    backend->ops->collect(backend, sums);
    tc_timer_count(phase, backend->flops, backend->bytes);
    backend->flops = backend->bytes = 0;
}

void lq_caxpy_add(lq_multi_caxpy *caxpy, const double complex weight[LQ_N_RHS], lq_field field)
{
    const int i = caxpy->n_terms++;
    caxpy->term[i].data = field.data;
    for (int c = 0; c < LQ_N_RHS; c++) {
        caxpy->term[i].re[c] = weight ? creal(weight[c]) : 1;
        caxpy->term[i].im[c] = weight ? cimag(weight[c]) : 0;
    }
}

void lq_caxpy_store(lq_multi_caxpy *caxpy, lq_field out)
{
    caxpy->term[caxpy->n_terms - 1].out = out.data;
}
