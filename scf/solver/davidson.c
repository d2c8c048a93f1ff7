#include "scf/solver/davidson.h"

#include "common/base/ranks.h"

#include <math.h>

enum { DEPTH = SCF_DAVIDSON_DEPTH, KEPT_AT_RESTART = 6 };

/* All ranks get the same. */
static double dot(const scf_davidson *d, const double *x, const double *y)
{
    double sum = d->algebra->dot(d->side, x, y);
    tc_broadcast(&sum, sizeof sum, 0);
    return sum;
}

/* The Ritz values, and weights[count][count], one Ritz vector a row. */
static void solve(const scf_davidson *d, double values[], double weights[])
{
    for (int k = 0; k < d->count * d->count; k++)
        weights[k] = d->projected[k / d->count][k % d->count];
    scf_diagonalise(d->count, weights, values);
}

/* A weighted sum of the trial vectors or of their products. */
static void mix(const scf_davidson *d, int side, const double weights[], double *sum)
{
    for (int k = 0; k < d->count; k++)
        d->algebra->combine(d->side, k > 0, sum, weights[k], d->pairs[k][side], sum);
}

static void restart(scf_davidson *d)
{
    double values[DEPTH], weights[DEPTH * DEPTH];
    solve(d, values, weights);
    scf_davidson kept = {d->algebra, d->side, KEPT_AT_RESTART, .n_added = d->n_added};
    for (size_t k = 0; k < KEPT_AT_RESTART; k++) {
        kept.projected[k][k] = values[k];
        for (int side = 0; side < 2; side++) {
            kept.pairs[k][side] = d->algebra->allocate((size_t)d->side * d->side);
            mix(d, side, weights + k * d->count, kept.pairs[k][side]);
        }
    }
    scf_davidson_forget(d);
    *d = kept;
}

bool scf_davidson_orthonormalise(const scf_davidson *d, double *trial)
{
    const double before = sqrt(dot(d, trial, trial));
    for (int k = 0; k < 2 * d->count; k++) { /* twice, against rounding */
        const double *other = d->pairs[k % d->count][SCF_TRIAL];
        d->algebra->combine(d->side, 1, trial, -dot(d, trial, other), other, trial);
    }
    const double norm = sqrt(dot(d, trial, trial));
    if (!(norm > 1e-8 * before))
        return false;
    d->algebra->combine(d->side, 1 / norm, trial, 0, trial, trial);
    return true;
}

void scf_davidson_add(scf_davidson *d, double *trial, double *product)
{
    if (d->count == DEPTH)
        restart(d);
    const int new = d->count++;
    d->n_added++;
    d->pairs[new][SCF_TRIAL] = trial;
    d->pairs[new][SCF_PRODUCT] = product;
    for (int k = 0; k <= new; k++)
        d->projected[k][new] = d->projected[new][k] = dot(d, d->pairs[k][SCF_TRIAL], product);
}

double scf_davidson_lowest(const scf_davidson *d, double *vector, double *residual, double *norm)
{
    double values[DEPTH], weights[DEPTH * DEPTH];
    solve(d, values, weights);
    mix(d, SCF_TRIAL, weights, vector);
    mix(d, SCF_PRODUCT, weights, residual);
    /* This takes off the value times the vector, and with it the products' errors within the
     * subspace, which no further vector could lessen. */
    for (int k = 0; k < d->count; k++) {
        const double *trial = d->pairs[k][SCF_TRIAL];
        d->algebra->combine(d->side, 1, residual, -dot(d, residual, trial), trial, residual);
    }
    *norm = sqrt(dot(d, residual, residual));
    return values[0];
}

void scf_davidson_forget(scf_davidson *d)
{
    for (int k = 0; k < d->count; k++)
        for (int side = 0; side < 2; side++)
            d->algebra->release(d->pairs[k][side]);
    *d = (scf_davidson){d->algebra, .side = d->side};
}
