/* rotations.h: the ordinary step of the SCF. The orbitals of one diagonalisation are its
 * orthonormal functions, and the occupied space is that of the first `occupied` functions + Z times
 * the others (Thouless, Nucl. Phys. 21, 225, 1960). A step changes Z by the occupied-virtual block
 * of the Fock matrix over the gaps between the orbital energies, which is what a diagonalisation
 * would do to first order, and DIIS extrapolates Z. Every product has a side of the occupied
 * orbitals' number. All calls are collective. */
#ifndef SCF_SOLVER_ROTATIONS_H
#define SCF_SOLVER_ROTATIONS_H

#include "scf/solver/diis.h"
#include "scf/solver/orbitals.h"

/* Start from zero. */
typedef struct {
    scf_spins angles;       /* Z, [occupied][virtual] */
    scf_spins normaliser;   /* [occupied][occupied]: makes the rows above orthonormal */
    scf_spins inverse_gaps; /* like Z */
    scf_spins identity;     /* like the normaliser */
    scf_diis diis;
} scf_rotations;

/* Whether every occupied orbital lies well below every virtual one. */
bool scf_rotations_fit(const scf_orbitals *orbitals);

/* Start from Z = 0, and allocate all that the steps keep: the history on `histories`. */
void scf_rotations_begin(scf_rotations *r, const scf_orbitals *orbitals, scf_grid *histories);

/* Move the occupied orbitals, which have this residual (iteration.h). Returns false, and leaves
 * them, if the step is too long for first order. */
bool scf_rotations_step(scf_rotations *r, scf_spins *occupied, scf_spins residual);

/* Back to the start; this frees its matrices. */
void scf_rotations_forget(scf_rotations *r);

/* Make each spin's rows orthonormal. Returns false, and leaves them, if they are far from it. */
bool scf_orthonormalise_rows(scf_spins *rows);

#endif
