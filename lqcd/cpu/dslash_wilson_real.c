/* The CPU's loop over the Wilson operator, in both precisions. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/kernel/dslash_wilson.h"

/* Stretches of 72 vectors that a later tile will need. They are fetched side by side, a vector of
 * each at every step of the arithmetic, since a burst from memory would stall the core. */
enum { MAX_STRETCHES = 12, HOP_STEPS = 2 * LQ_N_RHS * LQ_KIND_HOPS, BLOCK_STEPS = 4 };
typedef struct {
    const real *start[MAX_STRETCHES];
    int count;
} stretches;

TC_INLINE void want(stretches *soon, const void *field, size_t offset)
{
    if (field)
        soon->start[soon->count++] = (const real *)field + offset;
}

TC_INLINE void fetch_steps(const stretches *soon, int first, int n_steps)
{
    LQ_HOP_LOOP
    for (int i = 0; i < soon->count; i++)
        prefetch(soon->start[i] + first * LQ_TILE, n_steps);
}

/* The tile across a hop; or this one, where that cannot be fetched as a whole. */
TC_INLINE size_t slot_to_fetch(const lq_view *in, size_t slot, int hop)
{
    const size_t there = tile_across(in, slot, LQ_KIND_HOPS, hop);
    return there < in->n_slots ? there : slot;
}

/* What a tile needs that those just before it do not bring into the cache. In double precision two
 * tiles share their memory, and each takes one half of it. */
TC_INLINE void list_new_data(stretches *soon, const lq_dslash_job *job, size_t slot)
{
    const lq_view *in = &job->in;
    const lq_axpby_job *c = &job->result;
    const size_t site = matrix_offset(LQ_SPINS * slot), n_halves = job->compression ? 1 : 2;
    soon->count = 0;
    want(soon, job->clover, site);
    want(soon, c->x.data, site);
    want(soon, c->y.data, site);
    want(soon, job->streaming || c->out == c->y.data ? NULL : c->out, site);
    want(soon, job->pairs ? job->pairs->left[job->pairs->n_pairs - 1] : NULL, site);
    if (slot >= in->n_slots)
        return;
    for (size_t half = 0; half < n_halves; half++)
        want(soon, job->fat_links, (slot * n_halves + half * LQ_TILE) * LQ_KIND_ELEMENTS);
    static const int new_hops[] = {2, 4, 5, 6, 7}; /* +y, and along z and t */
    for (size_t i = 0; i < TC_COUNT(new_hops); i++)
        want(soon, in->field, matrix_offset(LQ_SPINS * slot_to_fetch(in, slot, new_hops[i])));
}

/* Bring so many vectors from the second cache to the first. */
TC_INLINE void draw_near(const real *from, int n_vectors)
{
    TC_UNROLL
    for (int byte = 0; byte < n_vectors * TC_SIMD_BYTES; byte += 64)
        __builtin_prefetch((const char *)from + byte);
}

/* What is read after this hop, whose own operand is v. */
TC_INLINE const real *needed_after(const wilson_terms *terms, const lq_view *in, size_t slot,
                                   int hop, const real *v)
{
    if (hop + 1 < LQ_KIND_HOPS)
        return (const real *)in->field +
               first_matrix_offset(slot_to_fetch(in, slot, hop + 1), LQ_SPINS);
    return terms->clover ? terms->clover + first_matrix_offset(slot, LQ_SPINS) : v;
}

/* A link stays in the registers for all right-hand sides, and only their sums need the first cache.
 */
TC_INLINE void add_wilson_hops(lane_complex sum[LQ_N_RHS][LQ_SPINOR], const wilson_terms *terms,
                               const lq_view *in, bool compressed, size_t slot,
                               const stretches *soon)
{
    spare_matrix spare[LQ_SPINS];
    TC_UNROLL
    for (int hop = 0; hop < LQ_KIND_HOPS; hop++) {
        const real *v = fetch_tile(in, LQ_SPINS, view_entry(in, slot, LQ_KIND_HOPS, hop), spare);
        const real *next = needed_after(terms, in, slot, hop, v);
        const lane_matrix u = load_wilson_link(terms, compressed, slot, hop);
        LQ_HOP_LOOP
        for (int rhs = 0; rhs < LQ_N_RHS; rhs++) {
            const real *own = pinned(v + 2 * rhs * LQ_TILE);
            fetch_steps(soon, 2 * (LQ_N_RHS * hop + rhs), 2);
            TC_UNROLL
            for (int spin = 0; spin < 2; spin++) {
                TC_UNROLL
                for (int d = 2 * spin; d < 2 * spin + 2; d++)
                    draw_near(next + d * LQ_MATRIX_STRIDE + 6 * rhs * LQ_TILE, 6);
                add_half_hop(sum[rhs], hop, spin, &u, own);
            }
        }
    }
}

static void dslash_wilson_tile(const wilson_terms *terms, const lq_dslash_job *job, size_t slot)
{
    lane_complex sum[LQ_N_RHS][LQ_SPINOR];
    stretches soon;
    list_new_data(&soon, job, slot + LQ_SINGLE_TILE);
    if (!job->in.field) {
        memset(sum, 0, sizeof sum);
        fetch_steps(&soon, 0, HOP_STEPS);
    } else if (TC_REAL_BITS == 32 && job->compression) {
        add_wilson_hops(sum, terms, &job->in, true, slot, &soon);
    } else {
        add_wilson_hops(sum, terms, &job->in, false, slot, &soon);
    }
    LQ_HOP_LOOP
    for (int i = 0; i < 2 * LQ_N_RHS; i++) {
        const int block = i / LQ_N_RHS, rhs = i % LQ_N_RHS;
        fetch_steps(&soon, HOP_STEPS + i * BLOCK_STEPS, BLOCK_STEPS);
        finish_wilson_block(terms, slot, rhs, block, &sum[rhs][LQ_CHIRAL * block]);
    }
}

static void dslash_wilson_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_dslash_job *job = t->job;
    const wilson_terms terms = wilson_terms_of(job);
    const int n_pairs = job->pairs ? job->pairs->n_pairs : 0;
    for (size_t first = tiles.begin; first < tiles.end; first += LQ_STRETCH) {
        lane_complex sum[LQ_MAX_FUSED_DOTS][LQ_N_RHS] = {0};
        for (size_t tile = first; tile < TC_MIN(first + LQ_STRETCH, tiles.end); tile++) {
            const size_t slot = t->first_slot + tile * LQ_TILE;
            keep_moving(job, tile, thread);
            dslash_wilson_tile(&terms, job, slot);
            for (int i = 0; i < n_pairs * LQ_N_RHS; i++) {
                const int pair = i / LQ_N_RHS, rhs = i % LQ_N_RHS;
                sum[pair][rhs] = add_spinor_dot(sum[pair][rhs], job->pairs->left[pair],
                                                job->pairs->right[pair], slot, rhs);
            }
        }
        for (int pair = 0; pair < n_pairs; pair++)
            add_to_dot(t->queue, thread, pair, sum[pair]);
    }
    finish_streaming();
}

void TC_REAL_NAME(lq_cpu_dslash_wilson)(const lq_queue *queue, const lq_dslash_job *job,
                                        tc_range slots)
{
    tc_pool_for((slots.end - slots.begin) / LQ_TILE, dslash_wilson_tiles,
                &(task){queue, job, slots.begin});
}
