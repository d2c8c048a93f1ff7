#include "lqcd/spectrum.h"

#include "common/checkpoint.h"
#include "common/counts.h"
#include "common/memory.h"
#include "common/progress.h"
#include "common/timers.h"
#include "lqcd/checkpoint.h"
#include "lqcd/correlator.h"
#include "lqcd/output.h"
#include "lqcd/quarks.h"
#include "lqcd/reference/reference.h"

/* A solver that stalls above this residual was not stopped by rounding alone. */
#define ROUNDING_RESIDUAL 1e-6

/* The solves for one charge after another. A propagator comes in pieces: one per mass, or per
 * source spin. */
typedef struct {
    const lq_study *study;
    lq_spectrum *spectrum;
    bool first;       /* it gives `pion` and the stored propagators */
    lq_matrix **kept; /* those of `solves` for the splitting, else NULL */
    lq_solves solves;
    int64_t n_sources, n_passed; /* of all charges; those passed may have been solved earlier */
} pass;

/* The masses that share a Naik epsilon, and so an operator. */
typedef struct {
    int n_masses, *row;
    double *masses;
    lq_backend *backend, *reference;
} group;

static void add_row(double rows[], int row, int nt, double weight, const double correlator[])
{
    for (int t = 0; t < nt; t++)
        rows[(size_t)row * nt + t] += weight * correlator[t];
}

/* Add a piece of the propagator to the correlators, and give its own as `pion`. The charged one is
 * a mean over two pairs of charges, and the neutral one over all four. */
static void measure(const pass *p, int spins, int row, int piece, const lq_matrix g[],
                    double pion[])
{
    const lq_lattice *lattice = &p->study->gauge->lattice;
    const lq_spectrum *spectrum = p->spectrum;
    const int t0 = p->study->settings->source.origin.x[LQ_T];
    if (p->kept && p->kept[piece]) {
        lq_correlate(lattice, spins, t0, p->kept[piece], g, pion);
        add_row(spectrum->charged, row, spectrum->nt, 0.5, pion);
    }
    lq_correlate(lattice, spins, t0, g, g, pion);
    if (p->first)
        add_row(spectrum->pion, row, spectrum->nt, 1, pion);
    if (p->kept)
        add_row(spectrum->neutral, row, spectrum->nt, 0.25, pion);
}

/* The first of two partners stays until the second has met it. */
static void keep_or_free(const pass *p, int piece, lq_matrix *g)
{
    if (p->kept && !p->kept[piece]) {
        p->kept[piece] = g;
        return;
    }
    free(g);
    if (p->kept) {
        free(p->kept[piece]);
        p->kept[piece] = NULL;
    }
}

/* Write it to the output, and keep a copy if a checkpoint may follow. */
static void store_piece(const pass *p, int piece, const lq_matrix g[])
{
    const lq_lattice *lattice = &p->study->gauge->lattice;
    tc_timer_start("output");
    lq_output_propagator(p->study->output, lattice, p->solves.spins, piece, g);
    tc_timer_stop("output");
    if (p->study->run->checkpoint && p->n_passed < p->n_sources) {
        const size_t bytes = lattice->n_sites * (size_t)p->solves.spins * sizeof *g;
        p->solves.stored[piece] = tc_copy_of(g, 1, bytes);
    }
}

static void use_propagator(const pass *p, const group *masses, const lq_quarks *quarks, int i,
                           int spin, const lq_matrix source[])
{
    lq_backend *backend = masses->backend;
    lq_spectrum *spectrum = p->spectrum;
    const int spins = lq_spins(&backend->action), row = masses->row[i], piece = row * spins + spin;
    tc_progress((double)i / masses->n_masses, "propagator %d", piece + 1);
    spectrum->residuals[row] = lq_worse(spectrum->residuals[row], quarks->residuals[i]);

    tc_timer_start("correlators");
    lq_matrix *g = TC_NEW(lq_matrix, backend->lattice->n_sites * (size_t)spins);
    double *pion = TC_NEW(double, spectrum->nt);
    backend->ops->get(backend, quarks->propagators[i], g);
    measure(p, spins, row, piece, g, pion);
    tc_timer_stop("correlators");
    if (p->first && p->study->settings->propagators)
        store_piece(p, piece, g);
    if (masses->reference) {
        tc_timer_start("verify");
        lq_verify(masses->reference,
                  &(lq_solution){source, g, masses->masses[i], quarks->residuals[i], pion},
                  &spectrum->errors);
        tc_timer_stop("verify");
    }
    free(pion);
    keep_or_free(p, piece, g);
}

static void begin_solving(void)
{
    tc_timer_start("solve");
    tc_timed_part_begin();
}

static void end_solving(lq_backend *backend)
{
    lq_backend_settle(backend, "solve");
    tc_timed_part_end();
    tc_timer_stop("solve");
}

static void offer_solutions(void *context, const lq_quarks *unfinished)
{
    const pass *p = context;
    if (!tc_checkpoint_due())
        return;
    end_solving(unfinished->backend);
    p->spectrum->counts = unfinished->backend->counts;
    lq_checkpoint_write(p->study, p->spectrum, &p->solves, unfinished);
    begin_solving();
}

static void restore_solutions(void *context, const lq_quarks *empty)
{
    lq_checkpoint_read_solutions(((const pass *)context)->study, empty);
}

static void solve_source(pass *p, const group *masses, int spin)
{
    const lq_settings *settings = p->study->settings;
    lq_backend *backend = masses->backend;
    const lq_keeper keeper = {p->study->run->checkpoint ? offer_solutions : NULL,
                              p->study->checkpoint->earlier ? restore_solutions : NULL, p};
    const lq_problem problem = {.n_masses = masses->n_masses,
                                .masses = masses->masses,
                                .tolerance = settings->tolerance,
                                .max_iterations = settings->max_iterations,
                                .gcr_basis =
                                    settings->solver == LQ_GCR_DD ? settings->gcr_basis : 0,
                                .block_sweeps = settings->block_sweeps,
                                .keeper = keeper};
    lq_matrix *source =
        lq_source_make(backend->lattice, &settings->source, lq_spins(&backend->action), spin);
    begin_solving();
    lq_quarks quarks = lq_quarks_solve(backend, &problem, source);
    end_solving(backend);

    p->spectrum->out_of_iterations |= quarks.out_of_iterations;
    for (int i = 0; i < masses->n_masses; i++)
        use_propagator(p, masses, &quarks, i, spin, source);
    lq_quarks_free(&quarks);
    free(source);

    p->spectrum->counts = backend->counts;
    p->spectrum->n_unverified += !masses->reference;
    if (++p->solves.n_solved < p->n_sources && tc_checkpoint_due())
        lq_checkpoint_write(p->study, p->spectrum, &p->solves, NULL);
}

static void solve_group(pass *p, const lq_gauge *gauge, group *masses)
{
    const tc_run *run = p->study->run;
    const lq_settings *settings = p->study->settings;
    const lq_action action = lq_settings_action(settings, masses->row[0]);
    if (p->n_passed + p->solves.spins <= p->solves.n_solved) { /* before the restart */
        p->n_passed += p->solves.spins;
        return;
    }
    tc_timer_start("links");
    masses->backend = lq_backend_create(run->backend, run->precision, gauge, &action,
                                        settings->solver == LQ_GCR_DD ? &settings->blocks : NULL);
    lq_backend_settle(masses->backend, "links");
    tc_timer_stop("links");
    if (run->verify) {
        tc_timer_start("verify");
        masses->reference = lq_reference_create(gauge, &action);
        tc_timer_stop("verify");
    }

    masses->backend->counts = p->spectrum->counts;
    for (int spin = 0; spin < lq_spins(&action); spin++)
        if (++p->n_passed > p->solves.n_solved)
            solve_source(p, masses, spin);
    masses->backend->ops->destroy(masses->backend);
    if (masses->reference)
        masses->reference->ops->destroy(masses->reference);
}

/* Whether no earlier row has this one's operator. */
static bool begins_group(const lq_settings *settings, int row)
{
    for (int earlier = 0; earlier < row; earlier++)
        if (lq_naik_epsilon(settings, earlier) == lq_naik_epsilon(settings, row))
            return false;
    return true;
}

/* Free its two lists with free(). */
static group group_of(const lq_settings *settings, int n_rows, int first)
{
    group masses = {.row = TC_NEW(int, n_rows), .masses = TC_NEW(double, n_rows)};
    for (int row = first; row < n_rows; row++)
        if (lq_naik_epsilon(settings, row) == lq_naik_epsilon(settings, first)) {
            masses.row[masses.n_masses] = row;
            masses.masses[masses.n_masses++] =
                settings->masses.count ? settings->masses.values[row] : 0;
        }
    return masses;
}

static void solve_charge(pass *p, double charge)
{
    const lq_study *study = p->study;
    lq_gauge *charged =
        study->photon->angle ? lq_charged_gauge(study->gauge, study->photon, charge) : NULL;
    for (int row = 0; row < p->spectrum->n_rows; row++) {
        if (!begins_group(study->settings, row))
            continue;
        group masses = group_of(study->settings, p->spectrum->n_rows, row);
        solve_group(p, charged ? charged : study->gauge, &masses);
        free(masses.row);
        free(masses.masses);
    }
    if (charged)
        lq_gauge_destroy(charged);
}

static lq_spectrum new_spectrum(const lq_settings *settings, int nt)
{
    lq_spectrum spectrum = {.n_rows = TC_MAX(settings->masses.count, 1), .nt = nt};
    const size_t size = (size_t)spectrum.n_rows * (size_t)spectrum.nt;
    spectrum.residuals = TC_NEW(double, spectrum.n_rows);
    spectrum.pion = TC_NEW(double, size);
    if (settings->splitting) {
        spectrum.charged = TC_NEW(double, size);
        spectrum.neutral = TC_NEW(double, size);
    }
    return spectrum;
}

lq_spectrum lq_spectrum_compute(const lq_study *study)
{
    const lq_settings *settings = study->settings;
    lq_spectrum spectrum = new_spectrum(settings, study->gauge->lattice.extent[LQ_T]);
    const double charges[] = {settings->charge, settings->partner_charge, -settings->charge,
                              -settings->partner_charge};
    const int n_charges = settings->splitting ? TC_COUNT(charges) : 1;
    const int spins = settings->action == LQ_WILSON_CLOVER ? LQ_SPINS : 1;
    const int n_pieces = spectrum.n_rows * spins;
    pass p = {study, &spectrum,
              .solves = {0, n_pieces, spins, TC_NEW(lq_matrix *, n_pieces),
                         TC_NEW(lq_matrix *, n_pieces)}};
    p.kept = settings->splitting ? p.solves.kept : NULL;
    for (int row = 0; row < spectrum.n_rows; row++)
        p.n_sources += begins_group(settings, row) ? n_charges * spins : 0;

    lq_checkpoint_read_solves(study, &spectrum, &p.solves);
    for (int i = 0; i < n_charges; i++) {
        p.first = i == 0;
        solve_charge(&p, charges[i]);
    }
    for (int piece = 0; piece < n_pieces; piece++)
        free(p.solves.stored[piece]);
    free(p.solves.stored);
    free(p.solves.kept);
    return spectrum;
}

void lq_spectrum_free(lq_spectrum *spectrum)
{
    free(spectrum->residuals);
    free(spectrum->pion);
    free(spectrum->charged);
    free(spectrum->neutral);
}

static const char *advice_on(const lq_spectrum *spectrum, double residual)
{
    if (spectrum->out_of_iterations)
        return "raise --max-iterations";
    return residual < ROUNDING_RESIDUAL ? "double precision can do no better"
                                        : "the operator is too close to singular";
}

char *lq_spectrum_failure(const lq_settings *settings, const lq_spectrum *spectrum)
{
    int worst = 0;
    for (int row = 1; row < spectrum->n_rows && !isnan(spectrum->residuals[worst]); row++)
        if (!(spectrum->residuals[row] <= spectrum->residuals[worst]))
            worst = row;
    const double residual = spectrum->residuals[worst];
    if (residual <= settings->tolerance)
        return NULL;
    const bool wilson = settings->action == LQ_WILSON_CLOVER;
    return tc_format("%s %g has the residual %.2e, above --tolerance %g: %s",
                     wilson ? "kappa" : "mass",
                     wilson ? settings->kappa : settings->masses.values[worst], residual,
                     settings->tolerance, advice_on(spectrum, residual));
}
