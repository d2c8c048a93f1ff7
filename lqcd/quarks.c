/* With y the solution of (4m^2 - D^2) y = b, G is 2m y on the even sites and -D y on the odd ones.
 * Its residual is that of y on the even sites, and zero on the odd ones. */
#include "lqcd/quarks.h"

#include "common/memory.h"
#include "common/ranks.h"

lq_matrix *lq_point_source(const lq_lattice *lattice)
{
    lq_matrix *source = TC_NEW(lq_matrix, lattice->n_sites);
    if (lq_owner(lattice, 0) == tc_rank())
        source[0] = lq_identity();
    return source;
}

static double sigma_of(double mass)
{
    return 4 * mass * mass;
}

static void list_systems(lq_quarks *quarks)
{
    const lq_problem *problem = &quarks->problem;
    quarks->systems = TC_NEW(lq_system, problem->n_masses);
    quarks->system_of_mass = TC_NEW(int, problem->n_masses);
    for (double last = 0;; quarks->n_systems++) {
        double next = last;
        for (int i = 0; i < problem->n_masses; i++)
            if (problem->masses[i] > last && (next == last || problem->masses[i] < next))
                next = problem->masses[i];
        if (next == last)
            return;
        for (int i = 0; i < problem->n_masses; i++)
            if (problem->masses[i] == next)
                quarks->system_of_mass[i] = quarks->n_systems;
        quarks->systems[quarks->n_systems].sigma = sigma_of(next);
        last = next;
    }
}

/* Single precision can stall on a very light mass, so double has the last word. */
static void polish(lq_cg *cg, lq_system *system, bool residual_known)
{
    if (!residual_known)
        lq_cg_run(cg, system, 1, cg->backend->mixed);
    if (cg->backend->mixed && system->residual > cg->tolerance)
        lq_cg_run(cg, system, 1, false);
}

lq_quarks lq_quarks_solve(lq_backend *backend, const lq_problem *problem, const lq_matrix source[])
{
    const lq_operations *ops = backend->ops;
    lq_quarks quarks = {.backend = backend, .problem = *problem};
    list_systems(&quarks);
    for (int s = 0; s < quarks.n_systems; s++) {
        quarks.systems[s].x = ops->new_field(backend, LQ_EVEN, LQ_DOUBLE);
        quarks.systems[s].p = ops->new_field(backend, LQ_EVEN, LQ_DOUBLE);
    }
    const lq_field b = ops->new_field(backend, LQ_EVEN, LQ_DOUBLE);
    ops->put(backend, b, source);

    lq_cg cg = lq_cg_open(backend, b, problem->tolerance, problem->max_iterations);
    lq_cg_run(&cg, quarks.systems, quarks.n_systems, backend->mixed);
    const long shared_iterations = cg.counts.iterations;
    for (int s = 0; s < quarks.n_systems; s++)
        polish(&cg, &quarks.systems[s], s == 0);
    quarks.counts = cg.counts;
    quarks.polishing_iterations = cg.counts.iterations - shared_iterations;

    lq_cg_close(&cg);
    ops->free_field(backend, b);
    for (int s = 0; s < quarks.n_systems; s++)
        ops->free_field(backend, quarks.systems[s].p);
    quarks.residuals = TC_NEW(double, problem->n_masses);
    for (int i = 0; i < problem->n_masses; i++)
        quarks.residuals[i] = quarks.systems[quarks.system_of_mass[i]].residual;
    return quarks;
}

void lq_quarks_free(lq_quarks *quarks)
{
    for (int s = 0; s < quarks->n_systems; s++)
        quarks->backend->ops->free_field(quarks->backend, quarks->systems[s].x);
    free(quarks->systems);
    free(quarks->system_of_mass);
    free(quarks->residuals);
}

void lq_quarks_propagator(const lq_quarks *quarks, int mass, lq_matrix propagator[])
{
    lq_backend *backend = quarks->backend;
    const lq_operations *ops = backend->ops;
    const lq_field y = quarks->systems[quarks->system_of_mass[mass]].x;
    lq_field part = ops->new_field(backend, LQ_EVEN, LQ_DOUBLE);
    ops->combine(backend, part, lq_times(2 * quarks->problem.masses[mass], y), lq_nothing,
                 LQ_NO_SUM);
    ops->get(backend, part, propagator);
    part.parity = LQ_ODD;
    ops->dirac(backend, part, lq_times(-1, y), lq_nothing, lq_nothing, LQ_NO_SUM);
    ops->get(backend, part, propagator);
    ops->free_field(backend, part);
}

void lq_pion(const lq_lattice *lattice, const lq_matrix propagator[], double correlator[])
{
    const size_t slice = (size_t)lattice->local[0] * lattice->local[1] * lattice->local[2];
    for (int t = 0; t < lattice->extent[LQ_T]; t++)
        correlator[t] = 0;
    for (int t = 0; t < lattice->local[LQ_T]; t++) {
        long double sum = 0;
        for (size_t i = 0; i < slice; i++)
            sum += lq_norm2(&propagator[t * slice + i]);
        correlator[lattice->origin[LQ_T] + t] = (double)sum;
    }
    tc_ranks_sum(correlator, (size_t)lattice->extent[LQ_T]);
}
