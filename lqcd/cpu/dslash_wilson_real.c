/* The CPU's loop over the Wilson operator, in each precision. */
#include "lqcd/cpu/vectors.h"
#include "lqcd/kernel/dslash_wilson.h"

/* Stretches of 72 reals a slot that a later tile will need. They are fetched side by side, a real
 * of each at every step of the arithmetic, since a burst from memory would stall the core. */
enum { MAX_STRETCHES = 10, HOP_STEPS = 2 * LQ_N_RHS * LQ_KIND_HOPS, BLOCK_STEPS = 4 };
typedef struct {
    const real *start[MAX_STRETCHES];
    int count;
    const real *once[3]; /* the clover term, and the two halves of the links */
} stretches;

TC_INLINE void want(stretches *soon, const void *field, size_t offset)
{
    if (field)
        soon->start[soon->count++] = (const real *)field + offset;
}

TC_INLINE void fetch_steps(const stretches *soon, int first, int n_steps)
{
    const int offset = first / 2 * LQ_ELEMENT_STRIDE, n_vectors = n_steps / 2 * LQ_ELEMENT_WORDS;
    TC_UNROLL
    for (size_t i = 0; i < TC_COUNT(soon->once); i++)
        prefetch_once(soon->once[i] + offset, n_vectors * (int)sizeof(lane));
    LQ_HOP_LOOP
    for (int i = 0; i < soon->count; i++)
        prefetch(soon->start[i] + offset, n_vectors);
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
    const lq_view *in = &job->pass.in;
    const lq_axpby_job *c = &job->result;
    const size_t site = matrix_offset(LQ_SPINS * slot);
    soon->count = 0;
    soon->once[0] = soon->once[1] = soon->once[2] =
        (const real *)(job->clover ? job->clover : c->out) + site;
    want(soon, c->x.data, site);
    want(soon, c->y.data, site);
    want(soon, job->streaming || c->out == c->y.data ? NULL : c->out, site);
    want(soon, job->dots.b, site);
    want(soon, job->dots.c, site);
    if (job->pass.number || slot >= in->n_slots)
        return;
    for (size_t half = 0; half < 2; half++)
        soon->once[1 + half] =
            (const real *)job->fat_links + (2 * slot + half * LQ_TILE) * LQ_SPINS * LQ_MATRIX_WORDS;
    prefetch_bytes(in->table + (slot / LQ_TILE + 4) * LQ_KIND_HOPS, 1);
    static const int new_hops[] = {2, 4, 5, 6, 7}; /* +y, and along z and t */
    for (size_t i = 0; i < TC_COUNT(new_hops); i++)
        want(soon, in->field, matrix_offset(LQ_SPINS * slot_to_fetch(in, slot, new_hops[i])));
}

/* A tile's links as reals, and its neighbours. */
typedef struct {
    lane_matrix link[LQ_KIND_HOPS];
    const real *neighbour[LQ_KIND_HOPS];
} hop_operands;

TC_INLINE void load_operands(hop_operands *of, const wilson_terms *terms, const lq_view *in,
                             size_t slot, spare_matrix spare[])
{
    LQ_HOP_LOOP
    for (int hop = 0; hop < LQ_KIND_HOPS; hop++) {
        of->link[hop] = load_wilson_link(terms, slot, hop);
        of->neighbour[hop] =
            fetch_tile(in, LQ_SPINS, view_entry(in, slot, LQ_KIND_HOPS, hop), spare);
        spare += of->neighbour[hop] == (const real *)spare ? LQ_SPINS : 0;
    }
}

/* Bring one component of a spinor from the second cache to the first. */
TC_INLINE void draw_near(const real *spinor, int i)
{
    TC_UNROLL
    for (int byte = 0; byte < LQ_ELEMENT_WORDS * TC_SIMD_BYTES; byte += LQ_LINE_BYTES)
        __builtin_prefetch((const char *)(spinor + spinor_offset(i)) + byte);
}

/* A burst of stores would hold up the multiply-adds, so these stay where they are written. */
TC_INLINE void store_now(volatile lane_complex *to, lane_complex z)
{
    to->re = z.re;
    to->im = z.im;
}

TC_INLINE lane_complex load_now(const volatile lane_complex *from)
{
    return complex_of(from->re, from->im);
}

/* Add colour k of one projected spin. The twelve sums may leave only four registers, so each real
 * of the link is used as it is loaded. */
TC_INLINE void add_colour(lane_complex sum[3], bool first, const volatile lane_matrix *link, int k,
                          lane_complex half)
{
    const lane re = in_register(half.re), im = in_register(half.im);
    TC_UNROLL
    for (int row = 0; row < 3; row++) {
        const lane u = link->e[3 * row + k].re;
        sum[row].re = first ? in_register(u * re) : accumulate(sum[row].re, false, u, re);
        sum[row].im = first ? in_register(u * im) : accumulate(sum[row].im, false, u, im);
    }
    TC_UNROLL
    for (int row = 0; row < 3; row++) {
        const lane u = link->e[3 * row + k].im;
        sum[row].re = accumulate(sum[row].re, true, u, im);
        sum[row].im = accumulate(sum[row].im, false, u, re);
    }
}

/* Spin 0 or 1 gains the sum of the two hops along an axis, and its partner their difference. */
typedef struct {
    lane_complex forward[3], backward[3];
} axis_sums;

/* An even axis starts the sums. Meanwhile it draws near what the next call reads. */
TC_INLINE void add_axis(axis_sums *sums, const hop_operands *of, int mu, int spin, int rhs)
{
    const int next_spin = (spin + mu) % 2, next_mu = mu % 2 ? (mu - 1 + 2 * spin) % 4 : mu + 1;
    const int next_rhs = rhs + (mu == 3 && spin == 1);
    TC_UNROLL
    for (int i = 0; i < 6; i++) {
        const int k = i / 2, back = i % 2, hop = 2 * mu + back;
        const real *v = pinned(of->neighbour[hop] + rhs * LQ_ELEMENT_STRIDE);
        const real *next = of->neighbour[2 * next_mu + back] + next_rhs * LQ_ELEMENT_STRIDE;
        draw_near(next, 3 * next_spin + k);
        draw_near(next, 3 * gamma_partner(next_mu, next_spin) + k);
        add_colour(back ? sums->backward : sums->forward, mu % 2 == 0 && k == 0, &of->link[hop], k,
                   projected(v, hop, spin, k));
    }
}

/* A spin has one partner along x and y, and the other along z and t. On some cores a store takes
 * the turn of a multiply-add, so the sums stay in the registers through both axes. */
TC_INLINE void add_two_axes(lane_complex sum[LQ_SPINOR], const hop_operands *of, int mu, int spin,
                            int rhs)
{
    lane_complex *own = &sum[3 * spin], *partner = &sum[3 * gamma_partner(mu, spin)];
    lane_complex first_difference[3];
    axis_sums sums;
    add_axis(&sums, of, mu, spin, rhs);
    TC_UNROLL
    for (int row = 0; row < 3; row++)
        store_now(&first_difference[row], add_turned(sums.forward[row], 2, sums.backward[row]));
    add_axis(&sums, of, mu + 1, spin, rhs);
    TC_UNROLL
    for (int row = 0; row < 3; row++) {
        const lane_complex both = add_turned(sums.forward[row], 0, sums.backward[row]);
        const lane_complex difference = add_turned(sums.forward[row], 2, sums.backward[row]);
        store_now(&own[row], mu ? add_turned(both, 0, load_now(&own[row])) : both);
        const lane_complex first = load_now(&first_difference[row]);
        const lane_complex second =
            turned(4 - hop_turns(2 * mu + 2, spin), add_turned(difference, 2, first));
        const lane_complex gain = add_turned(second, 4 - hop_turns(2 * mu, spin), first);
        store_now(&partner[row], mu ? add_turned(gain, 0, load_now(&partner[row])) : gain);
    }
}

static void __attribute__((noinline))
add_hops_of(int rhs, lane_complex sum[LQ_SPINOR], const hop_operands *of, const stretches *soon)
{
    TC_UNROLL
    for (int i = 0; i < 4; i++) {
        fetch_steps(soon, 4 * (4 * rhs + i), 4);
        add_two_axes(sum, of, i / 2 * 2, i % 2, rhs);
    }
}

TC_INLINE void add_wilson_hops(lane_complex sum[LQ_N_RHS][LQ_SPINOR], const wilson_terms *terms,
                               const lq_view *in, size_t slot, const stretches *soon)
{
    spare_matrix spare[LQ_KIND_HOPS * LQ_SPINS];
    hop_operands of;
    load_operands(&of, terms, in, slot, spare);
    LQ_HOP_LOOP
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
        add_hops_of(rhs, sum[rhs], &of, soon);
}

static void add_face_hop(lane_complex sum[LQ_N_RHS][LQ_SPINOR], const wilson_terms *terms,
                         const lq_pass *pass, size_t position)
{
    spare_matrix spare[2];
    const real *v = fetch_tile(&pass->in, 2, view_entry(&pass->in, position, 1, 0), spare);
    const lane_matrix u = load_wilson_link(terms, slot_at(pass, position), pass->direction);
    LQ_HOP_LOOP
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
        face_hop(sum[rhs], pass->direction, &u, v + rhs * LQ_ELEMENT_STRIDE);
}

static void do_tile(const void *context, const lq_dslash_job *job, size_t position)
{
    const wilson_terms *terms = context;
    const lq_pass *pass = &job->pass;
    const size_t slot = slot_at(pass, position);
    lane_complex sum[LQ_N_RHS][LQ_SPINOR];
    stretches soon;
    list_new_data(&soon, job, slot + LQ_SINGLE_TILE);
    if (pass->number == 0 && pass->in.field) {
        add_wilson_hops(sum, terms, &pass->in, slot, &soon);
    } else {
        fetch_steps(&soon, 0, HOP_STEPS);
        if (pass->number)
            add_face_hop(sum, terms, pass, position);
        else
            memset(sum, 0, sizeof sum);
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
    const wilson_terms terms = wilson_terms_of(t->job);
    for_dslash_tiles(t, tiles, thread, true, do_tile, &terms);
}

void LQ_NAME(lq_cpu_dslash_wilson)(const lq_queue *queue, const lq_dslash_job *job)
{
    tc_pool_for(job->pass.n_slots / LQ_TILE, dslash_wilson_tiles, &(task){queue, job});
}
