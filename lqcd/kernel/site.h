/* site.h: how kernel arithmetic finds its data. It works on a vector of lanes, named by the slot of
 * the first lane: a SIMD vector of sites on a CPU, one site in a CUDA thread. A field is an array
 * of `real` words. With LQ_HALF_FIELDS, which rules.mk sets, a word holds a whole complex number.
 */
#ifndef LQ_SITE_H
#define LQ_SITE_H

#include "lqcd/kernel/half.h"
#include "lqcd/kernel/kernels.h"

/* The precision of this file's fields, the names of its kernels, and the words of a complex
 * element.
 */
#ifdef LQ_HALF_FIELDS
#define LQ_PRECISION LQ_HALF
#define LQ_NAME(name) name##_f16
#define LQ_UNLESS_HALF(name) NULL
#define LQ_FIELD_SCALE LQ_HALF_SCALE
enum { LQ_ELEMENT_WORDS = 1 };
#else
#define LQ_PRECISION (TC_REAL_BITS == 64 ? LQ_DOUBLE : LQ_SINGLE)
#define LQ_NAME(name) TC_REAL_NAME(name)
#define LQ_UNLESS_HALF(name) TC_REAL_NAME(name)
#define LQ_FIELD_SCALE 1.0
enum { LQ_ELEMENT_WORDS = 2 };
#endif
enum { LQ_MATRIX_WORDS = 9 * LQ_ELEMENT_WORDS, LQ_ELEMENT_STRIDE = LQ_ELEMENT_WORDS * LQ_TILE };

/* A GPU thread needs its neighbours in registers, so it unrolls; a CPU is faster in a short loop.
 */
#ifdef __cplusplus
#define LQ_HOP_LOOP TC_UNROLL
#else
#define LQ_HOP_LOOP _Pragma("GCC unroll 1")
#endif

/* Word i of a slot's matrix is at [i * LQ_TILE] from here. */
TC_INLINE size_t matrix_offset(size_t slot)
{
    return lq_tiled(slot, LQ_MATRIX_WORDS, LQ_TILE);
}

/* The same for the first matrix in a field of several matrices per slot; the next lies
 * LQ_MATRIX_STRIDE further. */
enum { LQ_MATRIX_STRIDE = LQ_MATRIX_WORDS * LQ_SINGLE_TILE };

TC_INLINE size_t first_matrix_offset(size_t slot, size_t n_matrices)
{
    return matrix_offset(lq_tiled(slot, n_matrices, LQ_SINGLE_TILE));
}

/* The real part of an element or, if `part` is 1, the imaginary part. */
TC_INLINE lane load_element_part(const real *matrix, int element, int part)
{
    const real *words = matrix + element * LQ_ELEMENT_STRIDE;
    return LQ_PRECISION == LQ_HALF ? load_half(words, 0, part) : lane_load(words + part * LQ_TILE);
}

TC_INLINE lane_complex load_element(const real *matrix, int element)
{
    return complex_of(load_element_part(matrix, element, 0), load_element_part(matrix, element, 1));
}

TC_INLINE void store_element(real *matrix, int element, lane_complex z)
{
    real *words = matrix + element * LQ_ELEMENT_STRIDE;
    if (LQ_PRECISION == LQ_HALF) {
        store_half(words, 0, z);
        return;
    }
    lane_store(words, z.re);
    lane_store(words + LQ_TILE, z.im);
}

/* With `streaming`, a CPU writes past its caches, and need not read the line first. It then
 * needs a fence before another thread reads. */
TC_INLINE void store_result(real *matrix, int element, lane_complex z, bool streaming)
{
#if !defined(__cplusplus) && TC_SIMD_X86 && TC_SIMD_BYTES >= 32 && !defined(LQ_HALF_FIELDS)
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

TC_INLINE lane load_part_once(const real *element, int part)
{
    if (LQ_PRECISION == LQ_HALF)
        return load_element_part(element, 0, part);
    return LQ_LOAD_ONCE(lane, element + part * LQ_TILE);
}

TC_INLINE lane_complex load_element_once(const real *element)
{
    return complex_of(load_part_once(element, 0), load_part_once(element, 1));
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

/* The table's entry for one hop of the slot that has this position in a pass. */
TC_INLINE int32_t view_entry(const lq_view *view, size_t position, int n_hops, int hop)
{
    const size_t tile = LQ_TILE / TC_LANES;
    return view->table[lq_tiled(position / TC_LANES, n_hops, tile) + hop * tile];
}

TC_INLINE size_t slot_at(const lq_pass *pass, size_t position)
{
    return pass->vectors ? (size_t)pass->vectors[position / TC_LANES] : position;
}

TC_INLINE bool is_last_pass(const lq_pass *pass, size_t slot)
{
    return !pass->last || pass->last[slot / TC_LANES] == pass->number;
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

/* The same value, which an x86 compiler must now hold, and cannot load again for each use. */
TC_INLINE lane in_register(lane x)
{
#if !defined(__cplusplus) && TC_SIMD_X86
    __asm__ volatile("" : "+v"(x));
#endif
    return x;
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
 * own for each constant offset from it. What it has loaded before, it loads again. */
TC_INLINE const real *pinned(const real *pointer)
{
#ifndef __cplusplus
    __asm__ volatile("" : "+r"(pointer));
#endif
    return pointer;
}

enum { LQ_LINE_BYTES = 64 }; /* of a CPU's caches */

/* Tell a CPU that it will need so many bytes; its own guesses come too late. */
TC_INLINE void prefetch_bytes(const void *from, int bytes)
{
#ifndef __cplusplus
    TC_UNROLL
    for (int byte = 0; byte < bytes; byte += LQ_LINE_BYTES)
        __builtin_prefetch((const char *)from + byte, 0, 2);
#else
    (void)from;
    (void)bytes;
#endif
}

TC_INLINE void prefetch(const real *from, int n_vectors)
{
    prefetch_bytes(from, n_vectors * (int)sizeof(lane));
}

#endif
