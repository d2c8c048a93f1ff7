/* simd.h: the vector width of this build, for code that lays out data for the lanes. */
#ifndef TC_SIMD_H
#define TC_SIMD_H

#if defined(__AVX512F__)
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
