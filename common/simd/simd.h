/* simd.h: the vector width of this build, for code that lays out data for the lanes.
 * Setting TC_SIMD_BYTES from outside gives plain compiler vectors of that width, which tests a
 * width's logic on a processor that lacks it. Guard intrinsics with TC_SIMD_X86. */
#ifndef TC_SIMD_H
#define TC_SIMD_H

#if defined(__SSE2__) && !defined(TC_SIMD_BYTES)
#define TC_SIMD_X86 1
#else
#define TC_SIMD_X86 0
#endif

#if defined(TC_SIMD_BYTES)
#define TC_SIMD_NAME "generic"
#elif defined(__AVX512F__)
#define TC_SIMD_BYTES 64
#define TC_SIMD_NAME "AVX-512"
#elif defined(__AVX2__)
#define TC_SIMD_BYTES 32
#define TC_SIMD_NAME "AVX2"
#else
#define TC_SIMD_BYTES 16
#define TC_SIMD_NAME "128-bit"
#endif

#endif
