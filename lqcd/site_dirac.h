/* site_dirac.h: the Dirac operator and linear combinations at a site, in either precision. */
#ifndef LQ_SITE_DIRAC_H
#define LQ_SITE_DIRAC_H

#include "lqcd/site.h"

/* A GPU thread needs its neighbours in registers, so it unrolls; a CPU is faster in a short loop.
 */
#ifdef __cplusplus
#define LQ_HOP_LOOP TC_UNROLL
#else
#define LQ_HOP_LOOP _Pragma("GCC unroll 1")
#endif

/* With one row at a time, the links' real and imaginary parts get sums of their own: twelve
 * independent FMAs cover the latency of one. */
enum { LQ_CHAINS = LQ_ROWS == 1 ? 2 : 1 };

/* A combination, with its weights in the working precision. C++ wants a tag for each. */
typedef struct TC_REAL_NAME(combination) {
    real *out;
    const real *x, *y;
    real x_weight[LQ_COLUMNS], y_weight[LQ_COLUMNS];
} combination;

typedef struct TC_REAL_NAME(dirac_terms) {
    combination result;
    const real *fat_links, *long_links;
    real weight[LQ_COLUMNS], long_weight;
} dirac_terms;

TC_INLINE combination combination_of(const lq_combination *job)
{
    combination c = {
        (real *)job->out, (const real *)job->x.data, (const real *)job->y.data, {0}, {0}};
    for (int column = 0; column < LQ_COLUMNS; column++) {
        c.x_weight[column] = (real)job->x.weight[column];
        c.y_weight[column] = (real)job->y.weight[column];
    }
    return c;
}

TC_INLINE dirac_terms dirac_terms_of(const lq_dirac_job *job)
{
    const double unit = job->compressed ? LQ_COMPRESSED_UNIT * 65536 : 1;
    const dirac_terms terms = {combination_of(&job->result),
                               (const real *)job->fat_links,
                               (const real *)job->long_links,
                               {(real)job->weight[0], (real)job->weight[1], (real)job->weight[2]},
                               (real)(job->naik / unit)};
    return terms;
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

/* One row of out = value + x + y; the squares are added to `norm2`. */
TC_INLINE void finish_row(const combination *c, size_t slot, int row,
                          lane_complex value[LQ_COLUMNS], lane norm2[LQ_COLUMNS])
{
    const size_t offset = matrix_offset(slot);
    if (c->x)
        add_row(value, c->x_weight, c->x + offset, row);
    if (c->y)
        add_row(value, c->y_weight, c->y + offset, row);
    TC_UNROLL
    for (int column = 0; column < LQ_COLUMNS; column++) {
        store_element(c->out + offset, 3 * row + column, value[column]);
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
        finish_row(c, slot, row, value, norm2);
    }
}

TC_INLINE lane_complex load_link_element(const real *element, bool compressed)
{
    if (!compressed)
        return load_element(element, 0);
    const lane_word word = *(const lane_word *)element;
    return complex_of(lane_from_int((lane_int)(word << 16)),
                      lane_from_int((lane_int)(word & 0xffff0000u)));
}

/* The links of a kind are one stream, which a CPU must be told to fetch well ahead. */
TC_INLINE void prefetch_links(const real *links, int n_reals)
{
#ifndef __cplusplus
    enum { AHEAD_BYTES = 3072, LINE_BYTES = 64 };
    TC_UNROLL
    for (int byte = 0; byte < n_reals * TC_SIMD_BYTES; byte += LINE_BYTES)
        __builtin_prefetch((const char *)links + AHEAD_BYTES + byte, 0, 3);
#else
    (void)links;
    (void)n_reals;
#endif
}

/* sum + a b, or sum - a b. On x86 the instruction is spelled out: left to itself, the compiler
 * loads each neighbour twice and moves the sums about until they no longer fit the registers. */
TC_INLINE lane accumulate(lane sum, bool subtract, lane a, lane b)
{
#if !defined(__cplusplus) && TC_SIMD_X86 && defined(__FMA__)
#if TC_REAL_BITS == 32
#define LQ_PACKED "231ps %2, %1, %0"
#else
#define LQ_PACKED "231pd %2, %1, %0"
#endif
    if (subtract)
        __asm__ volatile("vfnmadd" LQ_PACKED : "+v"(sum) : "v"(a), "v"(b));
    else
        __asm__ volatile("vfmadd" LQ_PACKED : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return subtract ? sum - a * b : sum + a * b;
#endif
}

typedef lane_complex row_sums[LQ_CHAINS][LQ_ROWS][LQ_COLUMNS];

/* Add u times one element of a neighbour to a column of the sums. */
TC_INLINE void add_column(row_sums sum, int column, const lane_complex u[LQ_ROWS], const real *v)
{
    const lane v_re = lane_load(v);
    TC_UNROLL
    for (int row = 0; row < LQ_ROWS; row++) {
        lane_complex *by_re = &sum[0][row][column], *by_im = &sum[LQ_CHAINS - 1][row][column];
        by_re->re = accumulate(by_re->re, false, u[row].re, v_re);
        by_im->im = accumulate(by_im->im, false, u[row].im, v_re);
    }
    const lane v_im = lane_load(v + LQ_TILE);
    TC_UNROLL
    for (int row = 0; row < LQ_ROWS; row++) {
        lane_complex *by_re = &sum[0][row][column], *by_im = &sum[LQ_CHAINS - 1][row][column];
        by_re->im = accumulate(by_re->im, false, u[row].re, v_im);
        by_im->re = accumulate(by_im->re, true, u[row].im, v_im);
    }
}

/* Add the eight hops of one kind to the sums of the rows from `first_row` on. */
TC_INLINE void add_hops(row_sums sum, const real *all_links, bool compressed, size_t slot,
                        int first_row, const real *const neighbour[])
{
    const int element_reals = compressed ? 1 : 2;
    const real *links = all_links + lq_tiled(slot, element_reals * LQ_KIND_ELEMENTS, LQ_TILE) +
                        link_position(0, first_row, 0) * element_reals * LQ_TILE;
    const int hop_reals = 3 * LQ_ROWS * element_reals;
    LQ_HOP_LOOP
    for (int hop = 0; hop < LQ_KIND_HOPS; hop++) {
        prefetch_links(links + hop * hop_reals * LQ_TILE, hop_reals);
        TC_UNROLL
        for (int k = 0; k < 3; k++) {
            lane_complex u[LQ_ROWS];
            TC_UNROLL
            for (int row = 0; row < LQ_ROWS; row++) {
                const int position = hop * hop_reals + (k * LQ_ROWS + row) * element_reals;
                u[row] = load_link_element(links + position * LQ_TILE, compressed);
            }
            TC_UNROLL
            for (int column = 0; column < LQ_COLUMNS; column++)
                add_column(sum, column, u, neighbour[hop] + 2 * (3 * k + column) * LQ_TILE);
        }
    }
}

/* D for all three columns: the 3x48 matrix of a slot's links times the 48x3 one of its neighbours.
 * Flops: 3438. Reals moved: 288 of links, or 216 if the long ones are compressed, and 18 of the
 * field if the caches serve its other 15 reads. The combination comes on top. */
TC_INLINE void dirac_site(const dirac_terms *terms, bool compressed, size_t slot,
                          const real *const neighbour[LQ_DIRAC_HOPS], lane norm2[LQ_COLUMNS])
{
    LQ_HOP_LOOP
    for (int first_row = 0; first_row < 3; first_row += LQ_ROWS) {
        enum { N_SUMS = LQ_CHAINS * LQ_ROWS * LQ_COLUMNS };
        row_sums sum;
        TC_UNROLL
        for (int i = 0; i < N_SUMS; i++)
            sum[i / (3 * LQ_ROWS)][i / 3 % LQ_ROWS][i % 3] = complex_of(lane_zero(), lane_zero());
        add_hops(sum, terms->long_links, compressed, slot, first_row, neighbour);
        TC_UNROLL
        for (int i = 0; i < N_SUMS; i++) {
            lane_complex *z = &sum[i / (3 * LQ_ROWS)][i / 3 % LQ_ROWS][i % 3];
            *z = complex_scaled(lane_broadcast(terms->long_weight), *z);
        }
        add_hops(sum, terms->fat_links, false, slot, first_row, neighbour + LQ_KIND_HOPS);

        TC_UNROLL
        for (int row = 0; row < LQ_ROWS; row++) {
            lane_complex value[LQ_COLUMNS];
            TC_UNROLL
            for (int column = 0; column < LQ_COLUMNS; column++) {
                lane_complex z = sum[0][row][column];
                if (LQ_CHAINS == 2)
                    z = complex_of(z.re + sum[LQ_CHAINS - 1][row][column].re,
                                   z.im + sum[LQ_CHAINS - 1][row][column].im);
                value[column] = complex_scaled(lane_broadcast(terms->weight[column]), z);
            }
            finish_row(&terms->result, slot, first_row + row, value, norm2);
        }
    }
}

#endif
