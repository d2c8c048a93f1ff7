/* multimass.h: staggered propagators of several masses from one Krylov space per parity. */
#ifndef LQ_MULTIMASS_H
#define LQ_MULTIMASS_H

#include "lqcd/solvers/equation.h"

/* Solve (2 masses[i] + D) x[i] = b, whatever the equation's own mass, and give each true relative
 * residual. The x are double fields of zeros. Collective. */
void lq_multimass_solve(const lq_equation *equation, int n_masses, const double masses[],
                        lq_field b, const lq_field x[], double residuals[]);

/* Make by block CG the state in y[source] from which lq_multimass_solve() is
 * resumed, with little or nothing left to do. A source that is alone on its parity is left
 * out, unless `also_alone`. Collective. */
void lq_multimass_share(const lq_equation *equation, int n_masses, const double masses[],
                        int n_sources, bool also_alone, const lq_field b[],
                        const lq_field *const y[]);

#endif
