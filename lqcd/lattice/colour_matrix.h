/* colour_matrix.h: a complex 3x3 matrix in plain double precision, for host code that is not timed.
 * It holds a link, or a quark field at one site with one column for each source colour. */
#ifndef LQ_COLOUR_MATRIX_H
#define LQ_COLOUR_MATRIX_H

#include <complex.h>

enum { LQ_COLOURS = 3 };

typedef struct {
    double complex e[LQ_COLOURS][LQ_COLOURS];
} lq_matrix;

static inline lq_matrix lq_identity(void)
{
    return (lq_matrix){{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
}

static inline double lq_abs2(double complex z)
{
    return creal(z) * creal(z) + cimag(z) * cimag(z);
}

static inline lq_matrix lq_adjoint(lq_matrix a)
{
    lq_matrix result;
    for (int i = 0; i < LQ_COLOURS; i++)
        for (int j = 0; j < LQ_COLOURS; j++)
            result.e[i][j] = conj(a.e[j][i]);
    return result;
}

static inline lq_matrix lq_product(lq_matrix a, lq_matrix b)
{
    lq_matrix result;
    for (int i = 0; i < LQ_COLOURS; i++)
        for (int j = 0; j < LQ_COLOURS; j++)
            result.e[i][j] = a.e[i][0] * b.e[0][j] + a.e[i][1] * b.e[1][j] + a.e[i][2] * b.e[2][j];
    return result;
}

/* sum += weight a */
static inline void lq_add(lq_matrix *sum, double weight, lq_matrix a)
{
    for (int i = 0; i < LQ_COLOURS; i++)
        for (int j = 0; j < LQ_COLOURS; j++)
            sum->e[i][j] += weight * a.e[i][j];
}

static inline double lq_real_trace(lq_matrix a)
{
    return creal(a.e[0][0] + a.e[1][1] + a.e[2][2]);
}

static inline double lq_column_norm2(const lq_matrix *a, int column)
{
    return lq_abs2(a->e[0][column]) + lq_abs2(a->e[1][column]) + lq_abs2(a->e[2][column]);
}

static inline double lq_norm2(const lq_matrix *a)
{
    return lq_column_norm2(a, 0) + lq_column_norm2(a, 1) + lq_column_norm2(a, 2);
}

/* Re tr(a b^dagger) */
static inline double lq_real_dot(const lq_matrix *a, const lq_matrix *b)
{
    double sum = 0;
    for (int i = 0; i < LQ_COLOURS; i++)
        for (int j = 0; j < LQ_COLOURS; j++)
            sum += creal(a->e[i][j]) * creal(b->e[i][j]) + cimag(a->e[i][j]) * cimag(b->e[i][j]);
    return sum;
}

#endif
