/* A move, with a thread per group. */
#define TC_REAL_BITS 64

#include "namd-kernel/cuda/kernels.h"
#include "namd-kernel/cuda/totals.cuh"
#include "namd-kernel/move_terms.h"

enum { THREADS = 128 };

/* Doubles that are not negative are ordered as their bits are. */
static __device__ __forceinline__ void raise_over_warp(double *most, double value)
{
    for (int distance = TC_WARP / 2; distance > 0; distance /= 2)
        value = fmax(value, __shfl_xor_sync(TC_FULL_WARP, value, distance));
    if (threadIdx.x % TC_WARP == 0 && value > 0)
        atomicMax((long long *)most, __double_as_longlong(value));
}

static __global__ void __launch_bounds__(THREADS)
    move_groups(const __grid_constant__ md_bodies bodies, const __grid_constant__ md_move move,
                double *tally)
{
    double mine[MD_N_TALLIES] = {};
    if (tc_thread_index() < (size_t)bodies.n_groups) {
        const int group = (int)tc_thread_index();
        const md_batch batch = {{bodies.group_first[group]}, true};
        md_move_batch(&bodies, &move, md_group_kind(&bodies, &move, group), &batch, mine);
    }
    TC_UNROLL
    for (int which = 0; which < MD_N_TALLIES; which++)
        if (which >= MD_TALLY_FARTHEST2)
            raise_over_warp(&tally[which], mine[which]);
        else if (which == MD_TALLY_KINETIC || move.measures)
            md_add_over_warp(&tally[which], mine[which]);
}

void md_gpu_move(const md_bodies *bodies, const md_move *move, double *tally, tc_stream *stream)
{
    TC_LAUNCH(move_groups, tc_blocks_for(bodies->n_groups, THREADS), THREADS, 0, stream, *bodies,
              *move, tally);
}
