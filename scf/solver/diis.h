/* diis.h: extrapolation from recent Fock matrices or rotations. DIIS (Pulay, J. Comput. Chem. 3,
 * 556, 1982) takes the linear combination with the smallest error. EDIIS (Kudin, Scuseria and
 * Cances, J. Chem. Phys. 116, 8255, 2002) takes the convex combination whose density has the
 * lowest energy. It is slower near the solution, but cannot diverge. All calls are collective. */
#ifndef SCF_SOLVER_DIIS_H
#define SCF_SOLVER_DIIS_H

#include "scf/linalg/spins.h"

/* The length of the history: of Fock matrices, of steps, and of densities. */
enum { SCF_DIIS_DEPTH = 10, SCF_STEP_DEPTH = 8, SCF_EDIIS_DEPTH = 6 };

/* Start from zero. It serves either Fock matrices or steps. */
typedef struct {
    int n_added, n_densities;

    /* So many of the first steps came from rough Fock builds, whose errors they largely share. Only
     * their differences enter a mix. It is 0 until a better step is about to follow. */
    int n_rough;

    /* The errors are scaled to unit length. A sum is that of a Fock matrix, which is symmetric, and
     * of its error, the commutator, which is antisymmetric. */
    scf_spins sums[SCF_DIIS_DEPTH];

    /* A plain step is its own error, and then a better move was made. Rounding the two to bfloat16
     * changes a later move by a part in 500 of it, which the next step makes up for. */
    scf_buffer *errors[SCF_STEP_DEPTH][2], *moves[SCF_STEP_DEPTH][2];
    scf_grid *grid; /* of those; NULL if it serves Fock matrices */

    double length[SCF_DIIS_DEPTH];
    double cosines[SCF_DIIS_DEPTH][SCF_DIIS_DEPTH]; /* between the errors */

    /* Of the last n_densities steps. traces[i][j] is tr D_i F_j. */
    scf_spins densities[SCF_EDIIS_DEPTH];
    double energies[SCF_EDIIS_DEPTH];
    double traces[SCF_EDIIS_DEPTH][SCF_EDIIS_DEPTH];
} scf_diis;

/* Allocate the whole history of steps of this shape, on this grid. */
void scf_diis_reserve(scf_diis *diis, scf_spins like, scf_grid *grid);

/* Replace a plain step by the move to the best mix of the ends of all steps, which must be made. */
void scf_diis_improve_step(scf_diis *diis, scf_spins *step);

/* Remember a Fock matrix, in place of the oldest. */
void scf_diis_add(scf_diis *diis, scf_spins fock, scf_spins commutator);

/* For EDIIS: the step that was added last had this density, in the same basis, and this energy.
 * It must have followed every step since the start. */
void scf_diis_add_density(scf_diis *diis, scf_spins density, double energy);

/* Write the best mix of them to `fock`. */
void scf_diis_mix(const scf_diis *diis, bool by_energy, scf_spins *fock);

/* Back to the start; this frees its matrices. */
void scf_diis_forget(scf_diis *diis);

#endif
