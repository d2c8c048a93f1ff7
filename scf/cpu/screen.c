/* screen.c: density screening on the CPU. It bounds the blocks of the density, and
 * lists the kets that survive for each bra. For each tile of kets and each shell it stores the
 * reach: the largest product of a ket's Schwarz bound and its density with that shell. One
 * comparison with the reach can then drop a whole tile. */
#define TC_REAL_BITS 32

#include "scf/cpu/engine.h"

#include "common/simd/lanes.h"
#include "scf/linalg/node_shared.h"

enum { WIDTH = SCF_CPU_WIDTH, TILE_SLOTS = SCF_TILE * WIDTH };

static void round_strips(void *context, tc_range kernel_shells, int thread)
{
    (void)thread;
    scf_cpu_engine *engine = context;
    const size_t n = engine->pairs->n_functions;
    for (size_t a = kernel_shells.begin; a < kernel_shells.end; a++) {
        const scf_kernel_shell *shell = &engine->pairs->kernel_shells[a];
        if (!engine->of_shell[a].n_users)
            continue;
        const size_t start = scf_cpu_start_of(engine, shell->first), end = start + shell->width * n;
        for (size_t i = start; i < end; i++)
            engine->strips_f32[i] = (float)engine->strips_f64[i];
    }
}

/* The matrix is symmetric, so a shell also gives the bounds in the rows that the node lacks. */
static void bound_blocks(void *context, tc_range kernel_shells, int thread)
{
    (void)thread;
    scf_cpu_engine *engine = context;
    const scf_shell_pairs *pairs = engine->pairs;
    const size_t n_shells = pairs->n_kernel_shells;
    for (size_t a = kernel_shells.begin; a < kernel_shells.end; a++) {
        const size_t width = pairs->kernel_shells[a].width;
        if (!engine->of_shell[a].n_users)
            continue;
        const float *next =
            engine->strips_f32 + scf_cpu_start_of(engine, pairs->kernel_shells[a].first);
        for (size_t b = 0; b < n_shells; b++) {
            float largest = 0;
            for (size_t i = 0; i < width * pairs->kernel_shells[b].width; i++, next++)
                largest = TC_MAX(largest, fabsf(*next));
            engine->block_bounds[a * n_shells + b] = largest;
            if (!engine->of_shell[b].n_users)
                engine->block_bounds[b * n_shells + a] = largest;
        }
    }
}

static const float *row_of(const scf_cpu_engine *engine, size_t slot, int side)
{
    return engine->block_bounds +
           (size_t)engine->pairs->slots.kernel_shell[side][slot] * engine->pairs->n_kernel_shells;
}

static void find_reach(void *context, tc_range tiles, int thread)
{
    const scf_cpu_engine *engine = context;
    const size_t n_kernel_shells = engine->pairs->n_kernel_shells,
                 n_slots = engine->pairs->n_batches * WIDTH;
    float *restrict maximum = engine->threads[thread].row_bounds;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        memset(maximum, 0, n_kernel_shells * sizeof *maximum);
        for (size_t slot = tile * TILE_SLOTS; slot < TC_MIN((tile + 1) * TILE_SLOTS, n_slots);
             slot++) {
            const float *c = row_of(engine, slot, 0), *d = row_of(engine, slot, 1);
            const float bound = engine->pairs->slots.bound[slot];
            for (size_t g = 0; g < n_kernel_shells; g++) {
                const float size = bound * TC_MAX(c[g], d[g]);
                maximum[g] = TC_MAX(maximum[g], size);
            }
        }
        for (size_t g = 0; g < n_kernel_shells; g++)
            engine->reach[g * engine->n_tiles + tile] = maximum[g];
    }
}

void scf_cpu_take_density(scf_cpu_engine *engine)
{
    const size_t n_kernel_shells = engine->pairs->n_kernel_shells;
    scf_shared_for(engine->strips_f32, n_kernel_shells, 0, round_strips, engine);
    scf_shared_for(engine->block_bounds, n_kernel_shells, 0, bound_blocks, engine);
    scf_shared_for(engine->reach, engine->n_tiles, 0, find_reach, engine);
}

static lane gather_bounds(const float *row, const uint32_t kernel_shells[])
{
    lane_int index;
    memcpy(&index, kernel_shells, sizeof index);
    return lane_gather(row, index);
}

/* A gradient meets a product of two elements of the density, an exchange matrix a single one. */
static lane weigh_kets(const scf_cpu_engine *engine, const scf_cpu_thread *thread, size_t bra,
                       size_t slot)
{
    const uint32_t *c = engine->pairs->slots.kernel_shell[0] + slot,
                   *d = engine->pairs->slots.kernel_shell[1] + slot;
    if (!engine->pairs->derivatives)
        return lane_max(gather_bounds(thread->row_bounds, c), gather_bounds(thread->row_bounds, d));
    const float *a = row_of(engine, bra, 0), *b = row_of(engine, bra, 1);
    return gather_bounds(a, c) * gather_bounds(b, d) + gather_bounds(a, d) * gather_bounds(b, c);
}

/* Put a batch on the list for single precision, on that for double, or on neither. */
static void sort_batch(scf_cpu_thread *thread, size_t slot, lane size, float screening_threshold,
                       float single_threshold)
{
    scf_cpu_kets *in_32 = &thread->kets_f32, *in_64 = &thread->kets_f64;
    const unsigned needed = lane_mask_bits(size >= screening_threshold),
                   low_half = (1u << WIDTH / 2) - 1;
    const bool in_double = lane_any(size >= single_threshold);
    in_32->slots[in_32->count] = slot;
    in_32->count += (needed != 0) & !in_double;
    in_64->slots[in_64->count] = slot;
    in_64->count += ((needed & low_half) != 0) & in_double;
    in_64->slots[in_64->count] = slot + WIDTH / 2;
    in_64->count += ((needed & ~low_half) != 0) & in_double;
}

void scf_cpu_screen_kets(const scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra)
{
    const scf_shell_pairs *pairs = engine->pairs;
    const scf_slots *slots = &pairs->slots;
    const float *row_a = row_of(engine, bra, 0), *row_b = row_of(engine, bra, 1);
    for (int g = 0; g < pairs->n_kernel_shells; g++)
        thread->row_bounds[g] = -SCF_EXCHANGE * TC_MAX(row_a[g], row_b[g]);

    const float screening_threshold =
        (float)engine->accuracy.screening_threshold / slots->bound[bra];
    const float single_threshold =
        pairs->values_f32 ? (float)engine->accuracy.single_threshold / slots->bound[bra] : 0;
    const float min_reach =
        screening_threshold / (pairs->derivatives ? 2 * engine->density_bound : -SCF_EXCHANGE);
    const float *reach_a = engine->reach + slots->kernel_shell[0][bra] * engine->n_tiles;
    const float *reach_b = engine->reach + slots->kernel_shell[1][bra] * engine->n_tiles;
    const size_t end = pairs->derivatives ? pairs->n_batches * WIDTH : bra + 1;
    thread->kets_f32.count = thread->kets_f64.count = 0;
    for (size_t tile = 0; tile * TILE_SLOTS < end; tile++) {
        if (TC_MAX(reach_a[tile], reach_b[tile]) < min_reach)
            continue;
        for (size_t slot = tile * TILE_SLOTS; slot < TC_MIN((tile + 1) * TILE_SLOTS, end);
             slot += WIDTH) {
            const lane weight = weigh_kets(engine, thread, bra, slot);
            lane_store(thread->weights + slot, weight);
            sort_batch(thread, slot, weight * lane_load(slots->bound + slot), screening_threshold,
                       single_threshold);
        }
    }
}
