#include "lqcd/backend.h"

#include "common/ranks.h"
#include "common/timers.h"
#include "lqcd/reference/reference.h"
#include "lqcd/tuned.h"

lq_backend *lq_backend_create(tc_backend kind, tc_precision precision, const lq_gauge *gauge,
                              const lq_action *action)
{
    if (kind == TC_BACKEND_REFERENCE)
        return lq_reference_create(gauge, action);
    const lq_kernels *kernels = kind == TC_BACKEND_CUDA ? &lq_cuda_kernels : &lq_cpu_kernels;
    return lq_tuned_create(kernels, precision == TC_PRECISION_MIXED, gauge, action);
}

void lq_global_sums(lq_backend *backend, double sums[LQ_N_SUMS][LQ_COLUMNS])
{
    backend->ops->collect(backend, sums);
    tc_ranks_sum((double *)sums, LQ_N_SUMS * LQ_COLUMNS);
}

void lq_backend_settle(lq_backend *backend, const char *phase)
{
    double sums[LQ_N_SUMS][LQ_COLUMNS];
    backend->ops->collect(backend, sums);
    tc_timer_count(phase, backend->flops, backend->bytes);
    backend->flops = backend->bytes = 0;
}
