#include "scf/linalg/algebra.h"

#include "common/base/memory.h"
#include "common/parallel/pool.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { TILE = 32 };                                       /* of a transposition */
enum { MIN_FOR_SCALAPACK = 128, MIN_FOR_THREADS = 1000 }; /* rows */

/* Work is counted in elements passed over; a product does this many multiply-adds in the time of
 * one. Small work is not worth waking the pool. */
enum { PRODUCTS_PER_ELEMENT = 16, MAX_WORK_ALONE = 30000 };

static tc_stream *open_nothing(void)
{
    return NULL;
}

static void close_nothing(void)
{
}

static void *allocate(size_t bytes)
{
    return tc_allocate(bytes + SCF_PADDING * sizeof(double), 1);
}

static void copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

/* The arguments of any one operation. Its loop runs over the rows of z, or over its elements. */
typedef struct {
    size_t columns;
    double alpha, beta;
    scf_view x, y, z;
    scf_product_form form;
    int inner;
    scf_bfloat *bfloats;
    double *of_thread;
} operation;

static void run(tc_pool_loop *loop, size_t n_items, double work, operation *op)
{
    if (work > MAX_WORK_ALONE)
        tc_pool_for(n_items, loop, op);
    else
        loop(op, (tc_range){0, n_items}, 0);
}

static void multiply_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const operation *op = context;
    const bool at = op->form == SCF_AT_B, bt = op->form == SCF_A_BT;
    if (rows.end > rows.begin)
        cblas_dgemm(CblasRowMajor, at ? CblasTrans : CblasNoTrans, bt ? CblasTrans : CblasNoTrans,
                    (int)(rows.end - rows.begin), (int)op->columns, op->inner, op->alpha,
                    op->x.data + rows.begin * (at ? 1 : op->x.stride), (int)op->x.stride,
                    op->y.data, (int)op->y.stride, op->beta, scf_row_of(op->z, rows.begin),
                    (int)op->z.stride);
}

static void multiply(scf_product_form form, int rows, int columns, int inner, double alpha,
                     scf_view a, scf_view b, double beta, scf_view c)
{
    run(multiply_rows, rows, (double)rows * columns * inner / PRODUCTS_PER_ELEMENT,
        &(operation){columns, alpha, beta, a, b, c, form, .inner = inner});
}

static void add_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const operation op = *(operation *)context;
    for (size_t i = rows.begin; i < rows.end; i++) {
        const double *x = scf_row_of(op.x, i);
        double *z = scf_row_of(op.z, i);
        for (size_t j = 0; j < op.columns; j++)
            z[j] = (op.alpha != 0 ? op.alpha * x[j] : 0) + (op.beta != 0 ? op.beta * z[j] : 0);
    }
}

static void add(int rows, int columns, double alpha, scf_view x, double beta, scf_view z)
{
    run(add_rows, rows, (double)rows * columns, &(operation){columns, alpha, beta, x, .z = z});
}

static void add_transposed_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const operation op = *(operation *)context;
    for (size_t top = rows.begin; top < rows.end; top += TILE)
        for (size_t left = 0; left < op.columns; left += TILE)
            for (size_t i = top; i < TC_MIN(top + TILE, rows.end); i++) {
                double *z = op.z.data + i * op.z.stride;
                for (size_t j = left; j < TC_MIN(left + TILE, op.columns); j++)
                    z[j] = op.alpha * op.x.data[j * op.x.stride + i] +
                           (op.beta != 0 ? op.beta * z[j] : 0);
            }
}

static void add_transposed(int rows, int columns, double alpha, scf_view x, double beta, scf_view z)
{
    run(add_transposed_rows, rows, (double)rows * columns,
        &(operation){columns, alpha, beta, x, .z = z});
}

static void add_bfloat_elements(void *context, tc_range elements, int thread)
{
    (void)thread;
    const operation op = *(operation *)context;
    for (size_t i = elements.begin; i < elements.end; i++)
        op.z.data[i] =
            op.alpha * scf_from_bfloat(op.bfloats[i]) + (op.beta != 0 ? op.beta * op.z.data[i] : 0);
}

static void add_bfloats(size_t count, double alpha, const scf_bfloat *x, double beta, double *z)
{
    run(add_bfloat_elements, count, (double)count,
        &(operation){.alpha = alpha, .beta = beta, .bfloats = (scf_bfloat *)x, .z.data = z});
}

static void round_elements(void *context, tc_range elements, int thread)
{
    (void)thread;
    const operation op = *(operation *)context;
    for (size_t i = elements.begin; i < elements.end; i++)
        op.bfloats[i] = scf_to_bfloat(op.alpha * op.x.data[i]);
}

static void round_to_bfloats(size_t count, double alpha, const double *x, scf_bfloat *z)
{
    run(round_elements, count, (double)count,
        &(operation){.alpha = alpha, .x.data = (double *)x, .bfloats = z});
}

static void weigh_elements(void *context, tc_range elements, int thread)
{
    (void)thread;
    const operation *op = context;
    for (size_t i = elements.begin; i < elements.end; i++)
        op->z.data[i] *= op->x.data[i];
}

static void weigh(size_t count, const double *x, double *z)
{
    run(weigh_elements, count, (double)count, &(operation){.x.data = (double *)x, .z.data = z});
}

/* In short runs, since energies are long sums of terms of one sign. */
static void dot_elements(void *context, tc_range elements, int thread)
{
    enum { RUN = 4096 };
    const operation *op = context;
    double sum = 0;
    for (size_t i = elements.begin; i < elements.end; i += RUN)
        sum += cblas_ddot((int)TC_MIN(elements.end - i, RUN), op->x.data + i, 1, op->y.data + i, 1);
    op->of_thread[thread] = sum;
}

static void search_elements(void *context, tc_range elements, int thread)
{
    const operation *op = context;
    const double *x = op->x.data;
    double maximum = 0;
    for (size_t i = elements.begin; i < elements.end; i++)
        if (!(fabs(x[i]) <= maximum))
            maximum = isnan(x[i]) ? INFINITY : fabs(x[i]);
    op->of_thread[thread] = maximum;
}

/* The largest of the threads' results if there is no y, else their sum. */
static double reduce(tc_pool_loop *loop, size_t count, const double *x, const double *y)
{
    operation op = {
        .x.data = (double *)x, .y.data = (double *)y, .of_thread = TC_NEW(double, tc_pool_size())};
    run(loop, count, (double)count, &op);
    double all = 0;
    for (int t = 0; t < tc_pool_size(); t++)
        all = y ? all + op.of_thread[t] : fmax(all, op.of_thread[t]);
    free(op.of_thread);
    return all;
}

static double dot(size_t count, const double *x, const double *y)
{
    return reduce(dot_elements, count, x, y);
}

static double largest(size_t count, const double *x)
{
    return reduce(search_elements, count, x, NULL);
}

static int diagonalise(int n, double *matrix, double eigenvalues[])
{
    scf_unleash_blas(n);
    const int status = LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', n, matrix, n, eigenvalues);
    scf_confine_blas();
    return status;
}

static bool diagonalises_alone(int n)
{
    return n < MIN_FOR_SCALAPACK;
}

/* The host's memory is the last resort, and quick to allocate. */
static bool has_room(size_t count)
{
    (void)count;
    return false;
}

const scf_algebra scf_host_algebra = {.space = TC_HOST_MEMORY,
                                      .open = open_nothing,
                                      .close = close_nothing,
                                      .allocate = allocate,
                                      .release = free,
                                      .upload = copy,
                                      .download = copy,
                                      .multiply = multiply,
                                      .add = add,
                                      .add_transposed = add_transposed,
                                      .add_bfloats = add_bfloats,
                                      .round = round_to_bfloats,
                                      .weigh = weigh,
                                      .dot = dot,
                                      .largest = largest,
                                      .diagonalise = diagonalise,
                                      .diagonalises_alone = diagonalises_alone,
                                      .has_room = has_room};

void scf_confine_blas(void)
{
    openblas_set_num_threads(1);
}

void scf_unleash_blas(int n)
{
    openblas_set_num_threads(n >= MIN_FOR_THREADS ? tc_pool_size() : 1);
}
