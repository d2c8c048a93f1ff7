/* workspace.h: a set of kernels with its queue and its order of sites. */
#ifndef LQ_WORKSPACE_H
#define LQ_WORKSPACE_H

#include "lqcd/kernel/kernels.h"
#include "lqcd/lattice/colour_matrix.h"
#include "lqcd/optimised/site_order.h"

typedef struct {
    const lq_kernels *kernels;
    lq_queue queue;
    lq_site_order layout;
} lq_workspace;

lq_workspace lq_workspace_open(const lq_kernels *kernels, const lq_lattice *lattice, int reach);
void lq_workspace_close(lq_workspace *space);

static inline size_t lq_real_bytes(lq_precision precision)
{
    return precision == LQ_SINGLE ? sizeof(float) : sizeof(double);
}

static inline size_t lq_matrix_bytes(lq_precision precision)
{
    return LQ_MATRIX_REALS * lq_real_bytes(precision);
}

/* Zeroed memory of the kernels, with so many reals per slot. Free it with kernels->release(). */
void *lq_workspace_allocate(const lq_workspace *space, size_t slot_reals, lq_precision precision);

/* A copy of a host array in the kernels' memory. */
void *lq_workspace_clone(const lq_workspace *space, const void *host, size_t bytes);

/* Copy between a double field and the host's sites of its parity, with `n_matrices` each. Site
 * s is the s-th of `sites`, or the cell[s]-th if `cell` is given. */
void lq_workspace_put(const lq_workspace *space, void *field, int parity, int n_matrices,
                      const lq_matrix sites[], const size_t cell[]);
void lq_workspace_get(const lq_workspace *space, const void *field, int parity, int n_matrices,
                      lq_matrix sites[]);

/* A number for each slot of a parity, in the kernels' memory: value(point, context), or `empty`. */
int32_t *lq_workspace_tabulate(const lq_workspace *space, int parity, int32_t empty,
                               int32_t (*value)(const lq_lattice *, lq_point, const void *),
                               const void *context);

#endif
