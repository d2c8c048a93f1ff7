/* nvToolsExt.h: stands in for NVTX, which does nothing without a profiler. */
#ifndef SHIM_NV_TOOLS_EXT_H
#define SHIM_NV_TOOLS_EXT_H

#include <stdint.h>

// clang-format off
inline uint64_t nvtxRangeStartA(const char *) { return 0; }
inline void nvtxRangeEnd(uint64_t) {}
// clang-format on

#endif
