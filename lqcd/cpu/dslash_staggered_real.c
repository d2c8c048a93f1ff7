/* The CPU's loop over the staggered operator, in each precision. While it works on a tile it
 * fetches what a later one needs, bit by bit, so that the memory never idles. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/kernel/dslash_staggered.h"

enum { AHEAD_BYTES = 96 * TC_SIMD_BYTES }; /* at least, in the stream of links */
enum { KIND_HOPS_MASK = (1 << LQ_KIND_HOPS) - 1 };

/* Fields in half precision are small enough to stay near without help. */
enum { FETCHES_NEIGHBOURS = LQ_PRECISION != LQ_HALF };

/* Of a tile: the long hops, and then the fat ones. */
typedef struct {
    unsigned live; /* a bit for each that does not read zeros */
    const real *neighbour[LQ_STAGGERED_HOPS];
    const real *soon[LQ_STAGGERED_HOPS]; /* a tile to fetch during each */
} hop_tiles;

/* Where the work on a tile stands. `local` and `shared` are constants. */
typedef struct {
    bool local;          /* the pass is not that of a face */
    bool shared;         /* several fields take turns on the tile's links; */
    int field, n_fields; /* this is one of them */
    size_t slot, next_slot;
    const staggered_terms *next_terms;
    const lq_dslash_job *next_job;
} tile_work;

/* Fetch bytes `first` to `first + count` of some links, as far as they lie within `end`. */
TC_INLINE void fetch_links(const char *links, int first, int count, int end)
{
    if (first < end)
        prefetch_once(links + first, TC_MIN(count, end - first));
}

/* The loop has no branch but its own. It fetches the links of a later tile: in the order of memory
 * in the local pass, where skipped hops must leave no gap; else those of the same hop. */
TC_INLINE void add_hops(row_sums *sum, const void *links, lq_link_format format, int kind,
                        const hop_tiles *tiles, tile_work work)
{
    const int tile_bytes = LQ_TILE * (int)lq_link_bytes(format),
              row_bytes = tile_bytes * LQ_ROWS / 3;
    const int step_bytes = row_bytes / LQ_KIND_HOPS;
    const int hop_stride = work.local ? step_bytes : tile_bytes / LQ_KIND_HOPS;
    const char *later = work.local
                            ? (const char *)links + work.slot * lq_link_bytes(format) +
                                  TC_CEIL_DIV(AHEAD_BYTES, tile_bytes) * tile_bytes +
                                  sum->first_row * row_bytes
                            : (const char *)link_column(links, format, work.next_slot, 0, 0) +
                                  sum->first_row * step_bytes;
    const unsigned live = tiles->live >> (kind * LQ_KIND_HOPS) & KIND_HOPS_MASK;
    if (work.shared)
        for (int byte = work.field * LQ_LINE_BYTES; byte < row_bytes;
             byte += work.n_fields * LQ_LINE_BYTES)
            prefetch_bytes(later + byte, LQ_LINE_BYTES);
    else if (work.local)
        for (unsigned left = ~live & KIND_HOPS_MASK; left; left &= left - 1)
            prefetch_once(later + __builtin_ctz(left) * hop_stride, step_bytes);

    for (unsigned left = live; left; left &= left - 1) {
        const int hop = __builtin_ctz(left);
        const real *neighbour = tiles->neighbour[kind * LQ_KIND_HOPS + hop];
        const real *link = pinned(link_column(links, format, work.slot, hop, 0));
        TC_UNROLL
        for (int k = 0; k < 3; k++) {
            enum { PIECE = LQ_ROWS * LQ_LINE_BYTES * (TC_SIMD_BYTES == 64 ? 2 : 1) };
            if (!work.shared)
                fetch_links(later + hop * hop_stride, k * PIECE, PIECE, step_bytes);
            if (FETCHES_NEIGHBOURS && work.local)
                prefetch(tiles->soon[kind * LQ_KIND_HOPS + hop] +
                             (3 * sum->first_row + k * LQ_ROWS) * LQ_ELEMENT_STRIDE,
                         LQ_ROWS * LQ_ELEMENT_WORDS);
            add_column(sum, link_column(link, format, 0, 0, k), format, k, neighbour);
        }
    }
}

TC_INLINE void do_rows(const staggered_terms *terms, bool compressed, const hop_tiles *tiles,
                       tile_work work)
{
    TC_UNROLL
    for (int row = 0; row < 3; row += LQ_ROWS) {
        row_sums sum;
        start_rows(&sum, row, 0, LQ_N_RHS);
        add_hops(&sum, terms->long_links, lq_long_format(LQ_PRECISION, compressed), 0, tiles, work);
        weight_long_hops(&sum, terms);
        add_hops(&sum, terms->fat_links, lq_fat_format(LQ_PRECISION, compressed), 1, tiles, work);
        finish_rows(&sum, terms, work.slot);
    }
}

/* Most neighbours are plain tiles of the field, and finding those takes no branch: turning an
 * entry's bits round gives the tile's number, or for any other entry a number that is too large. */
TC_INLINE void find_neighbours(const lq_view *in, size_t slot, hop_tiles *tiles,
                               spare_matrix spare[])
{
    unsigned others = 0;
    TC_UNROLL
    for (int hop = LQ_STAGGERED_HOPS - 1; hop >= 0; hop--) {
        const uint32_t entry = (uint32_t)view_entry(in, slot, LQ_STAGGERED_HOPS, hop);
        const uint32_t tile = entry / TC_LANES | entry << (32 - __builtin_ctz(TC_LANES));
        others += others + (tile >= in->n_slots / TC_LANES);
        tiles->neighbour[hop] = (const real *)in->field + matrix_offset((size_t)tile * LQ_TILE);
    }
    tiles->live = (1u << LQ_STAGGERED_HOPS) - 1;
    for (; others; others &= others - 1) {
        const int hop = __builtin_ctz(others);
        const int32_t entry = view_entry(in, slot, LQ_STAGGERED_HOPS, hop);
        if (reads_zeros(in, entry))
            tiles->live &= ~(1u << hop);
        else
            tiles->neighbour[hop] = fetch_tile(in, 1, entry, spare++);
    }
}

/* The next tile's neighbours and operands. Those along x are near already, so the operands take
 * their turns. */
TC_INLINE void want_next(tile_work work, hop_tiles *tiles)
{
    enum { FURTHEST_IN_TIME = LQ_KIND_HOPS - 2 };
    const lq_view *in = &work.next_job->pass.in;
    TC_UNROLL
    for (int hop = 0; hop < LQ_STAGGERED_HOPS; hop++) {
        const size_t there = tile_across(in, work.next_slot, LQ_STAGGERED_HOPS, hop);
        const real *tile = (const real *)in->field + LQ_MATRIX_WORDS * TC_MIN(there, in->n_slots);
        if (FETCHES_NEIGHBOURS)
            tiles->soon[hop] = tile;
        else if (hop == FURTHEST_IN_TIME)
            prefetch(tile, LQ_MATRIX_WORDS);
    }
    const axpby_terms *c = &work.next_terms->result;
    const real *const operands[] = {c->streaming ? NULL : c->out,
                                    c->x ? c->x : work.next_job->dots.a, c->y};
    TC_UNROLL
    for (int i = 0; i < 3; i++)
        if (!FETCHES_NEIGHBOURS)
            prefetch_tile(operands[i], work.next_slot / LQ_TILE);
        else if (operands[i])
            tiles->soon[i / 2 * LQ_KIND_HOPS + i % 2] = operands[i] + matrix_offset(work.next_slot);
}

TC_INLINE void do_compressed_or_not(const staggered_terms *terms, const lq_dslash_job *job,
                                    const hop_tiles *tiles, tile_work work)
{
    if (LQ_PRECISION != LQ_HALF && !work.shared && job->compressed)
        do_rows(terms, true, tiles, work);
    else
        do_rows(terms, false, tiles, work);
}

TC_INLINE void work_on_local_tile(const staggered_terms *terms, const lq_dslash_job *job,
                                  tile_work work)
{
    spare_matrix spare[LQ_STAGGERED_HOPS];
    hop_tiles tiles;
    find_neighbours(&job->pass.in, work.slot, &tiles, spare);
    want_next(work, &tiles);
    do_compressed_or_not(terms, job, &tiles, work);
}

static size_t next_position(const lq_pass *pass, size_t position)
{
    return TC_MIN(position + LQ_TILE, pass->n_slots - LQ_TILE);
}

static void __attribute__((noinline))
do_local_tile(const void *terms, const lq_dslash_job *job, size_t position)
{
    const size_t slot = slot_at(&job->pass, position);
    work_on_local_tile(
        terms, job,
        (tile_work){true, false, 0, 1, slot, next_position(&job->pass, position), terms, job});
}

static void __attribute__((noinline))
do_face_tile(const void *terms, const lq_dslash_job *job, size_t position)
{
    const lq_pass *pass = &job->pass;
    const tile_work work = {.slot = slot_at(pass, position),
                            .next_slot = slot_at(pass, next_position(pass, position))};
    spare_matrix spare[2];
    hop_tiles tiles;
    tiles.live = 0;
    for (int kind = 0; kind < 2; kind++) {
        const int32_t entry = view_entry(&pass->in, position, 2, kind);
        const int hop = kind * LQ_KIND_HOPS + pass->direction;
        if (reads_zeros(&pass->in, entry))
            continue;
        tiles.live |= 1u << hop;
        tiles.neighbour[hop] = fetch_tile(&pass->in, 1, entry, &spare[kind]);
    }
    prefetch_tile(job->result.out, work.next_slot / LQ_TILE);
    do_compressed_or_not(terms, job, &tiles, work);
}

static void dslash_staggered_tiles(void *context, tc_range tiles, int thread)
{
    const task *t = context;
    const lq_dslash_job *job = t->job;
    const staggered_terms terms = staggered_terms_of(job);
    for_dslash_tiles(t, tiles, thread, false, job->pass.number ? do_face_tile : do_local_tile,
                     &terms);
}

void LQ_NAME(lq_cpu_dslash_staggered)(const lq_queue *queue, const lq_dslash_job *job)
{
    tc_pool_for(job->pass.n_slots / LQ_TILE, dslash_staggered_tiles, &(task){queue, job});
}

#ifndef LQ_HALF_FIELDS
typedef struct {
    task first; /* with the first field's job */
    int n_fields;
    staggered_terms terms[LQ_MAX_BATCH];
} multi_terms;

/* A tile's links stay in the first cache from field to field. Each field fetches a share of the
 * next tile's. */
static void __attribute__((noinline))
do_tile_of_each(const void *context, const lq_dslash_job jobs[], size_t slot)
{
    const multi_terms *all = context;
    for (int f = 0; f < all->n_fields; f++) {
        const int next = f + 1 < all->n_fields ? f + 1 : 0;
        const size_t next_slot = next ? slot : next_position(&jobs->pass, slot);
        work_on_local_tile(&all->terms[f], &jobs[f],
                           (tile_work){true, true, f, all->n_fields, slot, next_slot,
                                       &all->terms[next], &jobs[next]});
    }
}

static void dslash_multi_tiles(void *context, tc_range tiles, int thread)
{
    const multi_terms *all = context;
    for_dslash_tiles(&all->first, tiles, thread, false, do_tile_of_each, all);
}

void LQ_NAME(lq_cpu_dslash_multi)(const lq_queue *queue, const lq_dslash_job jobs[], int n_fields)
{
    if (n_fields == 1) {
        LQ_NAME(lq_cpu_dslash_staggered)(queue, jobs);
        return;
    }
    multi_terms all = {{queue, jobs}, .n_fields = n_fields};
    for (int f = 0; f < n_fields; f++)
        all.terms[f] = staggered_terms_of(&jobs[f]);
    tc_pool_for(jobs->pass.n_slots / LQ_TILE, dslash_multi_tiles, &all);
}
#endif
