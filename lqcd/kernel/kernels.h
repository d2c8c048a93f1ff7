/* kernels.h: what cpu/ and cuda/ each provide to the optimised back end: memory, and loops over
 * slots. The arithmetic inside the loops is common to both, in kernel/.
 *
 * A field has a matrix of 18 reals per slot. It is stored in tiles of consecutive slots: first the
 * tile's first reals, then its second reals, and so on. A Wilson field has n_matrices = 4 per slot,
 * one for each spin: a tile of single precision of the first, then of the second, and so on. A BLAS
 * kernel sees it as a field of one matrix per slot, with more slots. */
#ifndef LQ_KERNELS_H
#define LQ_KERNELS_H

#include "common/parallel/exchange.h"
#include "common/parallel/split.h"
#include "lqcd/backend/operands.h"

TC_BEGIN_DECLARATIONS

enum { LQ_MATRIX_REALS = 18 };

/* The hops of D: the long ones, then the fat ones; of each kind +x, -x, +y, ..., -t. */
enum { LQ_KIND_HOPS = 8, LQ_STAGGERED_HOPS = 2 * LQ_KIND_HOPS };

/* Where the first of an index's `n_items` lies in a tiled array; the others follow `tile` apart. */
TC_INLINE size_t lq_tiled(size_t index, size_t n_items, size_t tile)
{
    return index / tile * tile * n_items + index % tile;
}

/* The links of one kind are a tiled array with 72 complex elements per slot. A compressed element
 * is one 32-bit word: the imaginary part in its upper half and the real part below, in fixed point,
 * after division by a bound of all elements. */
enum { LQ_KIND_ELEMENTS = LQ_KIND_HOPS * 9 };

typedef struct {
    void *of[LQ_N_PRECISIONS], *compressed; /* NULL where there are none */
    double bound;
} lq_link_copies;

/* A field as seen across hops. A slot number from n_slots on lies in the halo, which is tiled like
 * a field. The table is tiled too, and has an entry per hop for each vector of lanes. Lane l reads
 * slot LQ_ACROSS(entry, l, quarters), or if the entry is negative, slot scattered[~entry + l].
 * Spare lists of slot 0 follow the last one, so that a kernel may look ahead. */
enum { LQ_SPARE_LISTS = 2 };

typedef struct {
    const void *field, *halo;
    size_t n_slots;
    const int32_t *table, *scattered;
    unsigned n_matrices, halo_matrices; /* the halo may hold a second field */
    int quarters;
} lq_view;

/* `quarters` has the bits of a lane's number that stand for quarter-box shifts; see site_order.h.
 */
#define LQ_ACROSS(entry, l, quarters) ((entry) ^ (l) ^ ((entry) & (l) & (quarters)) >> 2)

/* out = x + y */
typedef struct {
    void *out;
    lq_term x, y;
    lq_sum sum;
} lq_axpby_job;

/* Staggered: out = (weight D in + x + y) / (stiffness + absorption cuts), if there are `cuts`.
 * Wilson:    out = clover (weight H in + x) + y, with H's links in fat_links; no sum is taken.
 *            in.field and `clover` may be NULL. The inner products of `pairs`, if given, are taken
 *            while the new `out` is in the cache. */
typedef struct {
    lq_axpby_job result;
    lq_view in;
    double weight[LQ_N_RHS];
    const void *fat_links, *long_links;
    lq_compression compression;
    double fat_bound;
    double naik; /* the weight of the long links */
    const void *clover;
    const lq_dot_list *pairs;
    bool streaming;      /* `out` is not read, and will have left the caches before it is */
    bool as_large;       /* a GPU takes the kernel for many slots, however few there are */
    const int32_t *cuts; /* a number per slot */
    double stiffness, absorption;
    tc_exchange *under_way; /* a halo exchange to keep moving, or NULL */
} lq_dslash_job;

/* out = keep base + weight left middle right^dagger, or with left^dagger and right if `backward`.
 * All are double, `middle` is seen across one hop, and base, left and right may be NULL. */
typedef struct {
    void *out;
    const void *base, *left, *right;
    lq_view middle;
    double keep, weight;
    bool backward;
} lq_transport_job;

/* Store a double field, or its adjoint, as the links of one hop. `signs` has a word per slot, whose
 * bit `hop` asks for a factor -1; it is negative for an empty slot. */
typedef struct {
    lq_link_copies links;
    const void *field;
    const int32_t *signs;
    int hop;
    bool adjoint;
} lq_store_job;

/* From the six sums of four plaquettes, in the order xy, xz, yz, xt, yt, zt, make the clover term
 * 1 - weight sum g_mu g_nu (Q - Q^dagger) and its inverse. Both have 72 reals per slot: four
 * matrices. */
enum { LQ_PLANES = 6 };
typedef struct {
    void *term, *inverse;
    const void *leaves[LQ_PLANES];
    double weight;
} lq_clover_job;

/* Time slices of a double field of one parity. `slots` lists those of each slice in turn. */
typedef struct {
    void *field;
    const int32_t *slots;
    size_t n_slices, slice_slots, n_matrices;
} lq_slices_job;

typedef struct {
    tc_stream *stream;     /* NULL on the CPU */
    double *partial_sums;  /* per thread or warp, so that they are added in a fixed order */
    size_t n_partial_sums; /* of each sum and right-hand side */
    double *partial_dots;
    double *pinned_sums;
    size_t cache_bytes; /* of a CPU's last level */
    size_t few_slots;   /* so many would leave a GPU half idle, at a thread each */
} lq_queue;

/* The kernels that exist in both precisions. */
typedef struct {
    int lanes, tile; /* slots in a vector of lanes, and in a tile */
    /* `out` has the view's halo_matrices. */
    void (*pack)(const lq_queue *queue, void *out, const lq_view *one_hop, size_t n_slots);
    void (*axpby)(const lq_queue *queue, const lq_axpby_job *job, size_t n_slots);
    void (*multi_caxpy)(const lq_queue *queue, const lq_multi_caxpy *job, size_t n_slots);
    void (*dots)(const lq_queue *queue, const lq_dot_list *job, size_t n_slots);
    void (*dslash_staggered)(const lq_queue *queue, const lq_dslash_job *job, tc_range slots);
    void (*dslash_wilson)(const lq_queue *queue, const lq_dslash_job *job, tc_range slots);
} lq_real_kernels;

typedef struct {
    tc_memory_space space;
    const lq_real_kernels *real[LQ_N_PRECISIONS];

    lq_queue (*open)(size_t n_slots);
    void (*close)(lq_queue *queue);
    void *(*allocate)(const lq_queue *queue, size_t bytes); /* zeroed */
    void (*release)(void *memory);
    /* These four wait for all that is queued. The last two take the running sums, or LQ_DOT_REALS
     * numbers per pair, and clear them. */
    void (*upload)(const lq_queue *queue, void *to, const void *host, size_t bytes);
    void (*download)(const lq_queue *queue, void *host, const void *from, size_t bytes);
    void (*collect)(const lq_queue *queue, double sums[LQ_N_SUMS][LQ_N_RHS]);
    void (*collect_dots)(const lq_queue *queue, int n_pairs, double sums[]);

    void (*to_single)(const lq_queue *queue, void *out, const lq_term *x, size_t n_slots);
    void (*add_to_double)(const lq_queue *queue, void *sum, const lq_term *x, size_t n_slots);
    void (*multishift_update)(const lq_queue *queue, const lq_multishift_batch *batch,
                              size_t n_slots);
    /* `norm2` lies in the kernels' memory. */
    void (*slice_norms)(const lq_queue *queue, const lq_slices_job *job, double norm2[]);
    void (*clear_slices)(const lq_queue *queue, const lq_slices_job *job);
    void (*transport)(const lq_queue *queue, const lq_transport_job *job, size_t n_slots);
    void (*project)(const lq_queue *queue, void *field, size_t n_slots); /* onto U(3) */
    void (*store)(const lq_queue *queue, const lq_store_job *job, size_t n_slots);
    void (*clover)(const lq_queue *queue, const lq_clover_job *job, size_t n_slots);
} lq_kernels;

extern const lq_kernels lq_cpu_kernels;
extern const lq_kernels lq_cuda_kernels TC_CUDA_ONLY;

TC_END_DECLARATIONS

#endif
