/* verify.h: check propagators against the reference path. It builds its own links and applies its
 * own operator to them, which proves as much as solving again. All calls are collective. */
#ifndef LQ_VERIFY_H
#define LQ_VERIFY_H

#include "lqcd/backend.h"

typedef struct {
    lq_backend *reference;
    const lq_matrix *source;
    /* The worst so far, each over max(1, |G|), as rounding grows with the propagator G: */
    double residual_error; /* between the reference's residual and the solver's own */
    double ward_error;     /* by how far 2m sum_t C(t) = Re tr(b^ G) fails, beyond the residual */
} lq_verifier;

#define LQ_VERIFY_TOLERANCE 1e-13

/* The columns of `source` have unit norm. */
lq_verifier lq_verifier_open(const lq_gauge *gauge, const lq_action *action,
                             const lq_matrix source[]);
void lq_verifier_close(lq_verifier *verifier);

/* Take in one mass: its propagator, and the residual and pion correlator reported for it. */
void lq_verifier_add(lq_verifier *verifier, double mass, const lq_matrix propagator[],
                     double residual, const double pion[]);

#endif
