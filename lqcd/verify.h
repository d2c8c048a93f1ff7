/* verify.h: check propagators against the reference path. It builds its own links and applies its
 * own operator to them, which proves as much as solving again. All calls are collective. */
#ifndef LQ_VERIFY_H
#define LQ_VERIFY_H

#include "lqcd/backend.h"

/* The worst so far, for a source of unit norm and over max(1, |G|), as rounding grows with the
 * propagator G. */
typedef struct {
    double residual; /* between the reference's residual and the solver's own */
    double ward;     /* staggered quarks: by how far 2m sum_t C(t) = Re tr(b^ G) fails, beyond the
                        residual */
} lq_errors;

#define LQ_VERIFY_TOLERANCE 1e-13

typedef struct {
    const lq_matrix *source, *propagator;
    double mass;        /* of staggered quarks */
    double residual;    /* as reported */
    const double *pion; /* likewise */
} lq_solution;

/* `reference` comes from lq_reference_create(). The source's columns have equal norms. */
void lq_verify(lq_backend *reference, const lq_solution *solution, lq_errors *errors);

#endif
