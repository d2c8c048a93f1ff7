#include "scf/solver/fock.h"

#include "common/base/memory.h"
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

static void forget_density(scf_fock *fock)
{
    scf_factors_free(&fock->orbitals);
    for (int c = 0; c < fock->n_spins; c++)
        scf_local_free(&fock->terms[c]);
}

static void start_from_nothing(scf_fock *fock)
{
    forget_density(fock);
    for (int c = 0; c < fock->n_spins; c++) {
        fock->orbitals.orbitals.of[c] = scf_matrix_new(fock->split->grid, 0, fock->n);
        fock->terms[c] = c == SCF_CHARGE ? scf_local_restore(fock->split, fock->core)
                                         : scf_local_zeros(fock->split);
    }
    fock->by_virtuals = false;
    fock->energy = 0;
}

scf_fock scf_fock_create(const scf_backend *backend, void *engine, scf_matrix *core, int n_spins,
                         scf_engine_options options, double smallest_overlap)
{
    scf_fock fock = {.backend = backend,
                     .engine = engine,
                     .split = backend->split(engine),
                     .n = core->rows,
                     .n_spins = n_spins,
                     .screening = options.screening,
                     .rough_screening = rough_screening(core->rows, smallest_overlap),
                     .mixed = options.mixed,
                     .slack = 1};
    fock.rough = fock.rough_screening > fock.screening;
    fock.n_increments = fock.rough ? 0 : MAX_INCREMENTS;
    fock.terms[SCF_CHARGE] = scf_local_terms(fock.split, core);
    fock.core = scf_local_save(fock.terms[SCF_CHARGE]);
    start_from_nothing(&fock);
    return fock;
}

void scf_fock_free(scf_fock *fock)
{
    forget_density(fock);
    free(fock->core.values);
    free(fock->core.present);
}

scf_accuracy scf_accuracy_of(double screening_threshold, bool mixed, bool strict)
{
    const double float_ratio = strict ? 1e6 : 1e7;
    return (scf_accuracy){screening_threshold, mixed ? screening_threshold * float_ratio : 0, 1};
}

/* The energy keeps the error of the last full build, so that one neglects less. The errors of the
 * others come mostly from Coulomb terms, which have one sign. */
static scf_accuracy accuracy_for(const scf_fock *fock, bool full)
{
    const double screening = fock->rough ? fock->rough_screening : fock->screening;
    scf_accuracy accuracy =
        scf_accuracy_of(full ? screening / 10 : screening * fock->slack, fock->mixed, full);
    accuracy.coulomb_share = full ? scf_coulomb_share(fock->n) : 1 / fock->slack;
    return accuracy;
}

/* Add the two-electron part for a change of the density. Returns the change of the energy.
 *
 * The energy is quadratic in the density, so dE = tr dD (F + dF / 2) is exact. In this form the
 * screening error of dF is multiplied by the small dD; in tr D (H + F) / 2 it would be multiplied
 * by the whole density. */
static double build(const scf_fock *fock, scf_channel channel, scf_local_rows change,
                    scf_accuracy accuracy, bool full, scf_local_rows terms)
{
    scf_grid *grid = fock->split->grid;
    const char *const phases[] = {"fock", "full_fock"};
    const int n_phases = grid->plan ? 0 : 1 + full;
    for (int k = 0; k < n_phases; k++)
        tc_timer_start(phases[k]);
    scf_step_begin(grid);
    double energy = scf_local_partial_dot(change, terms);
    const scf_work work =
        fock->backend->two_electron(fock->engine, channel, change, accuracy, terms);
    energy += scf_local_partial_dot(change, terms);
    scf_grid_sum(grid, &energy, 1);
    scf_step_end(grid, scf_kind_of_step(channel), work.planned);
    for (int k = n_phases - 1; k >= 0; k--) {
        tc_timer_stop(phases[k]);
        tc_timer_count(phases[k], work.flops, work.bytes);
    }
    return energy;
}

/* The same for all channels; it frees the changes. */
static double build_all(const scf_fock *fock, scf_local_rows changes[2], scf_accuracy accuracy,
                        bool full, const scf_local_rows terms[2])
{
    double energy = 0;
    for (int c = 0; c < fock->n_spins; c++) {
        energy += build(fock, c, changes[c], accuracy, full, terms[c]);
        scf_local_free(&changes[c]);
    }
    return energy;
}

/* New: each spin's density. */
static scf_spins densities_of_spins(const scf_fock *fock, const scf_matrix *all)
{
    const double occupancy = 2.0 / fock->n_spins;
    scf_spins densities = {{fock->by_virtuals ? scf_multiply(SCF_AT_B, occupancy, all, all)
                                              : scf_zeros(fock->split->grid, fock->n, fock->n)}};
    if (fock->n_spins == 2)
        densities.of[1] = scf_scaled(1, densities.of[0]);
    SCF_FOR_SPINS (s, densities) {
        const scf_matrix *c = fock->orbitals.orbitals.of[s];
        scf_add_product(SCF_AT_B, fock->by_virtuals ? -occupancy : occupancy, c, c,
                        densities.of[s]);
    }
    return densities;
}

/* Take over the orbitals, and make new copies of the change in the density. */
static void change_orbitals(scf_fock *fock, scf_spins orbitals, const scf_matrix *all,
                            scf_local_rows changes[2])
{
    const double occupancy = 2.0 / fock->n_spins;
    scf_factors before = fock->orbitals;
    fock->orbitals = (scf_factors){.orbitals = orbitals};
    if (all && !fock->by_virtuals) {
        fock->by_virtuals = true;
        const scf_spins densities = densities_of_spins(fock, all);
        SCF_FOR_SPINS (s, densities)
            scf_add_product(SCF_AT_B, -occupancy, before.orbitals.of[s], before.orbitals.of[s],
                            densities.of[s]);
        scf_factors_free(&before);
        scf_local_channels(fock->split, densities, changes);
        scf_local_send(fock->split, &fock->orbitals); /* so that the later steps are as planned */
        return;
    }
    const bool ordinary = orbitals.of[0]->rows == before.orbitals.of[0]->rows;
    scf_step_begin(fock->split->grid);
    scf_local_change(fock->split, all ? -occupancy : occupancy, &fock->orbitals, &before, changes);
    if (ordinary) /* only that has a plan */
        scf_step_end(fock->split->grid, "density", 0);
}

const char *scf_fock_update(scf_fock *fock, scf_spins orbitals, const scf_matrix *all, double error)
{
    const bool full = fock->n_increments >= MAX_INCREMENTS || (fock->rough && error < rough_until);
    if (full) {
        start_from_nothing(fock);
        fock->rough = false;
        fock->n_full_builds++;
    }
    fock->n_increments = full ? 0 : fock->n_increments + 1;
    scf_local_rows changes[2];
    change_orbitals(fock, orbitals, all, changes);
    fock->energy += build_all(fock, changes, accuracy_for(fock, full), full, fock->terms);
    if (fock->rough)
        return "rough";
    return full ? "full" : "incremental";
}

scf_spins scf_fock_densities(const scf_fock *fock, const scf_matrix *all)
{
    const scf_spins densities = densities_of_spins(fock, all);
    scf_to_sum_and_difference(densities);
    return densities;
}

scf_spins scf_fock_matrices(const scf_fock *fock)
{
    scf_spins matrices = {{NULL}};
    for (int c = 0; c < fock->n_spins; c++)
        matrices.of[c] = scf_local_total(fock->terms[c]);
    return matrices;
}

/* To first order the density changes by half of that from orbitals - change to orbitals + change.
 */
scf_spins scf_fock_respond(const scf_fock *fock, scf_factors *orbitals, scf_spins change,
                           double smallest_overlap)
{
    const scf_accuracy accuracy = scf_accuracy_of(
        fmin(100 * rough_screening(fock->n, smallest_overlap), 3e-6), fock->mixed, false);
    scf_factors ends[2];
    scf_local_rows changes[2], terms[2] = {{0}};
    for (int k = 0; k < 2; k++) {
        ends[k] = (scf_factors){.orbitals = scf_spins_scaled(1, orbitals->orbitals)};
        scf_spins_add(k ? -1 : 1, change, 1, &ends[k].orbitals);
    }
    scf_local_change(fock->split, 1.0 / fock->n_spins, &ends[0], &ends[1], changes);
    scf_factors_free(&ends[0]);
    for (int c = 0; c < fock->n_spins; c++)
        terms[c] = scf_local_zeros(fock->split);
    build_all(fock, changes, accuracy, false, terms);
    const scf_spins products = scf_local_multiply(orbitals, terms);
    for (int c = 0; c < fock->n_spins; c++)
        scf_local_free(&terms[c]);
    return products;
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

void scf_fock_profile(const scf_fock *fock, const scf_matrix *all, int planned_ranks)
{
    scf_spins densities = scf_fock_densities(fock, all);
    fock->backend->profile(fock->engine, densities.of[SCF_CHARGE], accuracy_for(fock, true),
                           planned_ranks);
    scf_spins_free(&densities);
}

scf_matrix *scf_of_spin(scf_spins channels, int spin)
{
    scf_matrix *sum = scf_scaled(1, channels.of[SCF_CHARGE]);
    if (channels.of[SCF_SPIN])
        scf_add(1 - 2 * spin, channels.of[SCF_SPIN], 1, sum);
    return sum;
}
