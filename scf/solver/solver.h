/* solver.h: the self-consistent field, restricted or unrestricted. */
#ifndef SCF_SOLVER_SOLVER_H
#define SCF_SOLVER_SOLVER_H

#include "scf/solver/fock.h"

/* When to test internal stability. `auto` spares a closed shell that shows no sign of risk. */
typedef enum { SCF_STABILITY_AUTO, SCF_STABILITY_ON, SCF_STABILITY_OFF } scf_stability_choice;

typedef struct {
    int n_occupied[2]; /* alpha and beta */
    int n_spins;       /* 1 for a restricted calculation */
    long max_iterations;
    double tolerance;      /* of the largest element of the orthonormal commutator */
    double screening;      /* 0 to choose it from the tolerance and the overlap matrix */
    double overlap_cutoff; /* eigenvectors of the overlap below this are dropped */
    char *guess;           /* the file of another run, or NULL */
    bool first_build;      /* stop after the Fock matrix of the guess, built in full */
    bool profile;          /* time one more full build at the end */
    long planned_ranks;    /* for that profile, or 0 */
    tc_hdf5 *resumed;      /* a checkpoint to go on from, which the solver closes; or NULL */
    bool more_follows;     /* so the converged state is worth a checkpoint */
    scf_stability_choice stability;
} scf_solver_options;

typedef enum { SCF_UNTESTED, SCF_STABLE, SCF_UNSTABLE, SCF_UNDECIDED, SCF_FLAT } scf_verdict;

typedef struct {
    scf_verdict verdict; /* on the present orbitals */
    double eigenvalue;   /* the lowest of their Hessian, if it was tested */
    int n_followed, n_products;
    double first_energy; /* at the first stationary point, if an instability was followed */
    double flat_energy;  /* the electrons', at the last step along flat modes; at first infinite */
    double guess_gap;    /* between the HOMO and LUMO of the SAD guess; NaN without one */
} scf_stability;

/* The matrices are over the Cartesian AOs, and lie on the back end's grid. */
typedef struct {
    bool converged;
    int iterations, n_full_builds;
    int fallback_from; /* the iteration after which plain DIIS was given up, or 0 */
    bool recontracted;
    int n_spins, n_orbitals, n_occupied[2];
    double energy, commutator, screening; /* the energy includes the repulsion of the nuclei */
    double smallest_overlap, smallest_kept_overlap;
    double seconds_per_iteration; /* the mean of those that this run made */
    double matrix_bytes;          /* that this rank held in the last of them */
    scf_stability stability;

    /* By channel (fock.h). `fock` and the energy belong to `density`. */
    scf_spins density, fock;

    /* Only the overlap is kept; --verify makes the others again. */
    scf_matrix *operators[SCF_OPERATORS];
    double mean_position[3]; /* summed over the electrons */

    /* By spin. The orbitals, one a row, diagonalise its Fock matrix. */
    scf_spins orbitals;
    double *orbital_energies[2];
} scf_solution;

const scf_backend *scf_backend_of(const tc_run *run);

/* As tc_checkpoint_resume(), for a run in this basis, which is not yet recontracted. */
tc_hdf5 *scf_checkpoint_resume(const scf_basis *basis);

/* Whether a run that goes on from this checkpoint, or from NULL, recontracts its basis. */
bool scf_checkpoint_recontracts(tc_hdf5 *store);

/* Iterate from the guess, printing a line per iteration. Both are collective. */
scf_solution scf_solve(const scf_basis *basis, const scf_solver_options *options,
                       const tc_run *run);
void scf_solution_free(scf_solution *solution);

#endif
