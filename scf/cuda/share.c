#include "scf/cuda/share.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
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
    MOVE(pairs->slots.block, n_slots);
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
    ALLOCATE_ON_GPU(j_engine->sources_f64, j_engine->n_source_values);
    if (host->sources_f32)
        ALLOCATE_ON_GPU(j_engine->sources_f32, j_engine->n_source_values);
    MOVE(j_engine->sizes, n_lanes);
    ALLOCATE_ON_GPU(j_engine->pair_blocks, host->pairs->n_block_values);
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

/* ---- The rows and the bras */

/* The host's lists, and then its packed arrays in the view. */
typedef struct {
    scf_gpu_share *share;
    const scf_shell_pairs *pairs;
    scf_gpu_row_shell *row_shells;
    uint32_t *row_shell_of; /* by kernel shell */
} listing;

static void list_rows(listing *l, const scf_parts *rows)
{
    const scf_shell_pairs *pairs = l->pairs;
    const tc_range mine = rows->boxes[tc_rank()].rows;
    uint32_t count = 0, row = 0;
    l->row_shells = TC_NEW(scf_gpu_row_shell, pairs->n_kernel_shells);
    l->row_shell_of = TC_NEW(uint32_t, pairs->n_kernel_shells);
    for (int g = 0; g < pairs->n_kernel_shells && mine.begin + row < mine.end; g++)
        if (rows->list[mine.begin + row] == pairs->kernel_shells[g].first) {
            l->row_shell_of[g] = count;
            l->row_shells[count] = (scf_gpu_row_shell){row, pairs->kernel_shells[g].width};
            row += l->row_shells[count++].width;
        }
    l->share->view.n_row_shells = count;
    l->share->n_elements = (size_t)row * pairs->n_functions;
}

static scf_gpu_bra bra_of_slot(const listing *l, size_t slot)
{
    const scf_shell_pairs *pairs = l->pairs;
    const scf_slots *slots = &pairs->slots;
    const uint32_t a = l->row_shell_of[slots->kernel_shell[0][slot]],
                   b = l->row_shell_of[slots->kernel_shell[1][slot]];
    return (scf_gpu_bra){
        .row_shell = {a, b},
        .slot = (uint32_t)slot,
        .bound = slots->bound[slot],
        .origin = {slots->origin[0][slot], slots->origin[1][slot], slots->origin[2][slot]},
        .n_primitives = slots->n_primitives[slot],
        .first_row = {l->row_shells[a].first_row, l->row_shells[b].first_row},
        .packed = l->share->view.n_packed};
}

static int by_shells(const void *left, const void *right)
{
    const scf_gpu_bra *x = left, *y = right;
    const int side = x->row_shell[0] == y->row_shell[0];
    return (int)x->row_shell[side] - (int)y->row_shell[side];
}

static void sort_bras(void *context, tc_range types, int thread)
{
    (void)thread;
    const scf_gpu_share *s = context;
    qsort(s->bras + s->first_bra[types.begin], s->first_bra[types.end] - s->first_bra[types.begin],
          sizeof *s->bras, by_shells);
}

static void list_bras(const listing *l, const scf_plan *plan, int part)
{
    scf_gpu_share *s = l->share;
    size_t count = 0, capacity = 1, slot = 0;
    s->bras = TC_NEW(scf_gpu_bra, capacity);
    for (int type = 0; type < SCF_PAIR_TYPES; type++) {
        for (; slot < l->pairs->first_batch[type + 1] * WIDTH; slot++)
            if (plan->owner[slot] == part) {
                s->bras = tc_reserve(s->bras, &capacity, count + 1, sizeof *s->bras);
                s->bras[count] = bra_of_slot(l, slot);
                s->view.n_packed += (size_t)s->bras[count++].n_primitives * scf_packed_size(type);
            }
        s->first_bra[type + 1] = count;
    }
    tc_pool_for_dynamic(SCF_PAIR_TYPES, 1, sort_bras, s);
}

static void upload_pair_blocks(const listing *l, const scf_plan *plan, tc_range parts)
{
    scf_gpu_share *s = l->share;
    scf_gpu_pair_block *blocks = s->view.pair_blocks = TC_NEW(scf_gpu_pair_block, plan->n_slots);
    for (size_t slot = 0; slot < plan->n_slots; slot++)
        if (plan->owner[slot] >= (int)parts.begin && plan->owner[slot] < (int)parts.end)
            blocks[s->view.n_pair_blocks++] =
                (scf_gpu_pair_block){(uint32_t)slot, bra_of_slot(l, slot).first_row[0]};
    MOVE(s->view.pair_blocks, s->view.n_pair_blocks);
    free(blocks);
}

static void pack_bras(void *context, tc_range bras, int thread)
{
    (void)thread;
    const listing *l = context;
    const scf_shell_pairs *pairs = l->pairs;
    const scf_gpu_view *view = &l->share->view;
    for (scf_gpu_bra *bra = l->share->bras + bras.begin; bra < l->share->bras + bras.end; bra++) {
        const size_t slot = bra->slot;
        for (int k = 0; k < SCF_GPU_LENGTHS - 1 && scf_tail_primitive(k) < bra->n_primitives; k++) {
            const size_t at = scf_primitive_at(pairs, slot, scf_tail_primitive(k));
            bra->tail_bounds[k] = (float)pairs->values_f64[at + SCF_FIELD_BOUND * WIDTH];
        }
        SCF_PACK_BRA(pairs, slot, pairs->values_f64, view->packed_f64 + bra->packed);
        for (size_t axis = 0; pairs->derivatives && axis < 3; axis++)
            SCF_PACK_BRA(pairs, slot, pairs->derivatives + axis * pairs->n_values,
                         view->packed_f64 + (1 + axis) * view->n_packed + bra->packed);
    }
}

static void round_packed(void *context, tc_range values, int thread)
{
    (void)thread;
    const scf_gpu_view *view = context;
    for (size_t i = values.begin; i < values.end; i++)
        view->packed_f32[i] = (float)view->packed_f64[i];
}

/* The derivatives follow the primitives in one array. */
static void upload_bras(listing *l)
{
    scf_gpu_share *s = l->share;
    scf_gpu_view *view = &s->view;
    const size_t count = view->n_packed * (l->pairs->derivatives ? 4 : 1);
    void *on_host[] = {view->packed_f64 = TC_NEW(double, count),
                       view->packed_f32 = l->pairs->values_f32 ? TC_NEW(float, count) : NULL};
    tc_pool_for_dynamic(s->first_bra[SCF_PAIR_TYPES], WIDTH, pack_bras, l);
    tc_pool_for(view->packed_f32 ? count : 0, round_packed, view);
    MOVE(view->packed_f64, count);
    MOVE(view->packed_f32, count);
    view->bras = keep(s, s->bras, s->first_bra[SCF_PAIR_TYPES] * sizeof *s->bras);
    view->row_shells = keep(s, l->row_shells, view->n_row_shells * sizeof *l->row_shells);
    free(on_host[0]);
    free(on_host[1]);
}

/* ---- Memory */

void scf_gpu_check_size(int n)
{
    if (n > UINT16_MAX) /* in 32 bits */
        tc_fail(TC_EXIT_BAD_INPUT, "the cuda back end takes at most %d Cartesian functions, not %d",
                UINT16_MAX, n);
}

/* The large arrays. The GPU that holds the SCF's blocks has about this many matrices still to come.
 * Only the potentials of pairs with d and f shells have a stack. */
static void require_memory(const scf_gpu_share *s, const scf_j_engine *j_engine, bool holds_blocks)
{
    const scf_shell_pairs *pairs = j_engine->pairs;
    const bool mixed = pairs->values_f32, gradient = pairs->derivatives;
    const double n = pairs->n_functions, value = mixed ? 12 : 8;
    const double to_come = holds_blocks && !gradient ? 2 : 0;
    const int tables = SCF_BOYS_SIZE(64) * 8 + mixed * SCF_BOYS_SIZE(32) * 4;
    double stack = 0;
    if (j_engine->first_block[4] < j_engine->n_blocks)
        stack =
            fmax((double)scf_gpu_stack_bytes_f64(), mixed ? (double)scf_gpu_stack_bytes_f32() : 0);
    tc_device_require(value * (double)(s->view.n_packed * (gradient ? 4 : 1) + s->n_elements) +
                          8 * ((double)s->n_sums + to_come * n * n / tc_rank_count()) +
                          4.0 * s->view.n_row_shells *
                              (double)(2 * (size_t)pairs->n_kernel_shells + pairs->n_batches),
                      stack + (double)tables + scf_j_engine_bytes(j_engine, mixed));
}

scf_gpu_share scf_gpu_share_create(const scf_j_engine *j_engine, const scf_plan *plan,
                                   const scf_parts *rows, tc_range parts, int part,
                                   tc_stream *stream)
{
    const scf_shell_pairs *pairs = j_engine->pairs;
    scf_gpu_share share = {.stream = stream}, *s = &share;
    listing l = {s, .pairs = pairs};
    list_rows(&l, rows);
    list_bras(&l, plan, part);
    s->n_sums = pairs->derivatives ? 6 * s->first_bra[SCF_PAIR_TYPES] : s->n_elements;
    require_memory(s, j_engine, part == (int)parts.begin);
    upload_bras(&l);
    if (part == (int)parts.begin)
        upload_pair_blocks(&l, plan, parts);
    free(l.row_shells);
    free(l.row_shell_of);
    upload_pairs(s, pairs);
    upload_j_engine(s, j_engine);
    upload_blocks(s, j_engine, plan->owner + plan->n_slots, part);

    scf_gpu_view *view = &s->view;
    const size_t n_row_shells = view->n_row_shells;
    const bool first = part == (int)parts.begin; /* its rows are the caller's */
    if (!first)
        ALLOCATE_ON_GPU(view->density_f64, s->n_elements);
    if (!first && pairs->values_f32)
        ALLOCATE_ON_GPU(view->density_f32, s->n_elements);
    ALLOCATE_ON_GPU(view->block_bounds, n_row_shells * pairs->n_kernel_shells);
    ALLOCATE_ON_GPU(view->transposed_bounds, n_row_shells * pairs->n_kernel_shells);
    ALLOCATE_ON_GPU(view->density_bound, 1);
    ALLOCATE_ON_GPU(view->reach, pairs->n_batches * n_row_shells);
    if (!first || pairs->derivatives)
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
