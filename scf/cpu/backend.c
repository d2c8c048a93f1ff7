/* backend.c: the Fock build on the CPU: lay out the density, screen the kets of each bra, and
 * collect the threads' sums. */
#define TC_REAL_BITS 32

#include "scf/cpu/engine.h"

#include "common/lanes.h"
#include "common/memory.h"
#include "common/pool.h"
#include "common/progress.h"
#include "common/ranks.h"
#include "common/timers.h"
#include "scf/kinds.h"

enum { WIDTH = SCF_CPU_WIDTH };

static void create_thread(const scf_pairs *pairs, scf_cpu_thread *thread)
{
    thread->coulomb = TC_NEW(double, pairs->n_elements);
    for (int side = 0; side < 2; side++)
        thread->exchange[side] =
            TC_NEW(double, (size_t)SCF_MAX_WIDTH * pairs->n_functions + SCF_STRIP_PADDING);
    thread->bra = TC_NEW(double, (size_t)pairs->most_primitives *(SCF_FIELD_TERMS + SCF_MAX_TERMS));
    thread->weights = TC_NEW(float, pairs->n_batches *WIDTH);
    thread->row_bounds = TC_NEW(float, pairs->n_groups);
    thread->kets_f32.slots = TC_NEW(size_t, pairs->n_batches + 1);
    thread->kets_f64.slots = TC_NEW(size_t, 2 * pairs->n_batches + 1);
}

static void *create(const scf_basis *basis, const tc_run *run, double screening)
{
    scf_cpu_engine *engine = TC_NEW(scf_cpu_engine, 1);
    const scf_pairs *pairs = engine->pairs =
        scf_pairs_create(basis, WIDTH, screening, run->precision == TC_PRECISION_MIXED);
    const size_t n_slots = pairs->n_batches * WIDTH,
                 size = (size_t)pairs->n_functions * pairs->n_functions;
    int *owner = scf_pairs_split(pairs, screening, tc_rank_count());
    engine->bras = TC_NEW(size_t, n_slots);
    for (size_t slot = n_slots; slot-- > 0;)
        if (owner[slot] == tc_rank())
            engine->bras[engine->n_bras++] = slot;
    free(owner);

    for (int bra = 0; bra < SCF_PAIR_TYPES; bra++)
        for (int ket = 0; ket <= bra; ket++)
            engine->costs[bra][ket] = scf_class_cost(bra, ket);
    engine->threads = TC_NEW(scf_cpu_thread, tc_pool_size());
    for (int t = 0; t < tc_pool_size(); t++)
        create_thread(pairs, &engine->threads[t]);
    engine->density_f32.strips = TC_NEW(float, size + SCF_STRIP_PADDING);
    engine->density_f64.strips = TC_NEW(double, size + SCF_STRIP_PADDING);
    engine->density_f32.packed = TC_NEW(float, pairs->n_elements);
    engine->density_f64.packed = TC_NEW(double, pairs->n_elements);
    engine->block_bounds = TC_NEW(float, (size_t)pairs->n_groups * pairs->n_groups);
    engine->slot_bounds = TC_NEW(float, n_slots);
    engine->exchange = TC_NEW(double, size);
    engine->locks = TC_NEW(pthread_mutex_t, pairs->n_groups);
    for (int g = 0; g < pairs->n_groups; g++)
        pthread_mutex_init(&engine->locks[g], NULL);
    return engine;
}

static void destroy(void *context)
{
    scf_cpu_engine *engine = context;
    for (int t = 0; t < tc_pool_size(); t++) {
        scf_cpu_thread *thread = &engine->threads[t];
        void *arrays[] = {
            thread->coulomb, thread->exchange[0], thread->exchange[1],    thread->bra,
            thread->weights, thread->row_bounds,  thread->kets_f32.slots, thread->kets_f64.slots};
        for (size_t i = 0; i < TC_COUNT(arrays); i++)
            free(arrays[i]);
    }
    for (int g = 0; g < engine->pairs->n_groups; g++)
        pthread_mutex_destroy(&engine->locks[g]);
    scf_pairs_destroy(engine->pairs);
    void *arrays[] = {engine->bras,
                      engine->threads,
                      engine->density_f32.strips,
                      engine->density_f64.strips,
                      engine->density_f32.packed,
                      engine->density_f64.packed,
                      engine->block_bounds,
                      engine->slot_bounds,
                      engine->exchange,
                      engine->locks,
                      engine};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        free(arrays[i]);
}

/* ---- Before the quartets */

static void lay_out_strips(void *context, tc_range groups, int thread)
{
    (void)thread;
    scf_cpu_engine *engine = context;
    const scf_pairs *pairs = engine->pairs;
    const size_t n = pairs->n_functions;
    for (size_t a = groups.begin; a < groups.end; a++) {
        const size_t start = pairs->groups[a].first * n, width = pairs->groups[a].width;
        double *strip = (double *)engine->density_f64.strips + start;
        float *single = (float *)engine->density_f32.strips + start;
        for (size_t i = 0; i < width; i++)
            for (size_t j = 0; j < n; j++)
                single[j * width + i] =
                    (float)(strip[j * width + i] = engine->density[start + i * n + j]);
        for (int b = 0; b < pairs->n_groups; b++) {
            const float *block = single + pairs->groups[b].first * width;
            float largest = 0;
            for (size_t i = 0; i < width * pairs->groups[b].width; i++)
                largest = TC_MAX(largest, fabsf(block[i]));
            engine->block_bounds[a * pairs->n_groups + b] = largest;
        }
    }
}

/* Where element [a][b] of a slot lies in a matrix. */
static size_t matrix_index(const scf_pairs *pairs, size_t slot, int a, int b)
{
    return (size_t)(pairs->slots.first[0][slot] + a) * pairs->n_functions +
           pairs->slots.first[1][slot] + b;
}

static void pack_pairs(void *context, tc_range batches, int thread)
{
    (void)thread;
    scf_cpu_engine *engine = context;
    const scf_pairs *pairs = engine->pairs;
    for (size_t slot = batches.begin * WIDTH; slot < batches.end * WIDTH; slot++) {
        const scf_batch *batch = &pairs->batches[slot / WIDTH];
        const scf_pair_shape shape = scf_shape_of(batch->type);
        size_t at = batch->elements + slot % WIDTH;
        for (int a = 0; a < shape.n_a; a++)
            for (int b = 0; b < shape.n_b; b++, at += WIDTH) {
                const double element = engine->density[matrix_index(pairs, slot, a, b)];
                ((double *)engine->density_f64.packed)[at] = element;
                ((float *)engine->density_f32.packed)[at] = (float)element;
            }
        engine->slot_bounds[slot] =
            engine->block_bounds[(size_t)pairs->slots.group[0][slot] * pairs->n_groups +
                                 pairs->slots.group[1][slot]];
    }
}

/* ---- The quartets */

static lane gather_bounds(const float *row_bounds, const uint32_t groups[])
{
    lane_int index;
    memcpy(&index, groups, sizeof index);
    return lane_gather(row_bounds, index);
}

/* Sort the batches up to the bra's own into those for single precision, double precision or
 * neither. */
static void screen_kets(const scf_cpu_engine *engine, scf_cpu_thread *thread, size_t bra)
{
    const scf_pairs *pairs = engine->pairs;
    const scf_slots *slots = &pairs->slots;
    const float *row_a = engine->block_bounds + (size_t)slots->group[0][bra] * pairs->n_groups;
    const float *row_b = engine->block_bounds + (size_t)slots->group[1][bra] * pairs->n_groups;
    for (int g = 0; g < pairs->n_groups; g++)
        thread->row_bounds[g] = -SCF_EXCHANGE * TC_MAX(row_a[g], row_b[g]);

    const float neglect = (float)engine->accuracy.neglect / slots->bound[bra];
    const float single_below =
        pairs->values_f32 ? (float)engine->accuracy.single_below / slots->bound[bra] : 0;
    const float least_bound = neglect / (SCF_COULOMB * engine->density_bound);
    const lane own = lane_broadcast(engine->slot_bounds[bra]);
    size_t n_single = 0, n_double = 0;
    for (size_t slot = 0; slot <= bra; slot += WIDTH) {
        if (pairs->batches[slot / WIDTH].bound < least_bound)
            continue;
        const lane coulomb = SCF_COULOMB * lane_max(own, lane_load(engine->slot_bounds + slot));
        const lane exchange = lane_max(gather_bounds(thread->row_bounds, slots->group[0] + slot),
                                       gather_bounds(thread->row_bounds, slots->group[1] + slot));
        const lane weight = lane_max(coulomb, exchange),
                   size = weight * lane_load(slots->bound + slot);
        lane_store(thread->weights + slot, weight);

        const unsigned needed = lane_mask_bits(size >= neglect), low_half = (1u << WIDTH / 2) - 1;
        const bool in_double = lane_any(size >= single_below);
        thread->kets_f32.slots[n_single] = slot;
        n_single += (needed != 0) & !in_double;
        thread->kets_f64.slots[n_double] = slot;
        n_double += ((needed & low_half) != 0) & in_double;
        thread->kets_f64.slots[n_double] = slot + WIDTH / 2;
        n_double += ((needed & ~low_half) != 0) & in_double;
    }
    thread->kets_f32.count = n_single;
    thread->kets_f64.count = n_double;
}

/* Far pairs underflow, and subnormal numbers are slow. Returns the mode to restore. */
static unsigned set_float_mode(unsigned mode, bool add_flush_to_zero)
{
#if TC_SIMD_X86
    const unsigned before = _mm_getcsr();
    _mm_setcsr(add_flush_to_zero ? before | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON : mode);
    return before;
#else
    (void)add_flush_to_zero;
    return mode;
#endif
}

static void contract_bras(void *context, tc_range bras, int thread_number)
{
    scf_cpu_engine *engine = context;
    scf_cpu_thread *thread = &engine->threads[thread_number];
    if (thread_number == 0 && tc_now() > engine->show_progress_from)
        tc_progress((double)bras.begin / engine->n_bras, "Fock build");
    const unsigned mode = set_float_mode(0, true);
    for (size_t i = bras.begin; i < bras.end; i++) {
        screen_kets(engine, thread, engine->bras[i]);
        if (thread->kets_f32.count)
            scf_cpu_contract_f32(engine, thread, engine->bras[i]);
        if (thread->kets_f64.count)
            scf_cpu_contract_f64(engine, thread, engine->bras[i]);
    }
    set_float_mode(mode, false);
}

/* ---- After the quartets. The sums are left at zero for the next build. */

static void collect_exchange(void *context, tc_range groups, int thread)
{
    (void)thread;
    scf_cpu_engine *engine = context;
    const size_t n = engine->pairs->n_functions;
    for (size_t a = groups.begin; a < groups.end; a++) {
        const size_t start = engine->pairs->groups[a].first * n,
                     width = engine->pairs->groups[a].width;
        for (size_t i = 0; i < width; i++)
            for (size_t j = 0; j < n; j++)
                engine->half_g[start + i * n + j] =
                    SCF_EXCHANGE * engine->exchange[start + j * width + i];
        memset(engine->exchange + start, 0, width * n * sizeof(double));
    }
}

static void collect_coulomb(void *context, tc_range batches, int thread)
{
    (void)thread;
    scf_cpu_engine *engine = context;
    const scf_pairs *pairs = engine->pairs;
    const int n_threads = tc_pool_size();
    for (size_t k = batches.begin; k < batches.end; k++) {
        const scf_pair_shape shape = scf_shape_of(pairs->batches[k].type);
        for (int ab = 0; ab < shape.n_a * shape.n_b; ab++) {
            double sum[WIDTH] = {0};
            for (int t = 0; t < n_threads; t++) {
                double *part = engine->threads[t].coulomb + pairs->batches[k].elements + ab * WIDTH;
                for (int i = 0; i < WIDTH; i++) {
                    sum[i] += part[i];
                    part[i] = 0;
                }
            }
            for (int i = 0; i < WIDTH; i++)
                engine
                    ->half_g[matrix_index(pairs, k * WIDTH + i, ab / shape.n_b, ab % shape.n_b)] +=
                    SCF_COULOMB * sum[i];
        }
    }
}

static scf_work two_electron(void *context, const double *density, scf_accuracy accuracy, double *g)
{
    scf_cpu_engine *engine = context;
    const scf_pairs *pairs = engine->pairs;
    const int n = pairs->n_functions;
    engine->density = density;
    engine->accuracy = accuracy;
    engine->show_progress_from = tc_now() + 2;
    tc_pool_for(pairs->n_groups, lay_out_strips, engine);
    tc_pool_for_dynamic(pairs->n_batches, 32, pack_pairs, engine);
    engine->density_bound = 0;
    for (size_t i = 0; i < (size_t)pairs->n_groups * pairs->n_groups; i++)
        engine->density_bound = TC_MAX(engine->density_bound, engine->block_bounds[i]);

    tc_pool_for_dynamic(engine->n_bras, 2, contract_bras, engine);

    engine->half_g = engine->density_f64.strips; /* no longer needed */
    tc_pool_for(pairs->n_groups, collect_exchange, engine);
    tc_pool_for_dynamic(pairs->n_batches, 32, collect_coulomb, engine);
    tc_ranks_sum(engine->half_g, (size_t)n * n);
    scf_host_algebra.add_transpose(n, engine->half_g, 1, g);

    scf_work work = {0, 0};
    for (int t = 0; t < tc_pool_size(); t++) {
        work.flops += engine->threads[t].work.flops;
        work.bytes += engine->threads[t].work.bytes;
        engine->threads[t].work = (scf_work){0, 0};
    }
    return work;
}

const scf_backend scf_cpu_backend = {&scf_host_algebra, scf_cpu_one_electron, create, destroy,
                                     two_electron};
