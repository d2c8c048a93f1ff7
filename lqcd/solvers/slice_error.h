/* slice_error.h: how far a propagator may be off on each time slice, judged from its residual.
 *
 * The error is M^-1 r, and the propagator G of a source on one slice shows how M^-1 carries a
 * vector along in time: from slice u to slice t it shrinks as G does between the two. So, with
 * norms over slices,
 *
 *     error(t) = 2 sum_u K(t, u) |r|(u),    K = max |G| / |b| * (lesser of |G|(t), |G|(u)) /
 * greater.
 *
 * That misses what reaches a slice on which G happens to be small, so within the reach of a hop K
 * is at least |G|(t - u) / |b|.
 *
 * This is an estimate, not a bound. docs/lqcd-method.md compares it with true errors. */
#ifndef LQ_SLICE_ERROR_H
#define LQ_SLICE_ERROR_H

/* `g` and `r` are the norms of the nt slices from the source's on, not their squares, and `source`
 * is |b|. */
void lq_slice_errors(int nt, double source, const double g[], const double r[], double error[]);

/* The most that Re tr(a b^dagger) can be off by, from the norms of a, of b and of their errors. */
static inline double lq_product_error(double a, double a_error, double b, double b_error)
{
    return a * b_error + a_error * b + a_error * b_error;
}

/* A correlator's error on slice t over its value there; infinite where it has underflowed. A value
 * that cancels by symmetry, as for free staggered quarks at nt / 2, has no digits to get right. Its
 * error counts over its smaller neighbour instead. */
double lq_relative_error(int nt, const double correlator[], const double error[], int t);

/* The largest of these; NaN if any is. */
double lq_worst_relative_error(int nt, const double correlator[], const double error[]);

#endif
