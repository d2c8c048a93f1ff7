/* backend.h: what the solvers need from a back end: quark fields, and a few operations on them.
 * Every rank makes the same calls. Operations may still be running when they return; only `get`,
 * `collect`, `overlaps` and `slice_norms` wait. */
#ifndef LQ_BACKEND_H
#define LQ_BACKEND_H

#include "common/program/run.h"
#include "lqcd/backend/action.h"
#include "lqcd/gauge/gauge.h"
#include "lqcd/lattice/blocks.h"

#include <math.h>

/* For one column at one site: the staggered D, Wilson's H, and the clover term. */
enum { LQ_DIRAC_FLOPS = 1146, LQ_WILSON_FLOPS = 1320, LQ_CLOVER_FLOPS = 504 };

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
 * `in` of a hop has the other parity, or both if `out` has; either way it is one halo exchange. */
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
    void (*combine)(lq_backend *self, lq_field out, lq_term x, lq_term y, lq_sum sum);

    /* All fields of these two are of the kind of `like`. The inner products are this rank's. */
    void (*blend)(lq_backend *self, lq_field like, const lq_blend *blend);
    void (*overlaps)(lq_backend *self, lq_field like, const lq_pairs *pairs,
                     double complex products[][LQ_COLUMNS]);

    /* Staggered quarks: out = D in + x + y. */
    void (*dirac)(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y, lq_sum sum);
    void (*advance)(lq_backend *self, const lq_batch *batch);

    /* Wilson quarks: out = factor (H in + x) + y. `in` may be nothing. */
    void (*wilson)(lq_backend *self, lq_field out, lq_factor factor, lq_term in, lq_term x,
                   lq_term y);

    /* For a double field, over this rank's time slices from its first: add the squared norm of each
     * to norm2[t]; and set those to zero that have drop[t]. */
    void (*slice_norms)(lq_backend *self, lq_field field, double norm2[]);
    void (*clear_slices)(lq_backend *self, lq_field field, const bool drop[]);

    /* Take this rank's running sums and clear them. */
    void (*collect)(lq_backend *self, double sums[LQ_N_SUMS][LQ_COLUMNS]);

    /* Of the rest, the reference path has only `relax`. */

    /* out = x from double to single precision, and sum += x from single to double. */
    void (*narrow)(lq_backend *self, lq_field out, lq_term x);
    void (*widen)(lq_backend *self, lq_field sum, lq_term x);

    /* out = A^-1 H in + y on one parity, and then `overlaps` of at most LQ_HOP_PAIRS pairs. */
    void (*wilson_overlaps)(lq_backend *self, lq_field out, lq_term in, lq_term y,
                            const lq_pairs *pairs, double complex products[][LQ_COLUMNS]);

    /* A hop of one parity that drops what leaves a block, and so sends no message; only in the
     * lowest precision.
     * Staggered: out = (D in + x + y) / damping. Wilson: out = A^-1 (H in + x) + y. */
    void (*relax)(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y,
                  lq_damping damping);

    /* Copy a field of both parities to one of the back end `wide`, which is one halo exchange; and
     * copy back all but the overlaps. */
    void (*spread)(lq_backend *self, lq_field wide, lq_field field);
    void (*trim)(lq_backend *self, lq_field field, lq_field wide);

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
    size_t half_bytes[LQ_N_PRECISIONS]; /* of a field of one parity */
    bool mixed;                         /* it has single precision too */
    lq_compression compression;         /* set by the solver */
    bool near_critical;                 /* likewise: corrections are to be in double */
    bool as_large;    /* hops take the kernels of a large lattice, so that --verify can test them */
    lq_backend *wide; /* overlapping blocks, or NULL; its only hop is `relax` */
    lq_counts counts;
    double flops, bytes; /* counted so far on this rank */
};

/* Build the links of `action`. `blocks` is NULL unless `relax` is needed; only staggered quarks
 * take an overlap. The gauge field must outlive the back end. */
lq_backend *lq_backend_create(tc_backend kind, tc_precision precision, const lq_gauge *gauge,
                              const lq_action *action, const lq_blocks *blocks);

/* Take the running sums, over all ranks, and clear them. */
void lq_global_sums(lq_backend *backend, double sums[LQ_N_SUMS][LQ_COLUMNS]);

/* Inner products and squared norms over all ranks. */
void lq_global_overlaps(lq_backend *backend, lq_field like, const lq_pairs *pairs,
                        double complex products[][LQ_COLUMNS]);
void lq_global_wilson_overlaps(lq_backend *backend, lq_field out, lq_term in, lq_term y,
                               const lq_pairs *pairs, double complex products[][LQ_COLUMNS]);
void lq_global_norms(lq_backend *backend, lq_field field, double norm2[LQ_COLUMNS]);

/* out = x for a double x, and sum += x for a double sum, whatever the other's precision. */
void lq_convert(lq_backend *backend, lq_field out, lq_term x);
void lq_accumulate(lq_backend *backend, lq_field sum, const double weight[LQ_COLUMNS], lq_field x);

/* Wait for all operations, and book the work counted so far to a phase of the report. */
void lq_backend_settle(lq_backend *backend, const char *phase);

/* One parity of a field; it shares the memory. */
static inline lq_field lq_half(const lq_backend *backend, lq_field field, int parity)
{
    const bool second = field.parity == LQ_BOTH && parity == LQ_ODD;
    return (lq_field){(char *)field.data + second * backend->half_bytes[field.precision], parity,
                      field.precision};
}

static inline bool lq_covers(lq_field field, int parity)
{
    return field.parity == parity || field.parity == LQ_BOTH;
}

/* The half of a term that belongs to, or for `in` is seen from, one parity of `out`. */
static inline lq_term lq_term_half(const lq_backend *backend, lq_term term, lq_field out,
                                   int parity)
{
    if (term.data)
        term.data =
            lq_half(backend, (lq_field){(void *)term.data, out.parity, out.precision}, parity).data;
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

static inline lq_term lq_weighted(const double weight[LQ_COLUMNS], lq_field field)
{
    return (lq_term){field.data, {weight[0], weight[1], weight[2]}};
}

/* Append a term to a blend, with weights of 1 if there are none; and end its current sum. */
void lq_blend_add(lq_blend *blend, const double complex weight[LQ_COLUMNS], lq_field field);
void lq_blend_store(lq_blend *blend, lq_field out);

#endif
