/* vectors.h: what the CPU's kernels share. A tile is one SIMD vector of sites, and a thread takes
 * a range of tiles. */
#ifndef LQ_CPU_VECTORS_H
#define LQ_CPU_VECTORS_H

#include "common/parallel/pool.h"
#include "lqcd/kernel/blas.h"

extern const lq_real_kernels lq_cpu_real_f16, lq_cpu_real_f32, lq_cpu_real_f64;

/* A thread's sums fill cache lines of their own. */
enum { LQ_THREAD_DOTS = 8 * LQ_MAX_TERMS };

/* So many tiles are summed in the working precision. */
enum { LQ_STRETCH = 16 };

/* What a thread's loop over tiles is given. */
typedef struct {
    const lq_queue *queue;
    const void *job;
} task;

/* Entries of lq_cpu_real from the other files of each precision. */
void LQ_NAME(lq_cpu_dslash_staggered)(const lq_queue *queue, const lq_dslash_job *job);
void LQ_NAME(lq_cpu_dslash_wilson)(const lq_queue *queue, const lq_dslash_job *job);
void LQ_NAME(lq_cpu_dslash_multi)(const lq_queue *queue, const lq_dslash_job jobs[], int n_fields);
void LQ_NAME(lq_cpu_multiply)(const lq_queue *queue, int count, const lq_multi_product list[],
                              size_t n_slots);
void LQ_NAME(lq_cpu_gram)(const lq_queue *queue, const lq_multi_field *a, const lq_multi_field *b,
                          size_t n_slots, double *scratch, double sums[]);

/* A vector of words has a part for each lane, or two if its halves are split; see half.h. */
#if LQ_SPLIT_HALVES && defined(LQ_HALF_FIELDS)
typedef int16_t parts __attribute__((vector_size(TC_SIMD_BYTES)));
enum { N_PARTS = 2 * TC_LANES };
#define PART(number) ((int16_t)(number))

/* x for each part of its lane; `step` is added for the second. */
TC_INLINE parts for_parts(lane_mask x, int step)
{
    typedef int16_t half_of_parts __attribute__((vector_size(TC_SIMD_BYTES / 2)));
    const half_of_parts first = __builtin_convertvector(x, half_of_parts);
    return (union {
               half_of_parts halves[2];
               parts whole;
           }){{first, first + (int16_t)step}}
        .whole;
}
#else
typedef lane_mask parts;
enum { N_PARTS = TC_LANES };
#define PART(number) (number)

TC_INLINE parts for_parts(lane_mask x, int step)
{
    (void)step;
    return x;
}
#endif

/* With AVX2 each half of a vector is one part of all its lanes, and bytes move within it. */
#if LQ_SPLIT_HALVES && defined(LQ_HALF_FIELDS) && TC_SIMD_BYTES == 32
#define LQ_SHUFFLES_BYTES
#endif

/* What shuffled() takes, so that part l of its result is part from[l] of x. */
TC_INLINE parts shuffle_for(parts from)
{
#ifdef LQ_SHUFFLES_BYTES
    return (from & (TC_LANES - 1)) * 0x202 + 0x100;
#else
    return from;
#endif
}

TC_INLINE lane shuffled(lane x, parts from)
{
#ifdef LQ_SHUFFLES_BYTES
    return (lane)_mm256_shuffle_epi8((__m256i)x, (__m256i)from);
#elif defined(__clang__)
    parts result = from;
    for (int l = 0; l < N_PARTS; l++)
        result[l] = ((parts)x)[from[l]];
    return (lane)result;
#else
    return (lane)__builtin_shuffle((parts)x, from);
#endif
}

TC_INLINE parts part_numbers(void)
{
    parts numbers;
    TC_UNROLL
    for (int l = 0; l < N_PARTS; l++)
        numbers[l] = PART(l);
    return numbers;
}

/* The first matrix of a slot of the field or its halo. */
TC_INLINE const real *view_matrix(const lq_view *view, size_t n_matrices, size_t slot)
{
    if (slot < view->n_slots)
        return (const real *)view->field + first_matrix_offset(slot, n_matrices);
    return (const real *)view->halo + first_matrix_offset(slot - view->n_slots, n_matrices);
}

/* One shuffle for each tile that the slots lie in. Across a cut between ranks there are two.
 * A table's lists of slots lie in the order of their use, so a later one says what to prefetch. */
static void __attribute__((noinline))
gather_tile(const lq_view *view, size_t n_matrices, const int32_t slots[], real *to)
{
    lane_mask all_slots;
    for (int l = 0; l < TC_LANES; l++)
        all_slots[l] = slots[l];
    const lane_mask tiles = all_slots & -TC_LANES;
    const parts places = shuffle_for(for_parts(all_slots - tiles, TC_LANES));
    for (size_t start = 0; start < n_matrices * LQ_MATRIX_STRIDE; start += LQ_MATRIX_STRIDE) {
        for (int l = 0; l < TC_LANES; l += TC_LANES - 1) {
            const int32_t soon = slots[LQ_SPARE_LISTS * TC_LANES + l] & -TC_LANES;
            prefetch(view_matrix(view, n_matrices, (size_t)soon) + start, LQ_MATRIX_WORDS);
        }
        lane x[LQ_MATRIX_WORDS] = {0};
        for (unsigned pending = (1u << TC_LANES) - 1; pending;) {
            const int32_t tile = slots[__builtin_ctz(pending)] & -TC_LANES;
            const real *from = view_matrix(view, n_matrices, (size_t)tile) + start;
            const lane_mask there = tiles == tile, kept = (lane_mask)for_parts(there, 0);
            TC_UNROLL
            for (int i = 0; i < LQ_MATRIX_WORDS; i++)
                x[i] = lane_select(kept, shuffled(lane_load(from + i * LQ_TILE), places), x[i]);
            pending &= ~lane_mask_bits(there);
        }
        TC_UNROLL
        for (int i = 0; i < LQ_MATRIX_WORDS; i++)
            lane_store(to + start + i * LQ_TILE, x[i]);
    }
}

/* Memory for one matrix of a tile, such that an array of them is spaced like a field of several
 * matrices per slot. */
typedef lane spare_matrix[LQ_MATRIX_STRIDE / LQ_TILE];

/* The tile that a table's entry names: where it lies, or with its lanes put in order in `spare`. */
TC_INLINE const real *fetch_tile(const lq_view *view, size_t n_matrices, int32_t entry,
                                 spare_matrix spare[])
{
    if (entry < 0) {
        gather_tile(view, n_matrices, view->scattered + ~entry, (real *)spare);
        return (const real *)spare;
    }
    const int flip = entry & (TC_LANES - 1);
    const real *tile = view_matrix(view, n_matrices, (size_t)(entry ^ flip));
    if (flip == 0)
        return tile;
    const parts from = shuffle_for(LQ_ACROSS(PART(flip), part_numbers(), PART(view->quarters)));
    for (size_t d = 0; d < n_matrices; d++) {
        TC_UNROLL
        for (int i = 0; i < LQ_MATRIX_WORDS; i++)
            spare[d][i] = shuffled(lane_load(tile + d * LQ_MATRIX_STRIDE + i * LQ_TILE), from);
    }
    return (const real *)spare;
}

/* Whether all lanes of an entry of a dslash's table read zeros. */
TC_INLINE bool reads_zeros(const lq_view *view, int32_t entry)
{
    return entry >= (int32_t)view->n_slots + view->n_received;
}

/* The first slot of the tile across a hop. From in->n_slots on, it is not a plain tile. */
TC_INLINE size_t tile_across(const lq_view *in, size_t position, int n_hops, int hop)
{
    return (size_t)(view_entry(in, position, n_hops, hop) & -TC_LANES);
}

/* Fetch what is read only once, such as links, so that it does not push the fields out of the
 * caches.
 */
TC_INLINE void prefetch_once(const void *from, int bytes)
{
    TC_UNROLL
    for (int byte = 0; byte < bytes; byte += LQ_LINE_BYTES)
        __builtin_prefetch((const char *)from + byte, 0, 0);
}

/* A tile of a field, which may be NULL; one past its end does no harm. */
TC_INLINE void prefetch_tile(const void *field, size_t tile)
{
    if (field)
        prefetch((const real *)field + matrix_offset(tile * LQ_TILE), LQ_MATRIX_WORDS);
}

/* Let MPI move a halo along now and then. */
TC_INLINE void keep_moving(const lq_dslash_job *job, size_t tile, int thread)
{
    enum { PROGRESS_TILES = 64 };
    if (thread == 0 && job->under_way && tile % PROGRESS_TILES == 0)
        tc_exchange_progress(job->under_way);
}

TC_INLINE void add_to_dot(const lq_queue *queue, int thread, int pair, int rhs, lane_complex sum)
{
    double *total = queue->partial_dots + thread * LQ_THREAD_DOTS + pair * LQ_DOT_REALS + 2 * rhs;
    total[0] += LQ_DOT_UNIT * lane_sum(sum.re);
    total[1] += LQ_DOT_UNIT * lane_sum(sum.im);
}

/* A thread's loop over the tiles of a pass of a dslash. `do_tile` does the one at a position. */
TC_INLINE void for_dslash_tiles(const task *t, tc_range tiles, int thread, bool wilson,
                                void (*do_tile)(const void *, const lq_dslash_job *, size_t),
                                const void *terms)
{
    const lq_dslash_job *job = t->job;
    for (size_t first = tiles.begin; first < tiles.end; first += LQ_STRETCH) {
        lane_complex sum[LQ_N_RHS][LQ_FUSED_DOTS] = {0};
        for (size_t tile = first; tile < TC_MIN(first + LQ_STRETCH, tiles.end); tile++) {
            keep_moving(job, tile, thread);
            do_tile(terms, job, tile * LQ_TILE);
            const size_t slot = slot_at(&job->pass, tile * LQ_TILE);
            if (!job->dots.a || !is_last_pass(&job->pass, slot))
                continue;
            LQ_HOP_LOOP
            for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
                add_fused_dots(sum[rhs], job->result.out, &job->dots, wilson, slot, rhs);
        }
        for (int i = 0; i < LQ_N_RHS * LQ_FUSED_DOTS && job->dots.a; i++)
            add_to_dot(t->queue, thread, i % LQ_FUSED_DOTS, i / LQ_FUSED_DOTS,
                       sum[i / LQ_FUSED_DOTS][i % LQ_FUSED_DOTS]);
    }
#if TC_SIMD_X86
    _mm_sfence(); /* after streaming stores */
#endif
}

#endif
