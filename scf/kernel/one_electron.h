/* one_electron.h: overlap, kinetic energy, position and nuclear attraction from the Hermite
 * expansion of a product of two primitives. The lanes run over the nuclei. In double precision. */
#ifndef SCF_KERNEL_ONE_ELECTRON_H
#define SCF_KERNEL_ONE_ELECTRON_H

#include "scf/integrals/hermite.h"
#include "scf/kernel/steps.h"

/* sum[h] += -Z sqrt(p) R_h, for a constant order. `distance` comes as the nuclei's positions. */
SCF_INLINE void scf_add_nuclei(int order, const double *boys, const scf_product *product,
                               const double centre_a[3], lane charge, lane distance[3], lane sum[])
{
    lane seeds[2 * SCF_MAX_L + 1], r[SCF_UP_TO_DEGREE(SCF_LAST_WRITTEN_ORDER)];
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++)
        distance[axis] = (centre_a[axis] - distance[axis]) + product->from_a[axis];
    scf_coulomb_seeds(order, true, boys, lane_broadcast(1 / product->exponent), distance, -charge,
                      seeds);
    scf_coulomb_step(order, seeds, distance, r);
    TC_UNROLL
    for (int h = 0; h < SCF_UP_TO_DEGREE(order); h++)
        sum[h] += r[h];
}

SCF_INLINE double scf_attraction(const scf_product *product, scf_monomial a, scf_monomial b,
                                 const double potential[])
{
    double sum = 0;
    for (int t = 0; t <= a.power[0] + b.power[0]; t++)
        for (int u = 0; u <= a.power[1] + b.power[1]; u++)
            for (int v = 0; v <= a.power[2] + b.power[2]; v++) {
                const scf_monomial h = {{t, u, v}};
                sum += scf_product_term(product, a, b, h) * potential[scf_monomial_index(h)];
            }
    return sum * M_2_SQRTPI;
}

/* Half the overlap of the two derivatives along an axis. */
SCF_INLINE double scf_kinetic(const scf_product *product, int axis, int i, int j, double alpha,
                              double beta)
{
    double sum = 4 * alpha * beta * product->e[axis][i + 1][j + 1][0];
    if (i > 0)
        sum -= 2 * beta * i * product->e[axis][i - 1][j + 1][0];
    if (j > 0)
        sum -= 2 * alpha * j * product->e[axis][i + 1][j - 1][0];
    if (i > 0 && j > 0)
        sum += i * j * product->e[axis][i - 1][j - 1][0];
    return sum / 2;
}

/* The integrals between the functions i and j of two primitives, whose product is expanded one
 * degree higher. `potential` is the sum over all nuclei, or NULL if there are none. */
SCF_INLINE void scf_primitive_integrals(const scf_shell *a, int on_a, int i, const scf_shell *b,
                                        int on_b, int j, const scf_product *product,
                                        const double potential[], double integrals[SCF_OPERATORS])
{
    const double width = M_PI / product->exponent;
    const double factor =
        a->coefficients[on_a] * b->coefficients[on_b] * product->decay * width * sqrt(width);
    const scf_monomial m = scf_component(a->l, i), n = scf_component(b->l, j);
    double s[3];
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++)
        s[axis] = product->e[axis][m.power[axis]][n.power[axis]][0];
    integrals[SCF_OVERLAP] = factor * s[0] * s[1] * s[2];
    integrals[SCF_CORE] = potential ? factor * scf_attraction(product, m, n, potential) : 0;
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const double across = factor * s[(axis + 1) % 3] * s[(axis + 2) % 3];
        const double from_a = product->e[axis][m.power[axis] + 1][n.power[axis]][0];
        integrals[SCF_POSITION + axis] = across * (from_a + a->centre[axis] * s[axis]);
        integrals[SCF_CORE] += across * scf_kinetic(product, axis, m.power[axis], n.power[axis],
                                                    a->exponents[on_a], b->exponents[on_b]);
    }
}

#endif
