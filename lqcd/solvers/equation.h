/* equation.h: the Dirac equation M x = b on all sites, with M = 2m + D for staggered quarks and
 * M = A - kappa H for Wilson's; and its solution by corrections in low precision. Collective. */
#ifndef LQ_EQUATION_H
#define LQ_EQUATION_H

#include "lqcd/backend/backend.h"

/* The checkpoint callback. Whenever a solver could be restarted from its solutions, it calls
 * save(context) if is_due(). */
typedef struct {
    bool (*is_due)(void); /* may be NULL */
    void (*save)(void *context);
    void *context;
    bool resumed; /* the solutions start as they once were at such a call, and not as zeros */
} lq_save_hook;

static inline bool lq_save_is_due(const lq_save_hook *save_hook)
{
    return save_hook->is_due && save_hook->is_due();
}

static inline void lq_save_if_due(const lq_save_hook *save_hook)
{
    if (lq_save_is_due(save_hook))
        save_hook->save(save_hook->context);
}

typedef struct {
    lq_backend *backend;
    double mass; /* of staggered quarks */
    double tolerance;
    long last_iteration; /* the back end's count at which to give up */
    lq_save_hook save_hook;
} lq_equation;

/* out = weight M in + add, on both parities, with one halo exchange. */
void lq_apply(const lq_equation *equation, lq_field out, double weight, lq_field in, lq_term add);

/* The worst right-hand side's |r| / |b|, from squared norms; a right-hand side of zeros counts as
 * solved. */
double lq_relative_residual(const double r2[LQ_N_RHS], const double b2[LQ_N_RHS]);

/* The same for right-hand sides that began with norm 1, as those of a correction do. */
static inline double lq_reduction(const double r2[LQ_N_RHS])
{
    return lq_relative_residual(r2, (const double[]){1, 1, 1});
}

/* How far a residual has come from 1 to the target, for the progress line. */
static inline double lq_fraction_solved(double residual, double target)
{
    return fmin(fmax(log(residual) / log(target), 0), 1);
}

/* Input of the inner solver of mixed-precision defect correction. Solve M delta = r in the
 * precision of these fields, until |r - M delta| <= goal for each right-hand side. Each right-hand
 * side of r has norm 1, or is zero. */
typedef struct {
    const lq_equation *equation;
    lq_field delta, r; /* delta starts as zero; r may be overwritten */
    double goal;
    double residual; /* the true one so far, for the progress line */
} lq_correction;

/* An inner solver may stop early, for instance at a breakdown. It returns false if delta is
 * useless. */
typedef bool lq_inner_solver(const lq_correction *correction, const void *settings);

/* Count some iterations of an inner solver, which has reduced its residual by this factor so far.
 * Returns whether to go on. */
bool lq_correction_steps(const lq_correction *correction, int n_steps, double reduction);

/* Defect correction: find the true residual of x in double, let the inner solver solve for it in
 * low precision, at first in `lowest`, and add the result to x. Repeat until the residual meets the
 * tolerance or stalls, or the iterations run out. Returns the last residual. */
double lq_defect_correct(const lq_equation *equation, lq_field x, lq_field b, lq_precision lowest,
                         lq_inner_solver *correct, const void *settings);

#endif
