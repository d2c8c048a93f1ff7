/* lbfgs.h: direct minimisation of the energy by L-BFGS (Nocedal, Math. Comp. 35, 773, 1980),
 * for cases that DIIS does not converge, and for leaving a saddle point.
 *
 * A step rotates occupied orbitals into virtual ones. It is an antisymmetric matrix in the
 * orthonormal basis, where the commutator FD - DF is the energy's gradient. The differences of
 * the orbital energies serve as the initial Hessian. A step that raises the energy is shortened
 * by backtracking. All calls are collective. */
#ifndef SCF_SOLVER_LBFGS_H
#define SCF_SOLVER_LBFGS_H

#include "scf/linalg/algebra.h"

enum { SCF_LBFGS_MIN_DEPTH = 8, SCF_LBFGS_MAX_DEPTH = 40 };

typedef struct {
    const scf_algebra *algebra;
    int n, n_spins;
    const int *n_occupied;
    int depth; /* of the ring */

    /* Steps and the changes of the gradient, in a ring. The step under way follows the newest, with
     * the gradient that it started from. */
    double *steps[SCF_LBFGS_MAX_DEPTH][2], *changes[SCF_LBFGS_MAX_DEPTH][2];
    double curvatures[SCF_LBFGS_MAX_DEPTH];
    int n_finished, n_kept;
    bool under_way;
    double energy; /* at the start of that step */
} scf_lbfgs;

scf_lbfgs scf_lbfgs_create(const scf_algebra *algebra, int n, int n_spins, const int n_occupied[]);

/* Move the orbitals (one a row, the occupied first), which have this Fock matrix, commutator and
 * energy. A rise below `noise` does not count. Overwrites `fock`, `commutator` and `scratch`. */
void scf_lbfgs_step(scf_lbfgs *lbfgs, double *const orbitals[], double *const fock[],
                    double *const commutator[], double energy, double noise, double *scratch);

/* From the start, at a stationary point of this energy: take `step` as the step under way.
 * It is overwritten. */
void scf_lbfgs_begin(scf_lbfgs *lbfgs, double *const orbitals[], double *const step[],
                     double energy, double *scratch);

/* Take the step under way in the opposite direction instead. */
void scf_lbfgs_reverse(scf_lbfgs *lbfgs, double *const orbitals[], double *const work[],
                       double *scratch);

/* Back to the start; this frees its matrices. */
void scf_lbfgs_forget(scf_lbfgs *lbfgs);

#endif
