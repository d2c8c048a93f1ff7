/* multishift_cg.h: multi-shift conjugate gradients for (sigma_s - D^2) x_s = b on the sites of one
 * parity. */
#ifndef LQ_MULTISHIFT_CG_H
#define LQ_MULTISHIFT_CG_H

#include "lqcd/solvers/equation.h"
#include "lqcd/solvers/shifts.h"

/* The vectors of the iteration, in one precision. */
typedef struct {
    lq_field r[LQ_BATCH_STEPS + 1], p, Dp;
} lq_krylov;

typedef struct {
    lq_backend *backend;
    lq_field source;
    double source_norm2[LQ_N_RHS];
    double tolerance;
    long last_iteration; /* the back end's count at which to give up */
    lq_save_hook save_hook;
    lq_krylov vectors[LQ_N_PRECISIONS];
} lq_cg;

/* `source` is a double field that must last until lq_cg_close(). All calls are collective. */
lq_cg lq_cg_open(const lq_equation *equation, lq_field source, const double source_norm2[LQ_N_RHS]);
void lq_cg_close(lq_cg *cg);

/* Iterate until the true residual of the first system meets the tolerance, stops falling, or the
 * iterations run out; set that system's residuals. The sigmas ascend. With several systems every x
 * must be zero; a single one goes on from its x. If `mixed`, as many steps as can be are in single
 * precision. The later systems may end a little short of the tolerance. */
void lq_cg_run(lq_cg *cg, lq_system systems[], int n_systems, bool mixed);

#endif
