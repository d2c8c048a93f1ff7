/* vectors.h: what the CPU's kernels share. A tile is one SIMD vector of sites, and a thread takes
 * a range of tiles. */
#ifndef LQ_CPU_VECTORS_H
#define LQ_CPU_VECTORS_H

#include "common/pool.h"
#include "lqcd/site.h"

extern const lq_real_kernels lq_cpu_real_f32, lq_cpu_real_f64;

/* A thread's running sums fill a cache line of their own. */
enum { LQ_THREAD_SUMS = 8 };

/* Lane l of the result is lane l ^ flip of x. */
TC_INLINE lane flipped(lane x, int flip)
{
    lane_mask from;
    for (int l = 0; l < TC_LANES; l++)
        from[l] = l;
    from ^= flip;
#ifdef __clang__
    lane result = x;
    for (int l = 0; l < TC_LANES; l++)
        result[l] = x[from[l]];
    return result;
#else
    return __builtin_shuffle(x, from);
#endif
}

static void __attribute__((noinline))
gather_tile(const lq_view *view, const int32_t slots[], lane *to)
{
    const real *from[TC_LANES];
    for (int l = 0; l < TC_LANES; l++)
        from[l] = view_matrix(view, (size_t)slots[l]);
    for (int i = 0; i < LQ_MATRIX_REALS; i++) {
        lane x = {0};
        TC_UNROLL
        for (int l = 0; l < TC_LANES; l++)
            x[l] = from[l][i * LQ_TILE];
        to[i] = x;
    }
}

/* The tile that a table's entry names: where it lies, or with its lanes put in order in `spare`. */
TC_INLINE const real *fetch_tile(const lq_view *view, int32_t entry, lane spare[LQ_MATRIX_REALS])
{
    if (entry < 0) {
        gather_tile(view, view->scattered + ~entry, spare);
        return (const real *)spare;
    }
    const int flip = entry & (TC_LANES - 1);
    const real *tile = view_matrix(view, (size_t)(entry ^ flip));
    if (flip == 0)
        return tile;
    TC_UNROLL
    for (int i = 0; i < LQ_MATRIX_REALS; i++)
        spare[i] = flipped(lane_load(tile + i * LQ_TILE), flip);
    return (const real *)spare;
}

#endif
