#include "scf/solver/fock.h"

#include "common/base/counts.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"

#include <math.h>

enum { MAX_INCREMENTS = 15 };

/* Rough builds end when the commutator falls below this, well before their errors would show. */
static const double rough_until = 1e-3;

/* Errors add up over the functions, and the orthonormal basis magnifies them. */
static double rough_screening(int n, double smallest_overlap)
{
    return fmin(1e-6, 1e-4 * fmin(1.0 / n, smallest_overlap));
}

static void start_from_nothing(scf_fock *fock)
{
    const scf_algebra *algebra = fock->backend->algebra;
    for (int c = 0; c < fock->n_channels; c++) {
        algebra->combine(fock->n, 0, fock->density[c], 0, fock->increment, fock->density[c]);
        algebra->combine(fock->n, 0, fock->matrix[c], 0, fock->increment, fock->matrix[c]);
    }
    algebra->upload(fock->matrix[SCF_CHARGE], fock->core, (size_t)fock->n * fock->n);
    fock->energy = 0;
}

scf_fock scf_fock_create(const scf_backend *backend, const scf_basis *basis, const tc_run *run,
                         int n_channels, const double *core, double screening,
                         double smallest_overlap)
{
    const size_t size = (size_t)basis->n_cartesian * basis->n_cartesian;
    const bool mixed = run->precision == TC_PRECISION_MIXED;
    scf_fock fock = {.backend = backend,
                     .engine =
                         backend->create(basis, run, (scf_engine_options){screening, mixed, false}),
                     .n = basis->n_cartesian,
                     .n_channels = n_channels,
                     .screening = screening,
                     .rough_screening = rough_screening(basis->n_cartesian, smallest_overlap),
                     .mixed = mixed,
                     .core = core};
    fock.rough = fock.rough_screening > screening;
    fock.n_increments = fock.rough ? 0 : MAX_INCREMENTS;
    fock.increment = backend->algebra->allocate(size);
    for (int c = 0; c < n_channels; c++) {
        fock.density[c] = backend->algebra->allocate(size);
        fock.matrix[c] = backend->algebra->allocate(size);
    }
    start_from_nothing(&fock);
    return fock;
}

void scf_fock_close(scf_fock *fock)
{
    fock->backend->algebra->release(fock->increment);
    fock->backend->destroy(fock->engine);
}

scf_accuracy scf_accuracy_of(double screening_threshold, bool mixed, bool strict)
{
    const double float_ratio = strict ? 1e6 : 1e7;
    return (scf_accuracy){screening_threshold, mixed ? screening_threshold * float_ratio : 0, 1};
}

/* The energy keeps the error of the last full build, so that one neglects less. */
static scf_accuracy accuracy_for(const scf_fock *fock, bool full)
{
    if (!full)
        return scf_accuracy_of(fock->rough ? fock->rough_screening : fock->screening, fock->mixed,
                               false);
    scf_accuracy accuracy = scf_accuracy_of(fock->screening / 10, fock->mixed, true);
    accuracy.coulomb_share = scf_coulomb_share(fock->n);
    return accuracy;
}

static void build(const scf_fock *fock, scf_channel channel, const double *density,
                  scf_accuracy accuracy, bool full, double *g)
{
    tc_timer_start("fock");
    if (full)
        tc_timer_start("full_fock");
    tc_step_begin();
    const scf_work work = fock->backend->two_electron(fock->engine, channel, density, accuracy, g);
    tc_step_end(scf_kind_of_step(channel), work.planned);
    if (full) {
        tc_timer_stop("full_fock");
        tc_timer_count("full_fock", work.flops, work.bytes);
    }
    tc_timer_stop("fock");
    tc_timer_count("fock", work.flops, work.bytes);
}

static void add_change(scf_fock *fock, scf_channel channel, const double *change, bool full)
{
    const scf_algebra *algebra = fock->backend->algebra;
    const int n = fock->n;
    build(fock, channel, change, accuracy_for(fock, full), full, fock->increment);

    /* The energy is quadratic in the density, so E += tr dD (F + dF / 2) is exact. In this form
     * the screening error of dF is multiplied by the small dD; in tr D (H + F) / 2 it would be
     * multiplied by the whole density. */
    fock->energy += algebra->dot(n, change, fock->matrix[channel]) +
                    algebra->dot(n, change, fock->increment) / 2;
    algebra->combine(n, 1, fock->matrix[channel], 1, fock->increment, fock->matrix[channel]);
    algebra->combine(n, 1, fock->density[channel], 1, change, fock->density[channel]);
}

const char *scf_fock_update(scf_fock *fock, double *const density[2], double error)
{
    const bool full = fock->n_increments >= MAX_INCREMENTS || (fock->rough && error < rough_until);
    if (full) {
        start_from_nothing(fock);
        fock->rough = false;
        fock->n_full_builds++;
    }
    fock->n_increments = full ? 0 : fock->n_increments + 1;
    for (int c = 0; c < fock->n_channels; c++) {
        fock->backend->algebra->combine(fock->n, 1, density[c], -1, fock->density[c], density[c]);
        add_change(fock, c, density[c], full);
    }
    tc_broadcast(&fock->energy, sizeof fock->energy, 0);
    if (fock->rough)
        return "rough";
    return full ? "full" : "incremental";
}

void scf_fock_respond(const scf_fock *fock, double *const change[2], double smallest_overlap)
{
    const double screening_threshold =
        fmax(fock->screening, rough_screening(fock->n, smallest_overlap) / 10);
    for (int c = 0; c < fock->n_channels; c++) {
        build(fock, c, change[c], scf_accuracy_of(screening_threshold, fock->mixed, true), false,
              fock->increment);
        fock->backend->algebra->copy(change[c], fock->increment, (size_t)fock->n * fock->n);
    }
}

void scf_fock_renew(scf_fock *fock)
{
    fock->n_increments = MAX_INCREMENTS;
}

double scf_fock_energy_noise(const scf_fock *fock)
{
    const bool corrected_others = fock->n_increments == 0;
    return (corrected_others ? 1e-3 : fock->n * fock->screening) + 1e-14 * fabs(fock->energy);
}

void scf_fock_profile(const scf_fock *fock, int planned_ranks)
{
    fock->backend->profile(fock->engine, fock->density[SCF_CHARGE], accuracy_for(fock, true),
                           planned_ranks);
}

void scf_spins_to_channels(const scf_algebra *algebra, int n, int n_spins, double *const density[2])
{
    if (n_spins == 2) {
        algebra->combine(n, 1, density[0], 1, density[1], density[0]);
        algebra->combine(n, -2, density[1], 1, density[0], density[1]);
    }
}

void scf_of_spin(const scf_algebra *algebra, int n, int n_channels, int spin,
                 double *const channels[2], double *out)
{
    const double sign = n_channels == 1 ? 0 : 1 - 2 * spin;
    algebra->combine(n, 1, channels[SCF_CHARGE], sign, channels[n_channels - 1], out);
}
