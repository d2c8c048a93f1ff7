/* solver.h: the self-consistent field, restricted for a closed shell and else unrestricted. */
#ifndef SCF_SOLVER_H
#define SCF_SOLVER_H

#include "scf/fock.h"

typedef struct {
    int n_occupied[2]; /* alpha and beta */
    long max_iterations;
    double tolerance;      /* of the largest element of the orthonormal commutator */
    double screening;      /* 0 to choose it from the tolerance and the overlap matrix */
    double overlap_cutoff; /* eigenvectors of the overlap below this are dropped */
    char *guess;           /* the file of an earlier run, or NULL */
    bool first_build;      /* stop after the Fock matrix of the guess, built in full */
    bool profile;          /* time one more full build at the end */
    long planned_ranks;    /* for that profile, or 0 */
} scf_goal;

/* Host matrices over the working functions, the same on every rank. */
typedef struct {
    bool converged;
    int iterations, n_full_builds;
    int fallback_from; /* the iteration after which plain DIIS was given up, or 0 */
    int n_spins, n_orbitals, n_occupied[2];
    double energy, commutator, screening; /* the energy includes the repulsion of the nuclei */
    double smallest_overlap, smallest_kept_overlap;

    /* By channel (fock.h). `fock` and the energy belong to `density`. */
    double *operators[SCF_OPERATORS], *density[2], *fock[2];

    /* By spin. The orbitals, one a row, diagonalise its Fock matrix. */
    double *orbitals[2], *orbital_energies[2];
} scf_solution;

/* The screening of a basis whose least kept overlap eigenvalue is this. */
double scf_screening(const scf_goal *goal, double smallest_overlap);

/* Iterate from the guess, printing a line per iteration. Both are collective. */
scf_solution scf_solve(const scf_basis *basis, const scf_goal *goal, const tc_run *run);
void scf_solution_free(scf_solution *solution);

#endif
