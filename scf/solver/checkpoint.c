/* checkpoint.c: the SCF's checkpoints. Each part of the state is listed once, for both directions.
 */
#include "common/program/checkpoint.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "scf/solver/iteration.h"

typedef struct {
    tc_hdf5 *store;
    bool writing;
    scf_grid *grid;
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

/* The sizes of a matrix for each spin. */
typedef struct {
    int rows[2], columns[2];
} shape;

static shape square(int order)
{
    return (shape){{order, order}, {order, order}};
}

/* The matrices GROUP/STEP/SPIN, as far as they exist or are needed. */
static void pass_step(const archive *a, const char *group, const char *unit, shape size, int step,
                      bool needed, scf_spins *matrices)
{
    for (int spin = 0; spin < a->n_spins; spin++) {
        scf_matrix **matrix = &matrices->of[spin];
        char *name = tc_format("%s/%d/%d", group, step, spin);
        const int rows = size.rows[spin], columns = size.columns[spin];
        if (rows == 0 || columns == 0) { /* a file holds no empty array */
            if (!a->writing && needed)
                scf_replace(matrix, scf_matrix_new(a->grid, rows, columns));
        } else if (a->writing) {
            if (*matrix)
                scf_matrix_write(a->store, name, unit, *matrix);
        } else if (tc_hdf5_has(a->store, name)) {
            scf_replace(matrix, scf_matrix_read(a->store, name, a->grid, rows, columns));
        } else if (needed) {
            tc_fail(TC_EXIT_BAD_INPUT, "the checkpoint lacks a matrix of '%s'", group);
        }
        free(name);
    }
}

/* The first `needed` steps must exist. */
static void pass_steps(const archive *a, const char *group, const char *unit, shape size, int depth,
                       int needed, scf_spins steps[])
{
    for (int step = 0; step < depth; step++)
        pass_step(a, group, unit, size, step, step < needed, &steps[step]);
}

static void pass_one(const archive *a, const char *group, const char *unit, shape size,
                     scf_spins *matrices)
{
    pass_step(a, group, unit, size, 0, true, matrices);
}

/* A flag that older files lack, and then is false. */
static void pass_flag(const archive *a, const char *name, bool *flag)
{
    *flag = (a->writing || tc_hdf5_has(a->store, name)) && pass_count(a, name, *flag, 2);
}

static void pass_fock(const archive *a, scf_fock *fock)
{
    PASS_COUNT(a, "fock/rough", fock->rough, 2);
    PASS_COUNT(a, "fock/increments", fock->n_increments, INT32_MAX);
    PASS_COUNT(a, "fock/full_builds", fock->n_full_builds, INT32_MAX);
    PASS_REALS(a, "fock/energy", "hartree", fock->energy);
    if (!a->writing && !tc_hdf5_has(a->store, "fock/occupied")) { /* it holds a density instead */
        fock->energy = 0;
        if (!fock->rough)
            scf_fock_renew(fock);
        return;
    }
    pass_flag(a, "fock/by_virtuals", &fock->by_virtuals);
    const int n = fock->n;
    scf_spins *orbitals = &fock->orbitals.orbitals, matrices = {{NULL}};
    int32_t counts[2] = {0, 0};
    SCF_FOR_SPINS (s, *orbitals)
        counts[s] = orbitals->of[s]->rows;
    pass_list(a, "fock/occupied", "1", TC_INT32, 2, counts);
    if (TC_MIN(counts[0], counts[1]) < 0 || TC_MAX(counts[0], counts[1]) > n)
        tc_fail(TC_EXIT_BAD_INPUT, "the checkpoint's 'fock/occupied' does not fit the basis");
    pass_one(a, "fock/orbitals", "1", (shape){{counts[0], counts[1]}, {n, n}}, orbitals);
    if (a->writing)
        matrices = scf_fock_matrices(fock);
    pass_one(a, "fock/matrix", "hartree", square(n), &matrices);
    for (int c = 0; c < a->n_spins && !a->writing; c++) {
        scf_local_free(&fock->terms[c]);
        fock->terms[c] = scf_local_terms(fock->split, matrices.of[c]);
    }
    if (a->writing)
        scf_spins_free(&matrices);
}

static void pass_convergence(const archive *a, scf_convergence *s)
{
    PASS_COUNT(a, "steering/stage", s->stage, SCF_ROTATIONS + 1);
    pass_flag(a, "steering/may_return", &s->may_return);
    PASS_COUNT(a, "steering/iterations", s->n_iterations, INT32_MAX);
    PASS_COUNT(a, "steering/in_stage", s->n_in_stage, INT32_MAX);
    PASS_COUNT(a, "steering/since_progress", s->since_progress, INT32_MAX);
    PASS_COUNT(a, "steering/rebuilds", s->n_rebuilds, INT32_MAX);
    PASS_REALS(a, "steering/best_commutator", "hartree", s->best_commutator);
    PASS_REALS(a, "steering/commutator_at_stall", "hartree", s->commutator_at_stall);
    PASS_REALS(a, "steering/lowest_energy", "hartree", s->lowest_energy);
}

static void pass_diis(const archive *a, int m, scf_diis *d)
{
    PASS_COUNT(a, "diis/added", d->n_added, INT32_MAX);
    PASS_COUNT(a, "diis/with_density", d->n_densities, TC_MIN(d->n_added, SCF_EDIIS_DEPTH) + 1);
    PASS_REALS(a, "diis/lengths", "hartree", d->length);
    PASS_REALS(a, "diis/cosines", "1", d->cosines);
    PASS_REALS(a, "diis/energies", "hartree", d->energies);
    PASS_REALS(a, "diis/traces", "hartree", d->traces);
    pass_steps(a, "diis/sums", "hartree", square(m), SCF_DIIS_DEPTH, d->n_added, d->sums);
    pass_steps(a, "diis/densities", "1", square(m), SCF_EDIIS_DEPTH, d->n_densities, d->densities);
}

/* The file has them in double precision. */
static void pass_bfloats(const archive *a, const char *group, shape size, int count,
                         scf_buffer *(*bfloats)[2])
{
    for (int step = 0; step < count; step++) {
        scf_spins x = {{NULL}};
        for (int s = 0; s < a->n_spins && a->writing; s++)
            scf_add_bfloats(1, bfloats[step][s], 0,
                            x.of[s] = scf_matrix_new(a->grid, size.rows[s], size.columns[s]));
        pass_step(a, group, "1", size, step, true, &x);
        for (int s = 0; s < a->n_spins && !a->writing; s++)
            scf_round(1, x.of[s], bfloats[step][s]);
        scf_spins_free(&x);
    }
}

/* Of the orbitals from which the iteration works, over all functions or over the other kind's. */
static shape shape_of_working(const scf_iteration *it, bool over_all)
{
    shape size;
    for (int s = 0; s < 2; s++) {
        size.rows[s] = it->by_virtuals ? it->m - it->n_occupied[s] : it->n_occupied[s];
        size.columns[s] = over_all ? it->m : it->m - size.rows[s];
    }
    return size;
}

static void pass_rotations(const archive *a, const archive *of_histories, scf_iteration *it)
{
    scf_rotations *r = &it->rotations;
    bool running = r->angles.of[0];
    pass_flag(a, "rotations/running", &running);
    if (!running)
        return;
    if (!a->writing)
        scf_rotations_begin(r, &it->orbitals, it->histories);
    const shape of_angles = shape_of_working(it, false);
    pass_one(a, "rotations/angles", "1", of_angles, &r->angles);
    PASS_COUNT(a, "rotations/steps", r->diis.n_added, INT32_MAX);
    PASS_COUNT(a, "rotations/rough", r->diis.n_rough, TC_MAX(r->diis.n_added, 1));
    PASS_REALS(a, "rotations/lengths", "1", r->diis.length);
    PASS_REALS(a, "rotations/cosines", "1", r->diis.cosines);
    const int count = TC_MIN(r->diis.n_added, SCF_STEP_DEPTH);
    pass_bfloats(of_histories, "rotations/errors", of_angles, count, r->diis.errors);
    pass_bfloats(of_histories, "rotations/moves", of_angles, count, r->diis.moves);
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
    const int used = d->n_finished + d->under_way;
    pass_steps(a, "descent/steps", "1", square(d->n), d->depth, used, d->steps);
    pass_steps(a, "descent/changes", "hartree", square(d->n), d->depth, used, d->changes);
}

/* A checkpoint without this group is one on which nothing has been tested. */
static void pass_stability(const archive *a, scf_iteration *it, scf_stability *s)
{
    scf_davidson *d = &it->davidson;
    if (!a->writing && !tc_hdf5_has(a->store, "stability/verdict"))
        return;
    PASS_COUNT(a, "stability/verdict", s->verdict, SCF_UNDECIDED + 1);
    PASS_COUNT(a, "stability/followed", s->n_followed, INT32_MAX);
    PASS_COUNT(a, "stability/products", s->n_products, INT32_MAX);
    PASS_REALS(a, "stability/eigenvalue", "hartree", s->eigenvalue);
    PASS_REALS(a, "stability/first_energy", "hartree", s->first_energy);
    PASS_REALS(a, "stability/guess_gap", "hartree", s->guess_gap);
    PASS_REALS(a, "stability/flat_energy", "hartree", s->flat_energy);

    const int *o = it->n_occupied;
    const shape size = {{it->m - o[0], it->m - o[1]}, {o[0], o[1]}};
    PASS_COUNT(a, "davidson/added", d->n_added, INT32_MAX);
    PASS_COUNT(a, "davidson/vectors", d->count, SCF_DAVIDSON_DEPTH + 1);
    PASS_COUNT(a, "davidson/locked", d->n_locked, TC_MIN(d->count, SCF_DAVIDSON_MAX_LOCKED) + 1);
    PASS_REALS(a, "davidson/projected", "hartree", d->projected);
    pass_steps(a, "davidson/trials", "1", size, d->count, d->count, d->trials);
    pass_steps(a, "davidson/products", "hartree", size, d->count, d->count, d->products);
}

static void pass_orbitals(const archive *a, scf_iteration *it)
{
    scf_orbitals *orbitals = &it->orbitals;
    for (int s = 0; s < it->n_spins; s++)
        pass_list(a, s ? "beta_levels" : "levels", "hartree", TC_FLOAT64, it->m,
                  orbitals->energies[s]);
    pass_flag(a, "by_virtuals", &it->by_virtuals);
    bool complete = true;
    if (a->writing || tc_hdf5_has(a->store, "functions/are_orbitals")) {
        PASS_COUNT(a, "functions/are_orbitals", it->x_is_orbitals, 2);
        PASS_COUNT(a, "canonical", it->canonical, 2);
        complete = pass_count(a, "complete", scf_are_complete(orbitals), 2);
        if (it->n_spins == 2 && a->writing)
            scf_matrix_write(a->store, "functions/beta_orthonormal", "1", it->x.of[1]);
        else if (it->n_spins == 2)
            scf_replace(&it->x.of[1], scf_matrix_read(a->store, "functions/beta_orthonormal",
                                                      a->grid, it->m, it->n));
    }
    const int *o = it->n_occupied;
    if (!complete) {
        pass_one(a, "orbitals", "1", shape_of_working(it, true),
                 scf_orbitals_of(orbitals, it->by_virtuals));
        return;
    }
    scf_spins all = {{NULL}};
    for (int s = 0; s < it->n_spins && a->writing; s++)
        all.of[s] = scf_stacked(orbitals->occupied.of[s], orbitals->virtuals.of[s]);
    pass_one(a, "orbitals", "1", square(it->m), &all);
    for (int s = 0; s < it->n_spins && !a->writing; s++)
        scf_orbitals_take(orbitals, s, all.of[s], o[s]);
    scf_spins_free(&all);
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
    pass_orbitals(a, it);
    const archive of_histories = {a->store, a->writing, it->histories, a->n_spins};
    pass_rotations(a, &of_histories, it);
    pass_fock(a, &it->fock);
    pass_convergence(a, &it->convergence);
    pass_diis(&of_histories, it->m, &it->diis);
    pass_lbfgs(&of_histories, &it->lbfgs);
    pass_stability(&of_histories, it, &solution->stability);
    if (!a->writing && !tc_hdf5_has(a->store, "fock/occupied")) /* a build must follow */
        solution->converged = false;
    scf_grid_trim(it->grid);
}

void scf_checkpoint_write(scf_iteration *it, scf_solution *solution)
{
    const archive a = {tc_checkpoint_create(), true, it->grid, it->n_spins};
    pass_overlap(&a, it->n, solution);
    pass_count(&a, "functions/recontracted", solution->recontracted, 2);
    scf_matrix_write(a.store, "functions/orthonormal", "1", it->x.of[0]);
    pass_iteration(&a, it, solution);
    tc_checkpoint_commit(a.store);
}

bool scf_checkpoint_recontracts(tc_hdf5 *store)
{
    return !store || (tc_hdf5_has(store, "functions/recontracted") &&
                      pass_count(&(archive){.store = store}, "functions/recontracted", 0, 2));
}

scf_matrix *scf_checkpoint_read_functions(tc_hdf5 *store, scf_grid *grid, const scf_basis *basis,
                                          scf_solution *solution)
{
    pass_overlap(&(archive){.store = store}, basis->n_functions, solution);
    return scf_matrix_read(store, "functions/orthonormal", grid, solution->n_orbitals,
                           basis->n_cartesian);
}

void scf_checkpoint_read(tc_hdf5 *store, scf_iteration *it, scf_solution *solution)
{
    pass_iteration(&(archive){store, false, it->grid, it->n_spins}, it, solution);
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
