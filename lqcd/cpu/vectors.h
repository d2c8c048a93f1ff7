/* vectors.h: what the CPU's kernels share. A tile is one SIMD vector of sites, and a thread takes
 * a range of tiles. */
#ifndef LQ_CPU_VECTORS_H
#define LQ_CPU_VECTORS_H

#include "common/parallel/pool.h"
#include "lqcd/kernel/site.h"

extern const lq_real_kernels lq_cpu_real_f32, lq_cpu_real_f64;

/* A thread's running sums fill a cache line of their own. */
enum { LQ_THREAD_SUMS = 8, LQ_THREAD_DOTS = LQ_THREAD_SUMS * LQ_MAX_TERMS };

/* So many tiles are summed in the working precision. */
enum { LQ_STRETCH = 8 };

/* What a thread's loop over tiles is given. */
typedef struct {
    const lq_queue *queue;
    const void *job;
    size_t first_slot;
} task;

/* Entries of lq_cpu_real from dslash_staggered_real.c and dslash_wilson_real.c. */
void TC_REAL_NAME(lq_cpu_dslash_staggered)(const lq_queue *queue, const lq_dslash_job *job,
                                           tc_range slots);
void TC_REAL_NAME(lq_cpu_dslash_wilson)(const lq_queue *queue, const lq_dslash_job *job,
                                        tc_range slots);

/* Lane l of the result is lane from[l] of x. */
TC_INLINE lane shuffled(lane x, lane_mask from)
{
#ifdef __clang__
    lane result = x;
    for (int l = 0; l < TC_LANES; l++)
        result[l] = x[from[l]];
    return result;
#else
    return __builtin_shuffle(x, from);
#endif
}

TC_INLINE lane_mask lane_numbers(void)
{
    lane_mask numbers;
    for (int l = 0; l < TC_LANES; l++)
        numbers[l] = l;
    return numbers;
}

/* One shuffle for each tile that the slots lie in. Across a cut between ranks there are two.
 * A table's lists of slots lie in the order of their use, so a later one says what to prefetch. */
static void __attribute__((noinline))
gather_tile(const lq_view *view, const int32_t slots[], real *to)
{
    lane_mask all_slots;
    for (int l = 0; l < TC_LANES; l++)
        all_slots[l] = slots[l];
    const lane_mask places = all_slots & (TC_LANES - 1), tiles = all_slots - places;
    for (size_t start = 0; start < view->n_matrices * LQ_MATRIX_STRIDE; start += LQ_MATRIX_STRIDE) {
        for (int l = 0; l < TC_LANES; l += TC_LANES - 1) {
            const int32_t soon = slots[LQ_SPARE_LISTS * TC_LANES + l] & -TC_LANES;
            prefetch(view_matrix(view, view->n_matrices, (size_t)soon) + start, LQ_MATRIX_REALS);
        }
        lane x[LQ_MATRIX_REALS] = {0};
        for (unsigned pending = (1u << TC_LANES) - 1; pending;) {
            const int32_t tile = slots[__builtin_ctz(pending)] & -TC_LANES;
            const real *from = view_matrix(view, view->n_matrices, (size_t)tile) + start;
            const lane_mask there = tiles == tile;
            TC_UNROLL
            for (int i = 0; i < LQ_MATRIX_REALS; i++)
                x[i] = lane_select(there, shuffled(lane_load(from + i * LQ_TILE), places), x[i]);
            pending &= ~lane_mask_bits(there);
        }
        TC_UNROLL
        for (int i = 0; i < LQ_MATRIX_REALS; i++)
            lane_store(to + start + i * LQ_TILE, x[i]);
    }
}

/* Memory for one matrix of a tile, such that an array of them is spaced like a field of several
 * matrices per slot. */
typedef lane spare_matrix[LQ_MATRIX_STRIDE / LQ_TILE];

/* The tile that a table's entry names: where it lies, or with its lanes put in order in `spare`. */
TC_INLINE const real *fetch_tile(const lq_view *view, size_t n_matrices, int32_t entry,
                                 spare_matrix spare[])
{
    if (entry < 0) {
        gather_tile(view, view->scattered + ~entry, (real *)spare);
        return (const real *)spare;
    }
    const int flip = entry & (TC_LANES - 1);
    const real *tile = view_matrix(view, n_matrices, (size_t)(entry ^ flip));
    if (flip == 0)
        return tile;
    const lane_mask from = LQ_ACROSS(flip, lane_numbers(), view->quarters);
    for (size_t d = 0; d < n_matrices; d++) {
        TC_UNROLL
        for (int i = 0; i < LQ_MATRIX_REALS; i++)
            spare[d][i] = shuffled(lane_load(tile + d * LQ_MATRIX_STRIDE + i * LQ_TILE), from);
    }
    return (const real *)spare;
}

/* The first slot of the tile across a hop. From in->n_slots on, it is not a plain tile. */
TC_INLINE size_t tile_across(const lq_view *in, size_t slot, int n_hops, int hop)
{
    return (size_t)(view_entry(in, slot, n_hops, hop) & -TC_LANES);
}

/* A tile of a field, which may be NULL; one past its end does no harm. */
TC_INLINE void prefetch_tile(const void *field, size_t tile)
{
    if (field)
        prefetch((const real *)field + matrix_offset(tile * LQ_TILE), LQ_MATRIX_REALS);
}

/* Let MPI move a halo along now and then. */
TC_INLINE void keep_moving(const lq_dslash_job *job, size_t tile, int thread)
{
    enum { PROGRESS_TILES = 64 };
    if (thread == 0 && job->under_way && tile % PROGRESS_TILES == 0)
        tc_exchange_progress(job->under_way);
}

TC_INLINE void add_lanes(double total[LQ_N_RHS], const lane norm2[LQ_N_RHS])
{
    TC_UNROLL
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
        total[rhs] += lane_sum(norm2[rhs]);
}

TC_INLINE void add_to_dot(const lq_queue *queue, int thread, int pair,
                          const lane_complex sum[LQ_N_RHS])
{
    double *total = queue->partial_dots + thread * LQ_THREAD_DOTS + pair * LQ_DOT_REALS;
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
        total[2 * rhs] += lane_sum(sum[rhs].re);
        total[2 * rhs + 1] += lane_sum(sum[rhs].im);
    }
}

TC_INLINE void finish_streaming(void)
{
#if TC_SIMD_X86
    _mm_sfence();
#endif
}

TC_INLINE void add_to_sum(const lq_queue *queue, lq_sum sum, int thread, const double norm2[])
{
    for (int rhs = 0; rhs < LQ_N_RHS && sum != LQ_NO_SUM; rhs++)
        queue->partial_sums[thread * LQ_THREAD_SUMS + sum * LQ_N_RHS + rhs] += norm2[rhs];
}

#endif
