/* tuned.h: the cpu and cuda back ends, which differ only in their kernels. */
#ifndef LQ_TUNED_H
#define LQ_TUNED_H

#include "lqcd/backend.h"
#include "lqcd/kernels.h"

static inline const lq_kernels *lq_tuned_kernels(tc_backend kind)
{
    return kind == TC_BACKEND_CUDA ? &lq_cuda_kernels : &lq_cpu_kernels;
}

/* See lq_backend_create(). */
lq_backend *lq_tuned_create(const lq_kernels *kernels, bool mixed, const lq_gauge *gauge,
                            const lq_action *action, const lq_blocks *blocks);

#endif
