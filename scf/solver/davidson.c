#include "scf/solver/davidson.h"

#include "common/base/fail.h"

#include <math.h>

enum { DEPTH = SCF_DAVIDSON_DEPTH, KEPT_AT_RESTART = 6 };

/* The Ritz values of the trial vectors from the `first` on, and their weights, one Ritz vector a
 * row. Returns the number of those vectors. */
static int solve(const scf_davidson *d, int first, double values[], double weights[])
{
    const int count = d->count - first;
    scf_grid *grid = d->trials[0].of[0]->grid;
    for (int k = 0; k < count * count; k++)
        weights[k] = d->projected[first + k / count][first + k % count];
    if (scf_host_algebra.diagonalise(count, weights, values))
        tc_fail(TC_EXIT_FAILED, "cannot diagonalise the orbital Hessian");
    scf_grid_agree(grid, values, count);
    scf_grid_agree(grid, weights, (size_t)count * count);
    return count;
}

/* A weighted sum of the trial vectors or of their products. */
static void mix(const scf_spins terms[], int count, const double weights[], scf_spins *sum)
{
    for (int k = 0; k < count; k++)
        scf_spins_add(weights[k], terms[k], k > 0, sum);
}

/* Both vectors are no longer the caller's. */
static void append(scf_davidson *d, scf_spins trial, scf_spins product)
{
    const int new = d->count++;
    d->trials[new] = trial;
    d->products[new] = product;
    for (int k = 0; k <= new; k++)
        d->projected[new][k] = scf_spins_partial_dot(d->trials[k], product);
    scf_grid_sum(trial.of[0]->grid, d->projected[new], d->count);
    for (int k = 0; k < new; k++)
        d->projected[k][new] = d->projected[new][k];
}

static void drop_from(scf_davidson *d, int first)
{
    for (; d->count > first; d->count--) {
        scf_spins_free(&d->trials[d->count - 1]);
        scf_spins_free(&d->products[d->count - 1]);
    }
}

/* Keep the locked vectors, and so many Ritz vectors beside them. */
static void restart(scf_davidson *d, int n_kept)
{
    double values[DEPTH], weights[DEPTH * DEPTH];
    const int first = d->n_locked, count = solve(d, first, values, weights);
    scf_spins trials[KEPT_AT_RESTART] = {0}, products[KEPT_AT_RESTART] = {0};
    for (int k = 0; k < n_kept; k++) {
        mix(d->trials + first, count, weights + (size_t)k * count, &trials[k]);
        mix(d->products + first, count, weights + (size_t)k * count, &products[k]);
    }
    drop_from(d, first);
    for (int k = 0; k < n_kept; k++)
        append(d, trials[k], products[k]);
}

bool scf_davidson_lock(scf_davidson *d)
{
    if (d->n_locked == SCF_DAVIDSON_MAX_LOCKED)
        return false;
    restart(d, 1);
    d->n_locked++;
    return true;
}

static void project_off_trials(const scf_davidson *d, scf_spins *x)
{
    double overlaps[DEPTH];
    for (int k = 0; k < d->count; k++)
        overlaps[k] = scf_spins_partial_dot(*x, d->trials[k]);
    scf_grid_sum(x->of[0]->grid, overlaps, d->count);
    for (int k = 0; k < d->count; k++)
        scf_spins_add(-overlaps[k], d->trials[k], 1, x);
}

bool scf_davidson_orthonormalise(const scf_davidson *d, scf_spins *trial)
{
    const double before = sqrt(scf_spins_dot(*trial, *trial));
    project_off_trials(d, trial);
    project_off_trials(d, trial); /* again, against rounding */
    const double norm = sqrt(scf_spins_dot(*trial, *trial));
    if (!(norm > 1e-8 * before))
        return false;
    scf_spins_add(0, *trial, 1 / norm, trial);
    return true;
}

void scf_davidson_add(scf_davidson *d, scf_spins trial, scf_spins product)
{
    if (d->count == DEPTH)
        restart(d, KEPT_AT_RESTART);
    append(d, trial, product);
    d->n_added++;
}

double scf_davidson_lowest(const scf_davidson *d, scf_spins *residual, double *norm)
{
    double values[DEPTH], weights[DEPTH * DEPTH];
    mix(d->products + d->n_locked, solve(d, d->n_locked, values, weights), weights, residual);
    /* This takes off the value times the vector, and with it the products' errors within the
     * subspace, which no further vector could lessen. */
    project_off_trials(d, residual);
    *norm = sqrt(scf_spins_dot(*residual, *residual));
    return values[0];
}

double scf_davidson_sum_lowest(const scf_davidson *d, int count, scf_spins *sum)
{
    double values[DEPTH], weights[DEPTH * DEPTH];
    solve(d, 0, values, weights);
    for (int k = 0; k < count * d->count; k++)
        scf_spins_add(weights[k], d->trials[k % d->count], 1, sum);
    return values[0];
}

void scf_davidson_forget(scf_davidson *d)
{
    drop_from(d, 0);
    *d = (scf_davidson){0};
}
