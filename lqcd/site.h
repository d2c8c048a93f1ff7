/* site.h: how kernel arithmetic finds its data. It works on a vector of lanes, named by the slot of
 * the first lane: a SIMD vector of sites on a CPU, one site in a CUDA thread. */
#ifndef LQ_SITE_H
#define LQ_SITE_H

#include "lqcd/kernels.h"
#include "lqcd/matrix_lanes.h"

/* The slots in a tile of this precision and of single precision, and the rows of its result that D
 * sums at a time: all if the registers hold them. */
#ifdef __cplusplus
enum { LQ_TILE = 32, LQ_SINGLE_TILE = 32, LQ_ROWS = 3 };
typedef float lane_single;
typedef uint32_t lane_word;
#define LANE_CONVERT(x, type) ((type)(x))
#else
enum {
    LQ_TILE = TC_LANES,
    LQ_SINGLE_TILE = TC_SIMD_BYTES / sizeof(float),
    LQ_ROWS = TC_SIMD_BYTES == 64 ? 3 : 1
};
typedef float lane_single __attribute__((vector_size(4 * TC_LANES), may_alias));
typedef uint32_t lane_word __attribute__((vector_size(4 * TC_LANES), may_alias));
#define LANE_CONVERT(x, type) __builtin_convertvector(x, type)
#endif

/* Real i of a slot's matrix is at [i * LQ_TILE] from here. */
TC_INLINE size_t matrix_offset(size_t slot)
{
    return lq_tiled(slot, LQ_MATRIX_REALS, LQ_TILE);
}

TC_INLINE lane_complex load_element(const real *matrix, int element)
{
    return complex_of(lane_load(matrix + 2 * element * LQ_TILE),
                      lane_load(matrix + (2 * element + 1) * LQ_TILE));
}

TC_INLINE void store_element(real *matrix, int element, lane_complex z)
{
    lane_store(matrix + 2 * element * LQ_TILE, z.re);
    lane_store(matrix + (2 * element + 1) * LQ_TILE, z.im);
}

TC_INLINE lane_matrix load_matrix(const real *from)
{
    lane_matrix m;
    TC_UNROLL
    for (int i = 0; i < 9; i++)
        m.e[i] = load_element(from, i);
    return m;
}

TC_INLINE void store_matrix(real *to, const lane_matrix *m)
{
    TC_UNROLL
    for (int i = 0; i < 9; i++)
        store_element(to, i, m->e[i]);
}

/* The table's entry for one hop of a slot. */
TC_INLINE int32_t view_entry(const lq_view *view, size_t slot, int n_hops, int hop)
{
    const size_t tile = LQ_TILE / TC_LANES;
    return view->table[lq_tiled(slot / TC_LANES, n_hops, tile) + hop * tile];
}

/* The matrix of a slot of the field or its halo. */
TC_INLINE const real *view_matrix(const lq_view *view, size_t slot)
{
    return slot < view->n_slots ? (const real *)view->field + matrix_offset(slot)
                                : (const real *)view->halo + matrix_offset(slot - view->n_slots);
}

/* The fixed-point number for 1 in a compressed link. */
#define LQ_COMPRESSED_UNIT 32767.0

/* The place of an element among a slot's links of one kind: the order in which D reads them. */
TC_INLINE int link_position(int hop, int row, int column)
{
    return ((row / LQ_ROWS * LQ_KIND_HOPS + hop) * 3 + column) * LQ_ROWS + row % LQ_ROWS;
}

#endif
