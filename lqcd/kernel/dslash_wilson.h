/* dslash_wilson.h: the Wilson hopping term H and the clover term at a site, in either precision. */
#ifndef LQ_DSLASH_WILSON_H
#define LQ_DSLASH_WILSON_H

#include "lqcd/kernel/blas.h"
#include "lqcd/kernel/gamma.h"

/* One right-hand side of a field, with the index 3 spin + colour. */
enum { LQ_SPINOR = 3 * LQ_SPINS };

typedef struct TC_REAL_NAME(wilson_terms) {
    axpby_terms result;
    const real *links, *clover;
    real weight[LQ_N_RHS];
} wilson_terms;

TC_INLINE wilson_terms wilson_terms_of(const lq_dslash_job *job)
{
    wilson_terms terms = {
        axpby_terms_of(&job->result), (const real *)job->fat_links, (const real *)job->clover, {0}};
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
        terms.weight[rhs] = (real)(job->weight[rhs] / (job->compression ? LQ_COMPRESSED_SCALE : 1));
    terms.result.streaming = job->streaming;
    return terms;
}

/* Component i lies so far from the start of its right-hand side. */
TC_INLINE int spinor_offset(int i)
{
    return i / 3 * LQ_MATRIX_STRIDE + i % 3 * 2 * LQ_N_RHS * LQ_TILE;
}

TC_INLINE lane_complex load_component(const real *spinor, int i)
{
    return load_element(spinor + spinor_offset(i), 0);
}

TC_INLINE lane_matrix load_wilson_link(const wilson_terms *terms, bool compressed, size_t slot,
                                       int hop)
{
    const int element_reals = compressed ? 1 : 2;
    const real *links = terms->links + lq_tiled(slot, element_reals * LQ_KIND_ELEMENTS, LQ_TILE);
    lane_matrix u;
    TC_UNROLL
    for (int i = 0; i < 9; i++)
        u.e[i] = load_link_element(
            links + link_position(hop, i / 3, i % 3) * element_reals * LQ_TILE, compressed);
    return u;
}

/* Add half a hop of the right-hand side at v; a hop is (1 + g_mu) u v forward and (1 - g_mu) u v
 * backward, and hop 0 starts the sum. The projectors have rank 2, so the link acts on spins 0 and 1
 * only, and each of those also gives its partner. Flops for all hops: 1320. Reals moved for three
 * right-hand sides: 144 of links, or 72 if compressed, and 72 of the field if the caches serve its
 * other 7 reads. */
TC_INLINE void add_half_hop(lane_complex sum[LQ_SPINOR], int hop, int spin, const lane_matrix *u,
                            const real *v)
{
    const int partner = gamma_partner(hop / 2, spin);
    const int turns = (gamma_turns(hop / 2, spin) + 2 * hop) % 4;
    const lane_complex zero = complex_of(lane_zero(), lane_zero());
    lane_complex z[3] = {zero, zero, zero};
    TC_UNROLL
    for (int k = 0; k < 3; k++) {
        const lane_complex half =
            add_turned(load_component(v, 3 * spin + k), turns, load_component(v, 3 * partner + k));
        TC_UNROLL
        for (int row = 0; row < 3; row++)
            accumulate_product(&z[row], u->e[3 * row + k], false, half);
    }
    TC_UNROLL
    for (int row = 0; row < 3; row++) {
        lane_complex *own = &sum[3 * spin + row], *other = &sum[3 * partner + row];
        *own = hop ? add_turned(*own, 0, z[row]) : z[row];
        *other = add_turned(hop ? *other : zero, 4 - turns, z[row]);
    }
}

TC_INLINE void multiply_block(lane_complex v[LQ_CHIRAL], const real *clover)
{
    lane_complex product[LQ_CHIRAL];
    TC_UNROLL
    for (int i = 0; i < LQ_CHIRAL; i++)
        product[i] = complex_scaled(LQ_LOAD_ONCE(lane, clover + clover_offset(i, i)), v[i]);
    TC_UNROLL
    for (int j = 0; j < LQ_CHIRAL; j++) {
        TC_UNROLL
        for (int i = 0; i < LQ_CHIRAL; i++)
            if (i != j)
                accumulate_product(
                    &product[i],
                    load_element_once(clover + clover_offset(TC_MAX(i, j), TC_MIN(i, j))), i < j,
                    v[j]);
    }
    TC_UNROLL
    for (int i = 0; i < LQ_CHIRAL; i++)
        v[i] = product[i];
}

TC_INLINE void add_block(lane_complex sum[LQ_CHIRAL], real weight, const real *v)
{
    TC_UNROLL
    for (int i = 0; i < LQ_CHIRAL; i++) {
        const lane_complex z = load_component(v, i);
        sum[i] = complex_of(sum[i].re + weight * z.re, sum[i].im + weight * z.im);
    }
}

/* One chiral block of a right-hand side of the result, from that of its hops.
 * Flops: 252 for the clover term, which moves 72 reals for a whole site. */
TC_INLINE void finish_wilson_block(const wilson_terms *terms, size_t slot, int rhs, int block,
                                   const lane_complex hops[LQ_CHIRAL])
{
    const axpby_terms *c = &terms->result;
    const size_t offset = first_matrix_offset(slot, LQ_SPINS) + 2 * block * LQ_MATRIX_STRIDE;
    const size_t start = offset + 2 * rhs * LQ_TILE;
    lane_complex sum[LQ_CHIRAL];
    TC_UNROLL
    for (int i = 0; i < LQ_CHIRAL; i++)
        sum[i] = complex_scaled(lane_broadcast(terms->weight[rhs]), hops[i]);
    if (c->x)
        add_block(sum, c->x_weight[rhs], pinned(c->x + start));
    if (terms->clover)
        multiply_block(sum, pinned(terms->clover + offset));
    if (c->y)
        add_block(sum, c->y_weight[rhs], pinned(c->y + start));
    real *out = (real *)pinned(c->out + start);
    TC_UNROLL
    for (int i = 0; i < LQ_CHIRAL; i++)
        store_result(out + spinor_offset(i), 0, sum[i], c->streaming);
}

/* sum + left^dagger right of one right-hand side of a pair. The spins are summed apart, to hide the
 * latency. */
TC_INLINE lane_complex add_spinor_dot(lane_complex sum, const void *left, const void *right,
                                      size_t slot, int rhs)
{
    TC_UNROLL
    for (int spin = 0; spin < LQ_SPINS; spin++) {
        const size_t offset = first_matrix_offset(slot, LQ_SPINS) + spin * LQ_MATRIX_STRIDE;
        sum = add_turned(sum, 0,
                         add_dot(complex_of(lane_zero(), lane_zero()), (const real *)left + offset,
                                 (const real *)right + offset, rhs));
    }
    return sum;
}

#endif
