/* hermite.h: the product of two Cartesian Gaussians as a sum of Hermite Gaussians about their
 * common centre P, for the optimised back ends. */
#ifndef SCF_INTEGRALS_HERMITE_H
#define SCF_INTEGRALS_HERMITE_H

#include "scf/basis/monomials.h"

/* The kinetic energy differentiates each function once, and its gradient once more. */
enum { SCF_HERMITE_L = SCF_MAX_L + 2 };

typedef struct {
    double exponent;  /* p = alpha + beta */
    double from_a[3]; /* P - A */
    double decay;     /* exp(-alpha beta |A - B|^2 / p), which `e` leaves out */
    double e[3][SCF_HERMITE_L + 1][SCF_HERMITE_L + 1][2 * SCF_HERMITE_L + 1]; /* [axis][i][j][t] */
} scf_product;

/* Expand the powers i <= l_a and j <= l_b; only the elements t <= i + j are set.
 * `separation` is B - A. */
void scf_expand_product(double alpha, double beta, const double separation[3], int l_a, int l_b,
                        scf_product *product);

static inline double scf_product_term(const scf_product *product, scf_monomial a, scf_monomial b,
                                      scf_monomial hermite)
{
    double term = 1;
    for (int axis = 0; axis < 3; axis++)
        term *= product->e[axis][a.power[axis]][b.power[axis]][hermite.power[axis]];
    return term;
}

#endif
