#include "scf/solver/rotations.h"

#include <math.h>

/* In hartree, and in radians. Beyond these, a diagonalisation may choose other orbitals. */
static const double min_gap = 0.15, longest_step = 0.4;

/* An electron and its hole attract each other, so the energy's curvature is less than their gap: by
 * about this share of the smallest. */
static const double attraction_share = 0.3;

/* The error of the Newton-Schulz iteration squares in each step. */
static const double last_error = 1e-8, max_error = 0.9;
enum { MAX_STEPS = 30, PLANNED_STEPS = 4 };

bool scf_rotations_fit(const scf_orbitals *orbitals)
{
    SCF_FOR_SPINS (s, orbitals->occupied)
        if (!(scf_frontier_gap(orbitals, s) > min_gap))
            return false;
    return true;
}

typedef struct {
    const double *occupied, *virtuals;
    double attraction;
} energies;

static double inverse_gap(const void *context, size_t i, size_t a)
{
    const energies *e = context;
    return 1 / (e->virtuals[a] - e->occupied[i] - e->attraction);
}

void scf_rotations_begin(scf_rotations *r, const scf_orbitals *orbitals, scf_grid *histories)
{
    SCF_FOR_SPINS (s, orbitals->occupied) {
        scf_grid *grid = orbitals->occupied.of[s]->grid;
        const int n_occupied = orbitals->occupied.of[s]->rows,
                  n_virtual = orbitals->occupied.of[s]->columns - n_occupied;
        const energies e = {orbitals->energies[s], orbitals->energies[s] + n_occupied,
                            attraction_share * scf_frontier_gap(orbitals, s)};
        r->angles.of[s] = scf_zeros(grid, n_occupied, n_virtual);
        r->identity.of[s] = scf_identity(grid, n_occupied);
        r->inverse_gaps.of[s] = scf_tabulate(grid, n_occupied, n_virtual, inverse_gap, &e);
    }
    r->normaliser = scf_spins_scaled(1, r->identity);
    scf_diis_reserve(&r->diis, r->angles, histories);
}

/* Change each w until w metric w^T is the identity, by the Newton-Schulz iteration. Returns false
 * if it starts too far from there. Only the steps of an ordinary iteration have a plan. */
static bool orthonormalise(scf_spins *w, scf_spins metric, scf_spins identity, bool is_planned)
{
    scf_grid *grid = metric.of[0]->grid;
    for (int step = 1; step <= MAX_STEPS; step++) {
        double error = 0;
        scf_step_begin(grid);
        SCF_FOR_SPINS (s, metric) {
            scf_matrix *excess = scf_transform(w->of[s], metric.of[s]);
            scf_add(-1, identity.of[s], 1, excess);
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

bool scf_orthonormalise_rows(scf_spins *rows)
{
    scf_spins metric = {{NULL}}, identity = {{NULL}};
    SCF_FOR_SPINS (s, *rows) {
        metric.of[s] = scf_multiply(SCF_A_BT, 1, rows->of[s], rows->of[s]);
        identity.of[s] = scf_identity(rows->of[s]->grid, rows->of[s]->rows);
    }
    scf_spins normaliser = scf_spins_scaled(1, identity);
    const bool done = orthonormalise(&normaliser, metric, identity, false);
    SCF_FOR_SPINS (s, *rows)
        if (done)
            scf_replace(&rows->of[s], scf_multiply(SCF_A_B, 1, normaliser.of[s], rows->of[s]));
    scf_spins_free(&normaliser);
    scf_spins_free(&identity);
    scf_spins_free(&metric);
    return done;
}

/* Extrapolate Z, and set the new overlap 1 + Z Z^T. Returns the largest angle of the plain step. */
static double move_angles(scf_rotations *r, scf_spins residual, scf_spins *metric)
{
    scf_spins step = {{NULL}};
    double length = 0;
    SCF_FOR_SPINS (s, residual) {
        step.of[s] = scf_columns_of(residual.of[s], residual.of[s]->rows, r->angles.of[s]->columns);
        scf_weigh(r->inverse_gaps.of[s], step.of[s]);
        length = fmax(length, scf_largest(step.of[s]));
    }
    scf_diis_improve_step(&r->diis, &step);
    scf_spins_add(-1, step, 1, &r->angles);
    scf_spins_free(&step);
    SCF_FOR_SPINS (s, residual) {
        metric->of[s] = scf_multiply(SCF_A_BT, 1, r->angles.of[s], r->angles.of[s]);
        scf_add(1, r->identity.of[s], 1, metric->of[s]);
    }
    return length;
}

bool scf_rotations_step(scf_rotations *r, scf_spins *occupied, scf_spins residual)
{
    scf_grid *grid = residual.of[0]->grid;
    scf_spins metric = {{NULL}};
    scf_step_begin(grid);
    const double length = move_angles(r, residual, &metric);
    scf_step_end(grid, "rotation", 0);
    const bool fits =
        length <= longest_step && orthonormalise(&r->normaliser, metric, r->identity, true);
    scf_spins_free(&metric);
    if (!fits)
        return false;

    scf_step_begin(grid);
    SCF_FOR_SPINS (s, residual) {
        scf_replace(&occupied->of[s],
                    scf_multiply(SCF_A_B, 1, r->normaliser.of[s], r->angles.of[s]));
        scf_replace(&occupied->of[s], scf_side_by_side(r->normaliser.of[s], occupied->of[s]));
    }
    scf_step_end(grid, "occupied", 0);
    return true;
}

void scf_rotations_forget(scf_rotations *r)
{
    scf_spins *all[] = {&r->angles, &r->normaliser, &r->inverse_gaps, &r->identity};
    for (size_t i = 0; i < TC_COUNT(all); i++)
        scf_spins_free(all[i]);
    scf_diis_forget(&r->diis);
}
