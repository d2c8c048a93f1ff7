/* The order of the solves is that of lq_solves. Each operator's links are built once: with several
 * batches they stay until the last. */
#include "lqcd/spectrum.h"

#include "common/base/counts.h"
#include "common/base/memory.h"
#include "common/base/timers.h"
#include "common/program/checkpoint.h"
#include "lqcd/backend/blas.h"
#include "lqcd/checkpoint.h"
#include "lqcd/choose_backend.h"
#include "lqcd/measure/verify_kernels.h"
#include "lqcd/pieces.h"
#include "lqcd/reference/reference.h"

/* The charged pion's terms partly cancel, so its propagators aim lower. */
#define SPLITTING_MARGIN 1e-3

/* ---- Operators */

static double charge_of(const lq_settings *settings, int number)
{
    return (number % 2 ? settings->partner_charge : settings->charge) * (number / 2 ? -1 : 1);
}

static lq_operator operator_of(const lq_settings *settings, int charge_number, int first_row)
{
    const int n_rows = lq_count_rows(settings);
    lq_operator dirac = {charge_number, true, .rows = TC_NEW(int, n_rows),
                         .masses = TC_NEW(double, n_rows)};
    for (int row = first_row; row < n_rows; row++) {
        if (row > first_row && lq_begins_operator(settings, row))
            dirac.is_last_of_charge = false;
        if (!lq_share_operator(settings, row, first_row))
            continue;
        dirac.rows[dirac.n_masses] = row;
        dirac.masses[dirac.n_masses++] = settings->masses.count ? settings->masses.values[row] : 0;
    }
    return dirac;
}

static void build_links(lq_study *study, lq_operator *dirac)
{
    const tc_run *run = study->run;
    const lq_settings *settings = study->settings;
    const lq_fields *fields = &study->fields;
    const lq_action action = lq_settings_action(settings, dirac->rows[0]);
    const lq_blocks *blocks = settings->solver == LQ_GCR_DD ? &settings->blocks : NULL;
    const double charge = charge_of(settings, dirac->charge_number);
    if (fields->photon.angle)
        dirac->charged = lq_charged_gauge(fields->gauge, &fields->photon, charge);
    tc_timer_start("links");
    dirac->backend =
        lq_backend_create(run->backend, run->precision,
                          dirac->charged ? dirac->charged : fields->gauge, &action, blocks);
    lq_backend_flush(dirac->backend, "links");
    tc_timer_stop("links");
    if (!run->verify)
        return;
    tc_timer_start("verify");
    dirac->reference = lq_reference_create(fields->gauge, &fields->photon, charge, &action, blocks);
    if (run->backend != TC_BACKEND_REFERENCE)
        lq_verify_kernels(dirac->backend, dirac->reference, blocks, lq_uses_block_cg(settings),
                          &study->spectrum.checks);
    tc_timer_stop("verify");
}

static void free_links(lq_operator *dirac)
{
    if (dirac->backend)
        dirac->backend->ops->destroy(dirac->backend);
    if (dirac->reference)
        dirac->reference->ops->destroy(dirac->reference);
    if (dirac->charged)
        lq_gauge_destroy(dirac->charged);
    dirac->backend = dirac->reference = NULL;
    dirac->charged = NULL;
}

/* ---- Solving */

/* Sources of the batch that are solved together, for one operator and spin; `first` is the first
 * that is unfinished. */
typedef struct {
    lq_study *study;
    const lq_operator *dirac;
    int first, count;
    lq_propagators quarks[LQ_MAX_BATCH];
    lq_field b[LQ_MAX_BATCH];
} solve_group;

static void begin_solving(void)
{
    tc_timer_start("solve");
    tc_timed_part_begin();
}

static void end_solving(const solve_group *r)
{
    lq_backend_flush(r->dirac->backend, "solve");
    r->study->spectrum.counts = r->dirac->backend->counts;
    tc_timed_part_end();
    tc_timer_stop("solve");
}

static void save_group(void *context)
{
    const solve_group *r = context;
    end_solving(r);
    lq_checkpoint_write(r->study, r->quarks + r->first, r->count - r->first);
    begin_solving();
}

static lq_problem problem_of(solve_group *r)
{
    const lq_settings *settings = r->study->settings;
    return (lq_problem){.n_masses = r->dirac->n_masses,
                        .masses = r->dirac->masses,
                        .tolerance = settings->tolerance,
                        .max_iterations = settings->max_iterations,
                        .gcr_basis = settings->solver == LQ_GCR_DD ? settings->gcr_basis : 0,
                        .block_sweeps = settings->block_sweeps,
                        .save_hook = {tc_checkpoint_due, save_group, r, false},
                        .slice_tolerance = settings->slice_tolerance *
                                           (settings->splitting ? SPLITTING_MARGIN : 1)};
}

static bool is_in_last_batch(const lq_study *study)
{
    return study->solves.first_source + study->solves.n_sources ==
           lq_count_sources(study->settings);
}

static bool has_more_to_come(const lq_study *study, int64_t n_solved)
{
    const lq_solves *solves = &study->solves;
    return n_solved < solves->n_sources * solves->spins * lq_count_operators(study->settings) ||
           !is_in_last_batch(study) || study->ensemble.samples.n_fields + 1 < study->fields.count;
}

/* Block CG does most of the work, if it is used, and then each one's own solver goes on. */
static void solve_sources(lq_study *study, const lq_operator *dirac, int in_batch, int count,
                          int spin)
{
    lq_backend *backend = dirac->backend;
    lq_solves *solves = &study->solves;
    const int first_source = (int)solves->first_source + in_batch;
    solve_group r = {study, dirac, .count = count};
    lq_problem problem = problem_of(&r);
    begin_solving();
    for (int i = 0; i < count; i++) {
        const lq_source source = lq_settings_source(study->settings, first_source + i);
        r.quarks[i] = lq_propagators_make(backend, dirac->n_masses);
        r.b[i] = lq_source_field(backend, &source, spin);
    }
    problem.save_hook.resumed = lq_checkpoint_read_solutions(study, r.quarks, count);
    const bool also_alone = lq_blocks_one_source(study->settings, dirac->rows[0]);
    if (count > 1 || also_alone)
        lq_invert_together(&problem, count, also_alone, r.b, r.quarks);
    end_solving(&r);
    while (r.first < count) {
        const int i = r.first;
        problem.source_time = lq_settings_source(study->settings, first_source + i).origin.x[LQ_T];
        begin_solving();
        lq_invert(&problem, r.b[i], &r.quarks[i]);
        lq_free_field(backend, r.b[i]);
        end_solving(&r);
        const bool more_to_come = has_more_to_come(study, solves->n_solved + 1);
        lq_use_propagators(study, dirac, in_batch + i, spin, &r.quarks[i], more_to_come);
        solves->n_solved++;
        r.first++;
        if (more_to_come && tc_checkpoint_due())
            lq_checkpoint_write(study, r.quarks + r.first, count - r.first);
    }
}

/* The solves of the batch up to number `end`, which are this operator's. */
static void solve_operator(lq_study *study, lq_operator *dirac, int64_t end)
{
    lq_solves *solves = &study->solves;
    if (solves->n_solved >= end) /* before the restart */
        return;
    if (!dirac->backend)
        build_links(study, dirac);
    solves->backend = dirac->backend;
    dirac->backend->counts = study->spectrum.counts;
    lq_checkpoint_read_kept(study);
    const bool together = lq_solves_together(study->settings, dirac->rows[0]);
    while (solves->n_solved < end) {
        const int in_batch = (int)(solves->n_solved % solves->n_sources);
        const int spin = (int)(solves->n_solved / solves->n_sources % solves->spins);
        const int count = TC_MIN((int)solves->n_sources - in_batch, study->settings->batch_size);
        solve_sources(study, dirac, in_batch, together ? count : 1, spin);
    }
}

void lq_spectrum_compute(lq_study *study)
{
    const lq_settings *settings = study->settings;
    const int n_operators = lq_count_operators(settings), n_rows = lq_count_rows(settings);
    lq_operator *operators = TC_NEW(lq_operator, n_operators);
    for (int i = 0, n = 0; n < n_operators; i++)
        if (lq_begins_operator(settings, i % n_rows))
            operators[n++] = operator_of(settings, i / n_rows, i % n_rows);

    lq_solves *solves = &study->solves;
    lq_checkpoint_match_gauge(study);
    lq_checkpoint_read_stored(study);
    for (int64_t left; (left = lq_count_sources(settings) - solves->first_source) > 0;) {
        if (solves->n_sources == 0) /* the batches that remain are alike */
            solves->n_sources = TC_CEIL_DIV(left, TC_CEIL_DIV(left, settings->batch_size));
        for (int i = 0; i < n_operators; i++) {
            solve_operator(study, &operators[i], (i + 1) * solves->n_sources * solves->spins);
            if (is_in_last_batch(study))
                free_links(&operators[i]);
        }
        lq_checkpoint_close(study);
        solves->first_source += solves->n_sources;
        solves->n_sources = solves->n_solved = 0;
    }
    for (int i = 0; i < n_operators; i++) {
        free(operators[i].rows);
        free(operators[i].masses);
    }
    free(operators);
}
