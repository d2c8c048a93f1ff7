/* simd_features.h: the x86 extensions that a build may rely on, for the check at start-up. */
#ifndef TC_SIMD_FEATURES_H
#define TC_SIMD_FEATURES_H

/* Each with its name at run time, and the macro that is 1 if the compiler may use it. */
// clang-format off
#define TC_X86_FEATURES(X)                                                                     \
    X("ssse3", __SSSE3__) X("sse4.1", __SSE4_1__) X("sse4.2", __SSE4_2__) X("sse4a", __SSE4A__) \
    X("avx", __AVX__) X("avx2", __AVX2__) X("fma", __FMA__) X("fma4", __FMA4__)                \
    X("bmi", __BMI__) X("bmi2", __BMI2__) X("gfni", __GFNI__) X("avx512f", __AVX512F__)        \
    X("avx512vl", __AVX512VL__) X("avx512dq", __AVX512DQ__) X("avx512bw", __AVX512BW__)        \
    X("avx512cd", __AVX512CD__) X("avx512vbmi", __AVX512VBMI__)                                \
    X("avx512vbmi2", __AVX512VBMI2__) X("avx512vpopcntdq", __AVX512VPOPCNTDQ__)
// clang-format on

/* For each feature in that order, "1" if this build uses it. */
extern const char *const tc_simd_features_used[];

#endif
