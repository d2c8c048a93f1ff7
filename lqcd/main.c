/* tercet-lqcd: gauge fields in, quark propagators and pion correlators out. */
#include "common/device.h"
#include "common/memory.h"
#include "common/ranks.h"
#include "common/report.h"
#include "common/room.h"
#include "common/timers.h"
#include "lqcd/benchmark.h"
#include "lqcd/checkpoint.h"
#include "lqcd/footprint.h"
#include "lqcd/gauge_file.h"
#include "lqcd/output.h"
#include "lqcd/plan.h"

/* The share of this rank or, in a dry run, of the first, which has the largest. */
static lq_lattice plan_lattice(const tc_run *run, lq_settings *settings)
{
    int extent[LQ_DIMS];
    if (settings->gauge)
        lq_gauge_file_extent(settings->gauge, extent);
    for (int mu = 0; mu < settings->lattice.count; mu++)
        extent[mu] = (int)settings->lattice.values[mu];
    const int n_ranks = settings->plan_ranks ? (int)settings->plan_ranks : tc_rank_count();
    const lq_lattice lattice =
        lq_lattice_share(extent, settings->grid.values, n_ranks, settings->dry_run ? 0 : tc_rank());
    lq_settings_fit_lattice(run, settings, &lattice);
    return lattice;
}

static int dry_run(tc_run *run, const lq_settings *settings, const lq_lattice *lattice)
{
    const lq_footprint footprint = lq_footprint_of(run, settings, lattice);
    lq_output_lattice(lattice);
    tc_report_real("host_memory_per_rank", ceil(footprint.host / 0x1p20), "MiB");
    tc_report_real("gpu_memory_per_rank", ceil(footprint.device / 0x1p20), "MiB");
    lq_plan_report(run, settings, lattice);
    return tc_run_finish(run);
}

/* The footprint may be a fifth too high, more so for a benchmark, which solves nothing; and a
 * rank's neighbours may have smaller boxes. */
static void require_memory(const tc_run *run, const lq_settings *settings,
                           const lq_lattice *lattice)
{
    const lq_footprint footprint = lq_footprint_of(run, settings, lattice);
    const int *extent = lattice->extent;
    const double mean_sites =
        (double)extent[0] * extent[1] * extent[2] * extent[3] / tc_rank_count();
    const double share = mean_sites / fmax(mean_sites, (double)lattice->n_sites);
    tc_room_require((settings->benchmark ? 0.4 : 0.8) * share * footprint.host, 0,
                    "the %dx%dx%dx%d lattice", extent[0], extent[1], extent[2], extent[3]);
    if (run->backend == TC_BACKEND_CUDA)
        tc_device_require(footprint.device, 0);
}

static lq_photon provide_photon(const lq_settings *settings, const lq_lattice *lattice)
{
    if (!settings->u1 && !settings->generate_u1)
        return (lq_photon){0};
    tc_timer_start("photon");
    const lq_photon photon = settings->u1
                                 ? lq_photon_read(lattice, settings->u1)
                                 : lq_photon_generate(lattice, settings->alpha, settings->u1_seed);
    const lq_gauge_means means = lq_photon_measure(&photon);
    tc_timer_stop("photon");
    tc_report_real("u1_plaquette_spatial", means.spatial, NULL);
    tc_report_real("u1_plaquette_temporal", means.temporal, NULL);
    return photon;
}

static void read_gauge(lq_gauge *gauge, const char *path)
{
    tc_timer_start("read");
    const lq_gauge_source source = lq_gauge_read(gauge, path);
    tc_timer_stop("read");
    tc_report_text("gauge_format", source.format);
    tc_report_text("gauge_checksum", source.checksum);
}

static void benchmark(const tc_run *run, const lq_settings *settings, const lq_gauge *gauge)
{
    const lq_action action = lq_settings_action(settings, 0);
    lq_backend *backend = lq_backend_create(run->backend, run->precision, gauge, &action, NULL);
    lq_benchmark(backend, (int)settings->benchmark);
    backend->ops->destroy(backend);
}

/* A new string that says which propagator missed the tolerance by most, or NULL. */
static char *solve(const lq_study *study, tc_store *store)
{
    const lq_settings *settings = study->settings;
    lq_spectrum spectrum = lq_spectrum_compute(study);
    lq_output_spectrum(store, study, &spectrum);
    int worst = 0;
    for (int row = 1; row < spectrum.n_rows && !isnan(spectrum.residuals[worst]); row++)
        worst = spectrum.residuals[row] <= spectrum.residuals[worst] ? worst : row;
    const double residual = spectrum.residuals[worst];
    const bool staggered = settings->masses.count > 0;
    const char *advice = spectrum.out_of_iterations ? "raise --max-iterations"
                         : residual < 1e-6          ? "double precision can do no better"
                                                    : "the operator is too close to singular";
    lq_spectrum_free(&spectrum);
    if (residual <= settings->tolerance)
        return NULL;
    return tc_format("%s %g has the residual %.2e, above --tolerance %g: %s",
                     staggered ? "mass" : "kappa",
                     staggered ? settings->masses.values[worst] : settings->kappa, residual,
                     settings->tolerance, advice);
}

int main(int argc, char **argv)
{
    lq_settings settings = {0};
    tc_run *run = tc_run_open(&lq_program, &settings, argc, argv);
    tc_options_read_ini(run->options, run->config);
    lq_settings_check(run, &settings);
    tc_run_start(run);

    const lq_lattice lattice = plan_lattice(run, &settings);
    if (settings.dry_run)
        return dry_run(run, &settings, &lattice);
    require_memory(run, &settings, &lattice);
    const lq_photon photon = provide_photon(&settings, &lattice);
    lq_gauge *gauge = lq_gauge_create(&lattice);
    if (settings.gauge)
        read_gauge(gauge, settings.gauge);
    lq_checkpoint checkpoint = lq_checkpoint_open(run, &settings, gauge);
    if (!settings.gauge)
        lq_checkpoint_generate(&checkpoint, run, settings.heatbath, gauge);
    if (settings.save_u1)
        lq_photon_write(&photon, settings.save_u1);
    if (settings.save_gauge)
        lq_gauge_write(gauge, settings.save_gauge);
    lq_gauge_reunitarise(gauge);
    const lq_gauge_means means = lq_gauge_measure(gauge);
    if (settings.has_action)
        lq_settings_settle_u0(&settings, means.plaquette);

    tc_store *store = run->output ? tc_run_create_output(run) : NULL;
    lq_output_gauge(store, &lattice, &means);
    char *failure = NULL;
    if (settings.benchmark)
        benchmark(run, &settings, gauge);
    else if (settings.has_action)
        failure = solve(&(lq_study){run, &settings, gauge, photon.angle ? &photon : NULL,
                                    settings.propagators ? store : NULL, &checkpoint},
                        store);
    if (store)
        tc_store_close(store);
    lq_checkpoint_close(&checkpoint);
    lq_gauge_destroy(gauge);
    free(photon.angle);

    const int status = failure ? tc_run_finish_failed(run, "%s", failure) : tc_run_finish(run);
    free(failure);
    return status;
}
