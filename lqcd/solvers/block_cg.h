/* block_cg.h: multi-shift block conjugate gradients for (sigma_s - D^2) X_s = B on the sites of one
 * parity. All columns of B share one Krylov space, and each load of a link. Collective. */
#ifndef LQ_BLOCK_CG_H
#define LQ_BLOCK_CG_H

#include "lqcd/solvers/equation.h"

typedef struct {
    double sigma;
    double goal; /* for each column's iterated residual, relative to its source */
    lq_multi_field x;
} lq_block_system;

/* The sigmas ascend. With several systems every x must be zero; a single one goes on from its x. A
 * step counts as three iterations of each field. It stops early if the Krylov space runs out, and
 * takes no true residual at the end, so each source's own solver must follow. */
void lq_block_cg(const lq_equation *equation, const lq_multi_field *b,
                 const lq_block_system systems[], int n_systems);

#endif
