/* davidson.h: Davidson's method (J. Comput. Phys. 17, 87, 1975), with thick restarts and
 * locking, for the lowest eigenvalues of a symmetric operator. The caller makes the trial vectors
 * and applies the operator. All calls are collective. */
#ifndef SCF_SOLVER_DAVIDSON_H
#define SCF_SOLVER_DAVIDSON_H

#include "scf/linalg/spins.h"

enum { SCF_DAVIDSON_DEPTH = 20, SCF_DAVIDSON_MAX_LOCKED = 6 };

/* Start from zero. */
typedef struct {
    int count, n_added; /* those in the subspace, and all since the start */
    int n_locked;       /* the first vectors, which the search leaves as they are */
    scf_spins trials[SCF_DAVIDSON_DEPTH], products[SCF_DAVIDSON_DEPTH]; /* the first orthonormal */
    double projected[SCF_DAVIDSON_DEPTH][SCF_DAVIDSON_DEPTH];
} scf_davidson;

/* Make a vector orthonormal to the subspace. Returns false if nothing of it is left. */
bool scf_davidson_orthonormalise(const scf_davidson *davidson, scf_spins *trial);

/* Add such a vector and the operator's product with it; both are no longer the caller's. */
void scf_davidson_add(scf_davidson *davidson, scf_spins trial, scf_spins product);

/* The lowest Ritz value beside the locked vectors. Sets its residual, and the norm of that. */
double scf_davidson_lowest(const scf_davidson *davidson, scf_spins *residual, double *norm);

/* Lock its vector, and drop all that are not locked. Returns false if there is no room for that. */
bool scf_davidson_lock(scf_davidson *davidson);

/* The lowest Ritz value of the whole subspace. Adds the `count` lowest vectors to `sum`. */
double scf_davidson_sum_lowest(const scf_davidson *davidson, int count, scf_spins *sum);

/* Back to the start; this frees its vectors. */
void scf_davidson_forget(scf_davidson *davidson);

#endif
