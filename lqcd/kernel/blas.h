/* blas.h: linear combinations and inner products at a site, in any precision. */
#ifndef LQ_BLAS_H
#define LQ_BLAS_H

#include "lqcd/kernel/site.h"

/* An lq_axpby_job, with its weights in the working precision. C++ wants a tag for each. */
typedef struct TC_REAL_NAME(axpby_terms) {
    real *out;
    const real *x, *y;
    real x_weight[LQ_N_RHS], y_weight[LQ_N_RHS];
    bool streaming, gamma_5;
} axpby_terms;

TC_INLINE axpby_terms axpby_terms_of(const lq_axpby_job *job)
{
    axpby_terms c = {
        (real *)job->out, (const real *)job->x.data, (const real *)job->y.data, {0}, {0}, false,
        job->gamma_5};
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
        c.x_weight[rhs] = (real)job->x.weight[rhs];
        c.y_weight[rhs] = (real)job->y.weight[rhs];
    }
    return c;
}

TC_INLINE lane_complex add_weighted(lane_complex sum, real weight, lane_complex z)
{
    return complex_of(sum.re + weight * z.re, sum.im + weight * z.im);
}

/* One row of out = scale (value + x + y), for `n_rhs` right-hand sides from `first_rhs` on. */
TC_INLINE void finish_row(const axpby_terms *c, size_t slot, int row, int first_rhs, int n_rhs,
                          lane scale, const lane_complex value[LQ_N_RHS])
{
    const size_t offset = matrix_offset(slot) + (3 * row + first_rhs) * LQ_ELEMENT_STRIDE;
    lane_complex z[LQ_N_RHS] = {value[0], value[1], value[2]};
    TC_UNROLL
    for (int term = 0; term < 2; term++) {
        const real *field = term ? c->y : c->x, *weight = term ? c->y_weight : c->x_weight;
        TC_UNROLL
        for (int i = 0; i < LQ_N_RHS; i++)
            if (field && i < n_rhs)
                z[i] = add_weighted(z[i], weight[first_rhs + i], load_element(field + offset, i));
    }
    TC_UNROLL
    for (int i = 0; i < LQ_N_RHS; i++)
        if (i < n_rhs)
            store_result(c->out + offset, i, complex_scaled(scale, z[i]), c->streaming);
}

/* Flops: 36 for each term. Reals moved: 18 for each term and for the result. */
TC_INLINE void axpby_site(const axpby_terms *c, size_t slot)
{
    const bool negated = c->gamma_5 && slot / LQ_SINGLE_TILE % LQ_SPINS >= 2;
    TC_UNROLL
    for (int row = 0; row < 3; row++) {
        const lane_complex zero = complex_of(lane_zero(), lane_zero());
        lane_complex value[LQ_N_RHS] = {zero, zero, zero};
        finish_row(c, slot, row, 0, LQ_N_RHS, lane_broadcast(negated ? -1 : 1), value);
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

/* The weights are those of `held`, if it is given.
 * Flops: 24 per term. Reals moved: 6 for each distinct field read, and for each result. */
TC_INLINE void multi_caxpy_site(const caxpy_terms *terms, const lq_complex held[], size_t slot,
                                int rhs)
{
    const size_t offset = matrix_offset(slot);
    const lane_complex zero = complex_of(lane_zero(), lane_zero());
    lane_complex sum[3] = {zero, zero, zero};
    for (int i = 0; i < terms->n_terms; i++) {
        prefetch(terms->data[i] + offset + (2 * 9 + 3 * rhs) * LQ_ELEMENT_STRIDE,
                 3 * LQ_ELEMENT_WORDS);
        const lane_complex weight =
            complex_of(lane_broadcast(held ? (real)held[i].re : terms->re[i][rhs]),
                       lane_broadcast(held ? (real)held[i].im : terms->im[i][rhs]));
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

/* What undoes the scale of the fields in a product. */
#define LQ_DOT_UNIT (1 / (LQ_FIELD_SCALE * LQ_FIELD_SCALE))

/* Add the products of a dslash's result over one right-hand side of a slot, from what was stored.
 * Flops for each matrix: 60 for staggered quarks, 120 for Wilson's. */
TC_INLINE void add_fused_dots(lane_complex sum[LQ_FUSED_DOTS], const real *out,
                              const lq_dot_fields *with, bool wilson, size_t slot, int rhs)
{
    const int n_matrices = wilson ? LQ_SPINS : 1;
    const size_t start = first_matrix_offset(slot, n_matrices) + rhs * LQ_ELEMENT_STRIDE;
    const real *of_out = pinned(out + start), *of_a = pinned((const real *)with->a + start);
    const real *of_b = pinned((const real *)with->b + start);
    const real *of_c = wilson ? pinned((const real *)with->c + start) : NULL;
    lane_complex dot[LQ_FUSED_DOTS];
    TC_UNROLL
    for (int i = 0; i < LQ_FUSED_DOTS; i++)
        dot[i] = sum[i];
    TC_UNROLL
    for (int i = 0; i < 3 * n_matrices; i++) {
        const int offset = i / 3 * LQ_MATRIX_STRIDE, element = i % 3 * LQ_N_RHS;
        const lane_complex z = load_element(of_out + offset, element);
        const lane_complex a = load_element(of_a + offset, element);
        const lane_complex b = complex_conjugate(load_element(of_b + offset, element));
        dot[LQ_OUT_OUT].re += complex_abs2(z);
        dot[LQ_A_A].re += complex_abs2(a);
        dot[LQ_A_OUT] = complex_add_product(dot[LQ_A_OUT], complex_conjugate(a), z);
        dot[LQ_B_OUT] = complex_add_product(dot[LQ_B_OUT], b, z);
        dot[LQ_B_A] = complex_add_product(dot[LQ_B_A], b, a);
        if (wilson)
            dot[LQ_C_OUT] = complex_add_product(
                dot[LQ_C_OUT], complex_conjugate(load_element(of_c + offset, element)), z);
    }
    TC_UNROLL
    for (int i = 0; i < LQ_FUSED_DOTS; i++) {
        sum[i].re = dot[i].re;
        if (wilson)
            sum[i].im = dot[i].im;
    }
}

#endif
