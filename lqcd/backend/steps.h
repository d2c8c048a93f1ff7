/* steps.h: the kinds of operation that exchange a halo, as the report counts them. Its keys call
 * them half_hop, full_hop and spread. */
#ifndef LQ_STEPS_H
#define LQ_STEPS_H

#include "lqcd/backend/operands.h"

typedef enum {
    LQ_DSLASH_ONE_PARITY,
    LQ_DSLASH_BOTH_PARITIES,
    LQ_EXTEND_BLOCKS,
    LQ_N_STEPS
} lq_step_kind;

/* For tc_step_end(). */
static inline const char *lq_step_name(lq_step_kind kind, lq_precision precision)
{
    static const char *const NAMES[LQ_N_STEPS][2] = {{"half_hop_double", "half_hop_single"},
                                                     {"full_hop_double", "full_hop_single"},
                                                     {"spread_double", "spread_single"}};
    return NAMES[kind][precision == LQ_SINGLE];
}

#endif
