#include "lqcd/choose_backend.h"

#include "lqcd/optimised/optimised.h"
#include "lqcd/reference/reference.h"

lq_backend *lq_backend_create(tc_backend kind, tc_precision precision, const lq_gauge *gauge,
                              const lq_action *action, const lq_blocks *blocks)
{
    if (kind == TC_BACKEND_REFERENCE)
        return lq_reference_create(gauge, NULL, 0, action, blocks);
    return lq_optimised_create(lq_optimised_kernels(kind), precision == TC_PRECISION_MIXED, gauge,
                               action, blocks);
}
