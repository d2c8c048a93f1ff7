#include "scf/linalg/algebra.h"

#include "common/base/memory.h"
#include "scf/linalg/node_shared.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { TILE = 32 }; /* of a transposition */

/* Work is counted in elements passed over; a product does this many multiply-adds in the time of
 * one. Small work is not worth waking the pool. */
enum { PRODUCTS_PER_ELEMENT = 16, MAX_WORK_ALONE = 30000 };

static void do_nothing(void)
{
}

static double *allocate(size_t count)
{
    return SCF_SHARED_NEW(double, count);
}

static void release(double *matrix)
{
    scf_shared_free(matrix);
}

/* The arguments of any one operation; its loop runs over the rows of z. */
typedef struct {
    size_t n;
    double alpha, beta;
    const double *x, *y;
    double *z;
    scf_product_form form;
    int rows, inner;
    double *of_thread;
} operation;

static void run(tc_pool_loop *loop, size_t n_rows, double work, operation *op)
{
    if (work > MAX_WORK_ALONE) {
        scf_shared_for(op->z, n_rows, 0, loop, op);
        return;
    }
    if (scf_node_barrier(op->z))
        loop(op, (tc_range){0, n_rows}, 0);
    scf_node_barrier(op->z);
}

static void copy_elements(void *context, tc_range elements, int thread)
{
    (void)thread;
    const operation *op = context;
    memcpy(op->z + elements.begin, op->x + elements.begin,
           (elements.end - elements.begin) * sizeof(double));
}

static void copy(double *to, const double *from, size_t count)
{
    run(copy_elements, count, (double)count, &(operation){.x = from, .z = to});
}

static void multiply_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const operation *op = context;
    const bool at = op->form == SCF_AT_B, bt = op->form == SCF_A_BT;
    const int count = (int)(rows.end - rows.begin), columns = (int)op->n;
    double *z = op->z + rows.begin * op->n;
    if (op->inner == 0)
        memset(z, 0, count * op->n * sizeof(double));
    else if (count > 0 && columns > 0)
        cblas_dgemm(CblasRowMajor, at ? CblasTrans : CblasNoTrans, bt ? CblasTrans : CblasNoTrans,
                    count, columns, op->inner, op->alpha, op->x + rows.begin * (at ? 1 : op->inner),
                    at ? op->rows : op->inner, op->y, bt ? op->inner : columns, 0, z, columns);
}

static void multiply(scf_product_form form, int rows, int columns, int inner, double factor,
                     const double *a, const double *b, double *c)
{
    run(multiply_rows, rows, (double)rows * columns * inner / PRODUCTS_PER_ELEMENT,
        &(operation){columns, factor, .x = a, .y = b, .z = c, form, rows, inner});
}

static void combine_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const operation op = *(operation *)context;
    for (size_t i = rows.begin * op.n; i < rows.end * op.n; i++)
        op.z[i] = op.alpha * op.x[i] + op.beta * op.y[i];
}

static void combine(int n, double alpha, const double *x, double beta, const double *y, double *z)
{
    run(combine_rows, n, (double)n * n, &(operation){n, alpha, beta, x, y, .z = z});
}

static void add_transposed_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const operation op = *(operation *)context;
    for (size_t top = rows.begin; top < rows.end; top += TILE)
        for (size_t left = 0; left < op.n; left += TILE)
            for (size_t i = top; i < TC_MIN(top + TILE, rows.end); i++)
                for (size_t j = left; j < TC_MIN(left + TILE, op.n); j++)
                    op.z[i * op.n + j] = op.x[i * op.n + j] + op.beta * op.x[j * op.n + i];
}

static void add_transpose(int n, const double *x, double sign, double *z)
{
    run(add_transposed_rows, n, (double)n * n, &(operation){n, .beta = sign, .x = x, .z = z});
}

static void dot_rows(void *context, tc_range rows, int thread)
{
    const operation *op = context;
    double sum = 0;
    for (size_t row = rows.begin; row < rows.end; row++)
        sum += cblas_ddot((int)op->n, op->x + row * op->n, 1, op->y + row * op->n, 1);
    op->of_thread[thread] = sum;
}

static void search_rows(void *context, tc_range rows, int thread)
{
    const operation *op = context;
    double maximum = 0;
    for (size_t i = rows.begin * op->n; i < rows.end * op->n; i++)
        if (!(fabs(op->x[i]) <= maximum))
            maximum = isnan(op->x[i]) ? INFINITY : fabs(op->x[i]);
    op->of_thread[thread] = maximum;
}

/* The largest of the threads' results if there is no y, else their sum. */
static double reduce(tc_pool_loop *loop, int n, const double *x, const double *y)
{
    operation op = {n, .x = x, .y = y, .z = (double *)x,
                    .of_thread = TC_NEW(double, tc_pool_size())};
    run(loop, n, (double)n * n, &op);
    double all = 0;
    for (int t = 0; t < tc_pool_size(); t++)
        all = y ? all + op.of_thread[t] : fmax(all, op.of_thread[t]);
    free(op.of_thread);
    return y ? scf_shared_sum(x, all) : scf_shared_max(x, all);
}

static double dot(int n, const double *x, const double *y)
{
    return reduce(dot_rows, n, x, y);
}

static double largest(int n, const double *x)
{
    return reduce(search_rows, n, x, NULL);
}

const scf_algebra scf_host_algebra = {.open = do_nothing,
                                      .close = do_nothing,
                                      .allocate = allocate,
                                      .release = release,
                                      .upload = copy,
                                      .download = copy,
                                      .copy = copy,
                                      .multiply = multiply,
                                      .combine = combine,
                                      .add_transpose = add_transpose,
                                      .dot = dot,
                                      .largest = largest,
                                      .diagonalise = scf_diagonalise};

void scf_confine_blas(void)
{
    openblas_set_num_threads(1);
}

double *scf_from_host(const scf_algebra *algebra, double *host, size_t count)
{
    if (algebra == &scf_host_algebra)
        return host;
    double *matrix = algebra->allocate(count);
    algebra->upload(matrix, host, count);
    release(host);
    return matrix;
}

double *scf_to_host(const scf_algebra *algebra, double *matrix, size_t count)
{
    if (algebra == &scf_host_algebra)
        return matrix;
    double *host = allocate(count);
    algebra->download(host, matrix, count);
    algebra->release(matrix);
    return host;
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
    release(scratch);
    return out;
}

int scf_orthonormalise(const scf_algebra *algebra, int n, double *overlap, double cutoff,
                       double eigenvalues[])
{
    const size_t size = (size_t)n * n;
    double *vectors = algebra->allocate(size);
    algebra->upload(vectors, overlap, size);
    algebra->diagonalise(n, vectors, eigenvalues);
    algebra->download(overlap, vectors, size);
    algebra->release(vectors);
    size_t dropped = 0;
    while (dropped < (size_t)n && eigenvalues[dropped] < cutoff)
        dropped++;
    if (scf_node_barrier(overlap))
        for (size_t k = dropped; k < (size_t)n; k++) {
            const double factor = 1 / sqrt(eigenvalues[k]);
            for (size_t i = 0; i < (size_t)n; i++)
                overlap[(k - dropped) * n + i] = factor * overlap[k * n + i];
        }
    scf_node_barrier(overlap);
    return n - (int)dropped;
}
