/* davidson.h: Davidson's method (J. Comput. Phys. 17, 87, 1975), with thick restarts, for the
 * lowest eigenvalue of a symmetric operator. The caller makes the trial vectors and applies the
 * operator. A vector is padded with zeros to a square matrix, so that the back end's algebra can
 * hold it. All calls are collective. */
#ifndef SCF_SOLVER_DAVIDSON_H
#define SCF_SOLVER_DAVIDSON_H

#include "scf/linalg/algebra.h"

enum { SCF_DAVIDSON_DEPTH = 20 };
enum { SCF_TRIAL, SCF_PRODUCT };

/* Start from {algebra, side} with the rest zero. */
typedef struct {
    const scf_algebra *algebra;
    int side;
    int count, n_added;                   /* those in the subspace, and all since the start */
    double *pairs[SCF_DAVIDSON_DEPTH][2]; /* orthonormal trial vectors, and their products */
    double projected[SCF_DAVIDSON_DEPTH][SCF_DAVIDSON_DEPTH];
} scf_davidson;

/* Make a vector orthonormal to the subspace. Returns false if nothing of it is left. */
bool scf_davidson_orthonormalise(const scf_davidson *davidson, double *trial);

/* Add such a vector and the operator's product with it; both are no longer the caller's. */
void scf_davidson_add(scf_davidson *davidson, double *trial, double *product);

/* The lowest Ritz value. Sets its vector, its residual, and the norm of that. */
double scf_davidson_lowest(const scf_davidson *davidson, double *vector, double *residual,
                           double *norm);

/* Back to the start; this frees its vectors. */
void scf_davidson_forget(scf_davidson *davidson);

#endif
