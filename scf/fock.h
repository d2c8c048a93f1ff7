/* fock.h: the Fock matrix and energy of a density that changes from one iteration to the next.
 *
 * A build adds the two-electron matrix of the density's change, which screening makes cheap. While
 * the SCF is far from converged the builds are rough. Then one full build at the user's screening
 * removes their errors, and later ones keep those of the increments from piling up. */
#ifndef SCF_FOCK_H
#define SCF_FOCK_H

#include "scf/backend.h"

typedef struct {
    const scf_backend *backend;
    void *engine;
    int n;
    double screening, rough_screening;
    bool mixed, rough;
    int n_increments; /* since the last full build */

    /* In the back end's memory. */
    double *core, *density, *matrix, *change, *increment;
    double energy; /* of the electrons, for `density` */
} scf_fock;

/* `core` is a host matrix. `smallest_overlap`, the least eigenvalue that is kept, says how much the
 * orthonormal basis magnifies errors. */
scf_fock scf_fock_create(const scf_backend *backend, const scf_basis *basis, const tc_run *run,
                         const double *core, double screening, double smallest_overlap);
void scf_fock_free(scf_fock *fock);

/* Bring everything up to a new density. `error` is the last commutator, the same on all ranks.
 * Returns a word for the kind of build. Collective. */
const char *scf_fock_update(scf_fock *fock, const double *density, double error);

#endif
