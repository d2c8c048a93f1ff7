/* The integrator's kernel, with a thread per hydrogen group. */
#define TC_REAL_BITS 64

#include "namd-kernel/cuda/kernels.h"
#include "namd-kernel/cuda/totals.cuh"
#include "namd-kernel/integrator/velocity_verlet.h"

enum { THREADS = 64 };
static_assert(MD_N_STAT_SUMS <= 8, "md_sum_eight() takes all the summed statistics");

/* An atomic maximum over the warp. Doubles that are not negative are ordered as their bits are. */
static __device__ __forceinline__ void raise_over_warp(double *maximum, double value)
{
    for (int distance = TC_WARP / 2; distance > 0; distance /= 2)
        value = fmax(value, __shfl_xor_sync(TC_FULL_WARP, value, distance));
    if (threadIdx.x % TC_WARP == 0 && value > 0)
        atomicMax((long long *)maximum, __double_as_longlong(value));
}

static __global__ void __launch_bounds__(THREADS)
    update_groups(const __grid_constant__ md_local_atoms local,
                  const __grid_constant__ md_gpu_updates updates, double *stats)
{
    double mine[MD_N_STATS] = {};
    if (tc_thread_index() < (size_t)local.n_groups) {
        const int group = (int)tc_thread_index();
        const md_batch batch = {{local.group_first[group]}, true};
        const int kind = md_group_kind(&local, &updates.each[0], group);
        for (int m = 0; m < updates.count; m++)
            md_update_batch(&local, &updates.each[m], kind, &batch, mine);
    }
    TC_UNROLL
    for (int which = MD_N_STAT_SUMS; which < MD_N_STATS; which++)
        raise_over_warp(&md_my_copy(stats)[which], mine[which]);
    const double sum = md_sum_eight(mine);
    if (threadIdx.x % TC_WARP < MD_N_STAT_SUMS)
        atomicAdd(&md_my_copy(stats)[threadIdx.x % TC_WARP], sum);
}

void md_gpu_update(const md_local_atoms *local, const md_gpu_updates *updates, double *stats,
                   tc_stream *stream)
{
    TC_LAUNCH(update_groups, tc_blocks_for(local->n_groups, THREADS), THREADS, 0, stream, *local,
              *updates, stats);
}
