/* nvtx.h: named ranges of time, which NVIDIA's profilers show above the kernels. They need no GPU,
 * and do nothing in a build without CUDA. */
#ifndef TC_NVTX_H
#define TC_NVTX_H

#include "common/base/compiler.h"

TC_BEGIN_DECLARATIONS

uint64_t tc_range_begin(const char *name);
void tc_range_end(uint64_t range);

TC_END_DECLARATIONS

#endif
