/* equation.h: the Dirac equation M x = b on all sites, with M = 2m + D for staggered quarks and
 * M = A - kappa H for Wilson's; and its solution by corrections in low precision. Collective. */
#ifndef LQ_EQUATION_H
#define LQ_EQUATION_H

#include "lqcd/backend/backend.h"

/* Solvers call offer(context) whenever their solutions are ones that they could go on from. */
typedef struct {
    void (*offer)(void *context); /* may be NULL */
    void *context;
    bool resumed; /* the solutions start as they once were at such a call, and not as zeros */
} lq_resumption;

static inline void lq_offer(const lq_resumption *resumption)
{
    if (resumption->offer)
        resumption->offer(resumption->context);
}

typedef struct {
    lq_backend *backend;
    double mass; /* of staggered quarks */
    double tolerance;
    long last_iteration; /* the back end's count at which to give up */
    lq_resumption resumption;
} lq_equation;

/* out = weight M in + add, on both parities, with one halo exchange. */
void lq_apply(const lq_equation *equation, lq_field out, double weight, lq_field in, lq_term add);

/* The worst column's |r| / |b|, from squared norms; a column of zeros counts as solved. */
double lq_relative_residual(const double r2[LQ_COLUMNS], const double b2[LQ_COLUMNS]);

/* The same for columns that began with norm 1, as those of a correction do. */
static inline double lq_fall(const double r2[LQ_COLUMNS])
{
    return lq_relative_residual(r2, (const double[]){1, 1, 1});
}

/* How far a residual has come from 1 to the target, for the progress line. */
static inline double lq_fraction_solved(double residual, double target)
{
    return fmin(fmax(log(residual) / log(target), 0), 1);
}

/* What a corrector is asked: to solve M delta = r in the precision of these fields, until each
 * column's residual has fallen by the factor `goal`. The columns of r have norm 1 or 0. */
typedef struct {
    const lq_equation *equation;
    lq_field delta, r; /* delta starts as zero; r may be overwritten */
    double goal;
    double residual; /* the true one so far, for the progress line */
} lq_correction;

/* A corrector may stop early, for instance at a breakdown. It returns false if delta is useless. */
typedef bool lq_corrector(const lq_correction *correction, const void *settings);

/* Count one iteration of a corrector, whose residual has fallen by `fall`. Returns whether to go
 * on. */
bool lq_correction_step(const lq_correction *correction, double fall);

/* Improve x, a double field, until its true residual meets the tolerance, stops falling,
 * or the iterations run out, and return that residual. Each correction starts from the true
 * residual. */
double lq_refine(const lq_equation *equation, lq_field x, lq_field b, lq_corrector *correct,
                 const void *settings);

#endif
