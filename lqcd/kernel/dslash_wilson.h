/* dslash_wilson.h: the Wilson hopping term H and the clover term at a site, in any precision. Each
 * back end adds up the local hops in the order that suits its registers.
 *
 * Flops for the hops of a right-hand side: 1320. Moved for three: the links, the table, and 72
 * reals of the field if the caches serve its other 7 reads. */
#ifndef LQ_DSLASH_WILSON_H
#define LQ_DSLASH_WILSON_H

#include "lqcd/kernel/blas.h"
#include "lqcd/kernel/gamma.h"
#include "lqcd/kernel/links.h"

/* One right-hand side of a field, with the index 3 spin + colour. */
enum { LQ_SPINOR = 3 * LQ_SPINS };

typedef struct TC_REAL_NAME(wilson_terms) {
    axpby_terms result;
    const void *links;
    const real *clover;
    real weight[LQ_N_RHS];
} wilson_terms;

/* The clover term is stored as a field is, so what it multiplies takes the inverse of that scale.
 */
TC_INLINE wilson_terms wilson_terms_of(const lq_dslash_job *job)
{
    wilson_terms terms = {
        axpby_terms_of(&job->result), job->fat_links, (const real *)job->clover, {0}};
    const double unit = job->clover ? 1 / LQ_FIELD_SCALE : 1;
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
        terms.weight[rhs] =
            (real)(job->weight[rhs] * unit * link_unit(lq_fat_format(LQ_PRECISION, false), 1));
        terms.result.x_weight[rhs] *= (real)unit;
    }
    terms.result.streaming = job->streaming;
    return terms;
}

/* Component i lies so far from the start of its right-hand side. */
TC_INLINE int spinor_offset(int i)
{
    return i / 3 * LQ_MATRIX_STRIDE + i % 3 * LQ_N_RHS * LQ_ELEMENT_STRIDE;
}

TC_INLINE lane_complex load_component(const real *spinor, int i)
{
    return load_element(spinor + spinor_offset(i), 0);
}

TC_INLINE lane_matrix load_wilson_link(const wilson_terms *terms, size_t slot, int hop)
{
    const lq_link_format format = lq_fat_format(LQ_PRECISION, false);
    lane_matrix u;
    TC_UNROLL
    for (int i = 0; i < 9; i++)
        u.e[i] = load_link_element(link_column(terms->links, format, slot, hop, i % 3), format,
                                   i / 3, i % 3);
    return u;
}

/* A hop is (1 + g_mu) u v forward and (1 - g_mu) u v backward. The projectors have rank 2, so the
 * link acts on spins 0 and 1 only, and each of those also gives its partner. These are the quarter
 * turns by which the partner enters. */
TC_INLINE int hop_turns(int hop, int spin)
{
    return (gamma_turns(hop / 2, spin) + 2 * hop) % 4;
}

/* Colour k of spin 0 or 1 after the projection, for the right-hand side at v. */
TC_INLINE lane_complex projected(const real *v, int hop, int spin, int k)
{
    return add_turned(load_component(v, 3 * spin + k), hop_turns(hop, spin),
                      load_component(v, 3 * gamma_partner(hop / 2, spin) + k));
}

/* z = u times one spin of the right-hand side at v, which a message holds projected already. */
TC_INLINE void multiply_projected(lane_complex z[3], const lane_matrix *u, const real *v, int hop,
                                  int spin, bool in_message)
{
    z[0] = z[1] = z[2] = complex_of(lane_zero(), lane_zero());
    TC_UNROLL
    for (int k = 0; k < 3; k++) {
        const lane_complex half =
            in_message ? load_component(v, 3 * spin + k) : projected(v, hop, spin, k);
        TC_UNROLL
        for (int row = 0; row < 3; row++)
            accumulate_product(&z[row], u->e[3 * row + k], false, half);
    }
}

/* The one hop of a right-hand side from a message. `hop` need not be a constant. */
TC_INLINE void face_hop(lane_complex sum[LQ_SPINOR], int hop, const lane_matrix *u, const real *v)
{
    multiply_projected(sum, u, v, hop, 0, true);
    multiply_projected(sum + 3, u, v, hop, 1, true);
    TC_UNROLL
    for (int lower = 2; lower < LQ_SPINS; lower++) {
        const int spin = gamma_partner(hop / 2, lower);
        TC_UNROLL
        for (int row = 0; row < 3; row++)
            sum[3 * lower + row] =
                add_turned(complex_of(lane_zero(), lane_zero()), 4 - hop_turns(hop, spin),
                           complex_of(spin ? sum[3 + row].re : sum[row].re,
                                      spin ? sum[3 + row].im : sum[row].im));
    }
}

/* Project a slot's four matrices, which start at v, to the two of a message. */
TC_INLINE void pack_projected(real *message, const real *v, int hop)
{
    TC_UNROLL
    for (int i = 0; i < 2 * 9; i++) {
        const int spin = i / 9, k = i % 9 / LQ_N_RHS, rhs = i % LQ_N_RHS;
        store_element(message + spin * LQ_MATRIX_STRIDE, i % 9,
                      projected(v + rhs * LQ_ELEMENT_STRIDE, hop, spin, k));
    }
}

/* With 16 registers only the sums fit. So v stays in memory, and each part of an element of the
 * term is used as soon as it is loaded, once for each triangle. */
TC_INLINE void multiply_block(lane_complex out[LQ_CHIRAL], const real *clover,
                              const lane_complex v[LQ_CHIRAL])
{
    TC_UNROLL
    for (int j = 0; j < LQ_CHIRAL; j++) {
        const lane re = in_register(v[j].re), im = in_register(v[j].im);
        clover = pinned(clover);
        TC_UNROLL
        for (int n = 0; n < 2 * LQ_CHIRAL; n++) {
            const int i = n % LQ_CHIRAL, part = n / LQ_CHIRAL;
            if (i == j && part)
                continue;
            const lane a = in_register(load_part_once(
                clover + clover_offset(TC_MAX(i, j), TC_MIN(i, j)), i == j ? i % 2 : part));
            if (j == 0 && !part) {
                out[i] = complex_of(in_register(a * re), in_register(a * im));
                continue;
            }
            out[i].re = accumulate(out[i].re, part && i > j, a, part ? im : re);
            out[i].im = accumulate(out[i].im, part && i < j, a, part ? re : im);
        }
    }
}

/* One chiral block of a right-hand side of the result, from that of its hops, which it may change.
 * Flops: 252 for the clover term, which moves 72 reals for a whole site. */
TC_INLINE void finish_wilson_block(const wilson_terms *terms, size_t slot, int rhs, int block,
                                   lane_complex hops[LQ_CHIRAL])
{
    const axpby_terms *c = &terms->result;
    const size_t offset = first_matrix_offset(slot, LQ_SPINS) + 2 * block * LQ_MATRIX_STRIDE;
    const size_t start = offset + rhs * LQ_ELEMENT_STRIDE;
    real weight = terms->weight[rhs];
    if (c->x) {
        const real *x = pinned(c->x + start);
        TC_UNROLL
        for (int i = 0; i < LQ_CHIRAL; i++)
            hops[i] = add_weighted(complex_scaled(lane_broadcast(weight), hops[i]),
                                   c->x_weight[rhs], load_component(x, i));
        weight = 1;
    }
    const lane_complex *given = (const lane_complex *)pinned((const real *)hops);
    lane_complex sum[LQ_CHIRAL];
    if (terms->clover) {
        multiply_block(sum, terms->clover + offset, given);
    } else {
        TC_UNROLL
        for (int i = 0; i < LQ_CHIRAL; i++)
            sum[i] = given[i];
    }
    TC_UNROLL
    for (int i = 0; i < LQ_CHIRAL; i++)
        sum[i] = complex_scaled(lane_broadcast(weight), sum[i]);
    if (c->y) {
        const real *y = pinned(c->y + start);
        TC_UNROLL
        for (int i = 0; i < LQ_CHIRAL; i++)
            sum[i] = add_weighted(sum[i], c->y_weight[rhs], load_component(y, i));
    }
    real *out = (real *)pinned(c->out + start);
    TC_UNROLL
    for (int i = 0; i < LQ_CHIRAL; i++)
        store_result(out + spinor_offset(i), 0, sum[i], c->streaming);
}

#endif
