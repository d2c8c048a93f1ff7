#include "scf/solver/lbfgs.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

#include <math.h>

/* Smaller gaps are shifted up to this, in hartree. No step turns further than this, in radians. */
static const double least_gap = 0.1, longest_step = 0.5;

/* An occupied level this far above an empty one marks a saddle point, with a gradient or without.
 */
static const double inverted = 1e-2;

/* Soft modes, as of d orbitals, need a long history. Each half of it may hold this many numbers. */
static const double most_kept = 1e7;

scf_descent scf_descent_create(const scf_algebra *algebra, int n, int n_spins,
                               const int n_occupied[])
{
    const double depth = fmin(most_kept / n / n, SCF_DESCENT_DEEPEST);
    return (scf_descent){algebra, n, n_spins, n_occupied,
                         .depth = (int)fmax(depth, SCF_DESCENT_SHALLOWEST)};
}

/* The derivative of the energy along a step. All ranks get the same. */
static double dot(const scf_descent *d, double *const x[], double *const y[])
{
    double sum = 0;
    for (int s = 0; s < d->n_spins; s++)
        sum += d->algebra->dot(d->n, x[s], y[s]);
    tc_broadcast(&sum, sizeof sum, 0);
    return sum;
}

/* z = alpha x + beta y; z is made if it is missing. */
static void combine(const scf_descent *d, double alpha, double *const x[], double beta,
                    double *const y[], double *z[])
{
    for (int s = 0; s < d->n_spins; s++) {
        if (!z[s])
            z[s] = d->algebra->allocate((size_t)d->n * d->n);
        d->algebra->combine(d->n, alpha, x[s], beta, y[s], z[s]);
    }
}

/* Diagonalise the Fock matrix among `count` orbitals. */
static void canonicalise(const scf_descent *d, int count, double *orbitals, const double *fock,
                         double *scratch, double levels[])
{
    if (count == 0)
        return;
    double *block = d->algebra->allocate((size_t)count * count);
    scf_transform(d->algebra, count, d->n, orbitals, fock, scratch, block);
    d->algebra->diagonalise(count, block, levels);
    d->algebra->multiply(SCF_A_B, count, d->n, count, 1, block, orbitals, scratch);
    d->algebra->copy(orbitals, scratch, (size_t)count * d->n);
    d->algebra->release(block);
}

/* Divide one spin's gradient by the first Hessian. Uses up `fock`. */
static void precondition(const scf_descent *d, int spin, double *orbitals, double *fock,
                         double *gradient, double *scratch)
{
    const scf_algebra *algebra = d->algebra;
    const int n = d->n, n_occupied = d->n_occupied[spin], n_empty = n - n_occupied;
    const size_t size = (size_t)n_empty * n_occupied;
    double *empty = orbitals + (size_t)n_occupied * n;
    double *levels = TC_NEW(double, n), *block = TC_NEW(double, size);
    canonicalise(d, n_occupied, orbitals, fock, scratch, levels);
    canonicalise(d, n_empty, empty, fock, scratch, levels + n_occupied);

    algebra->multiply(SCF_A_B, n_empty, n, n, 1, empty, gradient, scratch);
    algebra->multiply(SCF_A_BT, n_empty, n_occupied, n, d->n_spins / 2.0, scratch, orbitals, fock);
    algebra->download(block, fock, size);
    for (size_t k = 0; k < size; k++)
        block[k] /= fmax(levels[n_occupied + k / n_occupied] - levels[k % n_occupied], least_gap);
    if (size && d->n_kept == 0 && levels[n_occupied - 1] > levels[n_occupied] + inverted)
        block[n_occupied - 1] += copysign(longest_step, block[n_occupied - 1]);
    algebra->upload(fock, block, size);
    algebra->multiply(SCF_A_B, n_empty, n, n_occupied, 1, fock, orbitals, scratch);
    algebra->multiply(SCF_AT_B, n, n, n_empty, 1, empty, scratch, fock);
    algebra->add_transpose(n, fock, -1, gradient);
    free(block);
    free(levels);
}

/* Replace the gradient by its product with the inverse Hessian: the two loops of L-BFGS. */
static void divide_by_hessian(const scf_descent *d, double *const orbitals[], double *const fock[],
                              double *x[], double *scratch)
{
    double weights[SCF_DESCENT_DEEPEST] = {0};
    for (int age = 0; age < d->n_kept; age++) {
        const int k = (d->n_finished - 1 - age) % d->depth;
        weights[age] = dot(d, d->steps[k], x) / d->curvatures[k];
        combine(d, 1, x, -weights[age], d->changes[k], x);
    }
    for (int s = 0; s < d->n_spins; s++)
        precondition(d, s, orbitals[s], fock[s], x[s], scratch);
    for (int age = d->n_kept - 1; age >= 0; age--) {
        const int k = (d->n_finished - 1 - age) % d->depth;
        combine(d, 1, x, weights[age] - dot(d, d->changes[k], x) / d->curvatures[k], d->steps[k],
                x);
    }
}

/* orbitals = orbitals exp(factor step^T), by the series, to rounding for `longest_step`. */
static void turn(const scf_descent *d, double *const orbitals[], double factor,
                 double *const step[], double *const work[], double *scratch)
{
    for (int s = 0; s < d->n_spins; s++) {
        const double *term = orbitals[s];
        for (int k = 1; k < 20 && d->algebra->largest(d->n, term) > 1e-16; k++) {
            double *next = k % 2 ? work[s] : scratch;
            d->algebra->multiply(SCF_A_BT, d->n, d->n, d->n, factor / k, term, step[s], next);
            d->algebra->combine(d->n, 1, orbitals[s], 1, next, orbitals[s]);
            term = next;
        }
    }
}

/* Learn from the step that led here, unless the energy curves downwards along it. */
static bool finish_step(scf_descent *d, double *const gradient[])
{
    const int k = d->n_finished % d->depth;
    combine(d, -1, d->changes[k], 1, gradient, d->changes[k]);
    d->curvatures[k] = dot(d, d->steps[k], d->changes[k]);
    const bool convex = d->curvatures[k] > 0;
    d->n_finished += convex;
    d->n_kept = convex ? TC_MIN(d->n_kept + 1, d->depth - 1) : 0;
    return convex;
}

void scf_descend(scf_descent *d, double *const orbitals[], double *const fock[],
                 double *const commutator[], double energy, double noise, double *scratch)
{
    double **step = d->steps[d->n_finished % d->depth];
    if (d->under_way && energy > d->energy + noise) { /* back to the least of a parabola */
        const double slope = dot(d, step, d->changes[d->n_finished % d->depth]);
        const double kept = fmax(0.2, slope / (2 * (slope - (energy - d->energy))));
        turn(d, orbitals, kept - 1, step, fock, scratch);
        combine(d, kept, step, 0, step, step);
        return;
    }
    const bool concave = d->under_way && !finish_step(d, commutator);
    const double last_length = concave ? sqrt(dot(d, step, step) / 2) : 0;

    step = d->steps[d->n_finished % d->depth];
    combine(d, 1, commutator, 0, commutator, d->changes[d->n_finished % d->depth]);
    combine(d, -1, commutator, 0, commutator, step);
    divide_by_hessian(d, orbitals, fock, step, scratch);

    /* Down from a saddle point, the steps double. */
    const double length = sqrt(dot(d, step, step) / 2);
    const double wanted = fmin(fmax(length, 2 * last_length), longest_step);
    combine(d, length > 0 ? wanted / length : 0, step, 0, step, step);
    turn(d, orbitals, 1, step, fock, scratch);
    d->under_way = true;
    d->energy = energy;
}

void scf_descent_begin(scf_descent *d, double *const orbitals[], double *const step[],
                       double energy, double *scratch)
{
    combine(d, 1, step, 0, step, d->steps[0]);
    combine(d, 0, step, 0, step, d->changes[0]);
    turn(d, orbitals, 1, d->steps[0], step, scratch);
    d->under_way = true;
    d->energy = energy;
}

void scf_descent_reverse(scf_descent *d, double *const orbitals[], double *const work[],
                         double *scratch)
{
    double **step = d->steps[d->n_finished % d->depth];
    combine(d, -1, step, 0, step, step);
    turn(d, orbitals, 2, step, work, scratch);
}

void scf_descent_forget(scf_descent *d)
{
    for (int k = 0; k < d->depth; k++)
        for (int s = 0; s < d->n_spins; s++) {
            d->algebra->release(d->steps[k][s]);
            d->algebra->release(d->changes[k][s]);
        }
    *d = scf_descent_create(d->algebra, d->n, d->n_spins, d->n_occupied);
}
