/* nvtx.h in a build without CUDA. */
#include "common/base/nvtx.h"

uint64_t tc_range_begin(const char *name)
{
    (void)name;
    return 0;
}

void tc_range_end(uint64_t range)
{
    (void)range;
}
