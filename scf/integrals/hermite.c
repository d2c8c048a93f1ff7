#include "scf/integrals/hermite.h"

#include <math.h>

/* Multiply an expansion of this degree by x - X, where `offset` is P - X. */
static void raise_power(const double from[], int degree, double offset, double half_inverse,
                        double to[])
{
    for (int t = 0; t <= degree + 1; t++)
        to[t] = (t > 0 ? half_inverse * from[t - 1] : 0) + (t <= degree ? offset * from[t] : 0) +
                (t < degree ? (t + 1) * from[t + 1] : 0);
}

void scf_expand_product(double alpha, double beta, const double separation[3], int l_a, int l_b,
                        scf_product *product)
{
    const double inverse = 1 / (alpha + beta);
    double r2 = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double from_a = beta * inverse * separation[axis];
        const double from_b = -alpha * inverse * separation[axis];
        double(*e)[SCF_HERMITE_L + 1][2 * SCF_HERMITE_L + 1] = product->e[axis];
        e[0][0][0] = 1;
        for (int i = 0; i <= l_a; i++) {
            if (i > 0)
                raise_power(e[i - 1][0], i - 1, from_a, inverse / 2, e[i][0]);
            for (int j = 1; j <= l_b; j++)
                raise_power(e[i][j - 1], i + j - 1, from_b, inverse / 2, e[i][j]);
        }
        product->from_a[axis] = from_a;
        r2 += separation[axis] * separation[axis];
    }
    product->exponent = alpha + beta;
    product->decay = exp(-alpha * beta * inverse * r2);
}
