/* The stencils at slots whose data lie more than 2^32 bytes, and 2^31 numbers, into their arrays.
 * Only the pages that are touched take memory. The arithmetic is that of the GPU's kernels too. */
#include "lqcd/kernel/kernels.h"
#include "validate/testing.h"

#include <sys/mman.h>

static const size_t n_slots = (size_t)1 << 27;

static void *reserve(size_t slot_bytes)
{
    void *memory = mmap(NULL, n_slots * slot_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

static float *fill_tile(float array[], size_t slot_reals, size_t slot, size_t tile)
{
    for (size_t i = 0; i < slot_reals * tile; i++)
        array[slot * slot_reals + i] = sinf((float)i);
    return array + slot * slot_reals;
}

/* The first and the last tile hold the same numbers, and each is its own neighbour. */
static void check_last_tile(bool wilson)
{
    const lq_real_kernels *kernels = lq_cpu_kernels.real[LQ_SINGLE];
    const size_t tile = (size_t)kernels->tile, n_hops = wilson ? LQ_KIND_HOPS : LQ_STAGGERED_HOPS;
    const unsigned depth = wilson ? LQ_SPINS : 1;
    const size_t field_reals = depth * LQ_MATRIX_REALS, link_reals = LQ_KIND_HOPS * LQ_MATRIX_REALS;
    float *in = reserve(field_reals * sizeof(float)), *out = reserve(field_reals * sizeof(float));
    float *links = reserve(link_reals * sizeof(float));
    int32_t *table = reserve(n_hops * sizeof(int32_t));
    int32_t slot; /* a pass of one tile */
    const lq_dslash_job job = {
        .result = {.out = out},
        .pass = {{in, NULL, n_slots, table, NULL, 0, 0}, .n_slots = tile, .vectors = &slot},
        .weight = {1, 2, 3},
        .fat_links = links,
        .long_links = links,
        .fat_bound = 1,
        .naik = 0.5,
        .clover = wilson ? in : NULL};
    const size_t slots[] = {0, n_slots - tile};
    lq_queue queue = lq_cpu_kernels.open(n_slots);
    for (int i = 0; i < 2; i++) {
        fill_tile(in, field_reals, slots[i], tile);
        fill_tile(links, link_reals, slots[i], tile);
        slot = (int32_t)slots[i];
        for (size_t hop = 0; hop < n_hops; hop++)
            table[hop] = table[slots[i] / tile * n_hops + hop] = slot;
        (wilson ? kernels->dslash_wilson : kernels->dslash_staggered)(&queue, &job);
    }
    assert_true(out[0] != 0);
    assert_memory_equal(out, out + slots[1] * field_reals, tile * field_reals * sizeof(float));
    lq_cpu_kernels.close(&queue);
}

TEST(stencils_reach_far_slots)
{
    check_last_tile(false);
    check_last_tile(true);
}

TEST_MAIN(cmocka_unit_test(stencils_reach_far_slots))
