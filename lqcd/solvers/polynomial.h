/* polynomial.h: the polynomial preconditioner of block CG. With B = -D^2, take a cubic c(B) that
 * rises from B = -infinity to the low end of an interval, and never comes back below that value.
 * Then for every sigma > 0
 *
 *     c(B) - c(-sigma) = (B + sigma) q(B)
 *
 * is positive, with a quadratic q. So x = q(B) z solves (B + sigma) x = b if z solves the left
 * side's system, with the same residual; and the systems of all masses still differ only by shifts
 * (Jegerlehner, hep-lat/9612014, 1996). A step then does nearly the work of three, with the sums
 * and the dense algebra of one. Collective. */
#ifndef LQ_POLYNOMIAL_H
#define LQ_POLYNOMIAL_H

#include "lqcd/backend/backend.h"

enum { LQ_POLYNOMIAL_DEGREE = 3 };

/* B^degree + c[0] B^(degree - 1) + ... + c[degree - 1] */
typedef struct {
    int degree;
    double c[LQ_POLYNOMIAL_DEGREE];
} lq_polynomial;

/* Chebyshev's cubic for the upper part of the spectrum, whose end is estimated from the Krylov
 * space of b. A poor estimate only costs steps. */
lq_polynomial lq_polynomial_fit(lq_backend *backend, lq_field b);

/* c(B) - c(-sigma), and its factor q. */
lq_polynomial lq_polynomial_shifted(const lq_polynomial *c, double sigma);
lq_polynomial lq_polynomial_factor(const lq_polynomial *c, double sigma);

/* out = p(B) in, by Horner's rule. `hopped` is scratch of the other parity. */
void lq_polynomial_apply(lq_backend *backend, const lq_polynomial *p, const lq_multi_field *out,
                         const lq_multi_field *in, const lq_multi_field *hopped);

#endif
