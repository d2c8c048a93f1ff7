/* blas.h: linear combinations and inner products at a site, in either precision. */
#ifndef LQ_BLAS_H
#define LQ_BLAS_H

#include "lqcd/kernel/site.h"

/* An lq_axpby_job, with its weights in the working precision. C++ wants a tag for each. */
typedef struct TC_REAL_NAME(axpby_terms) {
    real *out;
    const real *x, *y;
    real x_weight[LQ_N_RHS], y_weight[LQ_N_RHS];
    bool streaming;
} axpby_terms;

TC_INLINE axpby_terms axpby_terms_of(const lq_axpby_job *job)
{
    axpby_terms c = {
        (real *)job->out, (const real *)job->x.data, (const real *)job->y.data, {0}, {0}, false};
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
        c.x_weight[rhs] = (real)job->x.weight[rhs];
        c.y_weight[rhs] = (real)job->y.weight[rhs];
    }
    return c;
}

TC_INLINE void add_row(lane_complex value[LQ_N_RHS], const real weight[], const real *matrix,
                       int row)
{
    TC_UNROLL
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
        const lane_complex z = load_element(matrix, 3 * row + rhs);
        value[rhs].re += weight[rhs] * z.re;
        value[rhs].im += weight[rhs] * z.im;
    }
}

/* One row of out = scale (value + x + y); the squares are added to `norm2`. */
TC_INLINE void finish_row(const axpby_terms *c, size_t slot, int row, lane scale,
                          lane_complex value[LQ_N_RHS], lane norm2[LQ_N_RHS])
{
    const size_t offset = matrix_offset(slot);
    if (c->x)
        add_row(value, c->x_weight, c->x + offset, row);
    if (c->y)
        add_row(value, c->y_weight, c->y + offset, row);
    TC_UNROLL
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
        value[rhs] = complex_scaled(scale, value[rhs]);
        store_result(c->out + offset, 3 * row + rhs, value[rhs], c->streaming);
        norm2[rhs] += complex_abs2(value[rhs]);
    }
}

/* Flops: 36 for each term and for the norms. Reals moved: 18 for each term and for the result. */
TC_INLINE void axpby_site(const axpby_terms *c, size_t slot, lane norm2[LQ_N_RHS])
{
    TC_UNROLL
    for (int row = 0; row < 3; row++) {
        const lane_complex zero = complex_of(lane_zero(), lane_zero());
        lane_complex value[LQ_N_RHS] = {zero, zero, zero};
        finish_row(c, slot, row, lane_broadcast(1), value, norm2);
    }
}

/* An lq_multi_caxpy with its weights in the working precision. */
typedef struct TC_REAL_NAME(caxpy_terms) {
    int n_terms;
    const real *data[LQ_MAX_TERMS];
    real *out[LQ_MAX_TERMS];
    real re[LQ_MAX_TERMS][LQ_N_RHS], im[LQ_MAX_TERMS][LQ_N_RHS];
} caxpy_terms;

TC_INLINE void convert_caxpy(caxpy_terms *to, const lq_multi_caxpy *job)
{
    to->n_terms = job->n_terms;
    for (int i = 0; i < job->n_terms; i++) {
        to->data[i] = (const real *)job->term[i].data;
        to->out[i] = (real *)job->term[i].out;
        for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
            to->re[i][rhs] = (real)job->term[i].re[rhs];
            to->im[i][rhs] = (real)job->term[i].im[rhs];
        }
    }
}

/* Flops: 24 per term. Reals moved: 6 for each distinct field read, and for each result. */
TC_INLINE void multi_caxpy_site(const caxpy_terms *terms, size_t slot, int rhs)
{
    const size_t offset = matrix_offset(slot);
    const lane_complex zero = complex_of(lane_zero(), lane_zero());
    lane_complex sum[3] = {zero, zero, zero};
    for (int i = 0; i < terms->n_terms; i++) {
        prefetch(terms->data[i] + offset + (2 * LQ_MATRIX_REALS + 6 * rhs) * LQ_TILE, 6);
        const lane_complex weight =
            complex_of(lane_broadcast(terms->re[i][rhs]), lane_broadcast(terms->im[i][rhs]));
        TC_UNROLL
        for (int row = 0; row < 3; row++)
            sum[row] = complex_add_product(sum[row], weight,
                                           load_element(terms->data[i] + offset, 3 * row + rhs));
        if (!terms->out[i])
            continue;
        TC_UNROLL
        for (int row = 0; row < 3; row++) {
            store_element(terms->out[i] + offset, 3 * row + rhs, sum[row]);
            sum[row] = zero;
        }
    }
}

/* sum + left^dagger right of two matrices. Flops: 24. Reals moved: 6 for each distinct field. */
TC_INLINE lane_complex add_dot(lane_complex sum, const real *left, const real *right, int rhs)
{
    TC_UNROLL
    for (int row = 0; row < 3; row++)
        sum = complex_add_product(sum, complex_conjugate(load_element(left, 3 * row + rhs)),
                                  load_element(right, 3 * row + rhs));
    return sum;
}

#endif
