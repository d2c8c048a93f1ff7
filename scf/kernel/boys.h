/* boys.h: the Boys function F_n(T), the integral of u^2n exp(-T u^2) from 0 to 1. */
#ifndef SCF_KERNEL_BOYS_H
#define SCF_KERNEL_BOYS_H

#include "scf/integrals/boys_table.h"
#include "scf/kernel/rows.h"

/* f[n] = F_n(t) for n <= order, where 0 <= t <= SCF_BOYS_LIMIT. */
SCF_INLINE void scf_boys(int order, const real *table, lane t, lane f[])
{
    enum { COLUMNS = SCF_BOYS_COLUMNS(TC_REAL_BITS), STEPS = SCF_BOYS_STEPS(TC_REAL_BITS) };
    const double series[] = {1,       1,        1. / 2,   1. / 6,
                             1. / 24, 1. / 120, 1. / 720, 1. / 5040}; /* exp */
    const lane_int row = lane_truncate(t * (real)STEPS + (real)0.5);
    const lane x = lane_from_int(row) * (real)(1.0 / STEPS) - t;
    lane column[COLUMNS];
    scf_load_table_rows(table + order * SCF_BOYS_ROWS(TC_REAL_BITS) * COLUMNS, row * (int)COLUMNS,
                        COLUMNS, column);

    lane top = column[COLUMNS - 2], growth = lane_broadcast((real)series[COLUMNS - 1]);
    TC_UNROLL
    for (int k = COLUMNS - 3; k >= 0; k--)
        top = top * x + column[k];
    TC_UNROLL
    for (int k = COLUMNS - 2; k >= 0; k--)
        growth = growth * x + (real)series[k];
    const lane decay = column[COLUMNS - 1] * growth, twice_t = t + t;

    f[order] = top;
    TC_UNROLL
    for (int n = order; n > 0; n--)
        f[n - 1] = (twice_t * f[n] + decay) * (real)(1.0 / (2 * n - 1));
}

/* The starting values of the Hermite recurrence, for two Gaussian charges a distance R apart
 * whose inverse exponents add up to 1 / alpha: g[n] = scale sqrt(alpha) (-2 alpha)^n F_n(alpha
 * R^2). Beyond the limit of the Boys table the charges act as points, and g no longer depends on
 * alpha. There alpha is lowered until the argument is at the limit, so near and far charges need
 * no branch. With `shortcut`, a vector whose lanes are all far skips the table. */
SCF_INLINE void scf_coulomb_seeds(int order, bool shortcut, const real *table, lane inverse_alpha,
                                  const lane distance[3], lane scale, lane g[])
{
    const lane r2 =
        distance[0] * distance[0] + distance[1] * distance[1] + distance[2] * distance[2];
    const real inverse_limit = (real)(1.0 / SCF_BOYS_LIMIT(TC_REAL_BITS, order));
    if (shortcut && !lane_any(r2 * inverse_limit < inverse_alpha)) {
        const lane inverse_r = lane_rsqrt(r2), inverse_r2 = inverse_r * inverse_r;
        g[0] = scale * (real)(1 / M_2_SQRTPI) * inverse_r;
        TC_UNROLL
        for (int n = 1; n <= order; n++)
            g[n] = g[n - 1] * (inverse_r2 * (real)(1 - 2 * n));
        return;
    }
    const lane root = lane_rsqrt(lane_max(inverse_alpha, r2 * inverse_limit));
    const lane alpha = root * root, step = (real)-2 * alpha;
    scf_boys(order, table, alpha * r2, g);
    lane factor = scale * root;
    TC_UNROLL
    for (int n = 0; n <= order; n++) {
        g[n] *= factor;
        factor *= step;
    }
}

#endif
