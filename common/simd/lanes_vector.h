/* lanes_vector.h: lanes on a CPU, as compiler vectors. Include lanes.h.
 * An x86 intrinsic stands wherever the compiler would otherwise work element by element. */
#ifndef TC_LANES_VECTOR_H
#define TC_LANES_VECTOR_H

#include "common/simd/real.h"
#include "common/simd/simd.h"

#include <math.h>
#include <string.h>

#define TC_LANES (TC_SIMD_BYTES * 8 / TC_REAL_BITS)
typedef real lane __attribute__((vector_size(TC_SIMD_BYTES), may_alias));
typedef __typeof__((lane){0} < (lane){0}) lane_mask; /* all bits of an element set, or none */
typedef int32_t lane_int __attribute__((vector_size(4 * TC_LANES), may_alias));

/* LANE_X86(max) is the intrinsic _mm256_max_ps, or its like for this width and precision. */
#if TC_SIMD_X86
#include <immintrin.h>
#if TC_SIMD_BYTES == 64
#define LANE_X86_WIDTH(name) _mm512_##name
#elif TC_SIMD_BYTES == 32
#define LANE_X86_WIDTH(name) _mm256_##name
#else
#define LANE_X86_WIDTH(name) _mm_##name
#endif
#if TC_REAL_BITS == 32
#define LANE_X86(name) LANE_X86_WIDTH(name##_ps)
#else
#define LANE_X86(name) LANE_X86_WIDTH(name##_pd)
#endif
#endif

TC_INLINE lane lane_broadcast(real x)
{
    return x - (lane){0};
}

/* Loads and stores need no alignment. */
TC_INLINE lane lane_load(const real *from)
{
    lane x;
    memcpy(&x, from, sizeof x);
    return x;
}

TC_INLINE void lane_store(real *to, lane x)
{
    memcpy(to, &x, sizeof x);
}

TC_INLINE lane lane_select(lane_mask mask, lane yes, lane no)
{
    return (lane)((mask & (lane_mask)yes) | (~mask & (lane_mask)no));
}

/* Bit i is set if element i of the mask is. CPU only. */
TC_INLINE unsigned lane_mask_bits(lane_mask mask)
{
#if TC_SIMD_X86 && TC_SIMD_BYTES == 64 && TC_REAL_BITS == 32
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
#elif TC_SIMD_X86 && TC_SIMD_BYTES == 64
    return _mm512_test_epi64_mask((__m512i)mask, (__m512i)mask);
#elif TC_SIMD_X86
    return (unsigned)LANE_X86(movemask)((lane)mask);
#else
    unsigned bits = 0;
    for (int i = 0; i < TC_LANES; i++)
        bits |= (unsigned)(mask[i] & 1) << i;
    return bits;
#endif
}

TC_INLINE bool lane_any(lane_mask mask)
{
    return lane_mask_bits(mask) != 0;
}

TC_INLINE lane lane_min(lane a, lane b)
{
#if TC_SIMD_X86
    return LANE_X86(min)(a, b);
#else
    return lane_select(a < b, a, b);
#endif
}

TC_INLINE lane lane_max(lane a, lane b)
{
#if TC_SIMD_X86
    return LANE_X86(max)(a, b);
#else
    return lane_select(a > b, a, b);
#endif
}

TC_INLINE lane lane_abs(lane x)
{
    return (lane)((lane_mask)x & ~(lane_mask)lane_broadcast((real)-0.0));
}

TC_INLINE lane lane_sqrt(lane x)
{
#if TC_SIMD_X86
    return LANE_X86(sqrt)(x);
#else
    for (int i = 0; i < TC_LANES; i++)
        x[i] = (real)sqrt(x[i]);
    return x;
#endif
}

/* 1/sqrt(x) to within 4 units in the last place, for positive, finite, normal x. */
TC_INLINE lane lane_rsqrt(lane x)
{
#if TC_SIMD_X86 && TC_REAL_BITS == 32
#if TC_SIMD_BYTES == 64
    const lane y = LANE_X86(rsqrt14)(x);
#else
    const lane y = LANE_X86(rsqrt)(x);
#endif
    const lane half_y = (lane)((lane_int)y - (1 << 23)); /* spares a multiplier */
    return half_y * (3.0f - x * y * y);                  /* one Newton step */
#else
    return (real)1 / lane_sqrt(x);
#endif
}

/* Rounds towards zero. */
TC_INLINE lane_int lane_truncate(lane x)
{
    return __builtin_convertvector(x, lane_int);
}

TC_INLINE lane lane_from_int(lane_int i)
{
    return __builtin_convertvector(i, lane);
}

/* Element i is table[index[i]]. */
TC_INLINE lane lane_gather(const real *table, lane_int index)
{
#if TC_SIMD_X86 && TC_SIMD_BYTES == 64 && TC_REAL_BITS == 32
    return _mm512_i32gather_ps((__m512i)index, table, sizeof(real));
#elif TC_SIMD_X86 && TC_SIMD_BYTES == 64
    return _mm512_i32gather_pd((__m256i)index, table, sizeof(real));
#else
    lane x = {0};
    TC_UNROLL
    for (int i = 0; i < TC_LANES; i++)
        x[i] = table[index[i]];
    return x;
#endif
}

/* The sum of the elements, added in a fixed tree. */
TC_INLINE real lane_sum(lane x)
{
    typedef real part __attribute__((vector_size(16)));
    const union {
        lane whole;
        part parts[TC_SIMD_BYTES / 16];
    } split = {x};
#if TC_SIMD_BYTES == 64
    const part sum = (split.parts[0] + split.parts[2]) + (split.parts[1] + split.parts[3]);
#elif TC_SIMD_BYTES == 32
    const part sum = split.parts[0] + split.parts[1];
#else
    const part sum = split.parts[0];
#endif
#if TC_REAL_BITS == 32
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
#else
    return sum[0] + sum[1];
#endif
}

#endif
