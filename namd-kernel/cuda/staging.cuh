/* staging.cuh: positions as a job sees them, measured from its tile's centre. */
#ifndef MD_CUDA_STAGING_CUH
#define MD_CUDA_STAGING_CUH

#include "common/device.cuh"
#include "common/real.h"
#include "namd-kernel/cuda/kernels.h"

static_assert((int)MD_GPU_THREADS == (int)TC_WARP, "a job's block is one warp");

/* An atom that the job is not for goes as far from the empty slots as from everything else. */
static __device__ __forceinline__ void
md_stage_tile_atom(const md_gpu_data &data, const md_gpu_job &job, int atom, real position[3])
{
    const bool exists = atom >= job.begin && atom < job.end;
    TC_UNROLL
    for (int k = 0; k < 3; k++) {
        const size_t index = md_slot_index(job.first_slot + atom, k, MD_GPU_CLUSTER);
        position[k] = (real)(exists ? data.position[index] - job.centre[k] : -MD_FAR_AWAY);
    }
}

static __device__ __forceinline__ void md_stage_member(const md_gpu_data &data,
                                                       const md_gpu_job &job, md_gpu_entry entry,
                                                       int member, real position[3])
{
    TC_UNROLL
    for (int k = 0; k < 3; k++) {
        const size_t index = ((size_t)entry.cluster * 3 + k) * MD_GPU_CLUSTER + member;
        position[k] =
            (real)(data.position[index] + (data.image_shift[entry.image][k] - job.centre[k]));
    }
}

#endif
