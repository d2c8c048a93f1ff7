#include "scf/fock.h"

#include "common/timers.h"

#include <math.h>

enum { MOST_INCREMENTS = 15 };

/* Rough builds end when the commutator falls below this, well before their errors would show. */
static const double rough_until = 1e-3;

/* Errors add up over the functions, and the orthonormal basis magnifies them. */
static double rough_screening(int n, double smallest_overlap)
{
    return fmin(1e-6, 1e-4 * fmin(1.0 / n, smallest_overlap));
}

scf_fock scf_fock_create(const scf_backend *backend, const scf_basis *basis, const tc_run *run,
                         const double *core, double screening, double smallest_overlap)
{
    const size_t size = (size_t)basis->n_cartesian * basis->n_cartesian;
    scf_fock fock = {.backend = backend,
                     .engine = backend->create(basis, run, screening),
                     .n = basis->n_cartesian,
                     .screening = screening,
                     .rough_screening = rough_screening(basis->n_cartesian, smallest_overlap),
                     .mixed = run->precision == TC_PRECISION_MIXED};
    fock.rough = fock.rough_screening > screening;
    fock.n_increments = fock.rough ? 0 : MOST_INCREMENTS;
    double **matrices[] = {&fock.core, &fock.density, &fock.matrix, &fock.change, &fock.increment};
    for (size_t i = 0; i < TC_COUNT(matrices); i++)
        *matrices[i] = backend->algebra->allocate(size);
    backend->algebra->upload(fock.core, core, size);
    backend->algebra->upload(fock.matrix, core, size);
    return fock;
}

void scf_fock_free(scf_fock *fock)
{
    double *matrices[] = {fock->core, fock->density, fock->matrix, fock->change, fock->increment};
    for (size_t i = 0; i < TC_COUNT(matrices); i++)
        fock->backend->algebra->release(matrices[i]);
    fock->backend->destroy(fock->engine);
}

/* A float keeps 7 digits, so rounding a contribution 1e7 times the threshold errs about as much as
 * neglecting one. A full build is stricter, since the energy sees its errors in first order. */
static scf_accuracy accuracy_for(const scf_fock *fock, bool full)
{
    const double neglect = fock->rough ? fock->rough_screening : fock->screening;
    return (scf_accuracy){neglect, fock->mixed ? neglect * (full ? 1e6 : 1e7) : 0};
}

const char *scf_fock_update(scf_fock *fock, const double *density, double error)
{
    const scf_algebra *algebra = fock->backend->algebra;
    const int n = fock->n;
    const bool full = fock->n_increments == MOST_INCREMENTS || (fock->rough && error < rough_until);
    if (full) {
        algebra->combine(n, 0, fock->core, 0, fock->core, fock->density);
        algebra->combine(n, 1, fock->core, 0, fock->core, fock->matrix);
        fock->energy = 0;
        fock->rough = false;
    }
    fock->n_increments = full ? 0 : fock->n_increments + 1;
    algebra->combine(n, 1, density, -1, fock->density, fock->change);
    algebra->combine(n, 1, density, 0, density, fock->density);

    tc_timer_start("fock");
    const scf_work work = fock->backend->two_electron(fock->engine, fock->change,
                                                      accuracy_for(fock, full), fock->increment);
    tc_timer_stop("fock");
    tc_timer_count("fock", work.flops, work.bytes);

    /* The energy is quadratic in the density, so this is exact. It multiplies the error of an
     * increment by the density's change, where tr D (H + F) / 2 would multiply it by the density.
     */
    fock->energy += algebra->dot(n, fock->change, fock->matrix) +
                    algebra->dot(n, fock->change, fock->increment) / 2;
    algebra->combine(n, 1, fock->matrix, 1, fock->increment, fock->matrix);
    return fock->rough ? "rough" : full ? "full" : "incremental";
}
