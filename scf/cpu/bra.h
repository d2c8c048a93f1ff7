/* bra.h: one bra and its vectors of kets, for the kernels of the exchange matrix and its gradient.
 */
#ifndef SCF_CPU_BRA_H
#define SCF_CPU_BRA_H

#include "scf/cpu/engine.h"

#define SCF_KET_STRIDE SCF_CPU_WIDTH
#include "scf/kernel/eri.h"

enum { SCF_MAX_PAIRED = SCF_MAX_WIDTH * SCF_MAX_WIDTH };

typedef float scf_float_lane
    __attribute__((vector_size(TC_LANES * sizeof(float)), aligned(4), may_alias));

typedef struct {
    const scf_shell_pairs *pairs;
    scf_cpu_thread *thread;
    const real *values, *boys;
    real screening_threshold;

    size_t slot; /* the bra's */
    int type;
    real origin[3];
    const real *density[2]; /* the strips of its shells */
} scf_bra;

/* Also copies the bra's primitives to thread->bra. */
static inline scf_bra scf_open_bra(const scf_cpu_engine *engine, scf_cpu_thread *thread,
                                   size_t slot)
{
    const scf_shell_pairs *pairs = engine->pairs;
    scf_bra bra = {.pairs = pairs,
                   .thread = thread,
                   .values = pairs->TC_REAL_NAME(values),
                   .boys = TC_REAL_NAME(scf_boys_table)(),
                   .screening_threshold = (real)engine->accuracy.screening_threshold,
                   .slot = slot,
                   .type = pairs->batches[slot / SCF_CPU_WIDTH].type};
    for (int axis = 0; axis < 3; axis++)
        bra.origin[axis] = pairs->slots.origin[axis][slot];
    for (int side = 0; side < 2; side++)
        bra.density[side] =
            engine->TC_REAL_NAME(strips) + scf_cpu_start_of(engine, pairs->slots.first[side][slot]);
    SCF_PACK_BRA(pairs, slot, bra.values, (real *)thread->bra);
    return bra;
}

/* Where the kets of the same type as number `begin` end. */
static inline size_t scf_end_of_type(const scf_shell_pairs *pairs, const scf_cpu_kets *kets,
                                     size_t begin)
{
    const int type = pairs->batches[kets->slots[begin] / SCF_CPU_WIDTH].type;
    while (begin < kets->count && kets->slots[begin] < pairs->first_batch[type + 1] * SCF_CPU_WIDTH)
        begin++;
    return begin;
}

SCF_INLINE lane scf_load_floats(const float *from)
{
    return __builtin_convertvector(*(const scf_float_lane *)from, lane);
}

SCF_INLINE scf_quartet scf_quartet_with(const scf_bra *bra, size_t slot, real scale)
{
    const scf_shell_pairs *pairs = bra->pairs;
    const scf_batch *batch = &pairs->batches[slot / SCF_CPU_WIDTH];
    scf_quartet quartet = {.bra = bra->thread->bra,
                           .ket = bra->values + batch->primitives + slot % SCF_CPU_WIDTH,
                           .n_bra = pairs->slots.n_primitives[bra->slot],
                           .n_ket = batch->n_primitives,
                           .weight = scf_load_floats(bra->thread->weights + slot),
                           .screening_threshold = bra->screening_threshold,
                           .scale = scale,
                           .boys = bra->boys};
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++)
        quartet.shift[axis] = bra->origin[axis] - scf_load_floats(pairs->slots.origin[axis] + slot);
    return quartet;
}

/* The blocks of a strip of this width with each lane's shell, `count` elements in all. */
SCF_CALLED void scf_load_long_rows(const real *strip, const uint32_t first[], int width, int count,
                                   lane *to)
{
    SCF_ROLLED
    for (int k = 0; k < count; k += SCF_PIECE)
        scf_load_rows(strip + k, first, width, SCF_PIECE, to + k);
}

#endif
