/* Prune the outer list on the device. Single precision serves both kernels here, since the radius
 * has room for rounding. */
#define TC_REAL_BITS 32

#include "namd-kernel/cuda/staging.cuh"
#include "namd-kernel/pair_terms.h"

/* The groups of the tile that have an atom near a member of the entry's cluster. */
static __device__ unsigned near_groups(const md_gpu_data &data, const md_gpu_job &job,
                                       md_gpu_entry entry, const real tile[][3], real radius2)
{
    real members[MD_GPU_CLUSTER][3];
    TC_UNROLL
    for (int member = 0; member < MD_GPU_CLUSTER; member++)
        md_stage_member(data, job, entry, member, members[member]);
    unsigned groups = 0;
    for (int atom = 0; atom < MD_GPU_TILE; atom++) {
        const real *at = tile[atom];
        real least = radius2;
        TC_UNROLL
        for (int member = 0; member < MD_GPU_CLUSTER; member++) {
            const real *other = members[member];
            const real apart[3] = {at[0] - other[0], at[1] - other[1], at[2] - other[2]};
            least = lane_min(least, md_norm2(apart));
        }
        groups |= (unsigned)(least < radius2) << atom / MD_GPU_GROUP;
    }
    return groups;
}

/* A warp per job and a thread per entry; those that remain are moved together.
 * Flops: 8 for each of an entry's 256 pairs.  Bytes: 120 per entry. */
static __global__ void __launch_bounds__(MD_GPU_THREADS)
    prune_jobs(const md_gpu_data data, int first_job, real radius2, double *n_pairs)
{
    __shared__ real tile[MD_GPU_TILE][3];
    const md_gpu_job job = data.jobs[first_job + blockIdx.x];
    const int thread = (int)threadIdx.x;
    for (int atom = thread; atom < MD_GPU_TILE; atom += MD_GPU_THREADS)
        md_stage_tile_atom(data, job, atom, tile[atom]);
    __syncwarp();

    int n_kept = 0, n_groups = 0;
    for (int first = 0; first < job.n_outer; first += MD_GPU_THREADS) {
        md_gpu_entry entry = {};
        if (first + thread < job.n_outer) {
            entry = data.outer[job.first_entry + first + thread];
            entry.groups &= near_groups(data, job, entry, tile, radius2);
        }
        const unsigned kept = __ballot_sync(TC_FULL_WARP, entry.groups != 0);
        if (entry.groups)
            data.pruned[job.first_entry + n_kept + __popc(kept & ((1u << thread) - 1))] = entry;
        n_kept += __popc(kept);
        n_groups += __popc(entry.groups);
    }
    n_groups = tc_warp_sum(n_groups);
    if (thread == 0) {
        data.jobs[first_job + blockIdx.x].n_pruned = n_kept;
        atomicAdd(n_pairs, (double)n_groups * MD_GPU_THREADS);
    }
}

void md_gpu_prune(const md_gpu_data *data, int first_job, int n_jobs, double radius,
                  double *n_pairs, tc_stream *stream)
{
    if (n_jobs > 0)
        TC_LAUNCH(prune_jobs, n_jobs, MD_GPU_THREADS, 0, stream, *data, first_job,
                  (real)(radius * radius), n_pairs);
}
