#include "scf/solver/iteration.h"

#include "common/base/memory.h"

#include <math.h>

/* The density of virtual orbitals is a difference from the inverse of the overlap matrix, which
 * loses too many digits if that has a smaller eigenvalue than this. */
static const double min_overlap_for_virtuals = 1e-3;

scf_iteration scf_iteration_create(scf_matrix *x, const scf_solver_options *options,
                                   double smallest_overlap)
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
    it.prefers_virtuals =
        it.n_occupied[0] + it.n_occupied[1] > it.m && smallest_overlap > min_overlap_for_virtuals;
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

/* The orbitals from which the iteration works. */
static const scf_matrix *working(const scf_iteration *it, int spin)
{
    return (it->by_virtuals ? it->orbitals.virtuals : it->orbitals.occupied).of[spin];
}

/* The functions that belong to one kind of orbital. */
static tc_range functions_of(const scf_iteration *it, int spin, bool virtuals)
{
    return virtuals ? (tc_range){it->n_occupied[spin], it->m} : (tc_range){0, it->n_occupied[spin]};
}

/* New: those functions, as orbitals. */
static scf_matrix *functions_as_orbitals(const scf_iteration *it, int spin, bool virtuals)
{
    const tc_range range = functions_of(it, spin, virtuals);
    return scf_identity_rows(it->grid, it->m, (int)range.begin, scf_length(range));
}

void scf_occupy_functions(scf_iteration *it)
{
    scf_spins_free(&it->orbitals.occupied);
    scf_spins_free(&it->orbitals.virtuals);
    it->by_virtuals = it->prefers_virtuals;
    for (int s = 0; s < it->n_spins; s++)
        scf_orbitals_of(&it->orbitals, it->by_virtuals)->of[s] =
            functions_as_orbitals(it, s, it->by_virtuals);
}

const char *scf_build_fock(scf_iteration *it, double error)
{
    scf_spins over_aos = {{NULL}};
    scf_spins_free(&it->residual);
    it->canonical = false;
    scf_step_begin(it->grid);
    for (int s = 0; s < it->n_spins; s++)
        over_aos.of[s] = scf_multiply(SCF_A_B, 1, working(it, s), it->x.of[s]);
    scf_step_end(it->grid, "orbitals", 0);
    return scf_fock_update(&it->fock, over_aos, it->by_virtuals ? it->x.of[0] : NULL, error);
}

double scf_form_residuals(scf_iteration *it)
{
    double largest = 0;
    scf_step_begin(it->grid);
    it->residual = scf_local_multiply(&it->fock.orbitals, it->fock.terms);
    for (int s = 0; s < it->n_spins; s++) {
        const scf_matrix *u = working(it, s);
        scf_matrix **r = &it->residual.of[s];
        scf_replace(r, scf_multiply(SCF_A_BT, 1, *r, it->x.of[s]));
        scf_matrix *within = scf_multiply(SCF_A_BT, 1, *r, u);
        scf_add_product(SCF_A_B, -1, within, u, *r);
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
        k.of[s] = scf_multiply(SCF_AT_B, it->by_virtuals ? -it->occupancy : it->occupancy,
                               it->residual.of[s], working(it, s));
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

/* Change to other orthonormal functions, given in terms of the present ones, and free them. The
 * working orbitals and their residual stay as they are; the other kind is dropped. */
static void change_functions(scf_iteration *it, scf_spins all)
{
    scf_spins *others[] = {scf_orbitals_of(&it->orbitals, it->by_virtuals), &it->residual};
    scf_spins_free(scf_orbitals_of(&it->orbitals, !it->by_virtuals));
    SCF_FOR_SPINS (s, all)
        scf_replace(&it->x.of[s], scf_multiply(SCF_A_B, 1, all.of[s], it->x.of[s]));
    for (size_t i = 0; i < TC_COUNT(others); i++)
        SCF_FOR_SPINS (s, *others[i])
            scf_replace(&others[i]->of[s], scf_multiply(SCF_A_BT, 1, others[i]->of[s], all.of[s]));
    it->x_is_orbitals = true;
    scf_spins_free(&all);
    scf_grid_trim(it->grid);
}

void scf_change_to_orbitals(scf_iteration *it)
{
    scf_spins all = {{NULL}};
    for (int s = 0; s < it->n_spins; s++)
        all.of[s] = scf_stacked(it->orbitals.occupied.of[s], it->orbitals.virtuals.of[s]);
    change_functions(it, all);
}

/* Until now both spins have had the same functions. */
void scf_change_to_eigenvectors(scf_iteration *it, bool occupy)
{
    scf_orbitals *orbitals = &it->orbitals;
    if (occupy) {
        scf_spins_free(&orbitals->occupied);
        scf_spins_free(&it->residual);
    }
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
    change_functions(it, all);
    if (occupy)
        scf_occupy_functions(it);
}

/* The functions of the missing kind, less their part in the other's space, stay nearly canonical.
 */
static bool complete_from_functions(scf_iteration *it)
{
    scf_spins *missing = scf_orbitals_of(&it->orbitals, !it->by_virtuals);
    double largest = 0;
    for (int s = 0; s < it->n_spins; s++) {
        const tc_range range = functions_of(it, s, !it->by_virtuals);
        scf_matrix *part = scf_columns_of(working(it, s), (int)range.begin, scf_length(range));
        missing->of[s] = functions_as_orbitals(it, s, !it->by_virtuals);
        scf_add_product(SCF_AT_B, -1, part, working(it, s), missing->of[s]);
        largest = fmax(largest, scf_largest(part));
        scf_matrix_free(part);
    }
    return largest == 0 || scf_orthonormalise_rows(missing, 1);
}

/* Otherwise they are eigenvectors of the projector on the other kind. */
void scf_complete_orbitals(scf_iteration *it)
{
    if (scf_are_complete(&it->orbitals))
        return;
    scf_rotations_forget(&it->rotations);
    scf_grid_trim(it->grid);
    if (it->x_is_orbitals && complete_from_functions(it))
        return;
    for (int s = 0; s < it->n_spins; s++) {
        const scf_matrix *u = working(it, s);
        scf_matrix *projector = scf_multiply(SCF_AT_B, 1, u, u);
        scf_diagonalise(projector, it->orbitals.energies[s]);
        scf_replace(&scf_orbitals_of(&it->orbitals, !it->by_virtuals)->of[s],
                    scf_rows_of(projector, 0, it->m - u->rows));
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

bool scf_rotate_orbitals(scf_iteration *it, double min_gap)
{
    if (!it->rotations.angles.of[0]) {
        update_energies(it);
        if (!(scf_smallest_gap(&it->orbitals) > min_gap))
            return false;
        scf_rotations_begin(&it->rotations, &it->orbitals, it->histories);
    }
    return scf_rotations_step(&it->rotations, scf_orbitals_of(&it->orbitals, it->by_virtuals),
                              it->residual);
}
