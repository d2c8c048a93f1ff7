/* state.h: what the files of the optimised back end share: its state, and counting work. */
#ifndef LQ_STATE_H
#define LQ_STATE_H

#include "lqcd/optimised/links.h"
#include "lqcd/optimised/stencil.h"

typedef struct {
    lq_backend base;
    lq_workspace space;
    lq_links links;
    lq_stencil *stencil, *block_stencil;
    int32_t *cuts[2];
    lq_overlap *overlap;
    double *scratch; /* for block CG, in the kernels' memory */
    size_t scratch_reals;
} optimised;

static inline const lq_workspace *space_of(const lq_backend *self)
{
    return &((const optimised *)self)->space;
}

/* The matrices that a field has for each slot. */
static inline size_t matrices_per_slot(const lq_backend *self, int parity)
{
    return (parity == LQ_BOTH ? 2 : 1) * (size_t)lq_spins(&self->action);
}

static inline size_t flat_slots(const lq_backend *self, int parity)
{
    return matrices_per_slot(self, parity) * space_of(self)->layout.n_slots;
}

/* Count the work for each matrix of a field; the headers of kernel/ explain the numbers. */
static inline void count(lq_backend *self, int parity, double flops, double bytes)
{
    const double n_matrices =
        (double)(matrices_per_slot(self, parity) * self->lattice->n_sites) / 2;
    self->flops += n_matrices * flops;
    self->bytes += n_matrices * bytes;
}

static inline void count_axpby(lq_backend *self, lq_field out, const lq_axpby_job *job)
{
    const int n_terms = (job->x.data != NULL) + (job->y.data != NULL);
    count(self, out.parity, 2 * LQ_MATRIX_REALS * n_terms,
          (size_t)(n_terms + 1) * lq_matrix_bytes(out.precision));
}

/* Each fills in its part of the table. */
void lq_add_field_operations(lq_operations *ops);
void lq_add_dslash_operations(lq_operations *ops);
void lq_add_measuring_operations(lq_operations *ops);

#endif
