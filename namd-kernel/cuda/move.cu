/* Moves, with a thread per group. */
#define TC_REAL_BITS 64

#include "namd-kernel/cuda/kernels.h"
#include "namd-kernel/cuda/totals.cuh"
#include "namd-kernel/move_terms.h"

enum { THREADS = 64 };
static_assert(MD_TALLY_FARTHEST2 <= 8, "md_sum_eight() takes all the sums");

/* Doubles that are not negative are ordered as their bits are. */
static __device__ __forceinline__ void raise_over_warp(double *most, double value)
{
    for (int distance = TC_WARP / 2; distance > 0; distance /= 2)
        value = fmax(value, __shfl_xor_sync(TC_FULL_WARP, value, distance));
    if (threadIdx.x % TC_WARP == 0 && value > 0)
        atomicMax((long long *)most, __double_as_longlong(value));
}

static __global__ void __launch_bounds__(THREADS)
    move_groups(const __grid_constant__ md_bodies bodies,
                const __grid_constant__ md_gpu_moves moves, double *tally)
{
    double mine[MD_N_TALLIES] = {};
    if (tc_thread_index() < (size_t)bodies.n_groups) {
        const int group = (int)tc_thread_index();
        const md_batch batch = {{bodies.group_first[group]}, true};
        const int kind = md_group_kind(&bodies, &moves.each[0], group);
        for (int m = 0; m < moves.count; m++)
            md_move_batch(&bodies, &moves.each[m], kind, &batch, mine);
    }
    TC_UNROLL
    for (int which = MD_TALLY_FARTHEST2; which < MD_N_TALLIES; which++)
        raise_over_warp(&md_my_copy(tally)[which], mine[which]);
    const double sum = md_sum_eight(mine);
    if (threadIdx.x % TC_WARP < MD_TALLY_FARTHEST2)
        atomicAdd(&md_my_copy(tally)[threadIdx.x % TC_WARP], sum);
}

void md_gpu_move(const md_bodies *bodies, const md_gpu_moves *moves, double *tally,
                 tc_stream *stream)
{
    TC_LAUNCH(move_groups, tc_blocks_for(bodies->n_groups, THREADS), THREADS, 0, stream, *bodies,
              *moves, tally);
}
