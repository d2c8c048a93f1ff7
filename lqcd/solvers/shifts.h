/* shifts.h: the part of multi-shift CG that follows the shifted systems. The residual of shift s
 * is zeta_s times that of the first, so each needs only scalars, a solution x and a direction p.
 * The vector updates are put off and done for a batch of steps at once. */
#ifndef LQ_SHIFTS_H
#define LQ_SHIFTS_H

#include "lqcd/backend/backend.h"

/* (sigma - D^2) x = b */
typedef struct {
    double sigma;
    lq_field x, p;
    double residual; /* true and relative, of the worst right-hand side, when last computed */
    double residual2[LQ_N_RHS]; /* its squared norms */

    double zeta[LQ_N_RHS];  /* 0 once the right-hand side is frozen */
    double ratio[LQ_N_RHS]; /* of zeta to its value a step before */
    bool pending;
    lq_shift_update update;
} lq_system;

/* The scalars of one step of the first system: p = r + beta p, then x += alpha p. */
typedef struct {
    double alpha[LQ_N_RHS], beta[LQ_N_RHS], last_alpha[LQ_N_RHS];
    double unit[LQ_N_RHS]; /* the true residual is `unit` times the stored one */
} lq_step;

void lq_shifts_start(lq_system systems[], int n_systems);

/* Note step number `position` of the batch. A right-hand side whose alpha is 0 stands still. */
void lq_shifts_step(lq_system systems[], int n_systems, const lq_step *step, int position);

/* Stop following a right-hand side in the systems after the first whose zeta is at most `zeta`. */
void lq_shifts_freeze(lq_system systems[], int n_systems, int rhs, double zeta);

/* Bring x and p up to date; the batch's residuals are the first n_steps of the given ones. */
void lq_shifts_flush(lq_backend *backend, lq_system systems[], int n_systems,
                     const lq_field residuals[], int n_steps);

#endif
