/* rhf.h: the self-consistent field of a closed shell. */
#ifndef SCF_RHF_H
#define SCF_RHF_H

#include "scf/backend.h"

typedef struct {
    int n_occupied;
    long max_iterations;
    double tolerance;      /* of the largest element of the orthonormal commutator */
    double screening;      /* 0 to choose it from the tolerance and the overlap matrix */
    double overlap_cutoff; /* eigenvectors of the overlap below this are dropped */
} scf_goal;

/* All in host memory, and the same on every rank. */
typedef struct {
    bool converged;
    int iterations, n_orbitals, n_occupied;
    double energy, commutator, screening; /* the energy includes the repulsion of the nuclei */
    double smallest_overlap, smallest_kept_overlap;

    /* Over the working functions. `fock` and the energy belong to `density`. */
    double *operators[SCF_OPERATORS], *density, *fock;

    /* Over the user's functions. The orbitals, one a row, diagonalise `fock`. */
    double *user_overlap, *user_density, *orbitals, *orbital_energies;
} scf_solution;

/* Iterate from the atomic guess, printing a line per iteration. Collective. */
scf_solution scf_solve_rhf(const scf_basis *basis, const scf_goal *goal, const tc_run *run);
void scf_solution_free(scf_solution *solution);

#endif
