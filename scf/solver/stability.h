/* stability.h: internal stability analysis (Seeger and Pople, J. Chem. Phys. 66, 3045, 1977). A
 * stationary point is a minimum among the real orbitals of its kind, restricted or unrestricted,
 * if the orbital Hessian A + B has no negative eigenvalue. A product with the Hessian costs one
 * Fock build. All calls are collective. */
#ifndef SCF_SOLVER_STABILITY_H
#define SCF_SOLVER_STABILITY_H

#include "scf/solver/iteration.h"

/* Whether a solution that is about to converge will probably be tested. */
bool scf_stability_is_likely(const scf_iteration *it, const scf_molecule *molecule,
                             const scf_solver_options *options, const scf_solution *solution);

/* Whether the solution is converged, and still to be tested. */
bool scf_stability_is_due(const scf_iteration *it, const scf_molecule *molecule,
                          const scf_solver_options *options, const scf_solution *solution);

/* Set the verdict on converged, complete orbitals; if they are unstable or flat, return a new step
 * (lbfgs.h) that is to be followed. It goes on from it->davidson, and may write checkpoints; at
 * once if `moved`. */
scf_spins scf_test_stability(scf_iteration *it, double tolerance, bool moved,
                             scf_solution *solution);

#endif
