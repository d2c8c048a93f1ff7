#include "scf/cuda/share.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/parallel/pool.h"
#include "scf/integrals/boys_table.h"

enum { WIDTH = SCF_GPU_WIDTH };

/* Device memory that lasts as long as the share: a copy of `host`, unless that is NULL. */
static void *keep(scf_gpu_share *s, const void *host, size_t bytes)
{
    s->allocations = tc_reserve(s->allocations, &s->capacity, s->n_allocations + 1, sizeof(void *));
    return s->allocations[s->n_allocations++] = host && bytes
                                                    ? tc_device_clone(host, bytes, s->stream)
                                                    : tc_device_allocate(bytes, 1);
}

/* Point to a copy of an array in place of the host's, if there is one. */
#define MOVE(array, count) ((array) = (array) ? keep(s, array, (count) * sizeof *(array)) : NULL)
#define ALLOCATE_ON_GPU(array, count) ((array) = keep(s, NULL, (count) * sizeof *(array)))

static void upload_pairs(scf_gpu_share *s, const scf_shell_pairs *host)
{
    const size_t n_slots = host->n_batches * WIDTH;
    scf_shell_pairs *pairs = &s->view.pairs;
    *pairs = *host;
    pairs->basis = NULL;
    pairs->derivatives = NULL;
    MOVE(pairs->kernel_shells, pairs->n_kernel_shells);
    MOVE(pairs->batches, pairs->n_batches);
    for (int type = 0; type < SCF_PAIR_TYPES; type++)
        MOVE(pairs->terms[type], scf_shape_of(type).n_terms);
    for (int side = 0; side < 2; side++) {
        MOVE(pairs->slots.kernel_shell[side], n_slots);
        MOVE(pairs->slots.first[side], n_slots);
    }
    for (int axis = 0; axis < 3; axis++)
        MOVE(pairs->slots.origin[axis], n_slots);
    MOVE(pairs->slots.n_primitives, n_slots);
    MOVE(pairs->slots.bound, n_slots);
    MOVE(pairs->values_f64, pairs->n_values);
    MOVE(pairs->values_f32, pairs->n_values);
    s->view.boys_f64 = keep(s, scf_boys_table_f64(), SCF_BOYS_SIZE(64) * sizeof(double));
    if (pairs->values_f32)
        s->view.boys_f32 = keep(s, scf_boys_table_f32(), SCF_BOYS_SIZE(32) * sizeof(float));
}

static void upload_j_engine(scf_gpu_share *s, const scf_j_engine *host)
{
    const size_t n_slots = host->pairs->n_batches * WIDTH, n_lanes = host->n_blocks * WIDTH;
    scf_j_engine *j_engine = &s->view.j_engine;
    *j_engine = *host;
    j_engine->pairs = NULL;
    j_engine->bounds = NULL;
    MOVE(j_engine->blocks, j_engine->n_blocks);
    MOVE(j_engine->targets, n_lanes * SCF_TARGET_FIELDS);
    MOVE(j_engine->first_of_slot, n_slots + 1);
    MOVE(j_engine->place, host->first_of_slot[n_slots]);
    MOVE(j_engine->lists, SCF_PAIR_ORDERS);
    MOVE(j_engine->sources_f64, j_engine->n_source_values);
    MOVE(j_engine->sources_f32, j_engine->n_source_values);
    MOVE(j_engine->sizes, n_lanes);
    ALLOCATE_ON_GPU(j_engine->potentials, j_engine->n_potentials);
    ALLOCATE_ON_GPU(s->view.class_counts, (size_t)SCF_PAIR_ORDERS * SCF_SIZE_CLASSES);
    ALLOCATE_ON_GPU(s->view.rank_in_class, n_lanes);
}

static void upload_blocks(scf_gpu_share *s, const scf_j_engine *j_engine, const int owner[],
                          int part)
{
    uint32_t *blocks = s->view.blocks = TC_NEW(uint32_t, j_engine->n_blocks);
    size_t count = 0, block = 0;
    for (int order = 0; order < SCF_PAIR_ORDERS; order++) {
        for (; block < j_engine->first_block[order + 1]; block++)
            if (owner[block] == part)
                blocks[count++] = (uint32_t)block;
        s->first_block[order + 1] = count;
    }
    MOVE(s->view.blocks, count);
    free(blocks);
}

static int by_shells(const void *left, const void *right)
{
    const scf_gpu_bra *x = left, *y = right;
    const int side = x->kernel_shell[0] == y->kernel_shell[0];
    return (int)x->kernel_shell[side] - (int)y->kernel_shell[side];
}

static scf_gpu_bra bra_of_slot(const scf_slots *slots, size_t slot, size_t packed)
{
    return (scf_gpu_bra){
        .kernel_shell = {slots->kernel_shell[0][slot], slots->kernel_shell[1][slot]},
        .batch = (uint32_t)(slot / WIDTH),
        .bound = slots->bound[slot],
        .origin = {slots->origin[0][slot], slots->origin[1][slot], slots->origin[2][slot]},
        .n_primitives = slots->n_primitives[slot],
        .first = {slots->first[0][slot], slots->first[1][slot]},
        .packed = packed};
}

/* Sets where each of this part's slots is packed. */
static void list_bras(scf_gpu_share *s, const scf_shell_pairs *pairs, const int owner[], int part,
                      size_t packed[])
{
    size_t count = 0, slot = 0;
    s->bras = TC_NEW(scf_gpu_bra, pairs->n_batches * WIDTH);
    for (int type = 0; type < SCF_PAIR_TYPES; type++) {
        for (; slot < pairs->first_batch[type + 1] * WIDTH; slot++)
            if (owner[slot] == part) {
                s->bras[count++] =
                    bra_of_slot(&pairs->slots, slot, packed[slot] = s->view.n_packed);
                s->view.n_packed += (size_t)pairs->slots.n_primitives[slot] * scf_packed_size(type);
            }
        s->first_bra[type + 1] = count;
        qsort(s->bras + s->first_bra[type], count - s->first_bra[type], sizeof *s->bras, by_shells);
    }
}

typedef struct {
    const scf_shell_pairs *pairs;
    const int *owner;
    int part;
    const size_t *packed;
    const scf_gpu_view *view; /* whose packed arrays are still the host's */
} packing;

static void pack_bras(void *context, tc_range slots, int thread)
{
    (void)thread;
    const packing *p = context;
    const scf_shell_pairs *pairs = p->pairs;
    const scf_gpu_view *view = p->view;
    for (size_t slot = slots.begin; slot < slots.end; slot++) {
        if (p->owner[slot] != p->part)
            continue;
        SCF_PACK_BRA(pairs, slot, pairs->values_f64, view->packed_f64 + p->packed[slot]);
        if (pairs->values_f32)
            SCF_PACK_BRA(pairs, slot, pairs->values_f32, view->packed_f32 + p->packed[slot]);
        for (size_t axis = 0; pairs->derivatives && axis < 3; axis++)
            SCF_PACK_BRA(pairs, slot, pairs->derivatives + axis * pairs->n_values,
                         view->packed_derivatives + axis * view->n_packed + p->packed[slot]);
    }
}

static void upload_bras(scf_gpu_share *s, const scf_shell_pairs *pairs, const int owner[], int part,
                        const size_t packed[])
{
    scf_gpu_view *view = &s->view;
    const size_t count = view->n_packed;
    void *on_host[] = {view->packed_f64 = TC_NEW(double, count),
                       view->packed_f32 = pairs->values_f32 ? TC_NEW(float, count) : NULL,
                       view->packed_derivatives =
                           pairs->derivatives ? TC_NEW(double, 3 * count) : NULL};
    tc_pool_for_dynamic(pairs->n_batches * WIDTH, WIDTH, pack_bras,
                        &(packing){pairs, owner, part, packed, view});
    MOVE(view->packed_f64, count);
    MOVE(view->packed_f32, count);
    MOVE(view->packed_derivatives, 3 * count);
    view->bras = keep(s, s->bras, s->first_bra[SCF_PAIR_TYPES] * sizeof *s->bras);
    for (size_t i = 0; i < TC_COUNT(on_host); i++)
        free(on_host[i]);
}

/* Classes of s and p shells, or of s and sp shells, keep their arrays in registers, except in a
 * gradient. */
static double stack_bytes(const scf_shell_pairs *pairs)
{
    bool has[SCF_KINDS] = {false};
    for (int g = 0; g < pairs->n_kernel_shells; g++)
        has[pairs->kernel_shells[g].kind] = true;
    const bool gradient = pairs->derivatives;
    if (!gradient && !has[SCF_D] && !has[SCF_F] && !(has[SCF_P] && has[SCF_SP]))
        return 0;
    return fmax((double)scf_gpu_stack_bytes_f64(has[SCF_F], gradient),
                pairs->values_f32 ? (double)scf_gpu_stack_bytes_f32(has[SCF_F], gradient) : 0);
}

/* The large arrays, of which only the bras shrink with more GPUs. The GPU that holds the SCF has 16
 * more matrices to come, for the builds, DIIS and cuSOLVER. */
static void require_memory(const scf_gpu_share *s, const scf_j_engine *j_engine, bool needs_density)
{
    const scf_shell_pairs *pairs = j_engine->pairs;
    const double n = pairs->n_functions, value = pairs->values_f32 ? 12 : 8;
    if (n > UINT16_MAX) /* the kernels number a matrix's elements in 32 bits */
        tc_fail(TC_EXIT_BAD_INPUT,
                "the cuda back end takes at most %d Cartesian functions, not %.0f", UINT16_MAX, n);
    tc_device_require(
        (double)s->view.n_packed * (value + (pairs->derivatives ? 24 : 0)),
        stack_bytes(pairs) + value * (double)(pairs->n_values + j_engine->n_source_values) +
            8.0 * (double)(j_engine->n_potentials + s->n_sums) +
            n * n * (value - 8 + 8 * (needs_density ? 1 : 16)) +
            4.0 * pairs->n_kernel_shells * (double)(pairs->n_kernel_shells + pairs->n_batches));
}

scf_gpu_share scf_gpu_share_create(const scf_j_engine *j_engine, const scf_plan *plan, int part,
                                   bool needs_density, tc_stream *stream)
{
    const scf_shell_pairs *pairs = j_engine->pairs;
    const size_t size = (size_t)pairs->n_functions * pairs->n_functions,
                 n_kernel_shells = pairs->n_kernel_shells;
    scf_gpu_share share = {.stream = stream}, *s = &share;
    size_t *packed = TC_NEW(size_t, plan->n_slots);
    list_bras(s, pairs, plan->owner, part, packed);
    s->n_sums = pairs->derivatives ? 6 * s->first_bra[SCF_PAIR_TYPES] : size;
    require_memory(s, j_engine, needs_density);
    upload_bras(s, pairs, plan->owner, part, packed);
    free(packed);
    upload_pairs(s, pairs);
    upload_j_engine(s, j_engine);
    upload_blocks(s, j_engine, plan->owner + plan->n_slots, part);

    scf_gpu_view *view = &s->view;
    if (needs_density)
        view->density_f64 = ALLOCATE_ON_GPU(s->own_density, size);
    if (pairs->values_f32)
        ALLOCATE_ON_GPU(view->density_f32, size);
    ALLOCATE_ON_GPU(view->block_bounds, n_kernel_shells * n_kernel_shells);
    ALLOCATE_ON_GPU(view->density_bound, 1);
    ALLOCATE_ON_GPU(view->reach, pairs->n_batches * n_kernel_shells);
    ALLOCATE_ON_GPU(view->sums, s->n_sums);
    ALLOCATE_ON_GPU(view->tallies, SCF_GPU_TALLIES);
    return share;
}

void scf_gpu_share_free(scf_gpu_share *share)
{
    for (size_t k = 0; k < share->n_allocations; k++)
        tc_device_free(share->allocations[k]);
    free(share->allocations);
    free(share->bras);
}
