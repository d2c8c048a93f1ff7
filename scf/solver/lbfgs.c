#include "scf/solver/lbfgs.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

#include <math.h>

/* In the initial Hessian, smaller gaps are raised to the first, in hartree. The second limits a
 * step, in radians. */
static const double min_gap = 0.1, longest_step = 0.5;

/* An occupied orbital this far above a virtual one marks a saddle point. The first step then
 * rotates the two into each other, even if the gradient is zero. */
static const double aufbau_violation = 1e-2;

/* Soft modes, as of d orbitals, need a long history. Each half of it may hold this many numbers. */
static const double max_kept = 1e7;

scf_lbfgs scf_lbfgs_create(const scf_algebra *algebra, int n, int n_spins, const int n_occupied[])
{
    const double depth = fmin(max_kept / n / n, SCF_LBFGS_MAX_DEPTH);
    return (scf_lbfgs){algebra, n, n_spins, n_occupied,
                       .depth = (int)fmax(depth, SCF_LBFGS_MIN_DEPTH)};
}

/* The derivative of the energy along a step. All ranks get the same. */
static double dot(const scf_lbfgs *d, double *const x[], double *const y[])
{
    double sum = 0;
    for (int s = 0; s < d->n_spins; s++)
        sum += d->algebra->dot(d->n, x[s], y[s]);
    tc_broadcast(&sum, sizeof sum, 0);
    return sum;
}

/* z = alpha x + beta y; z is made if it is missing. */
static void combine(const scf_lbfgs *d, double alpha, double *const x[], double beta,
                    double *const y[], double *z[])
{
    for (int s = 0; s < d->n_spins; s++) {
        if (!z[s])
            z[s] = d->algebra->allocate((size_t)d->n * d->n);
        d->algebra->combine(d->n, alpha, x[s], beta, y[s], z[s]);
    }
}

/* Diagonalise the Fock matrix among `count` orbitals. */
static void canonicalise(const scf_lbfgs *d, int count, double *orbitals, const double *fock,
                         double *scratch, double mo_energy[])
{
    if (count == 0)
        return;
    double *block = d->algebra->allocate((size_t)count * count);
    scf_transform(d->algebra, count, d->n, orbitals, fock, scratch, block);
    d->algebra->diagonalise(count, block, mo_energy);
    d->algebra->multiply(SCF_A_B, count, d->n, count, 1, block, orbitals, scratch);
    d->algebra->copy(orbitals, scratch, (size_t)count * d->n);
    d->algebra->release(block);
}

/* Divide one spin's gradient by the first Hessian. Uses up `fock`. */
static void precondition(const scf_lbfgs *d, int spin, double *orbitals, double *fock,
                         double *gradient, double *scratch)
{
    const scf_algebra *algebra = d->algebra;
    const int n = d->n, n_occupied = d->n_occupied[spin], n_virtual = n - n_occupied;
    const size_t size = (size_t)n_virtual * n_occupied;
    double *virtuals = orbitals + (size_t)n_occupied * n;
    double *mo_energy = TC_NEW(double, n), *block = TC_NEW(double, size);
    canonicalise(d, n_occupied, orbitals, fock, scratch, mo_energy);
    canonicalise(d, n_virtual, virtuals, fock, scratch, mo_energy + n_occupied);

    algebra->multiply(SCF_A_B, n_virtual, n, n, 1, virtuals, gradient, scratch);
    algebra->multiply(SCF_A_BT, n_virtual, n_occupied, n, d->n_spins / 2.0, scratch, orbitals,
                      fock);
    algebra->download(block, fock, size);
    for (size_t k = 0; k < size; k++)
        block[k] /=
            fmax(mo_energy[n_occupied + k / n_occupied] - mo_energy[k % n_occupied], min_gap);
    if (size && d->n_kept == 0 &&
        mo_energy[n_occupied - 1] > mo_energy[n_occupied] + aufbau_violation)
        block[n_occupied - 1] += copysign(longest_step, block[n_occupied - 1]);
    algebra->upload(fock, block, size);
    algebra->multiply(SCF_A_B, n_virtual, n, n_occupied, 1, fock, orbitals, scratch);
    algebra->multiply(SCF_AT_B, n, n, n_virtual, 1, virtuals, scratch, fock);
    algebra->add_transpose(n, fock, -1, gradient);
    free(block);
    free(mo_energy);
}

/* Replace the gradient by its product with the inverse Hessian: the two loops of L-BFGS. */
static void divide_by_hessian(const scf_lbfgs *d, double *const orbitals[], double *const fock[],
                              double *x[], double *scratch)
{
    double weights[SCF_LBFGS_MAX_DEPTH] = {0};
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
static void rotate(const scf_lbfgs *d, double *const orbitals[], double factor,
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

/* Add the last step and its change of the gradient to the history. Returns false, and clears the
 * history, if the curvature along the step is negative. */
static bool finish_step(scf_lbfgs *d, double *const gradient[])
{
    const int k = d->n_finished % d->depth;
    combine(d, -1, d->changes[k], 1, gradient, d->changes[k]);
    d->curvatures[k] = dot(d, d->steps[k], d->changes[k]);
    const bool convex = d->curvatures[k] > 0;
    d->n_finished += convex;
    d->n_kept = convex ? TC_MIN(d->n_kept + 1, d->depth - 1) : 0;
    return convex;
}

void scf_lbfgs_step(scf_lbfgs *d, double *const orbitals[], double *const fock[],
                    double *const commutator[], double energy, double noise, double *scratch)
{
    double **step = d->steps[d->n_finished % d->depth];
    if (d->under_way && energy > d->energy + noise) { /* backtrack by a parabola */
        const double derivative = dot(d, step, d->changes[d->n_finished % d->depth]);
        const double kept = fmax(0.2, derivative / (2 * (derivative - (energy - d->energy))));
        rotate(d, orbitals, kept - 1, step, fock, scratch);
        combine(d, kept, step, 0, step, step);
        return;
    }
    const bool concave = d->under_way && !finish_step(d, commutator);
    const double last_length = concave ? sqrt(dot(d, step, step) / 2) : 0;

    step = d->steps[d->n_finished % d->depth];
    combine(d, 1, commutator, 0, commutator, d->changes[d->n_finished % d->depth]);
    combine(d, -1, commutator, 0, commutator, step);
    divide_by_hessian(d, orbitals, fock, step, scratch);

    /* While the curvature is negative, as near a saddle point, each step is twice the last. */
    const double length = sqrt(dot(d, step, step) / 2);
    const double wanted = fmin(fmax(length, 2 * last_length), longest_step);
    combine(d, length > 0 ? wanted / length : 0, step, 0, step, step);
    rotate(d, orbitals, 1, step, fock, scratch);
    d->under_way = true;
    d->energy = energy;
}

void scf_lbfgs_begin(scf_lbfgs *d, double *const orbitals[], double *const step[], double energy,
                     double *scratch)
{
    combine(d, 1, step, 0, step, d->steps[0]);
    combine(d, 0, step, 0, step, d->changes[0]);
    rotate(d, orbitals, 1, d->steps[0], step, scratch);
    d->under_way = true;
    d->energy = energy;
}

void scf_lbfgs_reverse(scf_lbfgs *d, double *const orbitals[], double *const work[],
                       double *scratch)
{
    double **step = d->steps[d->n_finished % d->depth];
    combine(d, -1, step, 0, step, step);
    rotate(d, orbitals, 2, step, work, scratch);
}

void scf_lbfgs_forget(scf_lbfgs *d)
{
    for (int k = 0; k < d->depth; k++)
        for (int s = 0; s < d->n_spins; s++) {
            d->algebra->release(d->steps[k][s]);
            d->algebra->release(d->changes[k][s]);
        }
    *d = scf_lbfgs_create(d->algebra, d->n, d->n_spins, d->n_occupied);
}
