#include "scf/solver/rotations.h"

#include <math.h>

/* In radians. Beyond it, a diagonalisation may choose other orbitals. */
static const double longest_step = 0.4;

/* An electron and its hole attract each other, so the energy's curvature is less than their gap: by
 * about this share of the smallest. */
static const double attraction_share = 0.3;

/* The error of the Newton-Schulz iteration squares in each step. */
static const double last_error = 1e-8, max_error_of_step = 0.9;
enum { MAX_STEPS = 30, PLANNED_STEPS = 4 };

typedef struct {
    const double *moved, *others;
    double attraction; /* with the sign of the others' energies less the moved ones' */
} energies;

static double inverse_gap(const void *context, size_t i, size_t a)
{
    const energies *e = context;
    return 1 / (e->others[a] - e->moved[i] - e->attraction);
}

/* Among all functions, the first of the moved kind and the first of the other. */
static int first_moved(const scf_rotations *r, int spin)
{
    return r->moves_virtuals ? r->angles.of[spin]->columns : 0;
}

static int first_other(const scf_rotations *r, int spin)
{
    return r->moves_virtuals ? 0 : r->angles.of[spin]->rows;
}

void scf_rotations_begin(scf_rotations *r, scf_orbitals *orbitals, scf_grid *histories)
{
    r->moves_virtuals = orbitals->virtuals.of[0];
    const scf_spins moved = *scf_orbitals_of(orbitals, r->moves_virtuals);
    SCF_FOR_SPINS (s, moved) {
        scf_grid *grid = moved.of[s]->grid;
        const int n_moved = moved.of[s]->rows, n_others = moved.of[s]->columns - n_moved;
        r->angles.of[s] = scf_zeros(grid, n_moved, n_others);
        const double attraction = attraction_share * scf_frontier_gap(orbitals, s);
        const energies e = {orbitals->energies[s] + first_moved(r, s),
                            orbitals->energies[s] + first_other(r, s),
                            r->moves_virtuals ? -attraction : attraction};
        scf_matrix *inverse_gaps = scf_tabulate(grid, n_moved, n_others, inverse_gap, &e);
        scf_round(1, inverse_gaps, r->inverse_gaps[s] = scf_bfloats_for(grid, inverse_gaps));
        scf_matrix_free(inverse_gaps);
    }
    scf_diis_reserve(&r->diis, r->angles, histories);
}

/* Change each w until w metric w^T is the identity, by the Newton-Schulz iteration. Returns false
 * if it starts too far from there. Only the steps of an ordinary iteration have a plan. */
static bool orthonormalise(scf_grid *grid, scf_spins *w, scf_spins metric, double max_error,
                           bool is_planned)
{
    for (int step = 1; step <= MAX_STEPS; step++) {
        double error = 0;
        scf_step_begin(grid);
        SCF_FOR_SPINS (s, metric) {
            scf_matrix *excess = scf_transform(w->of[s], metric.of[s]);
            scf_add_identity(-1, excess);
            error = fmax(error, scf_largest(excess));
            scf_replace(&excess, scf_multiply(SCF_A_B, 1, excess, w->of[s]));
            scf_add(-0.5, excess, 1, w->of[s]);
            scf_matrix_free(excess);
        }
        if (is_planned)
            scf_step_end(grid, "orthonormalise", 0);
        if (error > max_error)
            return false;
        if (grid->plan ? step == PLANNED_STEPS : error < last_error)
            return true;
    }
    return false;
}

bool scf_orthonormalise_rows(scf_spins *rows, double max_error)
{
    scf_grid *grid = rows->of[0]->grid;
    scf_spins metric = {{NULL}}, normaliser = {{NULL}};
    SCF_FOR_SPINS (s, *rows) {
        metric.of[s] = scf_multiply(SCF_A_BT, 1, rows->of[s], rows->of[s]);
        normaliser.of[s] = scf_identity(grid, rows->of[s]->rows);
    }
    const bool done = orthonormalise(grid, &normaliser, metric, max_error, false);
    SCF_FOR_SPINS (s, *rows)
        if (done)
            scf_replace(&rows->of[s], scf_multiply(SCF_A_B, 1, normaliser.of[s], rows->of[s]));
    scf_spins_free(&normaliser);
    scf_spins_free(&metric);
    return done;
}

/* Extrapolate Z, and set the new overlap 1 + Z Z^T. Returns the largest angle of the plain step. */
static double move_angles(scf_rotations *r, scf_spins residual, scf_spins *metric)
{
    scf_spins step = {{NULL}};
    double length = 0;
    SCF_FOR_SPINS (s, residual) {
        const scf_matrix *z = r->angles.of[s];
        scf_matrix *block = scf_columns_of(residual.of[s], first_other(r, s), z->columns);
        step.of[s] = scf_matrix_new(z->grid, z->rows, z->columns);
        scf_add_bfloats(1, r->inverse_gaps[s], 0, step.of[s]);
        scf_weigh(block, step.of[s]);
        scf_matrix_free(block);
        length = fmax(length, scf_largest(step.of[s]));
    }
    scf_diis_improve_step(&r->diis, &step);
    scf_spins_add(-1, step, 1, &r->angles);
    scf_spins_free(&step);
    SCF_FOR_SPINS (s, residual) {
        metric->of[s] = scf_multiply(SCF_A_BT, 1, r->angles.of[s], r->angles.of[s]);
        scf_add_identity(1, metric->of[s]);
    }
    return length;
}

/* The orbitals are N [1 Z], so they hold the last normaliser N, from which the next is found. */
bool scf_rotations_step(scf_rotations *r, scf_spins *moved, scf_spins residual)
{
    scf_grid *grid = residual.of[0]->grid;
    scf_spins metric = {{NULL}}, normaliser = {{NULL}};
    scf_step_begin(grid);
    const double length = move_angles(r, residual, &metric);
    SCF_FOR_SPINS (s, metric)
        normaliser.of[s] = scf_columns_of(moved->of[s], first_moved(r, s), metric.of[s]->rows);
    scf_step_end(grid, "rotation", 0);
    const bool fits = length <= longest_step &&
                      orthonormalise(grid, &normaliser, metric, max_error_of_step, true);
    scf_spins_free(&metric);
    if (fits) {
        scf_step_begin(grid);
        SCF_FOR_SPINS (s, normaliser) {
            const scf_matrix *own = normaliser.of[s];
            scf_replace(&moved->of[s], NULL);
            scf_matrix *others = scf_multiply(SCF_A_B, 1, own, r->angles.of[s]);
            moved->of[s] =
                r->moves_virtuals ? scf_side_by_side(others, own) : scf_side_by_side(own, others);
            scf_matrix_free(others);
        }
        scf_step_end(grid, "occupied", 0);
    }
    scf_spins_free(&normaliser);
    return fits;
}

void scf_rotations_forget(scf_rotations *r)
{
    SCF_FOR_SPINS (s, r->angles)
        scf_grid_give_back(r->angles.of[s]->grid, r->inverse_gaps[s]);
    scf_spins_free(&r->angles);
    scf_diis_forget(&r->diis);
}
