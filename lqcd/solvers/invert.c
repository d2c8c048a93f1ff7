#include "lqcd/solvers/invert.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "lqcd/backend/blas.h"
#include "lqcd/solvers/bicgstab.h"
#include "lqcd/solvers/gcr.h"
#include "lqcd/solvers/multimass.h"
#include "lqcd/solvers/slices.h"

static void solve_plainly(const lq_equation *equation, int n_masses, const double masses[],
                          lq_field b, const lq_field x[], double residuals[])
{
    if (equation->backend->action.wilson)
        residuals[0] =
            lq_defect_correct(equation, x[0], b, equation->backend->lowest, lq_bicgstab, NULL);
    else
        lq_multimass_solve(equation, n_masses, masses, b, x, residuals);
}

/* Restarted GCR can stall where the plain solver does not, as with blocks far too small. */
static double solve_by_gcr(const lq_equation *equation, const lq_gcr *gcr, lq_field b, lq_field x)
{
    lq_backend *backend = equation->backend;
    double residual = lq_defect_correct(equation, x, b, lq_gcr_precision(backend), lq_gcr_dd, gcr);
    const long before = backend->counts.iterations, polishing = backend->counts.polishing;
    if (residual <= equation->tolerance || before >= equation->last_iteration)
        return residual;
    tc_warn("gcr-dd stalls at the residual %.1e, so the plain solver takes over", residual);
    backend->counts.fallbacks++;
    lq_zero(backend, x);
    lq_equation plain = *equation;
    plain.save_hook = (lq_save_hook){0}; /* GCR could not go on from its state */
    solve_plainly(&plain, 1, &equation->mass, b, &x, &residual);
    backend->near_critical = false; /* GCR has only one precision */
    backend->counts.polishing = polishing + backend->counts.iterations - before;
    return residual;
}

/* For the equation's mass, by GCR if there is one. */
static double solve_one(const lq_equation *equation, lq_field b, lq_field x, void *gcr)
{
    if (gcr)
        return solve_by_gcr(equation, gcr, b, x);
    double residual;
    solve_plainly(equation, 1, &equation->mass, b, &x, &residual);
    return residual;
}

static void solve_all(lq_equation equation, const lq_problem *problem, lq_gcr *gcr, lq_field b,
                      const lq_propagators *quarks)
{
    if (!gcr)
        solve_plainly(&equation, problem->n_masses, problem->masses, b, quarks->propagators,
                      quarks->residuals);
    for (int i = 0; i < problem->n_masses && gcr; i++) {
        equation.mass = problem->masses[i];
        quarks->residuals[i] = solve_by_gcr(&equation, gcr, b, quarks->propagators[i]);
    }
}

static void refine_all(lq_equation equation, const lq_problem *problem, lq_gcr *gcr, lq_field b,
                       const lq_propagators *quarks)
{
    lq_backend *backend = equation.backend;
    lq_slice_goal goal = {problem->slice_tolerance, problem->source_time,
                          .by_parity = !gcr && !backend->action.wilson, .solve = solve_one,
                          .context = gcr};
    for (int parity = 0; parity < 2; parity++)
        lq_global_norms(backend, lq_parity_of(backend, b, parity), goal.b2[parity]);
    for (int i = 0; i < problem->n_masses; i++) {
        equation.mass = problem->masses[i];
        double *errors = quarks->slice_errors + (size_t)i * backend->lattice->extent[LQ_T];
        lq_refine_slices(&equation, &goal, b,
                         &(lq_slice_state){quarks->propagators[i], &quarks->residuals[i],
                                           &quarks->levels[i], errors});
    }
}

static lq_equation equation_of(const lq_problem *problem, lq_backend *backend, long n_iterations)
{
    return (lq_equation){backend, .tolerance = problem->tolerance,
                         .last_iteration = backend->counts.iterations + n_iterations,
                         .save_hook = problem->save_hook};
}

void lq_invert(const lq_problem *problem, lq_field b, lq_propagators *quarks)
{
    lq_backend *backend = quarks->backend;
    const lq_equation equation =
        equation_of(problem, backend, problem->max_iterations - quarks->n_shared);
    lq_gcr blocks = {.basis = problem->gcr_basis}, *gcr = blocks.basis ? &blocks : NULL;
    if (gcr)
        gcr->schwarz = lq_schwarz_open(backend, problem->block_sweeps);
    if (!quarks->refining)
        solve_all(equation, problem, gcr, b, quarks);
    quarks->refining = true;
    if (problem->slice_tolerance > 0)
        refine_all(equation, problem, gcr, b, quarks);
    if (gcr)
        lq_schwarz_close(&gcr->schwarz);
    quarks->out_of_iterations = backend->counts.iterations >= equation.last_iteration;
}

void lq_invert_together(lq_problem *problem, int n_sources, bool also_alone, const lq_field b[],
                        lq_propagators quarks[])
{
    lq_backend *backend = quarks->backend;
    const int first = quarks->refining; /* its solver has ended */
    const long before = backend->counts.iterations, n = n_sources - first;
    const lq_equation equation = equation_of(problem, backend, n * problem->max_iterations);
    const lq_field *y[LQ_MAX_BATCH] = {0};
    for (int i = first; i < n_sources; i++)
        y[i] = quarks[i].propagators;
    lq_multimass_share(&equation, problem->n_masses, problem->masses, (int)n, also_alone, b + first,
                       y + first);
    for (int i = first; i < n_sources; i++)
        quarks[i].n_shared = (backend->counts.iterations - before) / n;
    problem->save_hook.resumed = true;
}

lq_propagators lq_propagators_make(lq_backend *backend, int n_masses)
{
    const lq_propagators quarks = {
        backend,
        n_masses,
        TC_NEW(lq_field, n_masses),
        TC_NEW(double, n_masses),
        TC_NEW(double, (size_t)n_masses * backend->lattice->extent[LQ_T]),
        .levels = TC_NEW(double, n_masses)};
    for (int i = 0; i < n_masses; i++) {
        quarks.propagators[i] = lq_new_field(backend, LQ_BOTH, LQ_DOUBLE);
        quarks.levels[i] = INFINITY;
    }
    return quarks;
}

void lq_propagators_free(lq_propagators *quarks)
{
    for (int i = 0; i < quarks->n_masses; i++)
        if (quarks->propagators[i].data)
            lq_free_field(quarks->backend, quarks->propagators[i]);
    free(quarks->propagators);
    free(quarks->residuals);
    free(quarks->slice_errors);
    free(quarks->levels);
}
