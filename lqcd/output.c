#include "lqcd/output.h"

#include "common/base/memory.h"
#include "common/io/report.h"
#include "lqcd/measure/correlator.h"
#include "lqcd/solvers/slice_error.h"

static void output_number(tc_hdf5 *store, const char *name, double value)
{
    tc_report_real(name, value, NULL);
    if (store)
        tc_hdf5_write_list(store, name, "1", TC_FLOAT64, 1, &value);
}

static void output_list(tc_hdf5 *store, const char *name, const char *unit, size_t count,
                        const double values[])
{
    tc_report_vector(name, values, count, unit);
    if (store)
        tc_hdf5_write_list(store, name, unit ? unit : "1", TC_FLOAT64, count, values);
}

static void output_rows(tc_hdf5 *store, const char *name, const char *unit, int n_rows, int length,
                        const double values[])
{
    const size_t shape[] = {(size_t)n_rows, (size_t)length};
    tc_report_matrix(name, values, shape[0], shape[1], unit);
    if (store)
        tc_hdf5_write_whole(store, name, unit ? unit : "lattice units", TC_FLOAT64, 2, shape,
                            values);
}

static void report_axes(const char *key, const int x[LQ_DIMS])
{
    tc_report_vector(key, (double[]){x[0], x[1], x[2], x[3]}, LQ_DIMS, NULL);
}

void lq_output_lattice(const lq_lattice *lattice)
{
    report_axes("lattice", lattice->extent);
    report_axes("grid", lattice->grid.shape);
    report_axes("local_lattice", lattice->local);
}

void lq_output_gauge(tc_hdf5 *store, const lq_lattice *lattice, const lq_gauge_means *means)
{
    lq_output_lattice(lattice);
    if (store)
        tc_hdf5_write_list(store, "lattice", "1", TC_INT32, LQ_DIMS, lattice->extent);
    output_number(store, "plaquette", means->plaquette);
    tc_report_real("plaquette_spatial", means->spatial, NULL);
    tc_report_real("plaquette_temporal", means->temporal, NULL);
    output_number(store, "link_trace", means->link_trace);
}

static void report_solver(const lq_settings *settings, const lq_counts *counts)
{
    if (settings->solver == LQ_GCR_DD) {
        tc_report_text("solver", "gcr-dd");
        report_axes("blocks", settings->blocks.count);
        tc_report_integer("block_overlap", settings->blocks.overlap);
        tc_report_integer("block_sweeps", settings->block_sweeps);
        tc_report_integer("gcr_dd_fallbacks", counts->fallbacks);
    } else {
        tc_report_text("solver",
                       settings->action == LQ_WILSON_CLOVER ? "bicgstab" : "multi-mass-cg");
    }
    tc_report_integer("iterations", counts->iterations);
    tc_report_integer("single_precision_iterations", counts->in_single);
    tc_report_integer("polishing_iterations", counts->polishing);
    tc_report_integer("reliable_updates", counts->reliable_updates);
    tc_report_integer("halo_exchanges", counts->halo_exchanges);
    tc_report_integer("global_sums", counts->global_sums);
}

/* The effective masses of `correlator`, less those of `baseline` if there is one. */
static void output_masses(tc_hdf5 *store, const char *name, const lq_spectrum *spectrum,
                          const double correlator[], const double baseline[])
{
    const int nt = spectrum->nt, length = nt / 2;
    double *masses = tc_allocate((size_t)spectrum->n_rows, (size_t)length * sizeof(double));
    for (size_t row = 0; row < (size_t)spectrum->n_rows; row++)
        for (int t = 0; t < length; t++)
            masses[row * length + t] =
                lq_effective_mass(correlator + row * nt, nt, t) -
                (baseline ? lq_effective_mass(baseline + row * nt, nt, t) : 0);
    output_rows(store, name, "1/a", spectrum->n_rows, length, masses);
    free(masses);
}

/* The largest relative error on any slice of a row's correlators. */
static double worst_slice_error(const lq_spectrum *spectrum, int row)
{
    const lq_correlator all[] = {spectrum->pion, spectrum->charged, spectrum->neutral};
    const size_t start = (size_t)row * spectrum->nt;
    double worst = 0;
    for (size_t i = 0; i < TC_COUNT(all) && all[i].value; i++)
        worst = lq_worse(worst, lq_worst_relative_error(spectrum->nt, all[i].value + start,
                                                        all[i].error + start));
    return worst;
}

/* Returns the worst. */
static double report_slice_errors(const lq_settings *settings, const lq_spectrum *spectrum)
{
    if (settings->slice_tolerance == 0)
        return 0;
    double *errors = TC_NEW(double, spectrum->n_rows), worst = 0;
    for (int row = 0; row < spectrum->n_rows; row++) {
        errors[row] = worst_slice_error(spectrum, row);
        worst = lq_worse(worst, errors[row]);
    }
    tc_report_real("slice_tolerance", settings->slice_tolerance, NULL);
    tc_report_vector("slice_errors", errors, (size_t)spectrum->n_rows, NULL);
    free(errors);
    return worst;
}

void lq_output_spectrum(const lq_study *study, const lq_spectrum *spectrum)
{
    const lq_settings *settings = study->settings;
    tc_hdf5 *store = study->output;
    const int n_rows = spectrum->n_rows, nt = spectrum->nt;
    if (settings->action != LQ_HISQ)
        tc_report_real("u0", settings->u0, NULL);
    if (settings->masses.count)
        output_list(store, "masses", "1/a", (size_t)n_rows, settings->masses.values);
    report_solver(settings, &spectrum->counts);
    output_list(store, "residuals", NULL, (size_t)n_rows, spectrum->residuals);
    output_rows(store, "pion", NULL, n_rows, nt, spectrum->pion.value);
    output_masses(store, "effective_mass", spectrum, spectrum->pion.value, NULL);
    if (spectrum->charged.value) {
        output_rows(store, "pion_charged", NULL, n_rows, nt, spectrum->charged.value);
        output_rows(store, "pion_neutral", NULL, n_rows, nt, spectrum->neutral.value);
        output_masses(store, "mass_splitting", spectrum, spectrum->charged.value,
                      spectrum->neutral.value);
    }
    const double slice_error = report_slice_errors(settings, spectrum);
    if (!study->run->verify)
        return;
    lq_errors_report(&spectrum->errors);
    if (settings->slice_tolerance > 0)
        tc_report_check("reference_slices", slice_error, settings->slice_tolerance);
    if (spectrum->n_unverified)
        tc_report_unchecked("the %ld sources that were solved before the restart, without --verify",
                            spectrum->n_unverified);
}

tc_hyperslab lq_propagator_box(const lq_lattice *lattice, int spins)
{
    const size_t inner[] = {(size_t)spins, LQ_COLOURS, LQ_N_RHS, 2};
    tc_hyperslab box = {.n_axes = LQ_DIMS};
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        box.shape[LQ_T - mu] = (size_t)lattice->extent[mu];
        box.start[LQ_T - mu] = (size_t)lattice->origin[mu];
        box.count[LQ_T - mu] = (size_t)lattice->local[mu];
    }
    const size_t first = spins == 1 ? 1 : 0; /* staggered quarks have no axis of spin */
    for (size_t i = first; i < TC_COUNT(inner); i++, box.n_axes++)
        box.shape[box.n_axes] = box.count[box.n_axes] = inner[i];
    return box;
}

void lq_output_propagator(tc_hdf5 *store, const lq_lattice *lattice, int spins, int piece,
                          const lq_matrix propagator[])
{
    const tc_hyperslab box = lq_propagator_box(lattice, spins);
    char *name = tc_format("propagators/%d", piece);
    tc_hdf5_write(store, name, "lattice units", TC_FLOAT64, &box, propagator);
    free(name);
}
