/* fock.h: the Fock matrix and energy of a density that changes from one iteration to the next.
 *
 * A build adds the two-electron matrix of the density's change, which screening makes cheap. While
 * the SCF is far from converged the builds are rough. Then one full build, stricter than the
 * screening, removes their errors, and later ones keep those of the increments from piling up.
 *
 * Matrices come by channel (backend.h). The alpha Fock matrix is the sum of the two, and the beta
 * one their difference; the same sums give twice each spin's density. */
#ifndef SCF_FOCK_H
#define SCF_FOCK_H

#include "scf/backend/backend.h"

typedef struct {
    const scf_backend *backend;
    void *engine;
    int n, n_channels;
    double screening, rough_screening;
    bool mixed, rough;
    int n_increments; /* since the last full build */
    int n_full_builds;
    const double *core; /* a host matrix */

    /* In the back end's memory. */
    double *density[2], *matrix[2], *increment;
    double energy; /* of the electrons, for `density`; the same on all ranks */
} scf_fock;

/* A float keeps 7 digits, so rounding a contribution 1e7 times the threshold errs about as much as
 * neglecting one. `strict` is for a full build or a gradient, whose errors count in first order. */
scf_accuracy scf_accuracy_of(double neglect, bool mixed, bool strict);

/* `core` must outlast it. `smallest_overlap`, the least eigenvalue that is kept, says how much the
 * orthonormal basis magnifies errors; with 0 no build is rough. All calls are collective. */
scf_fock scf_fock_create(const scf_backend *backend, const scf_basis *basis, const tc_run *run,
                         int n_channels, const double *core, double screening,
                         double smallest_overlap);

/* Leaves `density` and `matrix` to the caller. */
void scf_fock_close(scf_fock *fock);

/* Bring everything up to a new density, which is then overwritten. `error` is the last commutator,
 * the same on all ranks. Returns a word for the kind of build. */
const char *scf_fock_update(scf_fock *fock, double *const density[2], double error);

/* Replace a trial change of the density, of norm about 1, by the change of the Fock matrix that it
 * would cause, to about 1e-5 in the orthonormal basis. The Fock matrix stays as it is. */
void scf_fock_respond(const scf_fock *fock, double *const change[2], double smallest_overlap);

/* Make the next build a full one. */
void scf_fock_renew(scf_fock *fock);

/* A rise of the energy in the last build that its errors could explain. */
double scf_fock_energy_noise(const scf_fock *fock);

/* The back end's profile of a full build of the present density. */
void scf_fock_profile(const scf_fock *fock, int planned_ranks);

/* From the alpha and the beta density to their sum and difference, in place. */
void scf_spins_to_channels(const scf_algebra *algebra, int n, int n_spins,
                           double *const density[2]);

/* out = the matrix of spin 0 (alpha) or 1 (beta), from those of the channels. */
void scf_of_spin(const scf_algebra *algebra, int n, int n_channels, int spin,
                 double *const channels[2], double *out);

#endif
