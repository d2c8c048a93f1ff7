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
static double dot(const scf_lbfgs *lbfgs, double *const x[], double *const y[])
{
    double sum = 0;
    for (int s = 0; s < lbfgs->n_spins; s++)
        sum += lbfgs->algebra->dot(lbfgs->n, x[s], y[s]);
    tc_broadcast(&sum, sizeof sum, 0);
    return sum;
}

/* z = alpha x + beta y; z is made if it is missing. */
static void combine(const scf_lbfgs *lbfgs, double alpha, double *const x[], double beta,
                    double *const y[], double *z[])
{
    for (int s = 0; s < lbfgs->n_spins; s++) {
        if (!z[s])
            z[s] = lbfgs->algebra->allocate((size_t)lbfgs->n * lbfgs->n);
        lbfgs->algebra->combine(lbfgs->n, alpha, x[s], beta, y[s], z[s]);
    }
}

/* Diagonalise the Fock matrix among `count` orbitals. */
static void canonicalise(const scf_lbfgs *lbfgs, int count, double *orbitals, const double *fock,
                         double *scratch, double mo_energy[])
{
    if (count == 0)
        return;
    double *block = lbfgs->algebra->allocate((size_t)count * count);
    scf_transform(lbfgs->algebra, count, lbfgs->n, orbitals, fock, scratch, block);
    lbfgs->algebra->diagonalise(count, block, mo_energy);
    lbfgs->algebra->multiply(SCF_A_B, count, lbfgs->n, count, 1, block, orbitals, scratch);
    lbfgs->algebra->copy(orbitals, scratch, (size_t)count * lbfgs->n);
    lbfgs->algebra->release(block);
}

/* Divide one spin's gradient by the first Hessian. Uses up `fock`. */
static void precondition(const scf_lbfgs *lbfgs, int spin, double *orbitals, double *fock,
                         double *gradient, double *scratch)
{
    const scf_algebra *algebra = lbfgs->algebra;
    const int n = lbfgs->n, n_occupied = lbfgs->n_occupied[spin], n_virtual = n - n_occupied;
    const size_t size = (size_t)n_virtual * n_occupied;
    double *virtuals = orbitals + (size_t)n_occupied * n;
    double *mo_energy = TC_NEW(double, n), *block = TC_NEW(double, size);
    canonicalise(lbfgs, n_occupied, orbitals, fock, scratch, mo_energy);
    canonicalise(lbfgs, n_virtual, virtuals, fock, scratch, mo_energy + n_occupied);

    algebra->multiply(SCF_A_B, n_virtual, n, n, 1, virtuals, gradient, scratch);
    algebra->multiply(SCF_A_BT, n_virtual, n_occupied, n, lbfgs->n_spins / 2.0, scratch, orbitals,
                      fock);
    algebra->download(block, fock, size);
    for (size_t k = 0; k < size; k++)
        block[k] /=
            fmax(mo_energy[n_occupied + k / n_occupied] - mo_energy[k % n_occupied], min_gap);
    if (size && lbfgs->n_kept == 0 &&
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
static void divide_by_hessian(const scf_lbfgs *lbfgs, double *const orbitals[],
                              double *const fock[], double *x[], double *scratch)
{
    double weights[SCF_LBFGS_MAX_DEPTH] = {0};
    for (int age = 0; age < lbfgs->n_kept; age++) {
        const int k = (lbfgs->n_finished - 1 - age) % lbfgs->depth;
        weights[age] = dot(lbfgs, lbfgs->steps[k], x) / lbfgs->curvatures[k];
        combine(lbfgs, 1, x, -weights[age], lbfgs->changes[k], x);
    }
    for (int s = 0; s < lbfgs->n_spins; s++)
        precondition(lbfgs, s, orbitals[s], fock[s], x[s], scratch);
    for (int age = lbfgs->n_kept - 1; age >= 0; age--) {
        const int k = (lbfgs->n_finished - 1 - age) % lbfgs->depth;
        combine(lbfgs, 1, x, weights[age] - dot(lbfgs, lbfgs->changes[k], x) / lbfgs->curvatures[k],
                lbfgs->steps[k], x);
    }
}

/* orbitals = orbitals exp(factor step^T), by the series, to rounding for `longest_step`. */
static void rotate(const scf_lbfgs *lbfgs, double *const orbitals[], double factor,
                   double *const step[], double *const work[], double *scratch)
{
    for (int s = 0; s < lbfgs->n_spins; s++) {
        const double *term = orbitals[s];
        for (int k = 1; k < 20 && lbfgs->algebra->largest(lbfgs->n, term) > 1e-16; k++) {
            double *next = k % 2 ? work[s] : scratch;
            lbfgs->algebra->multiply(SCF_A_BT, lbfgs->n, lbfgs->n, lbfgs->n, factor / k, term,
                                     step[s], next);
            lbfgs->algebra->combine(lbfgs->n, 1, orbitals[s], 1, next, orbitals[s]);
            term = next;
        }
    }
}

/* Add the last step and its change of the gradient to the history. Returns false, and clears the
 * history, if the curvature along the step is negative. */
static bool finish_step(scf_lbfgs *lbfgs, double *const gradient[])
{
    const int k = lbfgs->n_finished % lbfgs->depth;
    combine(lbfgs, -1, lbfgs->changes[k], 1, gradient, lbfgs->changes[k]);
    lbfgs->curvatures[k] = dot(lbfgs, lbfgs->steps[k], lbfgs->changes[k]);
    const bool convex = lbfgs->curvatures[k] > 0;
    lbfgs->n_finished += convex;
    lbfgs->n_kept = convex ? TC_MIN(lbfgs->n_kept + 1, lbfgs->depth - 1) : 0;
    return convex;
}

void scf_lbfgs_step(scf_lbfgs *lbfgs, double *const orbitals[], double *const fock[],
                    double *const commutator[], double energy, double noise, double *scratch)
{
    double **step = lbfgs->steps[lbfgs->n_finished % lbfgs->depth];
    if (lbfgs->under_way && energy > lbfgs->energy + noise) { /* backtrack by a parabola */
        const double derivative =
            dot(lbfgs, step, lbfgs->changes[lbfgs->n_finished % lbfgs->depth]);
        const double kept = fmax(0.2, derivative / (2 * (derivative - (energy - lbfgs->energy))));
        rotate(lbfgs, orbitals, kept - 1, step, fock, scratch);
        combine(lbfgs, kept, step, 0, step, step);
        return;
    }
    const bool concave = lbfgs->under_way && !finish_step(lbfgs, commutator);
    const double last_length = concave ? sqrt(dot(lbfgs, step, step) / 2) : 0;

    step = lbfgs->steps[lbfgs->n_finished % lbfgs->depth];
    combine(lbfgs, 1, commutator, 0, commutator, lbfgs->changes[lbfgs->n_finished % lbfgs->depth]);
    combine(lbfgs, -1, commutator, 0, commutator, step);
    divide_by_hessian(lbfgs, orbitals, fock, step, scratch);

    /* While the curvature is negative, as near a saddle point, each step is twice the last. */
    const double length = sqrt(dot(lbfgs, step, step) / 2);
    const double wanted = fmin(fmax(length, 2 * last_length), longest_step);
    combine(lbfgs, length > 0 ? wanted / length : 0, step, 0, step, step);
    rotate(lbfgs, orbitals, 1, step, fock, scratch);
    lbfgs->under_way = true;
    lbfgs->energy = energy;
}

void scf_lbfgs_begin(scf_lbfgs *lbfgs, double *const orbitals[], double *const step[],
                     double energy, double *scratch)
{
    combine(lbfgs, 1, step, 0, step, lbfgs->steps[0]);
    combine(lbfgs, 0, step, 0, step, lbfgs->changes[0]);
    rotate(lbfgs, orbitals, 1, lbfgs->steps[0], step, scratch);
    lbfgs->under_way = true;
    lbfgs->energy = energy;
}

void scf_lbfgs_reverse(scf_lbfgs *lbfgs, double *const orbitals[], double *const work[],
                       double *scratch)
{
    double **step = lbfgs->steps[lbfgs->n_finished % lbfgs->depth];
    combine(lbfgs, -1, step, 0, step, step);
    rotate(lbfgs, orbitals, 2, step, work, scratch);
}

void scf_lbfgs_forget(scf_lbfgs *lbfgs)
{
    for (int k = 0; k < lbfgs->depth; k++)
        for (int s = 0; s < lbfgs->n_spins; s++) {
            lbfgs->algebra->release(lbfgs->steps[k][s]);
            lbfgs->algebra->release(lbfgs->changes[k][s]);
        }
    *lbfgs = scf_lbfgs_create(lbfgs->algebra, lbfgs->n, lbfgs->n_spins, lbfgs->n_occupied);
}
