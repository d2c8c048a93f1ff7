/* rotations.h: the ordinary step of the SCF. The orbitals of one diagonalisation are its
 * orthonormal functions, and the occupied space is that of the first `occupied` functions + Z times
 * the others (Thouless, Nucl. Phys. 21, 225, 1960). A step changes Z by the occupied-virtual block
 * of the Fock matrix over the gaps between the orbital energies, which is what a diagonalisation
 * would do to first order, and DIIS extrapolates Z. The same holds with the two kinds
 * exchanged, so the steps may move the virtual orbitals if those are fewer. Every product has a
 * side of the moved orbitals' number. All calls are collective. */
#ifndef SCF_SOLVER_ROTATIONS_H
#define SCF_SOLVER_ROTATIONS_H

#include "scf/solver/diis.h"
#include "scf/solver/orbitals.h"

/* Start from zero. */
typedef struct {
    bool moves_virtuals;
    scf_spins angles;            /* Z, [moved][other] */
    scf_buffer *inverse_gaps[2]; /* like Z, in bfloat16 */
    scf_diis diis;
} scf_rotations;

/* Start from Z = 0, for the only kind that the orbitals have, and allocate all that the steps keep:
 * the history on `histories`. */
void scf_rotations_begin(scf_rotations *r, scf_orbitals *orbitals, scf_grid *histories);

/* Move those orbitals, which have this residual (iteration.h). Returns false, and leaves them, if
 * the step is too long for first order. */
bool scf_rotations_step(scf_rotations *r, scf_spins *moved, scf_spins residual);

/* Back to the start; this frees its matrices. */
void scf_rotations_forget(scf_rotations *r);

/* Make each spin's rows orthonormal. Returns false, and leaves them, if an element of their overlap
 * is further than `max_error` from that, or if they are dependent. */
bool scf_orthonormalise_rows(scf_spins *rows, double max_error);

#endif
