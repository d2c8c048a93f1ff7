/* backend.h: what the solvers need from a back end: quark fields, and a few operations on them.
 * Every rank makes the same calls. Operations may still be running when they return; only `get`,
 * `collect`, `dots` and `slice_norms` wait. */
#ifndef LQ_BACKEND_H
#define LQ_BACKEND_H

#include "common/program/run.h"
#include "lqcd/backend/action.h"
#include "lqcd/gauge/gauge.h"
#include "lqcd/lattice/blocks.h"

#include <math.h>

/* For one right-hand side at one site: the staggered D, Wilson's H, and the clover term. */
enum { LQ_STAGGERED_FLOPS = 1146, LQ_WILSON_FLOPS = 1320, LQ_CLOVER_FLOPS = 504 };

typedef struct {
    void *data; /* in the back end's own memory and order */
    int parity; /* with LQ_BOTH the odd half follows the even one */
    lq_precision precision;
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

    /* A field of zeros. */
    lq_field (*new_field)(lq_backend *self, int parity, lq_precision precision);
    void (*free_field)(lq_backend *self, lq_field field);

    /* Copy a double field from or to the sites of its parity among all of this rank's sites, each
     * of which has a matrix per spin. */
    void (*put)(lq_backend *self, lq_field field, const lq_matrix sites[]);
    void (*get)(lq_backend *self, lq_field field, lq_matrix sites[]);

    /* out = x + y. Only a staggered field of one parity can have a sum. */
    void (*axpby)(lq_backend *self, lq_field out, lq_term x, lq_term y, lq_sum sum);

    /* All fields of these two are of the kind of `like`. The inner products are this rank's. */
    void (*multi_caxpy)(lq_backend *self, lq_field like, const lq_multi_caxpy *caxpy);
    void (*dots)(lq_backend *self, lq_field like, const lq_dot_list *pairs,
                 double complex products[][LQ_N_RHS]);

    /* Staggered quarks: out = D in + x + y. */
    void (*dslash_staggered)(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y,
                             lq_sum sum);

    /* The delayed update of the solutions and search directions of multi-shift CG. */
    void (*multishift_update)(lq_backend *self, const lq_multishift_batch *batch);

    /* Wilson quarks: out = factor (H in + x) + y. `in` may be nothing. */
    void (*dslash_wilson)(lq_backend *self, lq_field out, lq_factor factor, lq_term in, lq_term x,
                          lq_term y);

    /* For a double field, over this rank's time slices from its first: add the squared norm of each
     * to norm2[t]; and set those to zero that have drop[t]. */
    void (*slice_norms)(lq_backend *self, lq_field field, double norm2[]);
    void (*clear_slices)(lq_backend *self, lq_field field, const bool drop[]);

    /* Take this rank's running sums and clear them. */
    void (*collect)(lq_backend *self, double sums[LQ_N_SUMS][LQ_N_RHS]);

    /* Of the rest, the reference path has only `dslash_blocks`. */

    /* out = x from double to single precision, and sum += x from single to double. */
    void (*to_single)(lq_backend *self, lq_field out, lq_term x);
    void (*add_to_double)(lq_backend *self, lq_field sum, lq_term x);

    /* out = A^-1 H in + y on one parity, and then `dots` of at most LQ_MAX_FUSED_DOTS pairs. */
    void (*dslash_wilson_dots)(lq_backend *self, lq_field out, lq_term in, lq_term y,
                               const lq_dot_list *pairs, double complex products[][LQ_N_RHS]);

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
    long in_single, polishing; /* parts of those */
    long reliable_updates;     /* true residuals in double */
    long halo_exchanges, global_sums;
    long fallbacks; /* solves that the plain solver took over from gcr-dd */
} lq_counts;

struct lq_backend {
    const lq_operations *ops;
    const lq_lattice *lattice;
    lq_action action;
    size_t parity_bytes[LQ_N_PRECISIONS]; /* of a field of one parity */
    bool mixed;                           /* it has single precision too */
    lq_compression compression;           /* set by the solver */
    bool near_critical;                   /* likewise: corrections are to be in double */
    bool as_large; /* dslash takes the kernels of a large lattice, so that --verify can test them */
    lq_backend *extended; /* overlapping blocks, or NULL; its only dslash is `dslash_blocks` */
    lq_counts counts;
    double flops, bytes; /* counted so far on this rank */
};

/* Take the running sums, over all ranks, and clear them. */
void lq_allreduce_norms(lq_backend *backend, double sums[LQ_N_SUMS][LQ_N_RHS]);

/* Inner products and squared norms over all ranks. */
void lq_global_dots(lq_backend *backend, lq_field like, const lq_dot_list *pairs,
                    double complex products[][LQ_N_RHS]);
void lq_global_dslash_dots(lq_backend *backend, lq_field out, lq_term in, lq_term y,
                           const lq_dot_list *pairs, double complex products[][LQ_N_RHS]);
void lq_global_norms(lq_backend *backend, lq_field field, double norm2[LQ_N_RHS]);

/* out = x for a double x, and sum += x for a double sum, whatever the other's precision. */
void lq_convert(lq_backend *backend, lq_field out, lq_term x);
void lq_accumulate(lq_backend *backend, lq_field sum, const double weight[LQ_N_RHS], lq_field x);

/* Wait for all operations, and book the work counted so far to a phase of the report. */
void lq_backend_flush(lq_backend *backend, const char *phase);

/* One parity of a field; it shares the memory. */
static inline lq_field lq_parity_of(const lq_backend *backend, lq_field field, int parity)
{
    const bool second = field.parity == LQ_BOTH && parity == LQ_ODD;
    return (lq_field){(char *)field.data + second * backend->parity_bytes[field.precision], parity,
                      field.precision};
}

static inline bool lq_covers(lq_field field, int parity)
{
    return field.parity == parity || field.parity == LQ_BOTH;
}

/* The half of a term that belongs to, or for `in` is seen from, one parity of `out`. */
static inline lq_term lq_term_parity(const lq_backend *backend, lq_term term, lq_field out,
                                     int parity)
{
    if (term.data)
        term.data =
            lq_parity_of(backend, (lq_field){(void *)term.data, out.parity, out.precision}, parity)
                .data;
    return term;
}

static inline lq_precision lq_lowest_precision(const lq_backend *backend)
{
    return backend->mixed ? LQ_SINGLE : LQ_DOUBLE;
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
