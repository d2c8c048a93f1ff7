/* Compiled for the SIMD target, like the kernels. It holds only data. */
#include "common/simd/simd_features.h"

#define AS_TEXT(value) #value
#define VALUE_OF(name, macro) AS_TEXT(macro),

const char *const tc_simd_features_used[] = {TC_X86_FEATURES(VALUE_OF)};
