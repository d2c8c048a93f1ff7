#include "scf/algebra.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/pool.h"
#include "common/ranks.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

static double *allocate(size_t count)
{
    return TC_NEW(double, count);
}

static void release(double *matrix)
{
    free(matrix);
}

static void copy(double *to, const double *from, size_t count)
{
    memcpy(to, from, count * sizeof(double));
}

typedef struct {
    scf_product_form form;
    int rows, columns, inner;
    double factor;
    const double *a, *b;
    double *c;
} product;

static void multiply_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const product *p = context;
    const bool at = p->form == SCF_AT_B, bt = p->form == SCF_A_BT;
    if (rows.end > rows.begin)
        cblas_dgemm(CblasRowMajor, at ? CblasTrans : CblasNoTrans, bt ? CblasTrans : CblasNoTrans,
                    (int)(rows.end - rows.begin), p->columns, p->inner, p->factor,
                    p->a + rows.begin * (at ? 1 : p->inner), at ? p->rows : p->inner, p->b,
                    bt ? p->inner : p->columns, 0, p->c + rows.begin * p->columns, p->columns);
}

static void multiply(scf_product_form form, int rows, int columns, int inner, double factor,
                     const double *a, const double *b, double *c)
{
    product p = {form, rows, columns, inner, factor, a, b, c};
    if (inner == 0)
        memset(c, 0, (size_t)rows * columns * sizeof(double));
    else if ((double)rows * columns * inner < 1e6) /* not worth waking the pool */
        multiply_rows(&p, (tc_range){0, rows}, 0);
    else
        tc_pool_for(rows, multiply_rows, &p);
}

static void combine(int n, double alpha, const double *x, double beta, const double *y, double *z)
{
    for (size_t i = 0; i < (size_t)n * n; i++)
        z[i] = alpha * x[i] + beta * y[i];
}

static void add_transpose(int n, const double *x, double sign, double *z)
{
    for (size_t i = 0; i < (size_t)n; i++)
        for (size_t j = 0; j < (size_t)n; j++)
            z[i * n + j] = x[i * n + j] + sign * x[j * n + i];
}

static double dot(int n, const double *x, const double *y)
{
    double sum = 0;
    for (size_t row = 0; row < (size_t)n; row++)
        sum += cblas_ddot(n, x + row * n, 1, y + row * n, 1);
    return sum;
}

static double largest(int n, const double *x)
{
    double most = 0;
    for (size_t i = 0; i < (size_t)n * n; i++)
        if (!(fabs(x[i]) <= most))
            most = isnan(x[i]) ? INFINITY : fabs(x[i]);
    return most;
}

const scf_algebra scf_host_algebra = {allocate, release,       copy, copy,   multiply,
                                      combine,  add_transpose, dot,  largest};

void scf_confine_blas(void)
{
    openblas_set_num_threads(1);
}

void scf_diagonalise(int n, double *matrix, double eigenvalues[])
{
    const int status =
        tc_rank() ? 0 : LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', n, matrix, n, eigenvalues);
    tc_fail_if_any(status != 0, TC_EXIT_FAILED,
                   "cannot diagonalise a matrix of order %d (LAPACK's status is %d)", n, status);
    tc_ranks_broadcast(matrix, (size_t)n * n * sizeof(double), 0);
    tc_ranks_broadcast(eigenvalues, n * sizeof(double), 0);
}

void scf_transform(const scf_algebra *algebra, int rows, int n, const double *x,
                   const double *matrix, double *scratch, double *out)
{
    algebra->multiply(SCF_A_B, rows, n, n, 1, x, matrix, scratch);
    algebra->multiply(SCF_A_BT, rows, rows, n, 1, scratch, x, out);
}

double *scf_transformed(int rows, int n, const double *x, const double *matrix)
{
    double *scratch = allocate((size_t)rows * n), *out = allocate((size_t)rows * rows);
    scf_transform(&scf_host_algebra, rows, n, x, matrix, scratch, out);
    free(scratch);
    return out;
}

double *scf_orthonormalise(int n, double *overlap, double cutoff, int *n_kept, double eigenvalues[])
{
    scf_diagonalise(n, overlap, eigenvalues);
    size_t dropped = 0;
    while (dropped < (size_t)n && eigenvalues[dropped] < cutoff)
        dropped++;
    *n_kept = n - (int)dropped;
    double *rows = allocate((size_t)*n_kept * n);
    for (size_t k = dropped; k < (size_t)n; k++)
        cblas_daxpy(n, 1 / sqrt(eigenvalues[k]), overlap + k * n, 1, rows + (k - dropped) * n, 1);
    return rows;
}
