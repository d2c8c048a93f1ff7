/* choose_backend.h: the one place that names the back ends. */
#ifndef LQ_CHOOSE_BACKEND_H
#define LQ_CHOOSE_BACKEND_H

#include "lqcd/backend/backend.h"

/* Build the links of `action`. `blocks` is NULL unless `dslash_blocks` is needed; only staggered
 * quarks take an overlap. The gauge field must outlive the back end. */
lq_backend *lq_backend_create(tc_backend kind, tc_precision precision, const lq_gauge *gauge,
                              const lq_action *action, const lq_blocks *blocks);

#endif
