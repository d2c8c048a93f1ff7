/* diis.h: mixes of recent Fock matrices. Pulay's DIIS takes the one whose mixed error is least.
 * EDIIS takes, among those with no negative weight, the one whose mixed density has the least
 * energy: slower near the solution, but it cannot run away from it. All calls are collective. */
#ifndef SCF_DIIS_H
#define SCF_DIIS_H

#include "scf/linalg/algebra.h"

enum { SCF_DIIS_DEPTH = 10, SCF_EDIIS_DEPTH = 6 };

/* Start from {algebra, n, n_spins} with the rest zero. */
typedef struct {
    const scf_algebra *algebra;
    int n, n_spins; /* the order of the matrices, and how many a step has */
    int n_added, n_densities;

    /* A Fock matrix is symmetric and its error antisymmetric, so their sum holds both. The error is
     * scaled to unit length, which keeps its digits. */
    double *sums[SCF_DIIS_DEPTH][2], length[SCF_DIIS_DEPTH];
    double cosines[SCF_DIIS_DEPTH][SCF_DIIS_DEPTH]; /* between the errors */

    /* Of the last n_densities steps. traces[i][j] is tr D_i F_j. */
    double *densities[SCF_EDIIS_DEPTH][2], energies[SCF_EDIIS_DEPTH];
    double traces[SCF_EDIIS_DEPTH][SCF_EDIIS_DEPTH];
} scf_diis;

/* Remember a step, in place of the oldest. */
void scf_diis_add(scf_diis *diis, double *const fock[], double *const error[]);

/* For EDIIS: the step that was added last had this density, in the same basis, and this energy.
 * It must have followed every step since the start. */
void scf_diis_add_density(scf_diis *diis, double *const density[], double energy);

/* Write the best mix to `fock`. */
void scf_diis_mix(const scf_diis *diis, bool by_energy, double *const fock[], double *scratch);

/* Back to the start; this frees its matrices. */
void scf_diis_forget(scf_diis *diis);

#endif
