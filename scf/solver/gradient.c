/* The energy is stationary in the orbitals as long as they stay orthonormal. So its derivative is
 * that of the integrals at a fixed density, less tr(W dS) with W = sum over spins of D F D. */
#include "scf/solver/gradient.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/parallel/pool.h"
#include "scf/linalg/transfer.h"

typedef struct {
    const scf_backend *backend;
    const scf_basis *basis;
    tc_range shells;                       /* this rank's */
    const double *matrices[SCF_OPERATORS]; /* their rows */
    double (*of_thread)[3];                /* [thread][atom] */
} two_centre_sum;

/* Kinetic energy and overlap depend only on the separation of the two atoms. */
static void add_two_centre_terms(void *context, tc_range turn, int thread)
{
    const two_centre_sum *sum = context;
    double(*gradient)[3] = sum->of_thread + (size_t)thread * sum->basis->molecule->n_atoms;
    const scf_shell *mine = sum->basis->shells + sum->shells.begin;
    scf_shell a = mine[turn.begin];
    a.first -= mine->first;
    for (const scf_shell *b = sum->basis->shells; b->atom < a.atom; b++) {
        double derivatives[SCF_OPERATORS][3];
        scf_one_electron_derivatives(sum->backend->one_electron, &(scf_molecule){0}, sum->basis, &a,
                                     b, sum->matrices, derivatives);
        for (int axis = 0; axis < 3; axis++) {
            const double derivative =
                2 * (derivatives[SCF_CORE][axis] - derivatives[SCF_OVERLAP][axis]);
            gradient[a.atom][axis] += derivative;
            gradient[b->atom][axis] -= derivative;
        }
    }
}

/* A new matrix W. */
static scf_matrix *energy_weighted_density(const scf_solution *solution)
{
    if (solution->n_spins == 1) { /* without copies */
        scf_matrix *w =
            scf_transform(solution->density.of[SCF_CHARGE], solution->fock.of[SCF_CHARGE]);
        scf_add(0, w, 0.5 / solution->n_spins, w);
        return w;
    }
    scf_matrix *w = scf_scaled(0, solution->density.of[SCF_CHARGE]);
    for (int spin = 0; spin < solution->n_spins; spin++) {
        scf_matrix *twice_density = scf_of_spin(solution->density, spin);
        scf_matrix *term = scf_of_spin(solution->fock, spin);
        scf_replace(&term, scf_transform(twice_density, term));
        scf_add(0.25, term, 1, w);
        scf_matrix_free(term);
        scf_matrix_free(twice_density);
    }
    return w;
}

/* A new host array: the rows of this rank's even share of the shells. */
static double *rows_of_my_shells(const scf_basis *basis, const scf_matrix *x)
{
    const scf_parts parts = {.boxes = TC_NEW(scf_box, tc_rank_count())};
    for (int rank = 0; rank < tc_rank_count(); rank++) {
        const tc_range shells = tc_split_evenly(basis->n_shells, tc_rank_count(), rank);
        if (shells.end > shells.begin) {
            const scf_shell *last = &basis->shells[shells.end - 1];
            parts.boxes[rank] =
                (scf_box){{basis->shells[shells.begin].first, last->first + SCF_OF_DEGREE(last->l)},
                          {0, x->columns}};
        }
    }
    double *rows = TC_NEW(double, scf_area(parts.boxes[tc_rank()]));
    scf_get_on_host(x, &parts, rows);
    free(parts.boxes);
    return rows;
}

/* `gradient` has space for each thread's, and the first gets their sum. */
static void add_two_centre_gradient(const scf_backend *backend, const scf_basis *basis,
                                    const scf_solution *solution, double (*gradient)[3])
{
    const size_t n_atoms = basis->molecule->n_atoms;
    scf_matrix *w = energy_weighted_density(solution);
    scf_grid *grid = w->grid;
    scf_grid_trim(grid);
    double *of_w = rows_of_my_shells(basis, w);
    scf_matrix_free(w);
    scf_grid_trim(grid);
    double *of_density = rows_of_my_shells(basis, solution->density.of[SCF_CHARGE]);
    two_centre_sum sum = {backend,
                          basis,
                          tc_split_evenly(basis->n_shells, tc_rank_count(), tc_rank()),
                          {[SCF_OVERLAP] = of_w, [SCF_CORE] = of_density},
                          gradient};
    tc_pool_for_dynamic(scf_length(sum.shells), 1, add_two_centre_terms, &sum);
    for (size_t i = 3 * n_atoms; i < 3 * n_atoms * tc_pool_size(); i++)
        gradient[i / 3 % n_atoms][i % 3] += gradient[i / 3][i % 3];
    free(of_density);
    free(of_w);
}

double (*scf_gradient(const scf_backend *backend, const scf_basis *basis,
                      const scf_solution *solution, const tc_run *run))[3]
{
    const double screening = SCF_GRADIENT_SCREENING * solution->screening;
    const size_t n_atoms = basis->molecule->n_atoms;
    double(*gradient)[3] = tc_allocate(n_atoms * tc_pool_size(), sizeof *gradient);
    add_two_centre_gradient(backend, basis, solution, gradient);

    const bool mixed = run->precision == TC_PRECISION_MIXED;
    void *engine =
        backend->create(basis, run, (scf_engine_options){screening, mixed, .gradient = true});
    for (int channel = 0; channel < solution->n_spins; channel++)
        backend->gradient(engine, channel, solution->density.of[channel],
                          scf_accuracy_of(screening, mixed, true), gradient);
    backend->destroy(engine);
    tc_allreduce_sum(gradient[0], 3 * n_atoms);
    return gradient;
}
