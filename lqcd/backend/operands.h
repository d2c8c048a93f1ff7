/* operands.h: the operands of the solver's operations, as back ends and their kernels see them.
 * A quark field holds three columns, one per source colour. They are solved side by side, so that
 * each link is read once for all of them, and every scalar comes in threes. */
#ifndef LQ_OPERANDS_H
#define LQ_OPERANDS_H

#include "common/base/compiler.h"

enum { LQ_COLUMNS = 3, LQ_SPINS = 4 /* of a Wilson quark */ };

typedef enum { LQ_DOUBLE, LQ_SINGLE, LQ_N_PRECISIONS } lq_precision;

/* Which links a hop in single precision reads in 16 bits. Wilson's go with the long ones. */
typedef enum { LQ_UNCOMPRESSED, LQ_LONG_COMPRESSED, LQ_ALL_COMPRESSED } lq_compression;

/* An operation can add the squared norms of its result's columns to one of two running sums. */
typedef enum { LQ_NO_SUM = -1, LQ_FIRST_SUM, LQ_SECOND_SUM, LQ_N_SUMS } lq_sum;

/* A field's data times a weight for each column; zero if `data` is NULL. */
typedef struct {
    const void *data;
    double weight[LQ_COLUMNS];
} lq_term;

enum { LQ_MAX_TERMS = 34 };

/* Several sums of fields with complex weights, in one pass over memory. The terms are added up in
 * order. After a term that has `out`, the sum is stored there, and the next sum begins. */
typedef struct {
    int n_terms;
    struct {
        const void *data;
        void *out;
        double re[LQ_COLUMNS], im[LQ_COLUMNS];
    } term[LQ_MAX_TERMS];
} lq_blend;

/* Several inner products left^ right, column by column, in one pass over memory. */
typedef struct {
    int n_pairs;
    const void *left[LQ_MAX_TERMS], *right[LQ_MAX_TERMS];
} lq_pairs;

/* The real and imaginary parts of one of them. */
enum { LQ_PAIR_SUMS = 2 * LQ_COLUMNS, LQ_HOP_PAIRS = 5 /* the most that a hop takes along */ };

enum { LQ_BATCH_STEPS = 8, LQ_BATCH_SHIFTS = 8 };

/* Several steps of CG for one shift, at once. With v_0 = p and v_j the j-th residual of the batch:
 *     x += sum_j to_x[j] v_j,    p = sum_j to_p[j] v_j.
 * x and p are in double precision. */
typedef struct {
    void *x, *p;
    double to_x[1 + LQ_BATCH_STEPS][LQ_COLUMNS], to_p[1 + LQ_BATCH_STEPS][LQ_COLUMNS];
} lq_shift_update;

/* It is small enough to be a kernel's argument. Every residual is a valid field. */
typedef struct {
    lq_precision precision; /* of the residuals */
    const void *residual[LQ_BATCH_STEPS];
    int n_shifts;
    lq_shift_update shift[LQ_BATCH_SHIFTS];
} lq_batch;

#endif
