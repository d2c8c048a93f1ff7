/* lbfgs.h: direct minimisation of the energy, for cases in which no mix of Fock matrices settles.
 *
 * A step turns occupied orbitals towards empty ones. It is an antisymmetric matrix over the
 * orthonormal functions, and the commutator is the energy's gradient in the same terms. L-BFGS
 * chooses the step, with the gaps between the levels as its first Hessian. A step that raises the
 * energy is partly taken back. All calls are collective. */
#ifndef SCF_LBFGS_H
#define SCF_LBFGS_H

#include "scf/linalg/algebra.h"

enum { SCF_DESCENT_SHALLOWEST = 8, SCF_DESCENT_DEEPEST = 40 };

typedef struct {
    const scf_algebra *algebra;
    int n, n_spins;
    const int *n_occupied;
    int depth; /* of the ring */

    /* Steps and the changes of the gradient, in a ring. The step under way follows the newest, with
     * the gradient that it started from. */
    double *steps[SCF_DESCENT_DEEPEST][2], *changes[SCF_DESCENT_DEEPEST][2];
    double curvatures[SCF_DESCENT_DEEPEST];
    int n_finished, n_kept;
    bool under_way;
    double energy; /* at the start of that step */
} scf_descent;

scf_descent scf_descent_create(const scf_algebra *algebra, int n, int n_spins,
                               const int n_occupied[]);

/* Move the orbitals (one a row, the occupied first), which have this Fock matrix, commutator and
 * energy. A rise below `noise` does not count. Overwrites `fock`, `commutator` and `scratch`. */
void scf_descend(scf_descent *descent, double *const orbitals[], double *const fock[],
                 double *const commutator[], double energy, double noise, double *scratch);

/* From the start, at a stationary point of this energy: take `step` as the step under way.
 * It is overwritten. */
void scf_descent_begin(scf_descent *descent, double *const orbitals[], double *const step[],
                       double energy, double *scratch);

/* Take the step under way in the opposite direction instead. */
void scf_descent_reverse(scf_descent *descent, double *const orbitals[], double *const work[],
                         double *scratch);

/* Back to the start; this frees its matrices. */
void scf_descent_forget(scf_descent *descent);

#endif
