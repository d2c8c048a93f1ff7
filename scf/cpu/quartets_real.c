/* quartets_real.c: one kernel for each class of quartet: a bra against vectors of kets. */
#include "scf/cpu/engine.h"

#define SCF_BRA_STRIDE 1
#define SCF_KET_STRIDE SCF_CPU_WIDTH
#include "scf/kernel/quartet.h"

enum {
    WIDTH = SCF_CPU_WIDTH,
    MOST_PAIRED = SCF_MAX_WIDTH * SCF_MAX_WIDTH,
    MOST_IN_SMALL_CLASS = 16 /* integrals */
};

typedef double wide_lane
    __attribute__((vector_size(TC_LANES * sizeof(double)), aligned(8), may_alias));
typedef float narrow_lane
    __attribute__((vector_size(TC_LANES * sizeof(float)), aligned(4), may_alias));

typedef struct {
    const scf_pairs *pairs;
    scf_cpu_thread *thread;
    const real *values, *boys, *packed_density;
    real neglect;

    size_t slot; /* the bra's */
    real origin[3], density_ab[MOST_PAIRED];
    const real *density[2]; /* the strips of its shells */
    real *exchange[2];
    double *coulomb_ab; /* with the stride WIDTH */
} bra_task;

/* Blocks of the density and the exchange sums between the bra's shells and one shell of each ket.
 */
typedef struct {
    lane density_a[MOST_PAIRED], density_b[MOST_PAIRED], exchange_a[MOST_PAIRED],
        exchange_b[MOST_PAIRED];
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
SCF_INLINE void open_blocks(bool small, const bra_task *task, const uint32_t first[], int n_a,
                            int n_b, int n, ket_blocks *blocks)
{
    if (small) {
        scf_load_rows(task->density[0], first, n_a, n * n_a, blocks->density_a);
        scf_load_rows(task->density[1], first, n_b, n * n_b, blocks->density_b);
        scf_clear(blocks->exchange_a, n * n_a);
        scf_clear(blocks->exchange_b, n * n_b);
    } else {
        load_long_rows(task->density[0], first, n_a, n * n_a, blocks->density_a,
                       blocks->exchange_a);
        load_long_rows(task->density[1], first, n_b, n * n_b, blocks->density_b,
                       blocks->exchange_b);
    }
}

SCF_INLINE void close_blocks(bool small, const bra_task *task, const uint32_t first[], int n_a,
                             int n_b, int n, const ket_blocks *blocks)
{
    if (small) {
        scf_add_rows(task->exchange[0], first, n_a, n * n_a, blocks->exchange_a);
        scf_add_rows(task->exchange[1], first, n_b, n * n_b, blocks->exchange_b);
    } else {
        add_long_rows(task->exchange[0], first, n_a, n * n_a, blocks->exchange_a);
        add_long_rows(task->exchange[1], first, n_b, n * n_b, blocks->exchange_b);
    }
}

SCF_INLINE scf_column column_of(ket_blocks *blocks, int n_a, int n_b, int k)
{
    return (scf_column){blocks->density_a + k * n_a, blocks->density_b + k * n_b,
                        blocks->exchange_a + k * n_a, blocks->exchange_b + k * n_b};
}

SCF_INLINE void digest_pair(scf_pair_shape bra, int n_d, int c, int d, const bra_task *task,
                            size_t elements, const lane *integrals, ket_blocks *of_c,
                            ket_blocks *of_d, lane *coulomb_ab)
{
    const int cd = c * n_d + d;
    const size_t at = elements + cd * WIDTH;
    const lane sum =
        scf_digest(bra.n_a, bra.n_b, integrals + cd * bra.n_a * bra.n_b, task->density_ab,
                   lane_load(task->packed_density + at), column_of(of_c, bra.n_a, bra.n_b, c),
                   column_of(of_d, bra.n_a, bra.n_b, d), coulomb_ab);
    *(wide_lane *)(task->thread->coulomb + at) += __builtin_convertvector(sum, wide_lane);
}

/* A small class is unrolled, with n_c and n_d constant. */
SCF_INLINE void digest(bool small, scf_pair_shape bra, int n_c, int n_d, const bra_task *task,
                       size_t slot, const lane *integrals, lane *coulomb_ab)
{
    const uint32_t *first_c = task->pairs->slots.first[0] + slot,
                   *first_d = task->pairs->slots.first[1] + slot;
    const size_t elements = task->pairs->batches[slot / WIDTH].elements + slot % WIDTH;
    ket_blocks of_c, of_d;
    open_blocks(small, task, first_c, bra.n_a, bra.n_b, n_c, &of_c);
    open_blocks(small, task, first_d, bra.n_a, bra.n_b, n_d, &of_d);
    if (small) {
        TC_UNROLL
        for (int cd = 0; cd < n_c * n_d; cd++)
            digest_pair(bra, n_d, cd / n_d, cd % n_d, task, elements, integrals, &of_c, &of_d,
                        coulomb_ab);
    } else {
        for (int c = 0; c < n_c; c++) {
            SCF_ROLLED
            for (int d = 0; d < n_d; d++)
                digest_pair(bra, n_d, c, d, task, elements, integrals, &of_c, &of_d, coulomb_ab);
        }
    }
    close_blocks(small, task, first_c, bra.n_a, bra.n_b, n_c, &of_c);
    close_blocks(small, task, first_d, bra.n_a, bra.n_b, n_d, &of_d);
}

/* The large classes share one copy per type of bra. */
SCF_CALLED void digest_large(int bra_type, int n_c, int n_d, const bra_task *restrict task,
                             size_t slot, const lane *restrict integrals, lane *restrict coulomb_ab)
{
#define DIGEST_TYPE(type)                                                                          \
    if (bra_type == (type))                                                                        \
        digest(false, scf_shape_of(type), n_c, n_d, task, slot, integrals, coulomb_ab);
    SCF_FOR_EACH_TYPE(DIGEST_TYPE)
}

/* Flops: scf_class_cost() for each lane, whether or not that lane needed the work.
 * Bytes: the ket's primitive pair for each primitive quartet; these mostly come from the caches. */
SCF_INLINE void contract_class(int bra_type, int ket_type, const bra_task *task,
                               const size_t slots[], size_t n_vectors, scf_quartet_arrays arrays,
                               double counts[2])
{
    const scf_pair_shape bra = scf_shape_of(bra_type), ket = scf_shape_of(ket_type);
    const scf_pairs *pairs = task->pairs;
    lane coulomb_ab[MOST_PAIRED];
    scf_clear(coulomb_ab, bra.n_a * bra.n_b);
    size_t n_bras = 0, n_quartets = 0;
    for (size_t i = 0; i < n_vectors; i++) {
        const size_t slot = slots[i];
        const scf_batch *batch = &pairs->batches[slot / WIDTH];
        scf_quartet quartet = {
            .bra = task->thread->bra,
            .ket = task->values + batch->primitives + slot % WIDTH,
            .n_bra = pairs->slots.n_primitives[task->slot],
            .n_ket = batch->n_primitives,
            .weight =
                __builtin_convertvector(*(const narrow_lane *)(task->thread->weights + slot), lane),
            .neglect = task->neglect,
            .scale = bra_type == ket_type && slot / WIDTH == task->slot / WIDTH ? 0.5f : 1,
            .boys = task->boys};
        TC_UNROLL
        for (int axis = 0; axis < 3; axis++)
            quartet.shift[axis] =
                task->origin[axis] -
                __builtin_convertvector(*(const narrow_lane *)(pairs->slots.origin[axis] + slot),
                                        lane);
        const scf_quartet_count count =
            scf_integrals(bra_type, ket_type, false, 0, &quartet, arrays);
        n_bras += count.bras;
        n_quartets += count.quartets;
        if (count.bras == 0)
            continue;
        if (bra.n_a * bra.n_b * ket.n_a * ket.n_b <= MOST_IN_SMALL_CLASS)
            digest(true, bra, ket.n_a, ket.n_b, task, slot, arrays.integrals, coulomb_ab);
        else
            digest_large(bra_type, ket.n_a, ket.n_b, task, slot, arrays.integrals, coulomb_ab);
    }
    SCF_ROLLED
    for (int ab = 0; ab < bra.n_a * bra.n_b; ab++)
        task->coulomb_ab[ab * WIDTH] += lane_sum(coulomb_ab[ab]);
    counts[0] = (double)n_bras;
    counts[1] = (double)n_quartets;
}

typedef void class_kernel(const bra_task *task, const size_t slots[], size_t n_vectors,
                          double counts[2]);

#define DEFINE_KERNEL(bra, ket, name, n_a, n_b, n_c, n_d, bra_order, ket_order)                    \
    static void name(const bra_task *task, const size_t slots[], size_t n_vectors,                 \
                     double counts[2])                                                             \
    {                                                                                              \
        lane coulomb[SCF_UP_TO_DEGREE((bra_order) + (ket_order))];                                 \
        lane half[SCF_UP_TO_DEGREE(bra_order) * (n_c) * (n_d)];                                    \
        lane integrals[(n_a) * (n_b) * (n_c) * (n_d)];                                             \
        contract_class(bra, ket, task, slots, n_vectors,                                           \
                       (scf_quartet_arrays){coulomb, half, integrals}, counts);                    \
    }
SCF_FOR_EACH_CLASS(DEFINE_KERNEL)

#define LIST_KERNEL(bra, ket, name, ...) [bra][ket] = (name),
static class_kernel *const kernels[SCF_PAIR_TYPES][SCF_PAIR_TYPES] = {
    SCF_FOR_EACH_CLASS(LIST_KERNEL)};

static void prepare_bra(const scf_cpu_engine *engine, scf_cpu_thread *thread, size_t slot,
                        bra_task *task)
{
    const scf_pairs *pairs = engine->pairs;
    const scf_batch *batch = &pairs->batches[slot / WIDTH];
    const scf_pair_shape shape = scf_shape_of(batch->type);
    const scf_cpu_density *density = &engine->TC_REAL_NAME(density);
    *task = (bra_task){.pairs = pairs,
                       .thread = thread,
                       .values = pairs->TC_REAL_NAME(values),
                       .boys = TC_REAL_NAME(scf_boys_table)(),
                       .packed_density = density->packed,
                       .neglect = (real)engine->accuracy.neglect,
                       .slot = slot,
                       .coulomb_ab = thread->coulomb + batch->elements + slot % WIDTH};
    for (int axis = 0; axis < 3; axis++)
        task->origin[axis] = pairs->slots.origin[axis][slot];
    for (int side = 0; side < 2; side++) {
        task->density[side] = (const real *)density->strips +
                              (size_t)pairs->slots.first[side][slot] * pairs->n_functions;
        task->exchange[side] = thread->exchange[side];
    }
    for (int ab = 0; ab < shape.n_a * shape.n_b; ab++)
        task->density_ab[ab] = task->packed_density[batch->elements + ab * WIDTH + slot % WIDTH];
    const size_t n_values =
        (size_t)pairs->slots.n_primitives[slot] * (SCF_FIELD_TERMS + shape.n_terms);
    for (size_t i = 0; i < n_values; i++)
        ((real *)thread->bra)[i] = task->values[batch->primitives + i * WIDTH + slot % WIDTH];
}

static void flush_strip(scf_cpu_engine *engine, uint32_t shell, real *restrict strip)
{
    const scf_group *group = &engine->pairs->groups[shell];
    const size_t n = engine->pairs->n_functions, size = group->width * n;
    double *restrict sum = engine->exchange + group->first * n;
    pthread_mutex_lock(&engine->locks[shell]);
    for (size_t i = 0; i < size; i++)
        sum[i] += strip[i];
    pthread_mutex_unlock(&engine->locks[shell]);
    memset(strip, 0, size * sizeof(real));
}

void TC_REAL_NAME(scf_cpu_contract)(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra_slot)
{
    const scf_pairs *pairs = engine->pairs;
    const scf_cpu_kets *kets = &thread->TC_REAL_NAME(kets);
    const int bra_type = pairs->batches[bra_slot / WIDTH].type;
    bra_task task;
    prepare_bra(engine, thread, bra_slot, &task);
    for (size_t begin = 0, end = 0; begin < kets->count; begin = end) {
        const int type = pairs->batches[kets->slots[begin] / WIDTH].type;
        while (end < kets->count && kets->slots[end] < pairs->first_batch[type + 1] * WIDTH)
            end++;
        double counts[2];
        kernels[bra_type][type](&task, kets->slots + begin, end - begin, counts);
        const scf_cost *cost = &engine->costs[bra_type][type];
        const int n_lanes = TC_LANES;
        thread->work.flops += n_lanes * (cost->per_quartet * (double)(end - begin) +
                                         cost->per_bra_primitive * counts[0] +
                                         cost->per_primitive_quartet * counts[1]);
        thread->work.bytes +=
            sizeof(lane) * counts[1] * (SCF_FIELD_TERMS + scf_shape_of(type).n_terms);
    }
    for (int side = 0; side < 2; side++)
        flush_strip(engine, pairs->slots.group[side][bra_slot], task.exchange[side]);
}
