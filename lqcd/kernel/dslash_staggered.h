/* dslash_staggered.h: the staggered operator D at a site, in either precision. */
#ifndef LQ_DSLASH_STAGGERED_H
#define LQ_DSLASH_STAGGERED_H

#include "lqcd/kernel/blas.h"

/* With one row at a time, the links' real and imaginary parts get sums of their own: twelve
 * independent FMAs cover the latency of one. */
enum { LQ_CHAINS = LQ_ROWS == 1 ? 2 : 1, LQ_AHEAD_BYTES = 6144 /* in the stream of links */ };

typedef struct TC_REAL_NAME(staggered_terms) {
    axpby_terms result;
    const real *fat_links, *long_links;
    real weight[LQ_N_RHS], long_weight;
    const int32_t *cuts;
    real stiffness, absorption;
} staggered_terms;

TC_INLINE staggered_terms staggered_terms_of(const lq_dslash_job *job)
{
    const double long_unit = job->compression ? 1 / LQ_COMPRESSED_SCALE : 1;
    const double fat_unit = job->compression == LQ_ALL_COMPRESSED ? job->fat_bound * long_unit : 1;
    staggered_terms terms = {axpby_terms_of(&job->result),
                             (const real *)job->fat_links,
                             (const real *)job->long_links,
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

typedef lane_complex row_sums[LQ_CHAINS][LQ_ROWS][LQ_N_RHS];

/* Add u times one element of a neighbour to the sums of one right-hand side. */
TC_INLINE void add_to_rhs(row_sums sum, int n_rows, int rhs, const lane_complex u[LQ_ROWS],
                          const real *v)
{
    const lane v_re = lane_load(v);
    TC_UNROLL
    for (int row = 0; row < n_rows; row++) {
        lane_complex *by_re = &sum[0][row][rhs], *by_im = &sum[LQ_CHAINS - 1][row][rhs];
        by_re->re = accumulate(by_re->re, false, u[row].re, v_re);
        by_im->im = accumulate(by_im->im, false, u[row].im, v_re);
    }
    const lane v_im = lane_load(v + LQ_TILE);
    TC_UNROLL
    for (int row = 0; row < n_rows; row++) {
        lane_complex *by_re = &sum[0][row][rhs], *by_im = &sum[LQ_CHAINS - 1][row][rhs];
        by_re->im = accumulate(by_re->im, false, u[row].re, v_im);
        by_im->re = accumulate(by_im->re, true, u[row].im, v_im);
    }
}

/* Add the eight hops of one kind to the sums of `n_rows` rows from `first_row` on. Meanwhile a
 * CPU fetches the matrices at `soon`, bit by bit, so that its memory never idles. */
TC_INLINE void add_hops(row_sums sum, const real *all_links, bool compressed, size_t slot,
                        int first_row, int n_rows, const real *const neighbour[],
                        const real *const soon[])
{
    const int element_reals = compressed ? 1 : 2;
    const real *links = all_links + lq_tiled(slot, element_reals * LQ_KIND_ELEMENTS, LQ_TILE) +
                        link_position(0, first_row, 0) * element_reals * LQ_TILE;
    const int hop_reals = 3 * LQ_ROWS * element_reals;
    LQ_HOP_LOOP
    for (int hop = 0; hop < LQ_KIND_HOPS; hop++) {
        TC_UNROLL
        for (int k = 0; k < 3; k++) {
            prefetch(links + (hop * hop_reals + k * hop_reals / 3) * LQ_TILE +
                         LQ_AHEAD_BYTES / sizeof(real),
                     hop_reals / 3);
            prefetch(soon[hop] + (6 * first_row + 2 * k * LQ_ROWS) * LQ_TILE, 2 * LQ_ROWS);
            lane_complex u[LQ_ROWS];
            TC_UNROLL
            for (int row = 0; row < n_rows; row++) {
                const int position = hop * hop_reals + (k * LQ_ROWS + row) * element_reals;
                u[row] = load_link_element(links + position * LQ_TILE, compressed);
            }
            TC_UNROLL
            for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
                add_to_rhs(sum, n_rows, rhs, u, neighbour[hop] + 2 * (3 * k + rhs) * LQ_TILE);
        }
    }
}

/* D for all three right-hand sides: the 3x48 matrix of a slot's links times the 48x3 one of its
 * neighbours; this does at most LQ_ROWS of its rows. Flops for all: 3438. Reals moved: 288 of
 * links, less 72 for each kind that is compressed, and 18 of the field if the caches serve its
 * other 15 reads. The terms x and y come on top. */
TC_INLINE void dslash_staggered_rows(const staggered_terms *terms, lq_compression compression,
                                     size_t slot, int first_row, int n_rows,
                                     const real *const neighbour[LQ_STAGGERED_HOPS],
                                     const real *const soon[LQ_STAGGERED_HOPS],
                                     lane norm2[LQ_N_RHS])
{
    enum { N_SUMS = LQ_CHAINS * LQ_ROWS * LQ_N_RHS };
    row_sums sum;
    TC_UNROLL
    for (int i = 0; i < N_SUMS; i++)
        sum[i / (3 * LQ_ROWS)][i / 3 % LQ_ROWS][i % 3] = complex_of(lane_zero(), lane_zero());
    add_hops(sum, terms->long_links, compression >= LQ_LONG_COMPRESSED, slot, first_row, n_rows,
             neighbour, soon);
    TC_UNROLL
    for (int i = 0; i < N_SUMS; i++) {
        lane_complex *z = &sum[i / (3 * LQ_ROWS)][i / 3 % LQ_ROWS][i % 3];
        *z = complex_scaled(lane_broadcast(terms->long_weight), *z);
    }
    add_hops(sum, terms->fat_links, compression == LQ_ALL_COMPRESSED, slot, first_row, n_rows,
             neighbour + LQ_KIND_HOPS, soon + LQ_KIND_HOPS);

    lane scale = lane_broadcast(1);
    if (terms->cuts)
        scale /= terms->stiffness +
                 terms->absorption * lane_from_int(*(const lane_int *)(terms->cuts + slot));
    TC_UNROLL
    for (int row = 0; row < n_rows; row++) {
        lane_complex value[LQ_N_RHS];
        TC_UNROLL
        for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
            lane_complex z = sum[0][row][rhs];
            if (LQ_CHAINS == 2)
                z = complex_of(z.re + sum[LQ_CHAINS - 1][row][rhs].re,
                               z.im + sum[LQ_CHAINS - 1][row][rhs].im);
            value[rhs] = complex_scaled(lane_broadcast(terms->weight[rhs]), z);
        }
        finish_row(&terms->result, slot, first_row + row, scale, value, norm2);
    }
}

#endif
