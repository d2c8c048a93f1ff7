/* lbfgs.h: direct minimisation of the energy by L-BFGS (Nocedal, Math. Comp. 35, 773, 1980),
 * for cases that DIIS does not converge, and for leaving a saddle point.
 *
 * A step rotates occupied orbitals into virtual ones. It is an antisymmetric matrix in the
 * orthonormal basis, where the commutator FD - DF is the energy's gradient. The differences of
 * the orbital energies serve as the initial Hessian. A step that raises the energy is shortened
 * by backtracking. All calls are collective. */
#ifndef SCF_SOLVER_LBFGS_H
#define SCF_SOLVER_LBFGS_H

#include "scf/solver/orbitals.h"

enum { SCF_LBFGS_MIN_DEPTH = 8, SCF_LBFGS_MAX_DEPTH = 40 };

typedef struct {
    int n;          /* the orbitals of a spin */
    int depth;      /* of the ring */
    scf_grid *grid; /* on which it lies */

    /* Steps and the changes of the gradient, in a ring. The step under way follows the newest, with
     * the gradient that it started from. */
    scf_spins steps[SCF_LBFGS_MAX_DEPTH], changes[SCF_LBFGS_MAX_DEPTH];
    double curvatures[SCF_LBFGS_MAX_DEPTH];
    int n_finished, n_kept;
    bool under_way;
    double energy; /* at the start of that step */
} scf_lbfgs;

scf_lbfgs scf_lbfgs_create(int n, scf_grid *grid);

/* Move complete orbitals, which have this Fock matrix, commutator and energy. The commutator lies
 * on the ring's grid. A rise below `noise` does not count. */
void scf_lbfgs_step(scf_lbfgs *lbfgs, scf_orbitals *orbitals, scf_spins fock, scf_spins commutator,
                    double energy, double noise);

/* From the start, at a stationary point of this energy: take `step`, from the ring's grid, as
 * the step under way. */
void scf_lbfgs_begin(scf_lbfgs *lbfgs, scf_orbitals *orbitals, scf_spins step, double energy);

/* Take the step under way in the opposite direction instead. */
void scf_lbfgs_reverse(scf_lbfgs *lbfgs, scf_orbitals *orbitals);

/* New: the step factor (virtuals^T angles occupied - its transpose). */
scf_matrix *scf_expand_angles(double factor, const scf_matrix *virtuals, const scf_matrix *angles,
                              const scf_matrix *occupied);

/* Back to the start; this frees its matrices. */
void scf_lbfgs_forget(scf_lbfgs *lbfgs);

#endif
