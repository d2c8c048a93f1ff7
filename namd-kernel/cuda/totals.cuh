/* totals.cuh: add the threads' parts to a sum in device memory. */
#ifndef MD_CUDA_TOTALS_CUH
#define MD_CUDA_TOTALS_CUH

#include "common/device.cuh"
#include "namd-kernel/sums.h"

/* All 32 threads of the warp call these. */
static __device__ __forceinline__ void md_add_over_warp(double *total, double part)
{
    part = tc_warp_sum(part);
    if (threadIdx.x % TC_WARP == 0)
        atomicAdd(total, part);
}

static __device__ __forceinline__ void md_add_virial_over_warp(double sums[MD_N_SUMS],
                                                               const double virial[MD_N_VIRIAL])
{
    TC_UNROLL
    for (int c = 0; c < MD_N_VIRIAL; c++)
        md_add_over_warp(&sums[MD_SUM_VIRIAL + c], virial[c]);
}

#endif
