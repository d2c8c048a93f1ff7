#include "lqcd/backend/backend.h"

#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "lqcd/optimised/optimised.h"
#include "lqcd/reference/reference.h"

lq_backend *lq_backend_create(tc_backend kind, tc_precision precision, const lq_gauge *gauge,
                              const lq_action *action, const lq_blocks *blocks)
{
    if (kind == TC_BACKEND_REFERENCE)
        return lq_reference_create(gauge, NULL, 0, action, blocks);
    return lq_tuned_create(lq_tuned_kernels(kind), precision == TC_PRECISION_MIXED, gauge, action,
                           blocks);
}

void lq_global_sums(lq_backend *backend, double sums[LQ_N_SUMS][LQ_COLUMNS])
{
    backend->ops->collect(backend, sums);
    tc_allreduce_sum((double *)sums, LQ_N_SUMS * LQ_COLUMNS);
    backend->counts.global_sums++;
}

static void sum_products(lq_backend *backend, int n_pairs, double complex products[][LQ_COLUMNS])
{
    tc_allreduce_sum((double *)products, (size_t)n_pairs * LQ_PAIR_SUMS);
    backend->counts.global_sums++;
}

void lq_global_overlaps(lq_backend *backend, lq_field like, const lq_pairs *pairs,
                        double complex products[][LQ_COLUMNS])
{
    backend->ops->overlaps(backend, like, pairs, products);
    sum_products(backend, pairs->n_pairs, products);
}

void lq_global_wilson_overlaps(lq_backend *backend, lq_field out, lq_term in, lq_term y,
                               const lq_pairs *pairs, double complex products[][LQ_COLUMNS])
{
    if (backend->ops->wilson_overlaps) {
        backend->ops->wilson_overlaps(backend, out, in, y, pairs, products);
    } else {
        backend->ops->wilson(backend, out, LQ_CLOVER_INVERSE, in, lq_nothing, y);
        backend->ops->overlaps(backend, out, pairs, products);
    }
    sum_products(backend, pairs->n_pairs, products);
}

void lq_global_norms(lq_backend *backend, lq_field field, double norm2[LQ_COLUMNS])
{
    double complex products[1][LQ_COLUMNS];
    lq_global_overlaps(backend, field, &(lq_pairs){1, {field.data}, {field.data}}, products);
    for (int c = 0; c < LQ_COLUMNS; c++)
        norm2[c] = creal(products[0][c]);
}

void lq_convert(lq_backend *backend, lq_field out, lq_term x)
{
    if (out.precision == LQ_SINGLE)
        backend->ops->narrow(backend, out, x);
    else
        backend->ops->combine(backend, out, x, lq_nothing, LQ_NO_SUM);
}

void lq_accumulate(lq_backend *backend, lq_field sum, const double weight[LQ_COLUMNS], lq_field x)
{
    if (x.precision == LQ_SINGLE)
        backend->ops->widen(backend, sum, lq_weighted(weight, x));
    else
        backend->ops->combine(backend, sum, lq_weighted(weight, x), lq_times(1, sum), LQ_NO_SUM);
}

void lq_backend_settle(lq_backend *backend, const char *phase)
{
    double sums[LQ_N_SUMS][LQ_COLUMNS];
    backend->ops->collect(backend, sums);
    tc_timer_count(phase, backend->flops, backend->bytes);
    backend->flops = backend->bytes = 0;
}

void lq_blend_add(lq_blend *blend, const double complex weight[LQ_COLUMNS], lq_field field)
{
    const int i = blend->n_terms++;
    blend->term[i].data = field.data;
    for (int c = 0; c < LQ_COLUMNS; c++) {
        blend->term[i].re[c] = weight ? creal(weight[c]) : 1;
        blend->term[i].im[c] = weight ? cimag(weight[c]) : 0;
    }
}

void lq_blend_store(lq_blend *blend, lq_field out)
{
    blend->term[blend->n_terms - 1].out = out.data;
}
