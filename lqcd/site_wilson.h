/* site_wilson.h: the Wilson hopping term H and the clover term at a site, in either precision. */
#ifndef LQ_SITE_WILSON_H
#define LQ_SITE_WILSON_H

#include "lqcd/site_spin.h"
#include "lqcd/site_vectors.h"

/* One column of a field, with the index 3 spin + colour. */
enum { LQ_SPINOR = 3 * LQ_SPINS };

typedef struct TC_REAL_NAME(wilson_terms) {
    combination result;
    const real *links, *clover;
    real weight[LQ_COLUMNS];
} wilson_terms;

TC_INLINE wilson_terms wilson_terms_of(const lq_dirac_job *job)
{
    wilson_terms terms = {
        combination_of(&job->result), (const real *)job->fat_links, (const real *)job->clover, {0}};
    for (int column = 0; column < LQ_COLUMNS; column++)
        terms.weight[column] =
            (real)(job->weight[column] / (job->compressed ? LQ_COMPRESSED_SCALE : 1));
    return terms;
}

/* Component i lies so far from the start of its column. */
TC_INLINE int spinor_offset(int i)
{
    return i / 3 * LQ_DEPTH_STRIDE + i % 3 * 2 * LQ_COLUMNS * LQ_TILE;
}

TC_INLINE lane_complex load_component(const real *spinor, int i)
{
    return load_element(spinor + spinor_offset(i), 0);
}

/* Add both hops along mu, (1 + g_mu) U v and (1 - g_mu) U' v'. The projectors have rank 2, so the
 * links act on spins 0 and 1 only, and each of those also gives its partner. This does one of them;
 * its twelve sums fill the registers of AVX2 and cover the latency of an FMA. Meanwhile a CPU
 * fetches the 24 vectors at `soon`. */
TC_INLINE void add_wilson_hops(lane_complex sum[LQ_SPINOR], const real *links, bool compressed,
                               int mu, int odd_turns, int spin, const real *const neighbour[],
                               size_t start, const real *soon)
{
    /* Way 0 is the hop whose partner has the factor 1 or i, and way 1 that with -1 or -i. */
    const int partner = gamma_partner(mu, spin), first = gamma_turns(mu, spin) / 2;
    const int element_reals = compressed ? 1 : 2;
    const real *upper[2], *lower[2], *u[2];
    TC_UNROLL
    for (int way = 0; way < 2; way++) {
        const int hop = 2 * mu + (way ^ first);
        upper[way] = pinned(neighbour[hop] + start + spin * LQ_DEPTH_STRIDE);
        lower[way] = pinned(neighbour[hop] + start + partner * LQ_DEPTH_STRIDE);
        u[way] = pinned(links + link_position(hop, 0, 0) * element_reals * LQ_TILE);
    }
    soon = pinned(soon);

    const lane_complex zero = complex_of(lane_zero(), lane_zero());
    lane_complex z[2][3] = {{zero, zero, zero}, {zero, zero, zero}};
    TC_UNROLL
    for (int i = 0; i < 6; i++) {
        const int k = i / 2, way = i % 2;
        prefetch(soon + i * 4 * LQ_TILE, 4);
        const lane_complex half = add_turned(load_component(upper[way], k), odd_turns + 2 * way,
                                             load_component(lower[way], k));
        TC_UNROLL
        for (int row = 0; row < 3; row++) {
            const real *element = u[way] + link_position(0, row, k) * element_reals * LQ_TILE;
            accumulate_product(&z[way][row], load_link_element(element, compressed), false, half);
        }
    }
    TC_UNROLL
    for (int row = 0; row < 3; row++) {
        lane_complex *own = &sum[3 * spin + row], *other = &sum[3 * partner + row];
        *own = add_turned(*own, 0, add_turned(z[0][row], 0, z[1][row]));
        *other = add_turned(*other, 4 - odd_turns, add_turned(z[0][row], 2, z[1][row]));
    }
}

TC_INLINE void multiply_block(lane_complex v[LQ_CHIRAL], const real *clover)
{
    lane_complex product[LQ_CHIRAL];
    TC_UNROLL
    for (int i = 0; i < LQ_CHIRAL; i++)
        product[i] = complex_scaled(lane_load(clover + clover_offset(i, i)), v[i]);
    TC_UNROLL
    for (int j = 0; j < LQ_CHIRAL; j++) {
        TC_UNROLL
        for (int i = 0; i < LQ_CHIRAL; i++)
            if (i != j)
                accumulate_product(
                    &product[i],
                    load_element(clover + clover_offset(TC_MAX(i, j), TC_MIN(i, j)), 0), i < j,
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

/* One column; there are no hops if `links` is NULL. Flops: 1320 for H and 504 for the clover term.
 * Reals moved for all three columns: 144 of links, or 72 if compressed; 72 of the clover term; and
 * 72 for each field, if the caches serve the other 7 reads of `in`. */
TC_INLINE void wilson_column(const wilson_terms *terms, const real *links, bool compressed,
                             size_t slot, int column, const real *const neighbour[LQ_KIND_HOPS],
                             const real *const soon[LQ_KIND_HOPS])
{
    const combination *c = &terms->result;
    const size_t site = deep_offset(slot, LQ_SPINS), start = 2 * column * LQ_TILE;
    lane_complex hops[LQ_SPINOR];
    TC_UNROLL
    for (int i = 0; i < LQ_SPINOR; i++)
        hops[i] = complex_of(lane_zero(), lane_zero());
    if (links) {
        LQ_HOP_LOOP
        for (int i = 0; i < 4; i++) { /* g_x and g_z are imaginary, g_y and g_t real */
            const int mu = i & 2, spin = i & 1, third = column * 2 * LQ_SPINOR * LQ_TILE;
            add_wilson_hops(hops, links, compressed, mu, 1, spin, neighbour, start,
                            soon[2 * i] + third);
            add_wilson_hops(hops, links, compressed, mu + 1, 0, spin, neighbour, start,
                            soon[2 * i + 1] + third);
        }
    }
    LQ_HOP_LOOP
    for (int block = 0; block < 2; block++) {
        const size_t offset = site + 2 * block * LQ_DEPTH_STRIDE;
        lane_complex sum[LQ_CHIRAL];
        TC_UNROLL
        for (int i = 0; i < LQ_CHIRAL; i++)
            sum[i] =
                complex_scaled(lane_broadcast(terms->weight[column]), hops[LQ_CHIRAL * block + i]);
        if (c->x)
            add_block(sum, c->x_weight[column], pinned(c->x + offset + start));
        if (terms->clover)
            multiply_block(sum, pinned(terms->clover + offset));
        if (c->y)
            add_block(sum, c->y_weight[column], pinned(c->y + offset + start));
        real *out = (real *)pinned(c->out + offset + start);
        TC_UNROLL
        for (int i = 0; i < LQ_CHIRAL; i++)
            store_element(out + spinor_offset(i), 0, sum[i]);
    }
}

/* Where the links of a slot start. */
TC_INLINE const real *wilson_links(const wilson_terms *terms, bool compressed, size_t slot)
{
    return terms->links + lq_tiled(slot, (compressed ? 1 : 2) * LQ_KIND_ELEMENTS, LQ_TILE);
}

#endif
