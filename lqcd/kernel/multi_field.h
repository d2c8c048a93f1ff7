/* multi_field.h: the arithmetic of block CG at a site. Its complex products are made of real ones
 * between 3x3 matrices, whose nine sums fit any processor's registers. A complex one counts as 216
 * flops for each pair of fields. */
#ifndef LQ_KERNEL_MULTI_FIELD_H
#define LQ_KERNEL_MULTI_FIELD_H

#include "lqcd/kernel/site.h"

/* The real or the imaginary parts of a site's matrix. */
typedef struct TC_REAL_NAME(plane) {
    lane e[9];
} plane;

/* Zeros, if there is no matrix. */
TC_INLINE plane load_plane(const real *matrix, int part)
{
    plane x;
    TC_UNROLL
    for (int i = 0; i < 9; i++)
        x.e[i] = matrix ? load_element_part(matrix, i, part) : lane_zero();
    return x;
}

TC_INLINE void store_plane(real *matrix, int part, const plane *x)
{
    TC_UNROLL
    for (int i = 0; i < 9; i++)
        lane_store(matrix + i * LQ_ELEMENT_STRIDE + part * LQ_TILE, x->e[i]);
}

/* The fields of `in` that reach field f of `out`. */
TC_INLINE tc_range fields_reaching(const lq_multi_product *job, int f)
{
    const tc_range fields = {job->triangle == LQ_LOWER ? (size_t)f : 0,
                             (size_t)(job->triangle == LQ_UPPER ? f + 1 : job->in.n_fields)};
    return fields;
}

/* The weights of lq_multi_product by which field g of `in` reaches field f of `out`. */
TC_INLINE const real *weights_of(const lq_multi_product *job, int kind, int f, int g)
{
    return (const real *)job->m + 9 * ((f * LQ_WEIGHT_KINDS + kind) * job->in.n_fields + g);
}

/* sum += x w, for the part of the matrix x that this kind of weights is for. If x is
 * `summed`, its real parts hold the sums of both. */
TC_INLINE void add_product_term(plane *sum, const real *x, int kind, bool summed, const real w[9])
{
    TC_UNROLL
    for (int k = 0; k < LQ_N_RHS; k++) {
        lane column[3];
        TC_UNROLL
        for (int row = 0; row < 3; row++) {
            lane part = load_element_part(x, 3 * row + k, kind == LQ_OF_IMAGINARY);
            if (kind == LQ_OF_SUM && !summed)
                part += load_element_part(x, 3 * row + k, 1);
            column[row] = in_register(part);
        }
        TC_UNROLL
        for (int c = 0; c < LQ_N_RHS; c++) {
            const lane weight = in_register(lane_broadcast(w[3 * k + c]));
            TC_UNROLL
            for (int row = 0; row < 3; row++)
                sum->e[3 * row + c] = accumulate(sum->e[3 * row + c], false, column[row], weight);
        }
    }
}

/* sum += one part of a^dagger b */
TC_INLINE void add_gram_term(plane *sum, int part, const real *a, const real *b)
{
    TC_UNROLL
    for (int term = 0; term < 6; term++) {
        const int row = term / 2, of_a = term % 2;
        lane right[LQ_N_RHS];
        TC_UNROLL
        for (int j = 0; j < LQ_N_RHS; j++)
            right[j] = in_register(load_element_part(b, 3 * row + j, of_a ^ part));
        TC_UNROLL
        for (int i = 0; i < LQ_N_RHS; i++) {
            const lane left = in_register(load_element_part(a, 3 * row + i, of_a));
            TC_UNROLL
            for (int j = 0; j < LQ_N_RHS; j++)
                sum->e[3 * i + j] = accumulate(sum->e[3 * i + j], part && of_a, left, right[j]);
        }
    }
}

#endif
