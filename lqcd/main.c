/* tercet-lqcd: a gauge field in, staggered quark propagators and pion correlators out. */
#include "common/fail.h"
#include "common/memory.h"
#include "common/progress.h"
#include "common/report.h"
#include "common/timers.h"
#include "lqcd/gauge_file.h"
#include "lqcd/output.h"
#include "lqcd/settings.h"
#include "lqcd/verify.h"

static lq_gauge *read_gauge(const lq_settings *settings)
{
    lq_gauge_source source;
    tc_timer_start("read");
    lq_gauge *gauge = lq_gauge_read(settings->gauge, settings->grid.values, &source);
    tc_timer_stop("read");
    tc_report_text("gauge_format", source.format);
    tc_report_text("gauge_checksum", source.checksum);
    return gauge;
}

static lq_gauge *generate_gauge(const lq_settings *settings)
{
    int extent[LQ_DIMS];
    for (int mu = 0; mu < LQ_DIMS; mu++)
        extent[mu] = (int)settings->lattice.values[mu];
    lq_gauge *gauge = lq_gauge_create(extent, settings->grid.values);
    lq_heatbath_run(gauge, &settings->heatbath);
    return gauge;
}

static void report_axes(const char *key, const int x[LQ_DIMS])
{
    tc_report_vector(key, (double[]){x[0], x[1], x[2], x[3]}, LQ_DIMS, NULL);
}

static void report_gauge(const lq_lattice *lattice, const lq_gauge_means *means)
{
    report_axes("lattice", lattice->extent);
    report_axes("grid", lattice->grid.shape);
    tc_report_real("plaquette", means->plaquette, NULL);
    tc_report_real("plaquette_spatial", means->spatial, NULL);
    tc_report_real("plaquette_temporal", means->temporal, NULL);
    tc_report_real("link_trace", means->link_trace, NULL);
}

static lq_action choose_action(const lq_settings *settings, double plaquette)
{
    if (settings->action == LQ_HISQ)
        return lq_hisq(settings->naik_epsilon);
    if (settings->u0 == 0 && !(plaquette > 1e-4))
        tc_fail(TC_EXIT_BAD_INPUT, "a plaquette of %g gives no tadpole factor; give --u0",
                plaquette);
    const double u0 = settings->u0 != 0 ? settings->u0 : pow(plaquette, 0.25);
    tc_report_real("u0", u0, NULL);
    return lq_asqtad(u0);
}

static lq_quarks solve(const tc_run *run, const lq_settings *settings, const lq_gauge *gauge,
                       const lq_action *action, const lq_matrix source[])
{
    tc_timer_start("links");
    lq_backend *backend = lq_backend_create(run->backend, run->precision, gauge, action);
    lq_backend_settle(backend, "links");
    tc_timer_stop("links");

    const lq_problem problem = {settings->masses.count, settings->masses.values,
                                settings->tolerance, settings->max_iterations};
    tc_timer_start("solve");
    const lq_quarks quarks = lq_quarks_solve(backend, &problem, source);
    lq_backend_settle(backend, "solve");
    tc_timer_stop("solve");

    tc_report_vector("masses", problem.masses, (size_t)problem.n_masses, "1/a");
    tc_report_integer("iterations", quarks.counts.iterations);
    tc_report_integer("single_precision_iterations", quarks.counts.in_single);
    tc_report_integer("polishing_iterations", quarks.polishing_iterations);
    tc_report_integer("reliable_updates", quarks.counts.reliable_updates);
    tc_report_vector("residuals", quarks.residuals, (size_t)problem.n_masses, NULL);
    return quarks;
}

/* Go through the propagators one at a time. Each of the last three arguments may be NULL. */
static void measure(const lq_quarks *quarks, tc_store *store, tc_store *propagator_store,
                    lq_verifier *verifier)
{
    const lq_lattice *lattice = quarks->backend->lattice;
    const int n_masses = quarks->problem.n_masses;
    const size_t nt = (size_t)lattice->extent[LQ_T];
    lq_matrix *propagator = TC_NEW(lq_matrix, lattice->n_sites);
    double *pion = tc_allocate((size_t)n_masses * nt, sizeof(double));
    for (int i = 0; i < n_masses; i++) {
        tc_progress((double)i / n_masses, "propagator %d of %d", i + 1, n_masses);
        tc_timer_start("correlators");
        lq_quarks_propagator(quarks, i, propagator);
        lq_pion(lattice, propagator, pion + i * nt);
        tc_timer_stop("correlators");
        if (propagator_store) {
            tc_timer_start("output");
            lq_output_propagator(propagator_store, lattice, i, propagator);
            tc_timer_stop("output");
        }
        if (verifier) {
            tc_timer_start("verify");
            lq_verifier_add(verifier, quarks->problem.masses[i], propagator, quarks->residuals[i],
                            pion + i * nt);
            tc_timer_stop("verify");
        }
    }
    tc_report_matrix("pion", pion, (size_t)n_masses, nt, NULL);
    if (store)
        lq_output_quarks(store, quarks, pion);
    free(pion);
    free(propagator);
}

typedef struct {
    double mass, residual;
    bool out_of_iterations;
} outcome;

static outcome worst_mass(const lq_quarks *quarks)
{
    outcome worst = {.out_of_iterations =
                         quarks->counts.iterations >= quarks->problem.max_iterations};
    for (int i = 0; i < quarks->problem.n_masses && !isnan(worst.residual); i++)
        if (!(quarks->residuals[i] <= worst.residual)) {
            worst.mass = quarks->problem.masses[i];
            worst.residual = quarks->residuals[i];
        }
    return worst;
}

/* Report the gauge field in the file of --output, which is NULL if there is none. */
static tc_store *open_output(const tc_run *run, const lq_gauge *gauge, const lq_gauge_means *means)
{
    tc_store *store = run->output ? tc_run_create_output(run) : NULL;
    if (store)
        lq_output_gauge(store, &gauge->lattice, means);
    return store;
}

static outcome compute_quarks(const tc_run *run, const lq_settings *settings, const lq_gauge *gauge,
                              double plaquette, tc_store *store)
{
    const lq_action action = choose_action(settings, plaquette);
    lq_matrix *source = lq_point_source(&gauge->lattice);
    lq_quarks quarks = solve(run, settings, gauge, &action, source);

    lq_verifier verifier = {0};
    if (run->verify) {
        tc_timer_start("verify");
        verifier = lq_verifier_open(gauge, &action, source);
        tc_timer_stop("verify");
    }
    measure(&quarks, store, settings->propagators ? store : NULL, run->verify ? &verifier : NULL);
    if (run->verify) {
        tc_report_check("reference_residuals", verifier.residual_error, LQ_VERIFY_TOLERANCE);
        tc_report_check("ward_identity", verifier.ward_error, LQ_VERIFY_TOLERANCE);
        lq_verifier_close(&verifier);
    }

    const outcome worst = worst_mass(&quarks);
    lq_quarks_free(&quarks);
    quarks.backend->ops->destroy(quarks.backend);
    free(source);
    return worst;
}

int main(int argc, char **argv)
{
    lq_settings settings = {0};
    tc_run *run = tc_run_open(&lq_program, &settings, argc, argv);
    tc_options_read_ini(run->options, run->config);
    lq_settings_check(run, &settings);
    tc_run_start(run);

    lq_gauge *gauge = settings.gauge ? read_gauge(&settings) : generate_gauge(&settings);
    if (settings.save_gauge)
        lq_gauge_write(gauge, settings.save_gauge);
    lq_gauge_reunitarise(gauge);
    const lq_gauge_means means = lq_gauge_measure(gauge);
    report_gauge(&gauge->lattice, &means);

    tc_store *store = open_output(run, gauge, &means);
    outcome worst = {0};
    if (settings.masses.count)
        worst = compute_quarks(run, &settings, gauge, means.plaquette, store);
    if (store)
        tc_store_close(store);
    lq_gauge_destroy(gauge);

    if (worst.residual <= settings.tolerance)
        return tc_run_finish(run);
    return tc_run_finish_failed(run, "mass %g has the residual %.2e, above --tolerance %g: %s",
                                worst.mass, worst.residual, settings.tolerance,
                                worst.out_of_iterations ? "raise --max-iterations"
                                                        : "double precision can do no better");
}
