/* kernels.h: what cpu/ and cuda/ each provide to the optimised back end: memory, and loops over
 * slots. The arithmetic inside the loops is common to both, in kernel/.
 *
 * A field has a matrix of 18 reals per slot. It is stored in tiles of consecutive slots: first the
 * tile's first reals, then its second reals, and so on; half.h packs two of them into one word. A
 * Wilson field has n_matrices = 4 per slot, one for each spin: a tile of single precision of the
 * first, then of the second, and so on. A BLAS kernel sees it as a field of one matrix per slot,
 * with more slots. */
#ifndef LQ_KERNELS_H
#define LQ_KERNELS_H

#include "common/parallel/exchange.h"
#include "common/parallel/split.h"
#include "lqcd/backend/multi_field.h"
#include "lqcd/backend/recurrence.h"

TC_BEGIN_DECLARATIONS

enum { LQ_MATRIX_REALS = 18 };

/* A field in half precision is stored times this, which centres it in the format's range. */
#define LQ_HALF_SCALE 256.0

/* The hops of D: the long ones, then the fat ones; of each kind +x, -x, +y, ..., -t. */
enum { LQ_KIND_HOPS = 8, LQ_STAGGERED_HOPS = 2 * LQ_KIND_HOPS };

/* Where the first of an index's `n_items` lies in a tiled array; the others follow `tile` apart. */
TC_INLINE size_t lq_tiled(size_t index, size_t n_items, size_t tile)
{
    return index / tile * tile * n_items + index % tile;
}

/* The links of one kind are a tiled array, with so many bits for each real; links.h has the
 * formats. All but the first are in fixed point, after division by a bound of all elements. */
typedef enum {
    LQ_LINKS_64,
    LQ_LINKS_32,
    LQ_LINKS_16,
    LQ_LINKS_10,
    LQ_N_LINK_FORMATS
} lq_link_format;

/* Of a slot's links of one kind. */
TC_INLINE size_t lq_link_bytes(lq_link_format format)
{
    const size_t n_reals = LQ_KIND_HOPS * LQ_MATRIX_REALS;
    return format == LQ_LINKS_10 ? n_reals / 3 * 4 : n_reals * 8 >> format;
}

/* The formats that D reads. Wilson's H has those of the fat links, and is never compressed. */
TC_INLINE lq_link_format lq_fat_format(lq_precision precision, bool compressed)
{
    return precision == LQ_DOUBLE && compressed ? LQ_LINKS_32 : (lq_link_format)precision;
}

TC_INLINE lq_link_format lq_long_format(lq_precision precision, bool compressed)
{
    return (lq_link_format)(precision + (compressed || precision == LQ_HALF));
}

typedef struct {
    void *of[LQ_N_LINK_FORMATS]; /* NULL where there are none */
    double bound;
} lq_link_copies;

/* A field as seen across hops. A slot number from n_slots on lies in `halo`, which is tiled like a
 * field. For a dslash that is one tile of zeros, unless it has `n_received` slots. The table is
 * tiled too, and has an entry per hop for each vector of lanes. Lane l reads slot LQ_ACROSS(entry,
 * l, quarters), or if the entry is negative, slot scattered[~entry + l]. Spare lists of slot 0
 * follow the last one, so that a kernel may look ahead. */
enum { LQ_SPARE_LISTS = 2 };

typedef struct {
    const void *field, *halo;
    size_t n_slots;
    const int32_t *table, *scattered;
    int quarters, n_received;
} lq_view;

/* `quarters` has the bits of a lane's number that stand for quarter-box shifts; see site_order.h.
 */
#define LQ_ACROSS(entry, l, quarters) ((entry) ^ (l) ^ ((entry) & (l) & (quarters)) >> 2)

/* A stencil is done in passes. The local one, number 0, takes all slots and the hops that stay on
 * the rank. Then each message has a pass, which adds its hops to the slots of one face of the box;
 * the view's field is then the message, and its table follows the list of vectors. */
typedef struct {
    lq_view in;
    int number;
    int direction;          /* of a message's hops: 2 mu forward, 2 mu + 1 backward */
    size_t n_slots;         /* on a GPU a face need not fill its last tile */
    const int32_t *vectors; /* the first slot of each vector of lanes; NULL in the local pass */
    const uint8_t *last;    /* for each vector of the box, its last pass; NULL if there is one */
} lq_pass;

/* A face has one owner, or two if the first is thinner than the longest hop. */
enum { LQ_MAX_MESSAGES = 2 * LQ_KIND_HOPS };

/* Copy the slots that a table of one hop lists, a stretch of them into each message. Of a Wilson
 * field's four spins it takes the two that a hop in the message's direction needs. */
typedef struct {
    lq_view from;
    bool wilson;
    int n_messages;
    struct {
        void *out;
        size_t first, n_slots;
        int direction;
    } message[LQ_MAX_MESSAGES];
} lq_pack_job;

/* out = x + y, or g_5 times that */
typedef struct {
    void *out;
    lq_term x, y;
    bool gamma_5;
} lq_axpby_job;

/* Staggered: out = (weight D in + x + y) / (stiffness + absorption cuts), if there are `cuts`.
 * Wilson:    out = clover (weight H in + x) + y, with H's links in fat_links. pass.in.field and
 *            `clover` may be NULL.
 * If there is dots.a, the products are taken at those slots for which this pass is the last. */
typedef struct {
    lq_axpby_job result;
    lq_pass pass;
    double weight[LQ_N_RHS];
    const void *fat_links, *long_links;
    double fat_bound;
    double naik; /* the weight of the long links */
    const void *clover;
    lq_dot_fields dots;
    bool compressed;
    bool streaming;      /* `out` is not read, and will have left the caches before it is */
    bool as_large;       /* a GPU takes the kernel for many slots, however few there are */
    const int32_t *cuts; /* a number per slot */
    double stiffness, absorption;
    tc_exchange *under_way; /* a halo exchange to keep moving, or NULL */
} lq_dslash_job;

/* out = x, or out += x */
typedef struct {
    void *out;
    lq_term x;
    lq_precision of_out, of_x;
    bool add;
} lq_convert_job;

/* out = keep base + weight left middle right^dagger, or with left^dagger and right if `backward`.
 * All are double, `middle` is seen across one hop, and base, left and right may be NULL. */
typedef struct {
    void *out;
    const void *base, *left, *right;
    lq_pass middle;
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

/* Which site of the box a slot holds, and the reverse. Slots of the odd parity follow the even. */
enum { LQ_NO_SITE = -1 };
typedef struct {
    int32_t *site;           /* by slot, or LQ_NO_SITE */
    int32_t *slot;           /* within its parity; by parity, and then by half the site's number */
    size_t n_slots, n_sites; /* of one parity */
    int extent[4];
} lq_sites;

/* A table for the slots of one parity, from a short list for each axis or hop: along[i * stride +
 * x] is that of coordinate x. Empty slots get `empty`.
 * - Without hops it has a number per slot: the sum or the XOR of the lists of the four axes.
 * - Otherwise it is that of an lq_view with one lane. A hop's list has the coordinate that it
 * reaches along its axis, or a negative number if it is to read zeros. */
typedef struct {
    lq_sites sites;
    int parity;
    int32_t *table;
    const int32_t *along;
    int stride, empty;
    bool by_xor;
    int n_hops, axis[LQ_STAGGERED_HOPS];
} lq_table_job;

/* The time slices from `first` on, in double fields that hold the parities from `parity` on. */
typedef struct {
    lq_sites sites;
    void *field;
    int parity, n_parities, n_matrices, first, n_slices;
    const void *other;    /* for products */
    const double *values; /* for setting: of each site of a slice, or NULL for zeros */
    int spin;
} lq_slices_job;

/* A contraction first puts a complex number for each site into `density`: the sum of its terms, or
 * without any the determinant of term[0].a. That is then summed with the phases of each momentum,
 * which are complex lists along x, y and z in turn, into a complex number for each momentum and
 * slice. */
typedef struct {
    const double *a, *b; /* fields of both parities */
    int a_spin, b_spin;
    double re, im; /* the weight of tr(a^dagger b) */
} lq_contraction_term;

typedef struct {
    lq_sites sites;
    size_t n_matrices;
    int n_terms, n_momenta;
    lq_contraction_term term[LQ_SPINS * LQ_SPINS];
    const double *phases;
    double *density, *sums;
} lq_contraction_job;

/* A kernel gets the small matrix of an lq_multi_product as real weights in its own precision, with
 * which three real products make the complex one:
 *
 *     x m = (x.re + x.im) m.re - x.im (m.re + m.im) + i [(x.re + x.im) m.re + x.re (m.im - m.re)].
 *
 * They lie by field of `out`, kind, field of `in`, and then as a 3x3 matrix by rows. */
enum { LQ_OF_SUM, LQ_OF_IMAGINARY, LQ_OF_REAL, LQ_WEIGHT_KINDS };

/* A Gram matrix has a 3x3 matrix for each pair of fields f <= g, at lq_count_pairs(g) + f. A GPU
 * needs room for so many of them in all, for its partial sums. */
enum { LQ_GRAM_SUMS = 4096 };

TC_INLINE int lq_count_pairs(int n_fields)
{
    return n_fields * (n_fields + 1) / 2;
}

typedef struct {
    tc_stream *stream;    /* NULL on the CPU */
    double *partial_dots; /* per thread or warp, so that they are added in a fixed order */
    size_t cache_bytes;   /* of a CPU's last level */

    size_t n_partial_dots; /* of each total */
    size_t few_slots;      /* so many would leave a GPU half idle, at a thread each */
    double *pinned_sums;
    struct lq_held_recurrence *held;
    int n_advances; /* that were queued since it was taken, or -1 if none is held */
} lq_queue;

/* The kernels that exist in each precision. */
typedef struct {
    int lanes, tile; /* slots in a vector of lanes, and in a tile */
    void (*pack)(const lq_queue *queue, const lq_pack_job *job);
    void (*axpby)(const lq_queue *queue, const lq_axpby_job *job, size_t n_slots);
    void (*multi_caxpy)(const lq_queue *queue, const lq_multi_caxpy *job, size_t n_slots);
    void (*dots)(const lq_queue *queue, const lq_dot_list *job, size_t n_slots);
    void (*dslash_staggered)(const lq_queue *queue, const lq_dslash_job *job);
    void (*dslash_wilson)(const lq_queue *queue, const lq_dslash_job *job);

    /* For block CG, and NULL in half precision. The jobs of `dslash_multi` are local passes, which
     * differ only in their fields. `gram` waits, and gives its sums on the host. */
    void (*dslash_multi)(const lq_queue *queue, const lq_dslash_job jobs[], int n_fields);
    void (*multiply)(const lq_queue *queue, int count, const lq_multi_product list[],
                     size_t n_slots);
    void (*gram)(const lq_queue *queue, const lq_multi_field *a, const lq_multi_field *b,
                 size_t n_slots, double *scratch, double sums[]);
} lq_real_kernels;

typedef struct {
    tc_memory_space space;
    const lq_real_kernels *real[LQ_N_PRECISIONS];

    lq_queue (*open)(size_t n_slots);
    void (*close)(lq_queue *queue);
    void *(*allocate)(const lq_queue *queue, size_t bytes); /* zeroed */
    void (*zero)(const lq_queue *queue, void *memory, size_t bytes);
    void (*release)(void *memory);
    /* These four wait for all that is queued. `collect` takes LQ_DOT_REALS numbers per pair, and
     * clears them; `slice_products` adds to a number per slice on the host. */
    void (*upload)(const lq_queue *queue, void *to, const void *host, size_t bytes);
    void (*download)(const lq_queue *queue, void *host, const void *from, size_t bytes);
    void (*collect)(const lq_queue *queue, int n_pairs, double sums[]);
    void (*slice_products)(const lq_queue *queue, const lq_slices_job *job, double sums[]);

    void (*set_slices)(const lq_queue *queue, const lq_slices_job *job);
    void (*convert)(const lq_queue *queue, const lq_convert_job *job, size_t n_slots);
    void (*multishift_update)(const lq_queue *queue, const lq_multishift_batch *batch,
                              size_t n_slots);
    void (*find_slots)(const lq_queue *queue, const lq_sites *sites); /* `slot` from `site` */
    void (*tabulate)(const lq_queue *queue, const lq_table_job *job);
    void (*transport)(const lq_queue *queue, const lq_transport_job *job);
    void (*project)(const lq_queue *queue, void *field, size_t n_slots); /* onto U(3) */
    void (*store)(const lq_queue *queue, const lq_store_job *job, size_t n_slots);
    void (*clover)(const lq_queue *queue, const lq_clover_job *job, size_t n_slots);

    void (*contract)(const lq_queue *queue, const lq_contraction_job *job);

    /* On a GPU only; see lq_operations. */
    void (*hold)(lq_queue *queue, const lq_recurrence *state);
    void (*advance)(lq_queue *queue);
    void (*give_back)(lq_queue *queue, lq_recurrence *state);
} lq_kernels;

extern const lq_kernels lq_cpu_kernels;
extern const lq_kernels lq_cuda_kernels TC_CUDA_ONLY;

TC_END_DECLARATIONS

#endif
