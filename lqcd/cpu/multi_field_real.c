/* The CPU's loops of block CG. While they compute they fetch later tiles, a little for each pair of
 * fields, so that the memory and the arithmetic work at once. */
#include "common/base/memory.h"
#include "lqcd/cpu/vectors.h"
#include "lqcd/kernel/multi_field.h"

enum { AHEAD = 2, GRAM_TILES = 16, TILE_REALS = LQ_MATRIX_REALS * LQ_TILE };
enum { THIRD = LQ_MATRIX_REALS / 3 }; /* of a tile, in vectors */

static const real *tile_of(const lq_multi_field *block, int f, size_t tile)
{
    return (const real *)block->data[f] + matrix_offset(tile * LQ_TILE);
}

/* Add one of the three real products for field f. Meanwhile fetch a third of its later tiles. */
TC_INLINE void add_terms(plane *sum, const lq_multi_product *job, int kind, int f,
                         const lane_matrix in[], const real *const soon[2])
{
    prefetch(soon[0] + kind * THIRD * LQ_TILE, THIRD);
    prefetch(soon[1] + kind * THIRD * LQ_TILE, THIRD);
    const tc_range reaching = fields_reaching(job, f);
    const real *weights = weights_of(job, kind, f, 0);
    LQ_HOP_LOOP
    for (size_t g = reaching.begin; g < reaching.end; g++)
        add_product_term(sum, (const real *)&in[g], kind, true, weights + 9 * g);
}

/* `in` is copied first, since `out` may be `in`; `summed` has only real parts. */
static void multiply_tile(const lq_multi_product *job, size_t tile)
{
    lane_matrix in[LQ_MAX_BATCH], summed[LQ_MAX_BATCH];
    for (int g = 0; g < job->in.n_fields; g++) {
        const real *from = tile_of(&job->in, g, tile);
        TC_UNROLL
        for (int i = 0; i < 9; i++) {
            const lane_complex z = load_element(from, i);
            in[g].e[i] = z;
            summed[g].e[i].re = z.re + z.im;
        }
    }
    for (int f = 0; f < job->out.n_fields; f++) {
        const real *add = job->add.n_fields ? tile_of(&job->add, f, tile) : NULL;
        const real *soon_in = tile_of(&job->in, f, tile + AHEAD);
        const real *const soon[] = {soon_in, add ? add + AHEAD * TILE_REALS : soon_in};
        plane shared = load_plane(NULL, 0);
        add_terms(&shared, job, LQ_OF_SUM, f, summed, soon);
        lane_matrix start;
        TC_UNROLL
        for (int i = 0; i < 9; i++)
            start.e[i] = complex_of(shared.e[i], shared.e[i]);
        if (add) {
            TC_UNROLL
            for (int i = 0; i < 9; i++) {
                const lane_complex z = load_element(add, i);
                start.e[i] = complex_of(shared.e[i] + z.re, shared.e[i] + z.im);
            }
        }
        TC_UNROLL
        for (int part = 0; part < 2; part++) {
            plane sum = load_plane(pinned((const real *)&start), part);
            add_terms(&sum, job, part ? LQ_OF_REAL : LQ_OF_IMAGINARY, f, in, soon);
            store_plane((real *)tile_of(&job->out, f, tile), part, &sum);
        }
    }
}

typedef struct {
    int count;
    const lq_multi_product *list;
} products;

static void multiply_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const products *all = context;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        for (int i = 0; i < all->count; i++)
            multiply_tile(&all->list[i], tile);
}

void LQ_NAME(lq_cpu_multiply)(const lq_queue *queue, int count, const lq_multi_product list[],
                              size_t n_slots)
{
    (void)queue;
    tc_pool_for(n_slots / LQ_TILE, multiply_tiles, &(products){count, list});
}

typedef struct {
    const lq_multi_field *a, *b;
    lane_matrix *sums; /* by thread and pair */
} gram_task;

/* Add one part of a^dagger b over some tiles. Meanwhile fetch a third as much from `soon` on. */
TC_INLINE void add_gram_part(lane_matrix *total, int part, const real *a, const real *b,
                             size_t n_tiles, const real *soon)
{
    plane sum = load_plane((real *)total, part);
    LQ_HOP_LOOP
    for (size_t i = 0; i < n_tiles; i++) {
        prefetch(soon + i * THIRD * LQ_TILE, THIRD);
        add_gram_term(&sum, part, pinned(a + i * TILE_REALS), pinned(b + i * TILE_REALS));
    }
    store_plane((real *)total, part, &sum);
}

/* What to fetch in a turn: the tiles from `first` on, third by third, of each field of b and a. */
static const real *wanted_in_turn(const gram_task *job, int turn, size_t first)
{
    const int third = TC_MIN(turn, 6 * job->a->n_fields - 1);
    return tile_of(third / 3 % 2 ? job->a : job->b, third / 6, first) +
           third % 3 * GRAM_TILES * THIRD * LQ_TILE;
}

static void gram_tiles(void *context, tc_range tiles, int thread)
{
    const gram_task *job = context;
    const int n = job->a->n_fields;
    lane_matrix *total = job->sums + thread * lq_count_pairs(n);
    for (size_t first = tiles.begin; first < tiles.end; first += GRAM_TILES)
        for (int g = 0, pair = 0; g < n; g++)
            for (int f = 0; f <= g; f++, pair++) {
                TC_UNROLL
                for (int part = 0; part < 2; part++)
                    add_gram_part(&total[pair], part, tile_of(job->a, f, first),
                                  tile_of(job->b, g, first),
                                  TC_MIN((size_t)GRAM_TILES, tiles.end - first),
                                  wanted_in_turn(job, 2 * pair + part, first + GRAM_TILES));
            }
}

void LQ_NAME(lq_cpu_gram)(const lq_queue *queue, const lq_multi_field *a, const lq_multi_field *b,
                          size_t n_slots, double *scratch, double sums[])
{
    (void)queue;
    (void)scratch;
    const int n_pairs = lq_count_pairs(a->n_fields);
    gram_task job = {a, b, TC_NEW(lane_matrix, tc_pool_size() * n_pairs)};
    tc_pool_for(n_slots / LQ_TILE, gram_tiles, &job);
    for (int i = 0; i < n_pairs * LQ_MATRIX_REALS; i++) {
        sums[i] = 0;
        for (int thread = 0; thread < tc_pool_size(); thread++)
            sums[i] += lane_sum(((const lane *)(job.sums + thread * n_pairs))[i]);
    }
    free(job.sums);
}
