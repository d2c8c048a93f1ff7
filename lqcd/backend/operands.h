/* operands.h: the operands of the solvers' operations, as back ends and their kernels see them. A
 * quark field holds three right-hand sides (rhs), one per source colour, as the columns of a 3x3
 * matrix. They are solved side by side, so that each link is read once for all of them, and every
 * scalar comes in threes. */
#ifndef LQ_OPERANDS_H
#define LQ_OPERANDS_H

#include "common/base/compiler.h"

enum { LQ_N_RHS = 3, LQ_SPINS = 4 /* of a Wilson quark */ };

typedef enum { LQ_DOUBLE, LQ_SINGLE, LQ_N_PRECISIONS } lq_precision;

/* Which links a dslash in single precision reads in 16 bits. Wilson's go with the long ones. */
typedef enum { LQ_UNCOMPRESSED, LQ_LONG_COMPRESSED, LQ_ALL_COMPRESSED } lq_compression;

/* An operation can add the squared norms of its result's right-hand sides to one of two running
 * sums. */
typedef enum { LQ_NO_SUM = -1, LQ_FIRST_SUM, LQ_SECOND_SUM, LQ_N_SUMS } lq_sum;

/* A field's data times a weight for each right-hand side; zero if `data` is NULL. */
typedef struct {
    const void *data;
    double weight[LQ_N_RHS];
} lq_term;

enum { LQ_MAX_TERMS = 34 };

/* Several sums of fields with complex weights, in one pass over memory. The terms are added up in
 * order. After a term that has `out`, the sum is stored there, and the next sum begins. */
typedef struct {
    int n_terms;
    struct {
        const void *data;
        void *out;
        double re[LQ_N_RHS], im[LQ_N_RHS];
    } term[LQ_MAX_TERMS];
} lq_multi_caxpy;

/* Several inner products left^dagger right, one for each right-hand side, in one pass over
 * memory. */
typedef struct {
    int n_pairs;
    const void *left[LQ_MAX_TERMS], *right[LQ_MAX_TERMS];
} lq_dot_list;

/* The real and imaginary parts of one of them. */
enum { LQ_DOT_REALS = 2 * LQ_N_RHS, LQ_MAX_FUSED_DOTS = 5 /* the most that one dslash computes */ };

enum { LQ_BATCH_STEPS = 8, LQ_BATCH_SHIFTS = 8 };

/* Several steps of CG for one shift, at once. With v_0 = p and v_j the j-th residual of the batch:
 *     x += sum_j to_x[j] v_j,    p = sum_j to_p[j] v_j.
 * x and p are in double precision. */
typedef struct {
    void *x, *p;
    double to_x[1 + LQ_BATCH_STEPS][LQ_N_RHS], to_p[1 + LQ_BATCH_STEPS][LQ_N_RHS];
} lq_shift_update;

/* It is small enough to be a kernel's argument. Every residual is a valid field. */
typedef struct {
    lq_precision precision; /* of the residuals */
    const void *residual[LQ_BATCH_STEPS];
    int n_shifts;
    lq_shift_update shift[LQ_BATCH_SHIFTS];
} lq_multishift_batch;

#endif
