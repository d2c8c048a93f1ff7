/* The energy is stationary in the orbitals as long as they stay orthonormal. So its derivative is
 * that of the integrals at a fixed density, less tr(W dS) with W = sum over spins of D F D. */
#include "scf/solver/gradient.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/parallel/pool.h"

typedef struct {
    const scf_backend *backend;
    const scf_basis *basis;
    const double *matrices[SCF_OPERATORS];
    double (*of_thread)[3]; /* [thread][atom] */
} two_centre_sum;

/* Kinetic energy and overlap depend only on the separation of the two atoms. */
static void add_two_centre_terms(void *context, tc_range shells, int thread)
{
    const two_centre_sum *sum = context;
    double(*gradient)[3] = sum->of_thread + (size_t)thread * sum->basis->molecule->n_atoms;
    const scf_shell *a = &sum->basis->shells[shells.begin];
    if ((int)(shells.begin % tc_rank_count()) != tc_rank())
        return;
    for (const scf_shell *b = sum->basis->shells; b->atom < a->atom; b++) {
        double derivatives[SCF_OPERATORS][3];
        scf_one_electron_derivatives(sum->backend->one_electron, &(scf_molecule){0}, sum->basis, a,
                                     b, sum->matrices, derivatives);
        for (int axis = 0; axis < 3; axis++) {
            const double derivative =
                2 * (derivatives[SCF_CORE][axis] - derivatives[SCF_OVERLAP][axis]);
            gradient[a->atom][axis] += derivative;
            gradient[b->atom][axis] -= derivative;
        }
    }
}

/* A new host matrix W. */
static double *energy_weighted_density(int n, const scf_solution *solution)
{
    const scf_algebra *host = &scf_host_algebra;
    double *w = host->allocate((size_t)n * n), *work[4];
    for (size_t i = 0; i < TC_COUNT(work); i++)
        work[i] = host->allocate((size_t)n * n);
    for (int spin = 0; spin < solution->n_spins; spin++) {
        scf_of_spin(host, n, solution->n_spins, spin, solution->density, work[0]);
        scf_of_spin(host, n, solution->n_spins, spin, solution->fock, work[1]);
        scf_transform(host, n, n, work[0], work[1], work[2], work[3]);
        host->combine(n, 1, w, 0.5 / solution->n_spins, work[3], w); /* work[0] is 2 D */
    }
    for (size_t i = 0; i < TC_COUNT(work); i++)
        host->release(work[i]);
    return w;
}

double (*scf_gradient(const scf_backend *backend, const scf_basis *basis,
                      const scf_solution *solution, const tc_run *run))[3]
{
    const double screening = SCF_GRADIENT_SCREENING * solution->screening;
    const size_t n_atoms = basis->molecule->n_atoms;
    double(*gradient)[3] = tc_allocate(n_atoms * tc_pool_size(), sizeof *gradient);
    double *w = energy_weighted_density(basis->n_cartesian, solution);
    two_centre_sum sum = {
        backend, basis, {[SCF_OVERLAP] = w, [SCF_CORE] = solution->density[SCF_CHARGE]}, gradient};
    tc_pool_for_dynamic(basis->n_shells, 1, add_two_centre_terms, &sum);
    scf_host_algebra.release(w);
    for (size_t i = 3 * n_atoms; i < 3 * n_atoms * tc_pool_size(); i++)
        gradient[i / 3 % n_atoms][i % 3] += gradient[i / 3][i % 3];

    const bool mixed = run->precision == TC_PRECISION_MIXED;
    void *engine =
        backend->create(basis, run, (scf_engine_options){screening, mixed, .gradient = true});
    for (int channel = 0; channel < solution->n_spins; channel++)
        backend->gradient(engine, channel, solution->density[channel],
                          scf_accuracy_of(screening, mixed, true), gradient);
    backend->destroy(engine);
    tc_allreduce_sum(gradient[0], 3 * n_atoms);
    return gradient;
}
