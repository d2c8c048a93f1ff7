/* slices.h: the work on time slices at one site, in double precision. The lanes of a CPU's
 * vector lie on different slices, so these take one slot at a time there too. */
#ifndef LQ_KERNEL_SLICES_H
#define LQ_KERNEL_SLICES_H

#include "lqcd/kernel/site.h"

/* Matrix d of entry i of the job's list. */
TC_INLINE real *listed_matrix(const lq_slices_job *job, size_t i, size_t d)
{
    return (real *)job->field + first_matrix_offset((size_t)job->slots[i], job->n_matrices) +
           d * LQ_MATRIX_STRIDE;
}

/* Flops: 36 for each matrix. Bytes: 144. */
TC_INLINE real slice_site_norm2(const lq_slices_job *job, size_t i)
{
    real re2 = 0, im2 = 0;
    for (size_t d = 0; d < job->n_matrices; d++) {
        const real *matrix = listed_matrix(job, i, d);
        TC_UNROLL
        for (int k = 0; k < LQ_MATRIX_REALS; k += 2) {
            re2 += matrix[k * LQ_TILE] * matrix[k * LQ_TILE];
            im2 += matrix[(k + 1) * LQ_TILE] * matrix[(k + 1) * LQ_TILE];
        }
    }
    return re2 + im2;
}

TC_INLINE void clear_slice_site(const lq_slices_job *job, size_t i)
{
    for (size_t d = 0; d < job->n_matrices; d++) {
        real *matrix = listed_matrix(job, i, d);
        for (int k = 0; k < LQ_MATRIX_REALS; k++)
            matrix[k * LQ_TILE] = 0;
    }
}

#endif
