/* iteration.h: the state of an SCF under way, and the steps of an iteration. solver.c advances it,
 * checkpoint.c keeps it, and plan.c counts its cost. All calls are collective. */
#ifndef SCF_SOLVER_ITERATION_H
#define SCF_SOLVER_ITERATION_H

#include "scf/solver/convergence.h"
#include "scf/solver/davidson.h"
#include "scf/solver/lbfgs.h"
#include "scf/solver/rotations.h"
#include "scf/solver/solver.h"

/* There are n Cartesian AOs, and m orthonormal combinations of the AOs. */
typedef struct {
    scf_grid *grid, *histories; /* the second holds those of DIIS, L-BFGS and Davidson's method */
    int n, m, n_spins;
    const int *n_occupied;
    double occupancy; /* of an orbital */
    scf_fock fock;
    scf_convergence convergence;
    scf_rotations rotations;
    scf_diis diis; /* of Fock matrices */
    scf_lbfgs lbfgs;
    scf_davidson davidson; /* of a test of stability under way */
    double seconds;        /* that this run's iterations took */
    int n_timed;

    scf_spins x;        /* [m][n]: each spin's orthonormal functions */
    bool x_is_orbitals; /* those of an early Fock matrix, the occupied first */
    scf_orbitals orbitals;
    bool canonical; /* they are all eigenvectors of the present Fock matrices */

    /* Either kind of orbital gives the density. An iteration works from the occupied ones, or, once
     * the functions are orbitals, from the virtual ones if that is cheaper. */
    bool prefers_virtuals, by_virtuals;

    /* U F (1 - U^T U), for the orbitals U of that kind. But for its sign, it is the commutator,
     * seen from those orbitals: U (D F - F D) over the occupancy. */
    scf_spins residual;
} scf_iteration;

/* It takes over x, and has neither orbitals nor a Fock matrix yet. `smallest_overlap` is the
 * smallest eigenvalue that is kept. */
scf_iteration scf_iteration_create(scf_matrix *x, const scf_solver_options *options,
                                   double smallest_overlap);
void scf_iteration_free(scf_iteration *it);

/* Make the orbitals those functions that come first and last, as after a diagonalisation. */
void scf_occupy_functions(scf_iteration *it);

/* Bring the Fock matrices up to the orbitals, as scf_fock_update(). */
const char *scf_build_fock(scf_iteration *it, double error);

/* Then set the residuals. Returns the largest element of the commutators in that form. */
double scf_form_residuals(scf_iteration *it);

/* New matrices over the orthonormal functions: each spin's Fock matrix, and its F D - D F. */
scf_spins scf_orthonormal_fock(const scf_iteration *it);
scf_spins scf_commutators(const scf_iteration *it);

/* The eigenvectors of the present Fock matrices, one a row. Sets the orbitals' energies to their
 * eigenvalues. */
scf_spins scf_eigenvectors(scf_iteration *it);

/* Take over those as the orbitals. */
void scf_set_canonical_orbitals(scf_iteration *it, scf_spins eigenvectors);

/* Make the eigenvectors of the present Fock matrices the orthonormal functions, by one
 * diagonalisation for both spins. With `occupy`, the lowest become the occupied orbitals, which is
 * Roothaan's step. */
void scf_change_to_eigenvectors(scf_iteration *it, bool occupy);

/* Make the complete orbitals the orthonormal functions, so that rotations can start from them. */
void scf_change_to_orbitals(scf_iteration *it);

/* Find the missing kind of orbitals, if there is one. */
void scf_complete_orbitals(scf_iteration *it);

/* Take a step of rotations.h. Returns false, with the orbitals as they were, if it does not fit:
 * if it is too long, or if it is the first and a gap is below `min_gap`. */
bool scf_rotate_orbitals(scf_iteration *it, double min_gap);

/* A checkpoint holds all that the next iteration needs, so a resumed run takes the same steps. */
void scf_checkpoint_write(scf_iteration *it, scf_solution *solution);

/* Reading takes two steps, since the first gives the sizes: it returns the first spin's `x`.
 * Another back end might have chosen other functions, and all else is in terms of them. */
scf_matrix *scf_checkpoint_read_functions(tc_hdf5 *store, scf_grid *grid, const scf_basis *basis,
                                          scf_solution *solution);
void scf_checkpoint_read(tc_hdf5 *store, scf_iteration *it, scf_solution *solution);

#endif
