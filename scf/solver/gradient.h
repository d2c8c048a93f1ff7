/* gradient.h: the derivative of the energy by the positions of the nuclei. */
#ifndef SCF_GRADIENT_H
#define SCF_GRADIENT_H

#include "scf/solver/solver.h"

/* A gradient neglects what is below this times the solution's screening. Its error is first order
 * in that of the density, which is far larger still. */
#define SCF_GRADIENT_SCREENING 10

/* A new array [atom][axis] for a converged solution. Collective. */
double (*scf_gradient(const scf_backend *backend, const scf_basis *basis,
                      const scf_solution *solution, const tc_run *run))[3];

/* slopes[op][axis] = the sum over the block of shells a and b of matrices[op] times the operator's
 * derivative by the centre of a. Operators whose matrix is NULL get 0. */
void scf_one_electron_slopes(scf_one_electron *integrals, const scf_molecule *nuclei,
                             const scf_basis *basis, const scf_shell *a, const scf_shell *b,
                             const double *const matrices[SCF_OPERATORS],
                             double slopes[SCF_OPERATORS][3]);

#endif
