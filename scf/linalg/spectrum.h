/* spectrum.h: what is wanted of the spectrum of a symmetric matrix, by products in the place of a
 * diagonalisation. The ranks share all their work. All calls are collective. */
#ifndef SCF_LINALG_SPECTRUM_H
#define SCF_LINALG_SPECTRUM_H

#include "scf/linalg/matrix.h"

/* The largest eigenvalue of x^T x, by the method of Lanczos, to about 10 digits. NaN if that does
 * not converge. */
double scf_largest_squared_singular_value(const scf_matrix *x);

#endif
