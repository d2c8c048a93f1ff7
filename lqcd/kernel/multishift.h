/* multishift.h: the solver's updates that mix precisions, at a site. They compute in double. */
#ifndef LQ_MULTISHIFT_H
#define LQ_MULTISHIFT_H

#include "lqcd/kernel/site.h"

TC_INLINE size_t single_offset(size_t slot, int i)
{
    return lq_tiled(slot, LQ_MATRIX_REALS, LQ_SINGLE_TILE) + (size_t)i * LQ_SINGLE_TILE;
}

TC_INLINE lane load_single(const float *from)
{
#if !defined(__cplusplus) && TC_SIMD_X86 && TC_SIMD_BYTES > 16
    return LANE_X86(cvtps)(*(const lane_single *)from); /* the compiler would do it in halves */
#else
    return LANE_CONVERT(*(const lane_single *)from, lane);
#endif
}

TC_INLINE int rhs_of(int i)
{
    return i / 2 % LQ_N_RHS;
}

/* Flops: 18. Bytes: 216. */
TC_INLINE void to_single_site(void *out, const lq_term *x, size_t slot)
{
    const real *from = (const real *)x->data + matrix_offset(slot);
    TC_UNROLL
    for (int i = 0; i < LQ_MATRIX_REALS; i++)
        *(lane_single *)((float *)out + single_offset(slot, i)) =
            LANE_CONVERT(x->weight[rhs_of(i)] * lane_load(from + i * LQ_TILE), lane_single);
}

/* sum += x. Flops: 36. Bytes: 360. */
TC_INLINE void add_to_double_site(void *sum, const lq_term *x, size_t slot)
{
    real *to = (real *)sum + matrix_offset(slot);
    TC_UNROLL
    for (int i = 0; i < LQ_MATRIX_REALS; i++) {
        const lane term = load_single((const float *)x->data + single_offset(slot, i));
        lane_store(to + i * LQ_TILE, lane_load(to + i * LQ_TILE) + x->weight[rhs_of(i)] * term);
    }
}

/* Real i of a slot, for all shifts of a batch; `single` tells the precision of its residuals.
 * Flops per shift: 36. Reals moved: the 8 residuals, and 4 per shift. One step at a time would move
 * 32 per shift. */
TC_INLINE void multishift_update_real(const lq_multishift_batch *batch, bool single, size_t slot,
                                      int i)
{
    const size_t offset = matrix_offset(slot) + (size_t)i * LQ_TILE;
    const int rhs = rhs_of(i);
    lane r[LQ_BATCH_STEPS];
    TC_UNROLL
    for (int j = 0; j < LQ_BATCH_STEPS; j++)
        r[j] = single ? load_single((const float *)batch->residual[j] + single_offset(slot, i))
                      : lane_load((const real *)batch->residual[j] + offset);

    for (int s = 0; s < batch->n_shifts; s++) {
        const lq_shift_update *shift = &batch->shift[s];
        real *x = (real *)shift->x + offset, *p = (real *)shift->p + offset;
        prefetch(x + LQ_MATRIX_REALS * LQ_TILE, 1);
        prefetch(p + LQ_MATRIX_REALS * LQ_TILE, 1);
        const lane old_p = lane_load(p);
        lane step = shift->to_x[0][rhs] * old_p, new_p = shift->to_p[0][rhs] * old_p;
        TC_UNROLL
        for (int j = 0; j < LQ_BATCH_STEPS; j++) {
            step += shift->to_x[1 + j][rhs] * r[j];
            new_p += shift->to_p[1 + j][rhs] * r[j];
        }
        lane_store(x, lane_load(x) + step);
        lane_store(p, new_p);
    }
}

#endif
