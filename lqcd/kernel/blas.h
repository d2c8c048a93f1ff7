/* blas.h: linear combinations and inner products at a site, in either precision. */
#ifndef LQ_BLAS_H
#define LQ_BLAS_H

#include "lqcd/kernel/site.h"

/* A combination, with its weights in the working precision. C++ wants a tag for each. */
typedef struct TC_REAL_NAME(combination) {
    real *out;
    const real *x, *y;
    real x_weight[LQ_COLUMNS], y_weight[LQ_COLUMNS];
    bool streaming;
} combination;

TC_INLINE combination combination_of(const lq_combination *job)
{
    combination c = {
        (real *)job->out, (const real *)job->x.data, (const real *)job->y.data, {0}, {0}, false};
    for (int column = 0; column < LQ_COLUMNS; column++) {
        c.x_weight[column] = (real)job->x.weight[column];
        c.y_weight[column] = (real)job->y.weight[column];
    }
    return c;
}

TC_INLINE void add_row(lane_complex value[LQ_COLUMNS], const real weight[], const real *matrix,
                       int row)
{
    TC_UNROLL
    for (int column = 0; column < LQ_COLUMNS; column++) {
        const lane_complex z = load_element(matrix, 3 * row + column);
        value[column].re += weight[column] * z.re;
        value[column].im += weight[column] * z.im;
    }
}

/* One row of out = scale (value + x + y); the squares are added to `norm2`. */
TC_INLINE void finish_row(const combination *c, size_t slot, int row, lane scale,
                          lane_complex value[LQ_COLUMNS], lane norm2[LQ_COLUMNS])
{
    const size_t offset = matrix_offset(slot);
    if (c->x)
        add_row(value, c->x_weight, c->x + offset, row);
    if (c->y)
        add_row(value, c->y_weight, c->y + offset, row);
    TC_UNROLL
    for (int column = 0; column < LQ_COLUMNS; column++) {
        value[column] = complex_scaled(scale, value[column]);
        store_result(c->out + offset, 3 * row + column, value[column], c->streaming);
        norm2[column] += complex_abs2(value[column]);
    }
}

/* Flops: 36 for each term and for the norms. Reals moved: 18 for each term and for the result. */
TC_INLINE void combine_site(const combination *c, size_t slot, lane norm2[LQ_COLUMNS])
{
    TC_UNROLL
    for (int row = 0; row < 3; row++) {
        const lane_complex zero = complex_of(lane_zero(), lane_zero());
        lane_complex value[LQ_COLUMNS] = {zero, zero, zero};
        finish_row(c, slot, row, lane_broadcast(1), value, norm2);
    }
}

/* An lq_blend with its weights in the working precision. */
typedef struct TC_REAL_NAME(blend_terms) {
    int n_terms;
    const real *data[LQ_MAX_TERMS];
    real *out[LQ_MAX_TERMS];
    real re[LQ_MAX_TERMS][LQ_COLUMNS], im[LQ_MAX_TERMS][LQ_COLUMNS];
} blend_terms;

TC_INLINE void convert_blend(blend_terms *to, const lq_blend *job)
{
    to->n_terms = job->n_terms;
    for (int i = 0; i < job->n_terms; i++) {
        to->data[i] = (const real *)job->term[i].data;
        to->out[i] = (real *)job->term[i].out;
        for (int column = 0; column < LQ_COLUMNS; column++) {
            to->re[i][column] = (real)job->term[i].re[column];
            to->im[i][column] = (real)job->term[i].im[column];
        }
    }
}

/* Flops: 24 per term. Reals moved: 6 for each distinct field read, and for each result. */
TC_INLINE void blend_column(const blend_terms *terms, size_t slot, int column)
{
    const size_t offset = matrix_offset(slot);
    const lane_complex zero = complex_of(lane_zero(), lane_zero());
    lane_complex sum[3] = {zero, zero, zero};
    for (int i = 0; i < terms->n_terms; i++) {
        prefetch(terms->data[i] + offset + (2 * LQ_MATRIX_REALS + 6 * column) * LQ_TILE, 6);
        const lane_complex weight =
            complex_of(lane_broadcast(terms->re[i][column]), lane_broadcast(terms->im[i][column]));
        TC_UNROLL
        for (int row = 0; row < 3; row++)
            sum[row] = complex_add_product(sum[row], weight,
                                           load_element(terms->data[i] + offset, 3 * row + column));
        if (!terms->out[i])
            continue;
        TC_UNROLL
        for (int row = 0; row < 3; row++) {
            store_element(terms->out[i] + offset, 3 * row + column, sum[row]);
            sum[row] = zero;
        }
    }
}

/* sum + left^ right of two matrices. Flops: 24. Reals moved: 6 for each distinct field. */
TC_INLINE lane_complex add_overlap(lane_complex sum, const real *left, const real *right,
                                   int column)
{
    TC_UNROLL
    for (int row = 0; row < 3; row++)
        sum = complex_add_product(sum, complex_conjugate(load_element(left, 3 * row + column)),
                                  load_element(right, 3 * row + column));
    return sum;
}

#endif
