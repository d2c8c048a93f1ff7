/* The CPU's loop over the Wilson operator, in both precisions. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/kernel/dslash_wilson.h"

/* Stretches of 72 vectors that a later tile will need. They are fetched side by side, a vector of
 * each at every step of the arithmetic, since a burst from memory would stall the core. */
enum { MOST_STRETCHES = 12, HOP_STEPS = 2 * LQ_COLUMNS * LQ_KIND_HOPS, BLOCK_STEPS = 4 };
typedef struct {
    const real *start[MOST_STRETCHES];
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
TC_INLINE void list_new_data(stretches *soon, const lq_dirac_job *job, size_t slot)
{
    const lq_view *in = &job->in;
    const lq_combination *c = &job->result;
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
        return (const real *)in->field + deep_offset(slot_to_fetch(in, slot, hop + 1), LQ_SPINS);
    return terms->clover ? terms->clover + deep_offset(slot, LQ_SPINS) : v;
}

/* A link stays in the registers for all columns, and only their sums need the first cache. */
TC_INLINE void add_wilson_hops(lane_complex sum[LQ_COLUMNS][LQ_SPINOR], const wilson_terms *terms,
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
        for (int column = 0; column < LQ_COLUMNS; column++) {
            const real *own = pinned(v + 2 * column * LQ_TILE);
            fetch_steps(soon, 2 * (LQ_COLUMNS * hop + column), 2);
            TC_UNROLL
            for (int spin = 0; spin < 2; spin++) {
                TC_UNROLL
                for (int d = 2 * spin; d < 2 * spin + 2; d++)
                    draw_near(next + d * LQ_DEPTH_STRIDE + 6 * column * LQ_TILE, 6);
                add_half_hop(sum[column], hop, spin, &u, own);
            }
        }
    }
}

static void wilson_tile(const wilson_terms *terms, const lq_dirac_job *job, size_t slot)
{
    lane_complex sum[LQ_COLUMNS][LQ_SPINOR];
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
    for (int i = 0; i < 2 * LQ_COLUMNS; i++) {
        const int block = i / LQ_COLUMNS, column = i % LQ_COLUMNS;
        fetch_steps(&soon, HOP_STEPS + i * BLOCK_STEPS, BLOCK_STEPS);
        finish_wilson_block(terms, slot, column, block, &sum[column][LQ_CHIRAL * block]);
    }
}

static void wilson_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_dirac_job *job = t->job;
    const wilson_terms terms = wilson_terms_of(job);
    const int n_pairs = job->pairs ? job->pairs->n_pairs : 0;
    for (size_t first = tiles.begin; first < tiles.end; first += LQ_STRETCH) {
        lane_complex sum[LQ_HOP_PAIRS][LQ_COLUMNS] = {0};
        for (size_t tile = first; tile < TC_MIN(first + LQ_STRETCH, tiles.end); tile++) {
            const size_t slot = t->first_slot + tile * LQ_TILE;
            keep_moving(job, tile, thread);
            wilson_tile(&terms, job, slot);
            for (int i = 0; i < n_pairs * LQ_COLUMNS; i++) {
                const int pair = i / LQ_COLUMNS, column = i % LQ_COLUMNS;
                sum[pair][column] = add_spinor_overlap(sum[pair][column], job->pairs->left[pair],
                                                       job->pairs->right[pair], slot, column);
            }
        }
        for (int pair = 0; pair < n_pairs; pair++)
            add_to_overlap(t->queue, thread, pair, sum[pair]);
    }
    finish_streaming();
}

void TC_REAL_NAME(lq_cpu_wilson)(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    tc_pool_for((slots.end - slots.begin) / LQ_TILE, wilson_tiles,
                &(task){queue, job, slots.begin});
}
