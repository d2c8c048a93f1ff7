/* correlator.h: pseudoscalar correlators and their effective masses. */
#ifndef LQ_CORRELATOR_H
#define LQ_CORRELATOR_H

#include "lqcd/lattice/colour_matrix.h"
#include "lqcd/lattice/lattice.h"

/* correlator[t] = Re tr(a b^dagger), summed over the slice that lies t after slice `t0`. The
 * propagators have `spins` matrices per site. Collective. */
void lq_correlate(const lq_lattice *lattice, int spins, int t0, const lq_matrix a[],
                  const lq_matrix b[], double correlator[]);

/* For t < nt / 2, the m for which cosh m(t - nt/2) falls from t to t + 1 as the folded correlator
 * does; NaN if there is none. */
double lq_effective_mass(const double correlator[], int nt, int t);

#endif
