#include "scf/solver/lbfgs.h"

#include <math.h>

/* In the initial Hessian, smaller gaps are raised to the first, in hartree. The second limits a
 * step, in radians. */
static const double min_gap = 0.1, longest_step = 0.5;

/* An occupied orbital this far above a virtual one marks a saddle point. The first step then
 * rotates the two into each other, even if the gradient is zero. */
static const double aufbau_violation = 1e-2;

/* Soft modes, as of d orbitals, need a long history. Each half of it may hold this many numbers. */
static const double max_kept = 1e7;

scf_lbfgs scf_lbfgs_create(int n, scf_grid *grid)
{
    const double depth = fmin(max_kept / n / n, SCF_LBFGS_MAX_DEPTH);
    return (scf_lbfgs){n, .depth = (int)fmax(depth, SCF_LBFGS_MIN_DEPTH), .grid = grid};
}

typedef struct {
    const double *occupied, *virtuals;
    int homo, lumo;
} energies;

static double inverse_gap(const void *context, size_t a, size_t i)
{
    const energies *e = context;
    return 1 / fmax(e->virtuals[a] - e->occupied[i], min_gap);
}

static double is_frontier_pair(const void *context, size_t a, size_t i)
{
    const energies *e = context;
    return (int)a == e->lumo && (int)i == e->homo;
}

/* Divide one spin's gradient by the first Hessian. */
static void precondition(const scf_lbfgs *lbfgs, scf_orbitals *orbitals, int spin,
                         const scf_matrix *fock, double occupancy, scf_matrix **gradient)
{
    scf_canonicalise(orbitals, spin, fock, false);
    const scf_matrix *occupied = orbitals->occupied.of[spin],
                     *virtuals = orbitals->virtuals.of[spin];
    const int n_occupied = occupied->rows, n_virtual = virtuals->rows;
    energies e = {orbitals->energies[spin], .virtuals = orbitals->energies[spin] + n_occupied};
    scf_find_frontier(orbitals, spin, &e.homo, &e.lumo);

    *gradient = scf_move_to(fock->grid, *gradient);
    scf_matrix *angles = scf_multiply(SCF_A_BT, 1, *gradient, occupied);
    scf_replace(&angles, scf_multiply(SCF_A_B, 1 / occupancy, virtuals, angles));
    scf_matrix *factors = scf_tabulate(fock->grid, n_virtual, n_occupied, inverse_gap, &e);
    scf_weigh(factors, angles);
    if (lbfgs->n_kept == 0 && scf_frontier_gap(orbitals, spin) < -aufbau_violation) {
        scf_replace(&factors,
                    scf_tabulate(fock->grid, n_virtual, n_occupied, is_frontier_pair, &e));
        scf_add(copysign(longest_step, scf_dot(factors, angles)), factors, 1, angles);
    }
    scf_replace(gradient,
                scf_move_to(lbfgs->grid, scf_expand_angles(1, virtuals, angles, occupied)));
    scf_matrix_free(factors);
    scf_matrix_free(angles);
}

scf_matrix *scf_expand_angles(double factor, const scf_matrix *virtuals, const scf_matrix *angles,
                              const scf_matrix *occupied)
{
    scf_matrix *x = scf_multiply(SCF_AT_B, factor, virtuals, angles);
    scf_replace(&x, scf_multiply(SCF_A_B, 1, x, occupied));
    scf_add_transposed(-1, x, 1, x);
    return x;
}

/* Replace the gradient by its product with the inverse Hessian: the two loops of L-BFGS. */
static void divide_by_hessian(const scf_lbfgs *lbfgs, scf_orbitals *orbitals, scf_spins fock,
                              scf_spins *x)
{
    double weights[SCF_LBFGS_MAX_DEPTH] = {0};
    for (int age = 0; age < lbfgs->n_kept; age++) {
        const int k = (lbfgs->n_finished - 1 - age) % lbfgs->depth;
        weights[age] = scf_spins_dot(lbfgs->steps[k], *x) / lbfgs->curvatures[k];
        scf_spins_add(-weights[age], lbfgs->changes[k], 1, x);
    }
    SCF_FOR_SPINS (s, fock)
        precondition(lbfgs, orbitals, s, fock.of[s], fock.of[1] ? 1 : 2, &x->of[s]);
    for (int age = lbfgs->n_kept - 1; age >= 0; age--) {
        const int k = (lbfgs->n_finished - 1 - age) % lbfgs->depth;
        scf_spins_add(weights[age] - scf_spins_dot(lbfgs->changes[k], *x) / lbfgs->curvatures[k],
                      lbfgs->steps[k], 1, x);
    }
}

/* orbitals = orbitals exp(factor step^T), by the series, to rounding for `longest_step`. */
static void rotate(scf_orbitals *orbitals, double factor, scf_spins step)
{
    SCF_FOR_SPINS (s, step) {
        scf_matrix *all = scf_stacked(orbitals->occupied.of[s], orbitals->virtuals.of[s]);
        scf_matrix *term = scf_scaled(1, all), *angles = scf_copy_to(all->grid, step.of[s]);
        for (int k = 1; k < 20 && scf_largest(term) > 1e-16; k++) {
            scf_replace(&term, scf_multiply(SCF_A_BT, factor / k, term, angles));
            scf_add(1, term, 1, all);
        }
        scf_orbitals_take(orbitals, s, all, orbitals->occupied.of[s]->rows);
        scf_matrix_free(angles);
        scf_matrix_free(term);
        scf_matrix_free(all);
    }
}

/* Add the last step and its change of the gradient to the history. Returns false, and clears the
 * history, if the curvature along the step is negative. A step from a stationary point is left out
 * too, since the next one would then lead straight back. */
static bool finish_step(scf_lbfgs *lbfgs, scf_spins gradient)
{
    const int k = lbfgs->n_finished % lbfgs->depth;
    const bool from_rest = scf_spins_dot(lbfgs->changes[k], lbfgs->changes[k]) <
                           1e-6 * scf_spins_dot(gradient, gradient);
    scf_spins_add(1, gradient, -1, &lbfgs->changes[k]);
    lbfgs->curvatures[k] = scf_spins_dot(lbfgs->steps[k], lbfgs->changes[k]);
    const bool convex = lbfgs->curvatures[k] > 0, kept = convex && !from_rest;
    lbfgs->n_finished += kept;
    lbfgs->n_kept = kept ? TC_MIN(lbfgs->n_kept + 1, lbfgs->depth - 1) : 0;
    return convex;
}

void scf_lbfgs_step(scf_lbfgs *lbfgs, scf_orbitals *orbitals, scf_spins fock, scf_spins commutator,
                    double energy, double noise)
{
    scf_spins *step = &lbfgs->steps[lbfgs->n_finished % lbfgs->depth];
    if (lbfgs->under_way && energy > lbfgs->energy + noise) { /* backtrack by a parabola */
        const double derivative =
            scf_spins_dot(*step, lbfgs->changes[lbfgs->n_finished % lbfgs->depth]);
        const double kept = fmax(0.2, derivative / (2 * (derivative - (energy - lbfgs->energy))));
        rotate(orbitals, kept - 1, *step);
        scf_spins_add(0, *step, kept, step);
        return;
    }
    const bool concave = lbfgs->under_way && !finish_step(lbfgs, commutator);
    const double last_length = concave ? sqrt(scf_spins_dot(*step, *step) / 2) : 0;

    step = &lbfgs->steps[lbfgs->n_finished % lbfgs->depth];
    scf_spins_add(1, commutator, 0, &lbfgs->changes[lbfgs->n_finished % lbfgs->depth]);
    scf_spins_add(-1, commutator, 0, step);
    divide_by_hessian(lbfgs, orbitals, fock, step);

    /* While the curvature is negative, as near a saddle point, each step is twice the last. */
    const double length = sqrt(scf_spins_dot(*step, *step) / 2);
    const double wanted = fmin(fmax(length, 2 * last_length), longest_step);
    scf_spins_add(0, *step, length > 0 ? wanted / length : 0, step);
    rotate(orbitals, 1, *step);
    lbfgs->under_way = true;
    lbfgs->energy = energy;
}

void scf_lbfgs_begin(scf_lbfgs *lbfgs, scf_orbitals *orbitals, scf_spins step, double energy)
{
    scf_spins_add(1, step, 0, &lbfgs->steps[0]);
    scf_spins_add(0, step, 0, &lbfgs->changes[0]);
    rotate(orbitals, 1, step);
    lbfgs->under_way = true;
    lbfgs->energy = energy;
}

void scf_lbfgs_reverse(scf_lbfgs *lbfgs, scf_orbitals *orbitals)
{
    scf_spins *step = &lbfgs->steps[lbfgs->n_finished % lbfgs->depth];
    scf_spins_add(0, *step, -1, step);
    rotate(orbitals, 2, *step);
}

void scf_lbfgs_forget(scf_lbfgs *lbfgs)
{
    for (int k = 0; k < lbfgs->depth; k++) {
        scf_spins_free(&lbfgs->steps[k]);
        scf_spins_free(&lbfgs->changes[k]);
    }
    *lbfgs = scf_lbfgs_create(lbfgs->n, lbfgs->grid);
}
