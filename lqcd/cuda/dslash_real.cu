/* The CUDA kernels of the staggered and Wilson operators, in each precision. */
#include "common/gpu/tuning.h"
#include "lqcd/cuda/threads.cuh"
#include "lqcd/kernel/dslash_staggered.h"
#include "lqcd/kernel/dslash_wilson.h"

/* Larger blocks share more neighbours in the first cache; smaller ones fill a multiprocessor
 * better. */
enum { N_SHAPES = 3, MAX_TILES = 4, MAX_WARPS = 8 };
static const int STAGGERED_WARPS[N_SHAPES] = {4, 2, MAX_WARPS},
                 WILSON_TILES[N_SHAPES] = {2, 1, MAX_TILES};

/* What a kernel needs beyond the arithmetic's terms. */
struct dslash_pass {
    lq_pass pass;
    lq_dot_fields dots;
    warp_sums sums;
    step_gate gate;
};

/* launch(shape, pass) queues a job. One that overwrites an operand cannot be tried out, and that
 * includes every face. */
template <typename lambda>
static void launch_tuned(const lq_queue *queue, const lq_dslash_job *job, const char *name,
                         lambda launch)
{
    const lq_axpby_job *c = &job->result;
    const bool repeatable = job->pass.in.field && c->out != c->x.data && c->out != c->y.data;
    const size_t key =
        job->pass.n_slots + 2 * LQ_PRECISION + job->compressed; /* tiles leave these bits free */
    const auto trial = [&](int shape) { launch(shape, dslash_pass{job->pass, {}, {}, {}}); };
    launch(repeatable ? tc_tune(name, key, N_SHAPES, queue->stream, trial) : 0,
           dslash_pass{job->pass, job->dots, warp_sums_of(queue), gate_of(queue, false)});
}

/* All threads of a warp call this; those that are `counted` add their slot's products. */
template <bool wilson>
static __device__ __forceinline__ void take_dots(const dslash_pass &p, const real *out, size_t tile,
                                                 size_t slot, int rhs, bool counted)
{
    lane_complex sum[LQ_FUSED_DOTS] = {};
    if (counted)
        add_fused_dots(sum, out, &p.dots, wilson, slot, rhs);
    TC_UNROLL
    for (int pair = 0; pair < LQ_FUSED_DOTS; pair++) {
        if (wilson || pair != LQ_C_OUT)
            add_warp_sum(p.sums, pair, rhs, 0, tile, sum[pair].re);
        if (wilson && pair != LQ_OUT_OUT && pair != LQ_A_A)
            add_warp_sum(p.sums, pair, rhs, 1, tile, sum[pair].im);
    }
}

/* The hops of one kind. A face has one, and two of its three layers lack the fat one. */
template <bool face>
static __device__ __forceinline__ void add_hops(row_sums *sum, const void *links,
                                                lq_link_format format, const lq_pass &pass,
                                                size_t slot, const int32_t entry[])
{
    if (face && entry[0] >= (int32_t)pass.in.n_slots)
        return;
    TC_UNROLL
    for (int i = 0; i < (face ? 1 : LQ_KIND_HOPS); i++) {
        const real *neighbour = matrix_at(&pass.in, 1, entry[i]);
        TC_UNROLL
        for (int k = 0; k < 3; k++)
            add_column(sum, link_column(links, format, slot, face ? pass.direction : i, k), format,
                       k, neighbour);
    }
}

template <bool compressed, int n_rhs, bool face>
static __device__ __forceinline__ void add_site(const staggered_terms &terms, const lq_pass &pass,
                                                size_t position, size_t slot, int first_rhs)
{
    constexpr int n_hops = face ? 2 : LQ_STAGGERED_HOPS;
    int32_t entry[n_hops];
    TC_UNROLL
    for (int i = 0; i < n_hops; i++)
        entry[i] = view_entry(&pass.in, position, n_hops, i);
    row_sums sum;
    start_rows(&sum, 0, first_rhs, n_rhs);
    add_hops<face>(&sum, terms.long_links, lq_long_format(LQ_PRECISION, compressed), pass, slot,
                   entry);
    weight_long_hops(&sum, &terms);
    add_hops<face>(&sum, terms.fat_links, lq_fat_format(LQ_PRECISION, compressed), pass, slot,
                   entry + n_hops / 2);
    finish_rows(&sum, &terms, slot);
}

/* A warp takes `n_rhs` right-hand sides of a tile. In double, only the plain kernel for many slots
 * fits 128 registers. */
template <bool compressed, int n_rhs, bool face>
static __global__ void __launch_bounds__(MAX_WARPS *TC_WARP,
                                         TC_REAL_BITS == 64 && (compressed || n_rhs == 1) ? 1 : 2)
    dslash_staggered_kernel(const __grid_constant__ staggered_terms terms,
                            const __grid_constant__ dslash_pass p)
{
    constexpr int n_parts = LQ_N_RHS / n_rhs;
    const unsigned warp = (unsigned)thread_warp(), tile = warp / n_parts;
    const int first_rhs = (int)(warp % n_parts);
    if ((size_t)tile * LQ_TILE >= p.pass.n_slots || is_shut(p.gate))
        return;
    const size_t position = thread_slot(tile);
    const bool present = !face || position < p.pass.n_slots;
    const size_t slot = face && present ? slot_at(&p.pass, position) : position;
    if (present)
        add_site<compressed, n_rhs, face>(terms, p.pass, position, slot, first_rhs);
    if (!p.dots.a)
        return;
    const bool counted = present && is_last_pass(&p.pass, slot);
    TC_UNROLL
    for (int i = 0; i < n_rhs; i++)
        take_dots<false>(p, terms.result.out, tile, slot, first_rhs + i, counted);
}

template <int n_rhs, bool face>
static void launch_staggered(const lq_queue *queue, const lq_dslash_job *job)
{
    constexpr bool has_choice = LQ_PRECISION != LQ_HALF;
    const auto kernel = job->compressed ? dslash_staggered_kernel<has_choice, n_rhs, face>
                                        : dslash_staggered_kernel<false, n_rhs, face>;
    const size_t n_warps = LQ_N_RHS / n_rhs * TC_CEIL_DIV(job->pass.n_slots, LQ_TILE);
    launch_tuned(queue, job, "staggered", [&](int shape, const dslash_pass &pass) {
        const int warps = STAGGERED_WARPS[shape];
        TC_LAUNCH(kernel, tc_blocks_for(n_warps, warps), warps * TC_WARP, 0, queue->stream,
                  staggered_terms_of(job), pass);
    });
}

void LQ_NAME(lq_cuda_dslash_staggered)(const lq_queue *queue, const lq_dslash_job *job)
{
    if (job->pass.number)
        launch_staggered<1, true>(queue, job);
    else if (job->pass.n_slots <= queue->few_slots && !job->as_large)
        launch_staggered<1, false>(queue, job);
    else
        launch_staggered<LQ_N_RHS, false>(queue, job);
}

#ifndef LQ_HALF_FIELDS
struct LQ_NAME(multi_terms) {
    staggered_terms terms[LQ_MAX_BATCH];
    lq_pass pass[LQ_MAX_BATCH];
};

/* A block takes a tile, and a warp one field. They read the same links at about the same time, so
 * the caches serve all but the first. */
static __global__ void __launch_bounds__(LQ_MAX_BATCH *TC_WARP, 2)
    dslash_multi_kernel(const __grid_constant__ LQ_NAME(multi_terms) all)
{
    const staggered_terms &terms = all.terms[threadIdx.x / TC_WARP];
    const lq_pass &pass = all.pass[threadIdx.x / TC_WARP];
    add_site<false, LQ_N_RHS, false>(terms, pass, thread_slot(blockIdx.x), thread_slot(blockIdx.x),
                                     0);
}

void LQ_NAME(lq_cuda_dslash_multi)(const lq_queue *queue, const lq_dslash_job jobs[], int n_fields)
{
    LQ_NAME(multi_terms) all = {};
    for (int f = 0; f < n_fields; f++) {
        all.terms[f] = staggered_terms_of(&jobs[f]);
        all.pass[f] = jobs[f].pass;
    }
    TC_LAUNCH(dslash_multi_kernel, (unsigned)(jobs->pass.n_slots / LQ_TILE), n_fields * TC_WARP, 0,
              queue->stream, all);
}
#endif

/* Add half a hop of the right-hand side at v; hop 0 starts the sum. */
static __device__ __forceinline__ void add_half_hop(lane_complex sum[LQ_SPINOR], int hop, int spin,
                                                    const lane_matrix *u, const real *v)
{
    const lane_complex zero = complex_of(lane_zero(), lane_zero());
    lane_complex z[3];
    multiply_projected(z, u, v, hop, spin, false);
    TC_UNROLL
    for (int row = 0; row < 3; row++) {
        lane_complex *own = &sum[3 * spin + row],
                     *other = &sum[3 * gamma_partner(hop / 2, spin) + row];
        *own = hop ? add_turned(*own, 0, z[row]) : z[row];
        *other = add_turned(hop ? *other : zero, 4 - hop_turns(hop, spin), z[row]);
    }
}

/* A warp takes one right-hand side of a tile. */
template <bool face>
static __global__ void __launch_bounds__(MAX_TILES *LQ_SHARED_BLOCK,
                                         LQ_PRECISION == LQ_HALF ? 2 : 1)
    dslash_wilson_kernel(const __grid_constant__ wilson_terms terms,
                         const __grid_constant__ dslash_pass p)
{
    const unsigned tile = (unsigned)thread_warp() / LQ_PARTS;
    if ((size_t)tile * LQ_TILE >= p.pass.n_slots || is_shut(p.gate))
        return;
    const size_t position = thread_slot(tile);
    const bool present = !face || position < p.pass.n_slots;
    const size_t slot = face && present ? slot_at(&p.pass, position) : position;
    const int rhs = thread_part();
    const lq_view *in = &p.pass.in;
    lane_complex sum[LQ_SPINOR] = {};
    if (face && present) {
        const lane_matrix u = load_wilson_link(&terms, slot, p.pass.direction);
        face_hop(sum, p.pass.direction, &u,
                 matrix_at(in, 2, view_entry(in, position, 1, 0)) + rhs * LQ_ELEMENT_STRIDE);
    } else if (!face && in->field) {
        TC_UNROLL
        for (int hop = 0; hop < LQ_KIND_HOPS; hop++) {
            const lane_matrix u = load_wilson_link(&terms, slot, hop);
            const real *v = matrix_at(in, LQ_SPINS, view_entry(in, slot, LQ_KIND_HOPS, hop)) +
                            rhs * LQ_ELEMENT_STRIDE;
            add_half_hop(sum, hop, 0, &u, v);
            add_half_hop(sum, hop, 1, &u, v);
        }
    }
    TC_UNROLL
    for (int block = 0; block < 2; block++)
        if (present)
            finish_wilson_block(&terms, slot, rhs, block, &sum[LQ_CHIRAL * block]);
    if (p.dots.a)
        take_dots<true>(p, terms.result.out, tile, slot, rhs,
                        present && is_last_pass(&p.pass, slot));
}

void LQ_NAME(lq_cuda_dslash_wilson)(const lq_queue *queue, const lq_dslash_job *job)
{
    const auto kernel = job->pass.number ? dslash_wilson_kernel<true> : dslash_wilson_kernel<false>;
    launch_tuned(queue, job, "wilson", [&](int shape, const dslash_pass &pass) {
        const int tiles = WILSON_TILES[shape];
        TC_LAUNCH(kernel, tc_blocks_for(job->pass.n_slots, tiles * LQ_TILE),
                  tiles * LQ_SHARED_BLOCK, 0, queue->stream, wilson_terms_of(job), pass);
    });
}
