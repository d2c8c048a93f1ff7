/* checkpoint.c: the SCF's checkpoints. Each part of the state is listed once, for both directions.
 */
#include "common/program/checkpoint.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "scf/linalg/node_shared.h"
#include "scf/solver/iteration.h"

typedef struct {
    tc_hdf5 *store;
    bool writing;
    const scf_algebra *algebra;
    int n_spins;
} archive;

static void pass_list(const archive *a, const char *name, const char *unit, tc_element element,
                      size_t count, void *data)
{
    if (a->writing)
        tc_hdf5_write_list(a->store, name, unit, element, count, data);
    else
        tc_hdf5_read_list(a->store, name, element, count, data);
}

static void pass_reals(const archive *a, const char *name, const char *unit, size_t bytes,
                       void *data)
{
    pass_list(a, name, unit, TC_FLOAT64, bytes / sizeof(double), data);
}

#define PASS_REALS(a, name, unit, variable) pass_reals(a, name, unit, sizeof(variable), &(variable))

/* Returns the value, which is below `limit`. */
static int pass_count(const archive *a, const char *name, int32_t value, int32_t limit)
{
    pass_list(a, name, "1", TC_INT32, 1, &value);
    if (value < 0 || value >= limit)
        tc_fail(TC_EXIT_BAD_INPUT, "the checkpoint's '%s' is %d, which it cannot be", name, value);
    return value;
}

#define PASS_COUNT(a, name, variable, limit) ((variable) = pass_count(a, name, variable, limit))

/* Rank 0 writes, and one rank of each node reads. */
static void pass_host_matrix(const archive *a, const char *name, const char *unit, size_t rows,
                             size_t columns, double *matrix)
{
    tc_hyperslab box = {
        2, {rows, columns}, .count = {scf_node_barrier(matrix) ? rows : 0, columns}};
    if (a->writing)
        tc_hdf5_write_whole(a->store, name, unit, TC_FLOAT64, 2, box.shape, matrix);
    else
        tc_hdf5_read(a->store, name, TC_FLOAT64, &box, matrix);
    scf_node_barrier(matrix);
}

static void pass_matrix(const archive *a, const char *name, const char *unit, size_t rows,
                        size_t columns, double *matrix)
{
    if (a->algebra == &scf_host_algebra) {
        pass_host_matrix(a, name, unit, rows, columns, matrix);
        return;
    }
    double *host = scf_host_algebra.allocate(rows * columns);
    if (a->writing)
        a->algebra->download(host, matrix, rows * columns);
    pass_host_matrix(a, name, unit, rows, columns, host);
    if (!a->writing)
        a->algebra->upload(matrix, host, rows * columns);
    scf_host_algebra.release(host);
}

/* Square matrices GROUP/STEP/SPIN, as far as they exist; reading makes them. */
static void pass_steps(const archive *a, const char *group, const char *unit, size_t order,
                       int depth, double *(*matrices)[2])
{
    for (int step = 0; step < depth; step++)
        for (int spin = 0; spin < a->n_spins; spin++) {
            double **matrix = &matrices[step][spin];
            char *name = tc_format("%s/%d/%d", group, step, spin);
            if (!a->writing && !*matrix && tc_hdf5_has(a->store, name))
                *matrix = a->algebra->allocate(order * order);
            if (*matrix)
                pass_matrix(a, name, unit, order, order, *matrix);
            free(name);
        }
}

/* A history's matrices fill its places from the first. */
static void require_steps(const archive *a, const char *group, int count, double *(*matrices)[2])
{
    for (int k = 0; k < count * a->n_spins; k++)
        if (!matrices[k / a->n_spins][k % a->n_spins])
            tc_fail(TC_EXIT_BAD_INPUT, "the checkpoint lacks a matrix of '%s'", group);
}

static void pass_fock(const archive *a, scf_fock *fock)
{
    PASS_COUNT(a, "fock/rough", fock->rough, 2);
    PASS_COUNT(a, "fock/increments", fock->n_increments, INT32_MAX);
    PASS_COUNT(a, "fock/full_builds", fock->n_full_builds, INT32_MAX);
    PASS_REALS(a, "fock/energy", "hartree", fock->energy);
    pass_steps(a, "fock/density", "1", fock->n, 1, &fock->density);
    pass_steps(a, "fock/matrix", "hartree", fock->n, 1, &fock->matrix);
}

static void pass_convergence(const archive *a, scf_convergence *s)
{
    PASS_COUNT(a, "steering/stage", s->stage, SCF_LBFGS + 1);
    PASS_COUNT(a, "steering/iterations", s->n_iterations, INT32_MAX);
    PASS_COUNT(a, "steering/in_stage", s->n_in_stage, INT32_MAX);
    PASS_COUNT(a, "steering/since_progress", s->since_progress, INT32_MAX);
    PASS_COUNT(a, "steering/rebuilds", s->n_rebuilds, INT32_MAX);
    PASS_REALS(a, "steering/best_commutator", "hartree", s->best_commutator);
    PASS_REALS(a, "steering/commutator_at_stall", "hartree", s->commutator_at_stall);
    PASS_REALS(a, "steering/lowest_energy", "hartree", s->lowest_energy);
}

static void pass_diis(const archive *a, scf_diis *d)
{
    PASS_COUNT(a, "diis/added", d->n_added, INT32_MAX);
    PASS_COUNT(a, "diis/with_density", d->n_densities, TC_MIN(d->n_added, SCF_EDIIS_DEPTH) + 1);
    PASS_REALS(a, "diis/lengths", "hartree", d->length);
    PASS_REALS(a, "diis/cosines", "1", d->cosines);
    PASS_REALS(a, "diis/energies", "hartree", d->energies);
    PASS_REALS(a, "diis/traces", "hartree", d->traces);
    pass_steps(a, "diis/sums", "hartree", d->n, SCF_DIIS_DEPTH, d->sums);
    pass_steps(a, "diis/densities", "1", d->n, SCF_EDIIS_DEPTH, d->densities);
    require_steps(a, "diis/sums", TC_MIN(d->n_added, SCF_DIIS_DEPTH), d->sums);
    require_steps(a, "diis/densities", d->n_densities, d->densities);
}

static void pass_lbfgs(const archive *a, scf_lbfgs *d)
{
    if (a->writing || tc_hdf5_has(a->store, "descent/depth"))
        PASS_COUNT(a, "descent/depth", d->depth, SCF_LBFGS_MAX_DEPTH + 1);
    else
        d->depth = SCF_LBFGS_MIN_DEPTH;
    PASS_COUNT(a, "descent/under_way", d->under_way, 2);
    PASS_COUNT(a, "descent/finished", d->n_finished, INT32_MAX);
    PASS_COUNT(a, "descent/kept", d->n_kept, TC_MIN(d->n_finished + 1, d->depth));
    pass_list(a, "descent/curvatures", "hartree", TC_FLOAT64, d->depth, d->curvatures);
    PASS_REALS(a, "descent/energy", "hartree", d->energy);
    pass_steps(a, "descent/steps", "1", d->n, d->depth, d->steps);
    pass_steps(a, "descent/changes", "hartree", d->n, d->depth, d->changes);
    const int used = TC_MIN(d->n_finished + d->under_way, d->depth);
    require_steps(a, "descent/steps", used, d->steps);
    require_steps(a, "descent/changes", used, d->changes);
}

/* A checkpoint without this group is one on which nothing has been tested. */
static void pass_stability(const archive *a, scf_davidson *d, scf_stability *s)
{
    if (!a->writing && !tc_hdf5_has(a->store, "stability/verdict"))
        return;
    PASS_COUNT(a, "stability/verdict", s->verdict, SCF_UNDECIDED + 1);
    PASS_COUNT(a, "stability/followed", s->n_followed, INT32_MAX);
    PASS_COUNT(a, "stability/products", s->n_products, INT32_MAX);
    PASS_REALS(a, "stability/eigenvalue", "hartree", s->eigenvalue);
    PASS_REALS(a, "stability/first_energy", "hartree", s->first_energy);
    PASS_REALS(a, "stability/guess_gap", "hartree", s->guess_gap);

    const archive in_pairs = {a->store, a->writing, a->algebra, 2};
    PASS_COUNT(a, "davidson/added", d->n_added, INT32_MAX);
    PASS_COUNT(a, "davidson/count", d->count, SCF_DAVIDSON_DEPTH + 1);
    PASS_REALS(a, "davidson/projected", "hartree", d->projected);
    pass_steps(&in_pairs, "davidson/pairs", "atomic units", d->side, d->count, d->pairs);
    require_steps(&in_pairs, "davidson/pairs", d->count, d->pairs);
}

static void pass_overlap(const archive *a, int n_functions, scf_solution *solution)
{
    PASS_COUNT(a, "functions/count", solution->n_orbitals, n_functions + 1);
    PASS_REALS(a, "functions/smallest_overlap", "1", solution->smallest_overlap);
    PASS_REALS(a, "functions/smallest_kept_overlap", "1", solution->smallest_kept_overlap);
}

static void pass_iteration(const archive *a, scf_iteration *it, scf_solution *solution)
{
    PASS_COUNT(a, "iterations", solution->iterations, INT32_MAX);
    PASS_COUNT(a, "converged", solution->converged, 2);
    PASS_COUNT(a, "fallback_after", solution->fallback_from, INT32_MAX);
    PASS_REALS(a, "commutator", "hartree", solution->commutator);
    pass_steps(a, "orbitals", "1", it->m, 1, &it->vectors);
    for (int spin = 0; spin < it->n_spins; spin++)
        pass_list(a, spin ? "beta_levels" : "levels", "hartree", TC_FLOAT64, it->m,
                  it->mo_energy[spin]);
    pass_fock(a, &it->fock);
    pass_convergence(a, &it->convergence);
    pass_diis(a, &it->diis);
    pass_lbfgs(a, &it->lbfgs);
    pass_stability(a, &it->davidson, &solution->stability);
}

void scf_checkpoint_write(scf_iteration *it, scf_solution *solution)
{
    const archive a = {tc_checkpoint_create(), true, it->algebra, it->n_spins};
    pass_overlap(&a, it->n, solution);
    pass_matrix(&a, "functions/orthonormal", "1", it->m, it->n, it->x);
    pass_iteration(&a, it, solution);
    tc_checkpoint_commit(a.store);
}

double *scf_checkpoint_read_functions(tc_hdf5 *store, const scf_basis *basis,
                                      scf_solution *solution)
{
    const archive a = {.store = store};
    pass_overlap(&a, basis->n_functions, solution);
    double *x = scf_host_algebra.allocate((size_t)solution->n_orbitals * basis->n_cartesian);
    pass_host_matrix(&a, "functions/orthonormal", "1", solution->n_orbitals, basis->n_cartesian, x);
    return x;
}

void scf_checkpoint_read(tc_hdf5 *store, scf_iteration *it, scf_solution *solution)
{
    pass_iteration(&(archive){store, false, it->algebra, it->n_spins}, it, solution);
}

/* The file or name of a basis says less than its shells. */
tc_hdf5 *scf_checkpoint_resume(const scf_basis *basis)
{
    size_t count = 0, capacity = 0;
    double(*rows)[4] = NULL;
    for (const scf_shell *s = basis->shells; s < basis->shells + basis->n_shells; s++)
        for (int k = 0; k < s->n_primitives; k++, count++) {
            rows = tc_reserve(rows, &capacity, count + 1, sizeof *rows);
            rows[count][0] = (double)(s - basis->shells);
            rows[count][1] = s->atom * (SCF_MAX_L + 1) + s->l;
            rows[count][2] = s->exponents[k];
            rows[count][3] = (float)s->coefficients[k]; /* the last bits depend on the machine */
        }
    tc_checkpoint_input("basis", rows, count * sizeof *rows);
    tc_checkpoint_input("functions", &basis->n_functions, sizeof basis->n_functions);
    free(rows);
    return tc_checkpoint_resume();
}
