#include "scf/solver/iteration.h"

#include "common/base/memory.h"

#include <math.h>

scf_iteration scf_iteration_create(scf_matrix *x, const scf_solver_options *options)
{
    scf_grid *histories = scf_grid_for_histories(x->grid, x->rows);
    scf_iteration it = {.grid = x->grid,
                        .histories = histories,
                        .n = x->columns,
                        .m = x->rows,
                        .n_spins = options->n_spins,
                        .n_occupied = options->n_occupied,
                        .occupancy = 2.0 / options->n_spins,
                        .convergence.stage = SCF_ROTATIONS,
                        .lbfgs = scf_lbfgs_create(x->rows, histories),
                        .x = {{x, options->n_spins == 2 ? scf_scaled(1, x) : NULL}}};
    for (int s = 0; s < it.n_spins; s++)
        it.orbitals.energies[s] = TC_NEW(double, it.m);
    return it;
}

void scf_iteration_free(scf_iteration *it)
{
    scf_rotations_forget(&it->rotations);
    scf_spins *all[] = {&it->orbitals.occupied, &it->orbitals.virtuals, &it->residual, &it->x};
    for (size_t i = 0; i < TC_COUNT(all); i++)
        scf_spins_free(all[i]);
    free(it->orbitals.energies[0]);
    free(it->orbitals.energies[1]);
}

const char *scf_build_fock(scf_iteration *it, double error)
{
    scf_spins over_aos = {{NULL}};
    scf_spins_free(&it->residual);
    it->canonical = false;
    scf_step_begin(it->grid);
    for (int s = 0; s < it->n_spins; s++)
        over_aos.of[s] = scf_multiply(SCF_A_B, 1, it->orbitals.occupied.of[s], it->x.of[s]);
    scf_step_end(it->grid, "orbitals", 0);
    return scf_fock_update(&it->fock, over_aos, error);
}

double scf_form_residuals(scf_iteration *it)
{
    double largest = 0;
    scf_step_begin(it->grid);
    it->residual = scf_local_multiply(&it->fock.orbitals, it->fock.terms);
    for (int s = 0; s < it->n_spins; s++) {
        const scf_matrix *u = it->orbitals.occupied.of[s];
        scf_matrix **r = &it->residual.of[s];
        scf_replace(r, scf_multiply(SCF_A_BT, 1, *r, it->x.of[s]));
        scf_matrix *within = scf_multiply(SCF_A_BT, 1, *r, u);
        scf_replace(&within, scf_multiply(SCF_A_B, 1, within, u));
        scf_add(-1, within, 1, *r);
        scf_matrix_free(within);
        largest = fmax(largest, scf_largest(*r));
    }
    scf_step_end(it->grid, "commutator", 0);
    return it->occupancy * largest;
}

/* New: each spin's orthonormal functions times its Fock matrix. */
static scf_spins functions_times_fock(const scf_iteration *it)
{
    return scf_local_multiply_matrices(it->x, it->fock.terms);
}

scf_spins scf_orthonormal_fock(const scf_iteration *it)
{
    scf_spins fock = functions_times_fock(it);
    SCF_FOR_SPINS (s, fock)
        scf_replace(&fock.of[s], scf_multiply(SCF_A_BT, 1, fock.of[s], it->x.of[s]));
    return fock;
}

scf_spins scf_commutators(const scf_iteration *it)
{
    scf_spins k = {{NULL}};
    SCF_FOR_SPINS (s, it->residual) {
        k.of[s] =
            scf_multiply(SCF_AT_B, it->occupancy, it->residual.of[s], it->orbitals.occupied.of[s]);
        scf_add_transposed(-1, k.of[s], 1, k.of[s]);
    }
    return k;
}

scf_spins scf_eigenvectors(scf_iteration *it)
{
    scf_rotations_forget(&it->rotations);
    scf_grid_trim(it->histories);
    scf_grid_trim(it->grid);
    const scf_spins fock = scf_orthonormal_fock(it);
    SCF_FOR_SPINS (s, fock)
        scf_diagonalise(fock.of[s], it->orbitals.energies[s]);
    return fock;
}

void scf_set_canonical_orbitals(scf_iteration *it, scf_spins eigenvectors)
{
    SCF_FOR_SPINS (s, eigenvectors)
        scf_orbitals_take(&it->orbitals, s, eigenvectors.of[s], it->n_occupied[s]);
    scf_spins_free(&eigenvectors);
    it->canonical = true;
}

static double shifted_delta(const void *first, size_t row, size_t column)
{
    return row + *(const int *)first == column;
}

/* New: some of the orthonormal functions, as orbitals. */
static scf_matrix *functions_from(const scf_iteration *it, int first, int count)
{
    return scf_tabulate(it->grid, count, it->m, shifted_delta, &first);
}

/* Until now both spins have had the same functions. */
void scf_change_to_eigenvectors(scf_iteration *it, bool occupy)
{
    scf_orbitals *orbitals = &it->orbitals;
    scf_spins all = scf_orthonormal_fock(it);
    scf_diagonalise(all.of[0], orbitals->energies[0]);
    if (it->n_spins == 2) {
        scf_orbitals beta = {.energies = {orbitals->energies[1]}};
        scf_orbitals_take(&beta, 0, all.of[0], it->n_occupied[1]);
        scf_occupy_lowest(&beta, 0, all.of[1]);
        scf_replace(&all.of[1], scf_stacked(beta.occupied.of[0], beta.virtuals.of[0]));
        scf_spins_free(&beta.occupied);
        scf_spins_free(&beta.virtuals);
    }
    SCF_FOR_SPINS (s, all) {
        scf_matrix **u = &orbitals->occupied.of[s];
        scf_replace(&it->x.of[s], scf_multiply(SCF_A_B, 1, all.of[s], it->x.of[s]));
        scf_replace(u, occupy ? functions_from(it, 0, it->n_occupied[s])
                              : scf_multiply(SCF_A_BT, 1, *u, all.of[s]));
        if (!occupy)
            scf_replace(&it->residual.of[s],
                        scf_multiply(SCF_A_BT, 1, it->residual.of[s], all.of[s]));
    }
    it->x_is_orbitals = true;
    scf_spins_free(&all);
    scf_grid_trim(it->grid);
}

/* The virtual functions, less their part in the occupied space, stay nearly canonical. */
static bool complete_from_functions(scf_iteration *it)
{
    scf_spins *virtuals = &it->orbitals.virtuals;
    for (int s = 0; s < it->n_spins; s++) {
        const scf_matrix *u = it->orbitals.occupied.of[s];
        scf_matrix *part = scf_columns_of(u, u->rows, it->m - u->rows);
        scf_replace(&part, scf_multiply(SCF_AT_B, 1, part, u));
        virtuals->of[s] = functions_from(it, u->rows, part->rows);
        scf_add(-1, part, 1, virtuals->of[s]);
        scf_matrix_free(part);
    }
    return scf_orthonormalise_rows(virtuals);
}

/* Otherwise they are eigenvectors of the projector on the occupied ones. */
void scf_complete_orbitals(scf_iteration *it)
{
    if (it->orbitals.virtuals.of[0])
        return;
    scf_rotations_forget(&it->rotations);
    scf_grid_trim(it->grid);
    if (it->x_is_orbitals && complete_from_functions(it))
        return;
    for (int s = 0; s < it->n_spins; s++) {
        const scf_matrix *u = it->orbitals.occupied.of[s];
        scf_matrix *projector = scf_multiply(SCF_AT_B, -1, u, u);
        scf_diagonalise(projector, it->orbitals.energies[s]);
        const int o = it->n_occupied[s];
        scf_replace(&it->orbitals.virtuals.of[s], scf_rows_of(projector, o, it->m - o));
        if (!it->residual.of[s]) /* a guess, which may lack some */
            scf_replace(&it->orbitals.occupied.of[s], scf_rows_of(projector, 0, o));
        scf_matrix_free(projector);
    }
}

/* The diagonal of the present Fock matrix takes the place of the orbitals' energies. Those of the
 * guess lie too close, since its atoms share out their electrons. */
static void update_energies(scf_iteration *it)
{
    scf_spins products = functions_times_fock(it);
    SCF_FOR_SPINS (s, products) {
        free(it->orbitals.energies[s]);
        it->orbitals.energies[s] = scf_row_dots(it->x.of[s], products.of[s]);
        scf_grid_agree(it->grid, it->orbitals.energies[s], it->m);
    }
    scf_spins_free(&products);
    scf_grid_trim(scf_host_grid());
    scf_grid_trim(it->grid);
}

bool scf_rotate_orbitals(scf_iteration *it)
{
    if (!it->rotations.angles.of[0]) {
        update_energies(it);
        if (!scf_rotations_fit(&it->orbitals))
            return false;
        scf_rotations_begin(&it->rotations, &it->orbitals, it->histories);
    }
    return scf_rotations_step(&it->rotations, &it->orbitals.occupied, it->residual);
}
