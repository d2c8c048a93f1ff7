#include "common/base/nvtx.h"

#include <nvtx3/nvToolsExt.h>

uint64_t tc_range_begin(const char *name)
{
    return nvtxRangeStartA(name);
}

void tc_range_end(uint64_t range)
{
    nvtxRangeEnd(range);
}
