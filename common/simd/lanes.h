/* lanes.h: `lane`, the type that kernel arithmetic is written in.
 * In C it is a SIMD vector of TC_LANES reals; in CUDA it is one real of one thread. The operators
 * + - * / work on lanes, and between a lane and a `real`. A comparison gives a lane_mask; masks
 * combine with & and |. Needs TC_REAL_BITS (see real.h). */
#ifndef TC_LANES_H
#define TC_LANES_H

#include "common/simd/real.h"

#ifdef __cplusplus
#include "common/simd/lanes_scalar.h"
#else
#include "common/simd/lanes_vector.h"
#endif

TC_INLINE lane lane_zero(void)
{
    return lane_broadcast(0);
}

/* x where the mask is set, else +0, even if x is infinite or NaN there. */
TC_INLINE lane lane_keep(lane_mask mask, lane x)
{
    return lane_select(mask, x, lane_zero());
}

#endif
