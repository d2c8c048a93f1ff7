/* backend.h: what the solvers need from a back end: quark fields, and a few operations on them.
 * Every rank makes the same calls. Operations may still be running when they return; only those
 * wait that bring numbers to the host. */
#ifndef LQ_BACKEND_H
#define LQ_BACKEND_H

#include "common/program/run.h"
#include "lqcd/backend/action.h"
#include "lqcd/backend/contraction.h"
#include "lqcd/backend/multi_field.h"
#include "lqcd/backend/recurrence.h"
#include "lqcd/gauge/gauge.h"
#include "lqcd/lattice/blocks.h"

#include <math.h>

/* For one right-hand side at one site: the staggered D, Wilson's H, and the clover term. */
enum { LQ_STAGGERED_FLOPS = 1146, LQ_WILSON_FLOPS = 1320, LQ_CLOVER_FLOPS = 504 };

typedef struct {
    void *data; /* in the back end's own memory and order */
    int parity; /* with LQ_BOTH the odd half follows the even one */
    lq_precision precision;
    bool compressed; /* a staggered dslash onto it reads links of fewer bits; see kernel/links.h */
} lq_field;

/* The clover term A or its inverse, as a factor. */
typedef enum { LQ_ONE, LQ_CLOVER, LQ_CLOVER_INVERSE } lq_factor;

/* A divisor for each site: stiffness + absorption * (its one-link hops that leave its block). */
typedef struct {
    double stiffness, absorption;
} lq_damping;

typedef struct lq_backend lq_backend;

/* Operands have the precision and parity of `out`, unless stated. `out` may be x or y. The operand
 * `in` of a dslash has the other parity, or both if `out` has; either way it is one halo exchange.
 */
typedef struct {
    void (*destroy)(lq_backend *self);

    /* A field of zeros. Once all work on it is done, it may pass to another back end of the same
     * kind, lattice and number of spins, and so outlive this one. */
    lq_field (*new_field)(lq_backend *self, int parity, lq_precision precision);
    void (*free_field)(lq_backend *self, lq_field field);

    /* Copy a double field from or to the sites of its parity among all of this rank's sites, each
     * of which has a matrix per spin. */
    void (*put)(lq_backend *self, lq_field field, const lq_matrix sites[]);
    void (*get)(lq_backend *self, lq_field field, lq_matrix sites[]);

    /* Set one of this rank's time slices in a double field of both parities. Each site, x fastest,
     * has its value times a unit matrix for `spin`, and zeros for the other spins. */
    void (*put_slice)(lq_backend *self, lq_field field, int t, int spin, const double values[]);

    /* out = x + y; and for Wilson quarks x = g_5 x. */
    void (*axpby)(lq_backend *self, lq_field out, lq_term x, lq_term y);
    void (*gamma_5)(lq_backend *self, lq_field x);

    /* All fields of these two are of the kind of `like`. */
    void (*multi_caxpy)(lq_backend *self, lq_field like, const lq_multi_caxpy *caxpy);
    void (*dots)(lq_backend *self, lq_field like, const lq_dot_list *pairs);

    /* Wait for all operations, and take this rank's inner products, if the last one had any. */
    void (*collect)(lq_backend *self, int n_pairs, double complex products[][LQ_N_RHS]);

    /* Staggered quarks: out = D in + x + y. `dots` may be NULL. */
    void (*dslash_staggered)(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y,
                             const lq_dot_fields *dots);

    /* The delayed update of the solutions and search directions of multi-shift CG. */
    void (*multishift_update)(lq_backend *self, const lq_multishift_batch *batch);

    /* Wilson quarks: out = factor (H in + x) + y. `in` may be nothing, and `dots` NULL. */
    void (*dslash_wilson)(lq_backend *self, lq_field out, lq_factor factor, lq_term in, lq_term x,
                          lq_term y, const lq_dot_fields *dots);

    /* For double fields, over this rank's time slices from its first: add Re tr(a b^dagger) of each
     * to sums[t]; and set those to zero that have drop[t]. */
    void (*slice_products)(lq_backend *self, lq_field a, lq_field b, double sums[]);
    void (*clear_slices)(lq_backend *self, lq_field field, const bool drop[]);

    /* For block CG: out = weight D in + x_weight x, where x may be NULL; some products, in their
     * order; and this rank's part of a^dagger b, as the upper triangle of a small matrix. */
    void (*dslash_multi)(lq_backend *self, const lq_multi_field *out, double weight,
                         const lq_multi_field *in, double x_weight, const lq_multi_field *x);
    void (*multiply)(lq_backend *self, int n_products, const lq_multi_product products[]);
    void (*gram)(lq_backend *self, const lq_multi_field *a, const lq_multi_field *b,
                 double complex g[]);

    /* `sums` begins as zeros, and is indexed by contraction, momentum and this rank's time slice.
     */
    void (*contract)(lq_backend *self, int n_contractions, const lq_contraction list[],
                     const lq_fourier *fourier, double complex sums[]);

    /* Of the rest, the reference path has only `dslash_blocks`. */

    /* out = x, or out += x, for an x of any precision. */
    void (*convert)(lq_backend *self, lq_field out, lq_term x, lq_precision of_x, bool add);

    /* A back end that `runs_ahead` takes a copy of a recurrence, makes its steps from the products
     * of each dslash that has any, and gives it back. Meanwhile the host need not wait: operations
     * that were queued past the recurrence's end do nothing. */
    void (*hold)(lq_backend *self, const lq_recurrence *state);
    void (*advance)(lq_backend *self);
    void (*give_back)(lq_backend *self, lq_recurrence *state);

    /* Dslash on one parity with Dirichlet boundaries on the Schwarz blocks: hops that leave a block
     * are dropped, so it sends no message. It exists only in the lowest precision.
     *     staggered: out = (D in + x + y) / damping
     *     Wilson:    out = A^-1 (H in + x) + y. */
    void (*dslash_blocks)(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y,
                          lq_damping damping);

    /* Copy a field of both parities to one of the back end `extended`, which is one halo exchange;
     * and copy back all but the overlaps. */
    void (*extend_blocks)(lq_backend *self, lq_field extended, lq_field field);
    void (*restrict_blocks)(lq_backend *self, lq_field field, lq_field extended);

    /* The bytes per second of out = x + y on arrays as large as the links. */
    double (*triad)(lq_backend *self);
} lq_operations;

/* What a solver has done. Exchanges and sums are counted also where one rank needs no message. */
typedef struct {
    long iterations;
    long in_single, polishing; /* parts of those; the former includes half precision */
    long reliable_updates;     /* true residuals in double */
    long halo_exchanges, global_sums;
    long fallbacks; /* solves that the plain solver took over from gcr-dd */
} lq_counts;

struct lq_backend {
    const lq_operations *ops;
    const lq_lattice *lattice;
    lq_action action;
    size_t parity_bytes[LQ_N_PRECISIONS]; /* of a field of one parity */
    lq_precision lowest;                  /* it has the precisions from double down to this */
    bool runs_ahead;                      /* a GPU that has the whole lattice */
    bool near_critical;                   /* set by the solver: corrections are to be in double */
    double overlap;       /* the share of a dslash's flops that need no message, on this rank */
    bool as_large;        /* for --verify: dslash takes the paths of a large job on many nodes */
    lq_backend *extended; /* overlapping blocks, or NULL; its only dslash is `dslash_blocks` */
    lq_counts counts;
    double flops, bytes; /* counted so far on this rank */
};

/* Inner products and squared norms over all ranks; and those that the last operation took. */
void lq_global_dots(lq_backend *backend, lq_field like, const lq_dot_list *pairs,
                    double complex products[][LQ_N_RHS]);
void lq_global_norms(lq_backend *backend, lq_field field, double norm2[LQ_N_RHS]);
void lq_global_collect(lq_backend *backend, int n_pairs, double complex products[][LQ_N_RHS]);

/* The small matrix a^dagger b over all ranks, if that is Hermitian. */
void lq_global_gram(lq_backend *backend, const lq_multi_field *a, const lq_multi_field *b,
                    double complex g[]);

/* out = weight x and sum += weight x, between any precisions. NULL stands for weights of 1. */
void lq_convert(lq_backend *backend, lq_field out, const double weight[LQ_N_RHS], lq_field x);
void lq_accumulate(lq_backend *backend, lq_field sum, const double weight[LQ_N_RHS], lq_field x);

/* Queue the dslashes of step `number`, the last with its products, and list the terms of the step's
 * update, whose weights do not matter. */
typedef void lq_step(void *context, int number, lq_multi_caxpy *update);

/* Make steps on fields of the kind of `like`, from number 0 until the recurrence ends. Each has one
 * global sum. A back end that runs ahead waits only once. */
void lq_iterate(lq_backend *backend, lq_field like, lq_recurrence *state, lq_step *step,
                void *context);

/* Wait for all operations, and book the work counted so far to a phase of the report. */
void lq_backend_flush(lq_backend *backend, const char *phase);

/* One parity of a field; it shares the memory. */
static inline lq_field lq_parity_of(const lq_backend *backend, lq_field field, int parity)
{
    const bool second = field.parity == LQ_BOTH && parity == LQ_ODD;
    field.data = (char *)field.data + second * backend->parity_bytes[field.precision];
    field.parity = parity;
    return field;
}

static inline lq_field lq_field_in(const lq_multi_field *fields, int f)
{
    return (lq_field){
        .data = fields->data[f], .parity = fields->parity, .precision = fields->precision};
}

static inline bool lq_covers(lq_field field, int parity)
{
    return field.parity == parity || field.parity == LQ_BOTH;
}

/* The half of a term that belongs to, or for `in` is seen from, one parity of `out`. */
static inline lq_term lq_term_parity(const lq_backend *backend, lq_term term, lq_field out,
                                     int parity)
{
    out.data = (void *)term.data;
    if (term.data)
        term.data = lq_parity_of(backend, out, parity).data;
    return term;
}

static inline bool lq_is_mixed(const lq_backend *backend)
{
    return backend->lowest != LQ_DOUBLE;
}

/* The larger of two errors; a NaN wins, so that it is never taken for success. */
static inline double lq_worse(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

static const lq_term lq_nothing = {0};

static inline lq_term lq_times(double weight, lq_field field)
{
    return (lq_term){field.data, {weight, weight, weight}};
}

static inline lq_term lq_weighted(const double weight[LQ_N_RHS], lq_field field)
{
    return (lq_term){field.data, {weight[0], weight[1], weight[2]}};
}

/* Append a term to a multi_caxpy, with weights of 1 if there are none; and end its current sum. */
void lq_caxpy_add(lq_multi_caxpy *caxpy, const double complex weight[LQ_N_RHS], lq_field field);
void lq_caxpy_store(lq_multi_caxpy *caxpy, lq_field out);

#endif
