/* iteration.h: the state of an SCF under way, which solver.c advances and checkpoint.c keeps. */
#ifndef SCF_SOLVER_ITERATION_H
#define SCF_SOLVER_ITERATION_H

#include "scf/solver/convergence.h"
#include "scf/solver/davidson.h"
#include "scf/solver/diis.h"
#include "scf/solver/lbfgs.h"
#include "scf/solver/solver.h"

/* There are n Cartesian AOs, and m orthonormal combinations of the AOs. */
typedef struct {
    const scf_algebra *algebra;
    int n, m, n_spins;
    const int *n_occupied;
    double occupancy; /* of an orbital */
    scf_fock fock;
    scf_convergence convergence;
    scf_diis diis;
    scf_lbfgs lbfgs;
    scf_davidson davidson; /* of a test of stability under way */
    double seconds;        /* that this run's iterations took */
    int n_timed;
    double *mo_energy[2]; /* [m], from the last diagonalisation */

    /* In the back end's memory. */
    double *x;          /* [m][n]: the orthonormal functions */
    double *vectors[2]; /* [m][m]: each spin's orbitals in terms of them */
    double *f[2];       /* [m][m]: its orthonormal Fock matrix */
    double *work[2];    /* [n][n]: the densities of the channels; later each spin's F D - D F */
    double *scratch;    /* [n][n] */
} scf_iteration;

/* A checkpoint holds all that the next iteration needs, so a resumed run takes the same steps.
 * `f`, `work` and `scratch` are not kept. These calls are collective. */
void scf_checkpoint_write(scf_iteration *it, scf_solution *solution);

/* Reading takes two steps, since the first gives the sizes: it returns `x` as a new host matrix.
 * Another back end might have chosen other functions, and all else is in terms of them. */
double *scf_checkpoint_read_functions(tc_hdf5 *store, const scf_basis *basis,
                                      scf_solution *solution);
void scf_checkpoint_read(tc_hdf5 *store, scf_iteration *it, scf_solution *solution);

#endif
