/* diis.h: extrapolation from recent Fock matrices. DIIS (Pulay, J. Comput. Chem. 3, 556, 1982)
 * takes the linear combination with the smallest commutator FD - DF. EDIIS (Kudin, Scuseria and
 * Cances, J. Chem. Phys. 116, 8255, 2002) takes the convex combination whose density has the
 * lowest energy. It is slower near the solution, but cannot diverge. All calls are collective. */
#ifndef SCF_SOLVER_DIIS_H
#define SCF_SOLVER_DIIS_H

#include "scf/linalg/algebra.h"

enum { SCF_DIIS_DEPTH = 10, SCF_EDIIS_DEPTH = 6 };

/* Start from {algebra, n, n_spins} with the rest zero. */
typedef struct {
    const scf_algebra *algebra;
    int n, n_spins; /* the order of the matrices, and how many a step has */
    int n_added, n_densities;

    /* To halve the memory, each step stores the sum of its Fock matrix, which is symmetric, and
     * its commutator, which is antisymmetric. The commutator is scaled to unit length first, so
     * that the sum does not round it away. */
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
