/* exchange_real.c: the exchange kernels: a bra against vectors of kets. Each small class of quartet
 * has its own, and the others share one. */
#include "scf/cpu/bra.h"

#include "common/base/timers.h"

#include <sched.h>

enum {
    WIDTH = SCF_CPU_WIDTH,
    MAX_IN_SMALL_CLASS = 16, /* integrals */
    FLUSHED_AT_ONCE = SCF_STRIP_PADDING,
};

/* Blocks of the density and the exchange sums between the bra's shells and one shell of each ket.
 */
typedef struct {
    lane density_a[SCF_MAX_PAIRED], density_b[SCF_MAX_PAIRED];
    lane exchange_a[SCF_MAX_PAIRED], exchange_b[SCF_MAX_PAIRED];
} ket_blocks;

SCF_CALLED void load_long_rows(const real *strip, const uint32_t first[], int width, int count,
                               lane *density, lane *exchange)
{
    SCF_ROLLED
    for (int k = 0; k < count; k += SCF_PIECE) {
        scf_load_rows(strip + k, first, width, SCF_PIECE, density + k);
        scf_clear(exchange + k, SCF_PIECE);
    }
}

SCF_CALLED void add_long_rows(real *strip, const uint32_t first[], int width, int count,
                              const lane *exchange)
{
    SCF_ROLLED
    for (int k = 0; k < count; k += SCF_PIECE)
        scf_add_rows(strip + k, first, width, SCF_PIECE, exchange + k);
}

/* `n` counts the functions of the ket's shell. */
SCF_INLINE void open_blocks(bool small, const scf_bra *bra, const uint32_t first[], int n_a,
                            int n_b, int n, ket_blocks *blocks)
{
    if (small) {
        scf_load_rows(bra->density[0], first, n_a, n * n_a, blocks->density_a);
        scf_load_rows(bra->density[1], first, n_b, n * n_b, blocks->density_b);
        scf_clear(blocks->exchange_a, n * n_a);
        scf_clear(blocks->exchange_b, n * n_b);
    } else {
        load_long_rows(bra->density[0], first, n_a, n * n_a, blocks->density_a, blocks->exchange_a);
        load_long_rows(bra->density[1], first, n_b, n * n_b, blocks->density_b, blocks->exchange_b);
    }
}

SCF_INLINE void close_blocks(bool small, const scf_bra *bra, const uint32_t first[], int n_a,
                             int n_b, int n, const ket_blocks *blocks)
{
    real *strip_a = bra->thread->exchange[0], *strip_b = bra->thread->exchange[1];
    if (small) {
        scf_add_rows(strip_a, first, n_a, n * n_a, blocks->exchange_a);
        scf_add_rows(strip_b, first, n_b, n * n_b, blocks->exchange_b);
    } else {
        add_long_rows(strip_a, first, n_a, n * n_a, blocks->exchange_a);
        add_long_rows(strip_b, first, n_b, n * n_b, blocks->exchange_b);
    }
}

SCF_INLINE scf_column column_of(ket_blocks *blocks, int n_a, int n_b, int k)
{
    return (scf_column){blocks->density_a + k * n_a, blocks->density_b + k * n_b,
                        blocks->exchange_a + k * n_a, blocks->exchange_b + k * n_b};
}

/* A small class is unrolled, with n_c and n_d constant. */
SCF_INLINE void digest(bool small, int n_a, int n_b, int n_c, int n_d, const scf_bra *bra,
                       size_t slot, const lane *integrals)
{
    const uint32_t *first_c = bra->pairs->slots.first[0] + slot,
                   *first_d = bra->pairs->slots.first[1] + slot;
    ket_blocks of_c, of_d;
    open_blocks(small, bra, first_c, n_a, n_b, n_c, &of_c);
    open_blocks(small, bra, first_d, n_a, n_b, n_d, &of_d);
    if (small) {
        TC_UNROLL
        for (int cd = 0; cd < n_c * n_d; cd++)
            scf_digest(n_a, n_b, integrals + cd * n_a * n_b, column_of(&of_c, n_a, n_b, cd / n_d),
                       column_of(&of_d, n_a, n_b, cd % n_d));
    } else {
        for (int c = 0; c < n_c; c++) {
            SCF_ROLLED
            for (int d = 0; d < n_d; d++, integrals += n_a * n_b)
                scf_digest(n_a, n_b, integrals, column_of(&of_c, n_a, n_b, c),
                           column_of(&of_d, n_a, n_b, d));
        }
    }
    close_blocks(small, bra, first_c, n_a, n_b, n_c, &of_c);
    close_blocks(small, bra, first_d, n_a, n_b, n_d, &of_d);
}

/* The large classes share one copy per type of bra. */
SCF_CALLED void digest_large(int n_c, int n_d, const scf_bra *restrict bra, size_t slot,
                             const lane *restrict integrals)
{
#define DIGEST_TYPE(constant)                                                                      \
    case constant:                                                                                 \
        digest(false, scf_shape_of(constant).n_a, scf_shape_of(constant).n_b, n_c, n_d, bra, slot, \
               integrals);                                                                         \
        break;
    switch (bra->type) {
        SCF_FOR_EACH_TYPE(DIGEST_TYPE)
    }
}

/* Primitive pairs of the bra, and primitive quartets, over all vectors. */
typedef struct {
    size_t bras, quartets;
} counts;

SCF_INLINE counts contract_class(bool fixed, int bra_type, int ket_type, const scf_bra *bra,
                                 const size_t slots[], size_t n_vectors, scf_quartet_arrays arrays)
{
    const scf_pair_shape ab = scf_shape_of(bra_type), cd = scf_shape_of(ket_type);
    counts sum = {0, 0};
    for (size_t i = 0; i < n_vectors; i++) {
        const size_t slot = slots[i];
        const bool own_batch = bra_type == ket_type && slot / WIDTH == bra->slot / WIDTH;
        const scf_quartet quartet = scf_quartet_with(bra, slot, own_batch ? 0.5f : 1);
        const scf_quartet_count count =
            scf_eri(fixed, bra_type, ket_type, false, 0, &quartet, arrays);
        sum.bras += count.bras;
        sum.quartets += count.quartets;
        if (count.bras == 0)
            continue;
        if (fixed && ab.n_a * ab.n_b * cd.n_a * cd.n_b <= MAX_IN_SMALL_CLASS)
            digest(true, ab.n_a, ab.n_b, cd.n_a, cd.n_b, bra, slot, arrays.integrals);
        else
            digest_large(cd.n_a, cd.n_b, bra, slot, arrays.integrals);
    }
    return sum;
}

#define DEFINE_KERNEL(bra_type, ket_type, name, n_a, n_b, n_c, n_d, bra_order, ket_order)          \
    static counts name(const scf_bra *bra, const size_t slots[], size_t n_vectors)                 \
    {                                                                                              \
        lane coulomb[SCF_UP_TO_DEGREE((bra_order) + (ket_order))];                                 \
        lane half[SCF_UP_TO_DEGREE(bra_order) * (n_c) * (n_d)];                                    \
        lane integrals[(n_a) * (n_b) * (n_c) * (n_d)];                                             \
        return contract_class(true, bra_type, ket_type, bra, slots, n_vectors,                     \
                              (scf_quartet_arrays){coulomb, half, integrals});                     \
    }
SCF_FOR_EACH_CLASS(DEFINE_KERNEL)

static counts any_class(const scf_bra *bra, const size_t slots[], size_t n_vectors)
{
    lane coulomb[SCF_UP_TO_DEGREE(SCF_MAX_ORDER)], half[SCF_PAIR_HERMITES * SCF_MAX_PAIRED];
    lane integrals[SCF_MAX_PAIRED * SCF_MAX_PAIRED];
    return contract_class(false, bra->type, bra->pairs->batches[slots[0] / WIDTH].type, bra, slots,
                          n_vectors, (scf_quartet_arrays){coulomb, half, integrals});
}

typedef counts class_kernel(const scf_bra *bra, const size_t slots[], size_t n_vectors);

#define LIST_KERNEL(bra, ket, name, ...) [bra][ket] = (name),
static class_kernel *const kernels[SCF_PAIR_TYPES][SCF_PAIR_TYPES] = {
    SCF_FOR_EACH_CLASS(LIST_KERNEL)};

/* In a large molecule most of a strip is still zero, and the matrix is not touched there. */
static void flush_strip(scf_cpu_engine *engine, uint32_t shell, real *restrict strip)
{
    const scf_kernel_shell *kernel_shell = &engine->pairs->kernel_shells[shell];
    const size_t size = (size_t)kernel_shell->width * engine->pairs->n_functions;
    double *restrict sum = engine->exchange + scf_cpu_start_of(engine, kernel_shell->first);
    atomic_int *locked = &engine->of_shell[shell].locked;
    while (atomic_exchange_explicit(locked, 1, memory_order_acquire))
        sched_yield();
    for (size_t at = 0; at < size; at += FLUSHED_AT_ONCE) {
        lane_mask used = lane_load(strip + at) != 0;
        for (int i = TC_LANES; i < FLUSHED_AT_ONCE; i += TC_LANES)
            used |= lane_load(strip + at + i) != 0;
        if (!lane_any(used))
            continue;
        for (size_t i = at; i < TC_MIN(at + FLUSHED_AT_ONCE, size); i++)
            sum[i] += strip[i];
        memset(strip + at, 0, FLUSHED_AT_ONCE * sizeof(real));
    }
    atomic_store_explicit(locked, 0, memory_order_release);
}

/* Flops: scf_class_cost() for each lane, whether or not that lane needed the work.
 * Bytes: the ket's primitive pair for each primitive quartet; these mostly come from the caches. */
void TC_REAL_NAME(scf_cpu_contract)(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra_slot)
{
    const scf_shell_pairs *pairs = engine->pairs;
    const scf_cpu_kets *kets = &thread->TC_REAL_NAME(kets);
    const scf_bra bra = scf_open_bra(engine, thread, bra_slot);
    for (size_t begin = 0, end = 0; begin < kets->count; begin = end) {
        const int type = pairs->batches[kets->slots[begin] / WIDTH].type, n_lanes = TC_LANES;
        end = scf_end_of_type(pairs, kets, begin);
        class_kernel *kernel = kernels[bra.type][type] ? kernels[bra.type][type] : any_class;
        const double start = engine->task_seconds ? tc_now() : 0;
        const counts done = kernel(&bra, kets->slots + begin, end - begin);

        const scf_cost *cost = &engine->costs[bra.type][type];
        scf_cpu_tally *tally = &thread->TC_REAL_NAME(tallies).exchange[bra.type][type];
        tally->seconds += engine->task_seconds ? tc_now() - start : 0;
        tally->flops += n_lanes * (cost->per_quartet * (double)(end - begin) +
                                   cost->per_bra_primitive * (double)done.bras +
                                   cost->per_primitive_quartet * (double)done.quartets);
        tally->bytes +=
            (double)(sizeof(lane) * done.quartets) * (SCF_FIELD_TERMS + scf_shape_of(type).n_terms);
    }
    for (int side = 0; side < 2; side++)
        flush_strip(engine, pairs->slots.kernel_shell[side][bra_slot], thread->exchange[side]);
}
