/* real.h: the working precision of a file that is compiled twice.
 * A source named *_real.c or *_real.cu is built with TC_REAL_BITS = 32 and with 64. Its external
 * names go through TC_REAL_NAME, which appends _f32 or _f64. In CUDA so does the tag of a struct
 * that holds reals, or the linker takes the two for one type. A file of one precision defines
 * TC_REAL_BITS itself, before its includes. */
#ifndef TC_REAL_H
#define TC_REAL_H

#include "common/base/compiler.h"

#if TC_REAL_BITS == 32
typedef float real;
#define TC_REAL_NAME(name) name##_f32
#elif TC_REAL_BITS == 64
typedef double real;
#define TC_REAL_NAME(name) name##_f64
#else
#error "TC_REAL_BITS must be 32 or 64"
#endif

#endif
