/* backend.h: what the solver needs from a back end: fields on the sites of one parity, and a few
 * operations on them. Every rank makes the same calls. Operations may still be running when they
 * return; only `get` and `collect` wait. */
#ifndef LQ_BACKEND_H
#define LQ_BACKEND_H

#include "common/run.h"
#include "lqcd/action.h"
#include "lqcd/gauge.h"
#include "lqcd/terms.h"

#include <math.h>

/* D on one column at one site: 16 products of a matrix with a vector, and their sum. */
enum { LQ_DIRAC_FLOPS = 1146 };

typedef struct {
    void *data; /* in the back end's own memory and order */
    int parity;
    lq_precision precision;
} lq_field;

typedef struct lq_backend lq_backend;

/* Operands have the precision and parity of `out`, unless stated. `out` may be x or y. */
typedef struct {
    void (*destroy)(lq_backend *self);

    /* A field of zeros. */
    lq_field (*new_field)(lq_backend *self, int parity, lq_precision precision);
    void (*free_field)(lq_backend *self, lq_field field);

    /* Copy a double field from or to the sites of its parity among all of this rank's sites. */
    void (*put)(lq_backend *self, lq_field field, const lq_matrix sites[]);
    void (*get)(lq_backend *self, lq_field field, lq_matrix sites[]);

    /* out = x + y */
    void (*combine)(lq_backend *self, lq_field out, lq_term x, lq_term y, lq_sum sum);

    /* out = D in + x + y, where `in` has the other parity. */
    void (*dirac)(lq_backend *self, lq_field out, lq_term in, lq_term x, lq_term y, lq_sum sum);

    /* out = x, from double to single precision; NULL if the back end is all double. */
    void (*narrow)(lq_backend *self, lq_field out, lq_term x);

    void (*advance)(lq_backend *self, const lq_batch *batch);

    /* Take this rank's running sums and clear them. */
    void (*collect)(lq_backend *self, double sums[LQ_N_SUMS][LQ_COLUMNS]);
} lq_operations;

struct lq_backend {
    const lq_operations *ops;
    const lq_lattice *lattice;
    bool mixed;          /* it has single precision too */
    bool compressing;    /* set by the solver: D in single precision may read 16-bit long links */
    double flops, bytes; /* counted so far on this rank */
};

/* Build the fat and long links of `action`. The gauge field must outlive the back end. */
lq_backend *lq_backend_create(tc_backend kind, tc_precision precision, const lq_gauge *gauge,
                              const lq_action *action);

/* Take the running sums, over all ranks, and clear them. */
void lq_global_sums(lq_backend *backend, double sums[LQ_N_SUMS][LQ_COLUMNS]);

/* Wait for all operations, and book the work counted so far to a phase of the report. */
void lq_backend_settle(lq_backend *backend, const char *phase);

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

#endif
