/* lanes_scalar.h: lanes in a CUDA thread. Include lanes.h; lanes_vector.h has the contracts. */
#ifndef TC_LANES_SCALAR_H
#define TC_LANES_SCALAR_H

#include "common/simd/real.h"

#include <cuda_runtime.h>
#include <math.h>

#define TC_LANES 1
typedef real lane;
typedef bool lane_mask;
typedef int lane_int;

// clang-format off
TC_INLINE lane lane_broadcast(real x) { return x; }
TC_INLINE lane lane_load(const real *from) { return *from; }
TC_INLINE void lane_store(real *to, lane x) { *to = x; }
TC_INLINE lane lane_select(lane_mask mask, lane yes, lane no) { return mask ? yes : no; }
TC_INLINE bool lane_any(lane_mask mask) { return mask; }
TC_INLINE lane lane_min(lane a, lane b) { return fmin(a, b); }
TC_INLINE lane lane_max(lane a, lane b) { return fmax(a, b); }
TC_INLINE lane lane_abs(lane x) { return fabs(x); }
TC_INLINE lane lane_sqrt(lane x) { return sqrt(x); }
TC_INLINE lane lane_rsqrt(lane x) { return rsqrt(x); }
TC_INLINE lane_int lane_truncate(lane x) { return (lane_int)x; }
TC_INLINE lane lane_from_int(lane_int i) { return (lane)i; }
TC_INLINE lane lane_gather(const real *table, lane_int index) { return table[index]; }
TC_INLINE real lane_sum(lane x) { return x; }
// clang-format on

#endif
