/* fock.h: incremental Fock builds with density screening (Haeser and Ahlrichs, J. Comput. Chem.
 * 10, 104, 1989).
 *
 * An incremental build adds the two-electron matrix of the change in the density, which is
 * small, so screening drops most quartets. While the SCF is far from converged the builds are
 * rough: they use a loose threshold. Then a full build, from the whole density and at a strict
 * threshold, removes their errors. Later full builds keep the errors of the increments from
 * accumulating.
 *
 * Matrices come by channel (backend.h): the total density and, for UHF, the spin density. The
 * alpha Fock matrix is the sum of the two channels' matrices, and the beta one their difference.
 * The same sums of the densities give twice each spin's density. */
#ifndef SCF_SOLVER_FOCK_H
#define SCF_SOLVER_FOCK_H

#include "scf/backend/backend.h"
#include "scf/linalg/row_products.h"

typedef struct {
    const scf_backend *backend;
    void *engine;
    const scf_row_split *split;
    int n, n_spins;
    double screening, rough_screening;
    double slack; /* but in a full build, exchange terms may be this much larger; at first 1 */
    bool mixed, rough;
    int n_increments; /* since the last full build */
    int n_full_builds;
    scf_saved_terms core;
    scf_factors orbitals;    /* over the AOs: they give the density ... */
    bool by_virtuals;        /* ... or, with this, what it lacks of having all orbitals filled */
    scf_local_rows terms[2]; /* of its Fock matrices */
    double energy;           /* of the electrons, for that density; the same on all ranks */
} scf_fock;

/* The two thresholds of a build. A float keeps 7 digits, so rounding a contribution that is 1e7
 * times the screening threshold errs about as much as dropping one at the threshold. `strict`
 * lowers that factor to 1e6, for a full build or a gradient, whose errors enter the result in
 * first order. */
scf_accuracy scf_accuracy_of(double screening_threshold, bool mixed, bool strict);

/* The engine, which was made with these options, must outlast it, and `core` is freed.
 * `smallest_overlap`, the smallest eigenvalue that is kept, says how much the orthonormal basis
 * magnifies errors; with 0 no build is rough. All calls are collective. */
scf_fock scf_fock_create(const scf_backend *backend, void *engine, scf_matrix *core, int n_spins,
                         scf_engine_options options, double smallest_overlap);
void scf_fock_free(scf_fock *fock);

/* Bring everything up to new orbitals, which it takes over. They are the occupied ones if `all` is
 * NULL. Otherwise they are the virtual ones, as they must be from then on, and `all` has
 * orthonormal functions that span both kinds. `error` is the last commutator. Returns a word for
 * the kind of build. */
const char *scf_fock_update(scf_fock *fock, scf_spins orbitals, const scf_matrix *all,
                            double error);

/* New matrices, by channel. The first reads `all` only if the orbitals are the virtual ones. */
scf_spins scf_fock_densities(const scf_fock *fock, const scf_matrix *all);
scf_spins scf_fock_matrices(const scf_fock *fock);

/* New: the orbitals times the change of the Fock matrices that a trial change of them would cause.
 * If that has a norm of about 1, the result is right to about 1e-5 in the orthonormal basis. */
scf_spins scf_fock_respond(const scf_fock *fock, scf_factors *orbitals, scf_spins change,
                           double smallest_overlap);

/* Make the next build a full one. */
void scf_fock_renew(scf_fock *fock);

/* A rise of the energy in the last build that its errors could explain. */
double scf_fock_energy_noise(const scf_fock *fock);

/* The back end's profile of a full build of the present density. */
void scf_fock_profile(const scf_fock *fock, const scf_matrix *all, int planned_ranks);

/* New: the matrix of spin 0 (alpha) or 1 (beta), from those of the channels. */
scf_matrix *scf_of_spin(scf_spins channels, int spin);

#endif
