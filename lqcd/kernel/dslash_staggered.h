/* dslash_staggered.h: the staggered operator D at a site, in any precision. For all three
 * right-hand sides it is the 3x48 matrix of a slot's links times the 48x3 one of its neighbours. A
 * back end's loop starts the sums, adds the long hops, weights them, adds the fat hops, and
 * finishes.
 *
 * Flops for all: 3438. Moved: the links, the table, and one matrix of the field if the caches serve
 * its other 15 reads. The terms x and y come on top. */
#ifndef LQ_DSLASH_STAGGERED_H
#define LQ_DSLASH_STAGGERED_H

#include "lqcd/kernel/blas.h"
#include "lqcd/kernel/links.h"

/* With one row at a time, the links' real and imaginary parts get sums of their own: twelve
 * independent FMAs cover the latency of one. */
enum { LQ_CHAINS = LQ_ROWS == 1 ? 2 : 1 };

typedef struct TC_REAL_NAME(staggered_terms) {
    axpby_terms result;
    const void *fat_links, *long_links;
    real weight[LQ_N_RHS], long_weight;
    const int32_t *cuts;
    real stiffness, absorption;
} staggered_terms;

TC_INLINE staggered_terms staggered_terms_of(const lq_dslash_job *job)
{
    const double long_unit = link_unit(lq_long_format(LQ_PRECISION, job->compressed), 1);
    const double fat_unit = link_unit(lq_fat_format(LQ_PRECISION, job->compressed), job->fat_bound);
    staggered_terms terms = {axpby_terms_of(&job->result),
                             job->fat_links,
                             job->long_links,
                             {0},
                             (real)(job->naik * long_unit / fat_unit),
                             job->cuts,
                             (real)job->stiffness,
                             (real)job->absorption};
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
        terms.weight[rhs] = (real)(job->weight[rhs] * fat_unit);
    terms.result.streaming = job->streaming;
    return terms;
}

/* The sums of LQ_ROWS rows from `first_row` on, for `n_rhs` right-hand sides from `first_rhs` on.
 */
typedef struct TC_REAL_NAME(row_sums) {
    lane_complex of[LQ_CHAINS][LQ_ROWS][LQ_N_RHS];
    int first_row, first_rhs, n_rhs;
} row_sums;
enum { LQ_ROW_SUMS = LQ_CHAINS * LQ_ROWS * LQ_N_RHS };

TC_INLINE lane_complex *row_sum(row_sums *sum, int i)
{
    return &sum->of[i / (3 * LQ_ROWS)][i / 3 % LQ_ROWS][i % 3];
}

TC_INLINE void start_rows(row_sums *sum, int first_row, int first_rhs, int n_rhs)
{
    TC_UNROLL
    for (int i = 0; i < LQ_ROW_SUMS; i++)
        *row_sum(sum, i) = complex_of(lane_zero(), lane_zero());
    sum->first_row = first_row;
    sum->first_rhs = first_rhs;
    sum->n_rhs = n_rhs;
}

/* Add u times one element of a neighbour to the sums of one right-hand side. Its parts are loaded
 * in turn, since 16 registers leave room for only one. */
TC_INLINE void add_to_rhs(row_sums *sum, int rhs, const lane_complex u[LQ_ROWS],
                          const real *neighbour, int element)
{
    lane_complex v;
    v.re = in_register(load_element_part(neighbour, element, 0));
    TC_UNROLL
    for (int row = 0; row < LQ_ROWS; row++) {
        lane_complex *by_re = &sum->of[0][row][rhs], *by_im = &sum->of[LQ_CHAINS - 1][row][rhs];
        by_re->re = accumulate(by_re->re, false, u[row].re, v.re);
        by_im->im = accumulate(by_im->im, false, u[row].im, v.re);
    }
    v.im = in_register(load_element_part(neighbour, element, 1));
    TC_UNROLL
    for (int row = 0; row < LQ_ROWS; row++) {
        lane_complex *by_re = &sum->of[0][row][rhs], *by_im = &sum->of[LQ_CHAINS - 1][row][rhs];
        by_re->im = accumulate(by_re->im, false, u[row].re, v.im);
        by_im->re = accumulate(by_im->re, true, u[row].im, v.im);
    }
}

/* Add a third of a hop: column k of its link times row k of the neighbour. */
TC_INLINE void add_column(row_sums *sum, const void *column, lq_link_format format, int k,
                          const real *neighbour)
{
    lane_complex u[LQ_ROWS];
    TC_UNROLL
    for (int row = 0; row < LQ_ROWS; row++) {
        const lane_complex z = load_link_element(column, format, sum->first_row + row, k);
        u[row] = complex_of(in_register(z.re), in_register(z.im));
    }
    TC_UNROLL
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
        if (rhs < sum->n_rhs)
            add_to_rhs(sum, rhs, u, neighbour, 3 * k + sum->first_rhs + rhs);
}

TC_INLINE void weight_long_hops(row_sums *sum, const staggered_terms *terms)
{
    TC_UNROLL
    for (int i = 0; i < LQ_ROW_SUMS; i++)
        *row_sum(sum, i) = complex_scaled(lane_broadcast(terms->long_weight), *row_sum(sum, i));
}

TC_INLINE void finish_rows(const row_sums *sum, const staggered_terms *terms, size_t slot)
{
    lane scale = lane_broadcast(1);
    if (terms->cuts)
        scale /= terms->stiffness +
                 terms->absorption * lane_from_int(*(const lane_int *)(terms->cuts + slot));
    TC_UNROLL
    for (int row = 0; row < LQ_ROWS; row++) {
        lane_complex value[LQ_N_RHS];
        TC_UNROLL
        for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
            lane_complex z = sum->of[0][row][rhs];
            if (LQ_CHAINS == 2)
                z = add_weighted(z, 1, sum->of[LQ_CHAINS - 1][row][rhs]);
            const int own = rhs < sum->n_rhs ? sum->first_rhs + rhs : 0;
            value[rhs] = complex_scaled(lane_broadcast(terms->weight[own]), z);
        }
        finish_row(&terms->result, slot, sum->first_row + row, sum->first_rhs, sum->n_rhs, scale,
                   value);
    }
}

#endif
