/* gradient.h: the derivative of the energy by the positions of the nuclei. */
#ifndef SCF_SOLVER_GRADIENT_H
#define SCF_SOLVER_GRADIENT_H

#include "scf/solver/solver.h"

/* A gradient neglects what is below this times the solution's screening. Its error is first order
 * in that of the density, which is far larger still. */
#define SCF_GRADIENT_SCREENING 10

/* A new array [atom][axis] for a converged solution. Collective. */
double (*scf_gradient(const scf_backend *backend, const scf_basis *basis,
                      const scf_solution *solution, const tc_run *run))[3];

#endif
