/* site.h: how kernel arithmetic finds its data. It works on a vector of lanes, named by the slot of
 * the first lane: a SIMD vector of sites on a CPU, one site in a CUDA thread. */
#ifndef LQ_SITE_H
#define LQ_SITE_H

#include "lqcd/kernel/kernels.h"
#include "lqcd/lattice/colour_matrix_lanes.h"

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

/* A GPU thread needs its neighbours in registers, so it unrolls; a CPU is faster in a short loop.
 */
#ifdef __cplusplus
#define LQ_HOP_LOOP TC_UNROLL
#else
#define LQ_HOP_LOOP _Pragma("GCC unroll 1")
#endif

/* Real i of a slot's matrix is at [i * LQ_TILE] from here. */
TC_INLINE size_t matrix_offset(size_t slot)
{
    return lq_tiled(slot, LQ_MATRIX_REALS, LQ_TILE);
}

/* The same for the first matrix in a field of several matrices per slot; the next lies
 * LQ_MATRIX_STRIDE further. */
enum { LQ_MATRIX_STRIDE = LQ_MATRIX_REALS * LQ_SINGLE_TILE };

TC_INLINE size_t first_matrix_offset(size_t slot, size_t n_matrices)
{
    return matrix_offset(lq_tiled(slot, n_matrices, LQ_SINGLE_TILE));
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

/* With `streaming`, a CPU writes past its caches, and need not read the line first. It must then
 * call finish_streaming() before another thread reads. */
TC_INLINE void store_result(real *matrix, int element, lane_complex z, bool streaming)
{
#if !defined(__cplusplus) && TC_SIMD_X86 && TC_SIMD_BYTES >= 32
    if (streaming) {
        LANE_X86(stream)(matrix + 2 * element * LQ_TILE, z.re);
        LANE_X86(stream)(matrix + (2 * element + 1) * LQ_TILE, z.im);
        return;
    }
#endif
    (void)streaming;
    store_element(matrix, element, z);
}

/* What a pass reads only once must not push the fields out of a GPU's cache. */
#ifdef __CUDA_ARCH__
#define LQ_LOAD_ONCE(type, from) __ldcs((const type *)(from))
#else
#define LQ_LOAD_ONCE(type, from) (*(const type *)(from))
#endif

TC_INLINE lane_complex load_element_once(const real *element)
{
    return complex_of(LQ_LOAD_ONCE(lane, element), LQ_LOAD_ONCE(lane, element + LQ_TILE));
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

/* The first matrix of a slot of the field or its halo. `n_matrices` is the view's, as a constant.
 */
TC_INLINE const real *view_matrix(const lq_view *view, size_t n_matrices, size_t slot)
{
    if (slot < view->n_slots)
        return (const real *)view->field + first_matrix_offset(slot, n_matrices);
    return (const real *)view->halo +
           first_matrix_offset(slot - view->n_slots, view->halo_matrices);
}

/* The fixed-point number for 1 in a compressed link. */
#define LQ_COMPRESSED_UNIT 32767.0

/* The place of an element among a slot's links of one kind: the order in which D reads them. */
TC_INLINE int link_position(int hop, int row, int column)
{
    return ((row / LQ_ROWS * LQ_KIND_HOPS + hop) * 3 + column) * LQ_ROWS + row % LQ_ROWS;
}

/* A compressed element comes out too large by this factor. */
#define LQ_COMPRESSED_SCALE (LQ_COMPRESSED_UNIT * 65536)

TC_INLINE lane_complex load_link_element(const real *element, bool compressed)
{
    if (!compressed)
        return load_element_once(element);
    const lane_word word = LQ_LOAD_ONCE(lane_word, element);
    return complex_of(lane_from_int((lane_int)(word << 16)),
                      lane_from_int((lane_int)(word & 0xffff0000u)));
}

/* sum + a b, or sum - a b. On x86 the instruction is spelled out: left to itself, the compiler
 * loads operands twice and moves the sums about until they no longer fit the registers. */
TC_INLINE lane accumulate(lane sum, bool subtract, lane a, lane b)
{
#if !defined(__cplusplus) && TC_SIMD_X86 && defined(__FMA__)
#if TC_REAL_BITS == 32
#define LQ_PACKED "231ps %2, %1, %0"
#else
#define LQ_PACKED "231pd %2, %1, %0"
#endif
    if (subtract)
        __asm__ volatile("vfnmadd" LQ_PACKED : "+v"(sum) : "v"(a), "v"(b));
    else
        __asm__ volatile("vfmadd" LQ_PACKED : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return subtract ? sum - a * b : sum + a * b;
#endif
}

/* sum += a b, or with a's conjugate. */
TC_INLINE void accumulate_product(lane_complex *sum, lane_complex a, bool conjugate, lane_complex b)
{
    sum->re = accumulate(sum->re, false, a.re, b.re);
    sum->im = accumulate(sum->im, false, a.re, b.im);
    sum->re = accumulate(sum->re, !conjugate, a.im, b.im);
    sum->im = accumulate(sum->im, conjugate, a.im, b.re);
}

/* The same pointer, kept in a register: a CPU's compiler would otherwise work out an address of its
 * own for each constant offset from it. */
TC_INLINE const real *pinned(const real *pointer)
{
#ifndef __cplusplus
    __asm__("" : "+r"(pointer));
#endif
    return pointer;
}

/* Tell a CPU that it will need so many vectors of lanes; its own guesses come too late. */
TC_INLINE void prefetch(const real *from, int n_vectors)
{
#ifndef __cplusplus
    enum { LINE_BYTES = 64 };
    TC_UNROLL
    for (int byte = 0; byte < n_vectors * TC_SIMD_BYTES; byte += LINE_BYTES)
        __builtin_prefetch((const char *)from + byte, 0, 2);
#else
    (void)from;
    (void)n_vectors;
#endif
}

#endif
