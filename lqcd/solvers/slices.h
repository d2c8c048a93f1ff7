/* slices.h: make a propagator right on every time slice, however small it is there. Collective.
 *
 * A residual that is small beside the source says nothing where a heavy quark's propagator has
 * fallen below it. So this is defect correction: solve M delta = r and add delta, until the
 * estimate of slice_error.h is met. Near the source r soon is all rounding, which would hide the
 * far slices from the solver. Such slices are left out of r. */
#ifndef LQ_SOLVERS_SLICES_H
#define LQ_SOLVERS_SLICES_H

#include "lqcd/solvers/equation.h"

typedef struct {
    double tolerance; /* of the correlator on each slice, relative */
    int source_time;
    double b2[2][LQ_N_RHS]; /* the source's squared norms on each parity */
    bool by_parity; /* the solver is the staggered CG, which skips a parity that has no source */

    /* Solve M delta = r to the equation's tolerance, from zeros; return the relative residual. */
    double (*solve)(const lq_equation *equation, lq_field r, lq_field delta, void *context);
    void *context;
} lq_slice_goal;

/* A solution, with all that is needed to go on improving it. */
typedef struct {
    lq_field x;
    double *residual; /* |b - M x| / |b| of the worst right-hand side */
    double *level;    /* |r| over the slices that the last correction took; at first infinite */
    double *error;    /* for each slice, counted from the source's: the estimated norm of x's */
} lq_slice_state;

/* Fill in the errors, and first lower them if x meets the equation's tolerance. A checkpoint may
 * follow each correction. */
void lq_refine_slices(const lq_equation *equation, const lq_slice_goal *goal, lq_field b,
                      const lq_slice_state *state);

#endif
