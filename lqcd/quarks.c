#include "lqcd/quarks.h"

#include "common/fail.h"
#include "common/memory.h"
#include "lqcd/bicgstab.h"
#include "lqcd/gcr.h"
#include "lqcd/multimass.h"

static void solve_plainly(const lq_equation *equation, int n_masses, const double masses[],
                          lq_field b, const lq_field x[], double residuals[])
{
    if (equation->backend->action.wilson)
        residuals[0] = lq_refine(equation, x[0], b, lq_bicgstab, NULL);
    else
        lq_multimass_solve(equation, n_masses, masses, b, x, residuals);
}

/* Restarted GCR can stall where the plain solver does not, as with blocks far too small. */
static double solve_by_gcr(const lq_equation *equation, const lq_gcr *gcr, lq_field b, lq_field x)
{
    lq_backend *backend = equation->backend;
    double residual = lq_refine(equation, x, b, lq_gcr_dd, gcr);
    const long before = backend->counts.iterations, polishing = backend->counts.polishing;
    if (residual <= equation->tolerance || before >= equation->last_iteration)
        return residual;
    tc_warn("gcr-dd stalls at the residual %.1e, so the plain solver takes over", residual);
    backend->ops->combine(backend, x, lq_nothing, lq_nothing, LQ_NO_SUM);
    lq_equation plain = *equation;
    plain.resumption = (lq_resumption){0}; /* GCR could not go on from its state */
    solve_plainly(&plain, 1, &equation->mass, b, &x, &residual);
    backend->counts.polishing = polishing + backend->counts.iterations - before;
    return residual;
}

typedef struct {
    const lq_keeper *keeper;
    const lq_quarks *quarks;
} offering;

static void offer(void *context)
{
    const offering *to = context;
    to->keeper->offer(to->keeper->context, to->quarks);
}

lq_quarks lq_quarks_solve(lq_backend *backend, const lq_problem *problem, const lq_matrix source[])
{
    const lq_operations *ops = backend->ops;
    const int n = problem->n_masses;
    lq_quarks quarks = {backend, n, TC_NEW(lq_field, n), TC_NEW(double, n), false};
    for (int i = 0; i < n; i++)
        quarks.propagators[i] = ops->new_field(backend, LQ_BOTH, LQ_DOUBLE);
    const lq_field b = ops->new_field(backend, LQ_BOTH, LQ_DOUBLE);
    ops->put(backend, b, source);
    const lq_keeper *keeper = &problem->keeper;
    if (keeper->restore)
        keeper->restore(keeper->context, &quarks);

    lq_equation equation = {backend, .tolerance = problem->tolerance,
                            .last_iteration = backend->counts.iterations + problem->max_iterations,
                            .resumption = {keeper->offer ? offer : NULL,
                                           &(offering){keeper, &quarks}, keeper->restore != NULL}};
    if (problem->gcr_basis) {
        lq_gcr gcr = {problem->gcr_basis, lq_schwarz_open(backend, problem->block_sweeps)};
        for (int i = 0; i < n; i++) {
            equation.mass = problem->masses[i];
            quarks.residuals[i] = solve_by_gcr(&equation, &gcr, b, quarks.propagators[i]);
        }
        lq_schwarz_close(&gcr.schwarz);
    } else {
        solve_plainly(&equation, n, problem->masses, b, quarks.propagators, quarks.residuals);
    }
    quarks.out_of_iterations = backend->counts.iterations >= equation.last_iteration;
    ops->free_field(backend, b);
    return quarks;
}

void lq_quarks_free(lq_quarks *quarks)
{
    for (int i = 0; i < quarks->n_masses; i++)
        quarks->backend->ops->free_field(quarks->backend, quarks->propagators[i]);
    free(quarks->propagators);
    free(quarks->residuals);
}
