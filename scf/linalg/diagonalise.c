/* diagonalise.c: the eigenvectors of a host matrix. Every node has the whole matrix, so a rank
 * takes its blocks from there, and puts those of the eigenvectors back. */
#include "scf/linalg/algebra.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "scf/linalg/node_shared.h"

#include <cblas.h>
#include <lapacke.h>
#include <string.h>

/* With fewer rows or columns than this, a rank would mostly wait for messages. */
enum { BLOCK = 32, MIN_PER_RANK = 2 * BLOCK };

enum { MIN_FOR_THREADS = 1000 }; /* rows */

/* ScaLAPACK has no header. */
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridinfo(int context, int *rows, int *columns, int *my_row, int *my_column);
void Cblacs_gridexit(int context);
int numroc_(const int *n, const int *block, const int *me, const int *first, const int *count);
void pdsyevd_(const char *job, const char *triangle, const int *n, double *a, const int *ia,
              const int *ja, const int *descriptor_a, double *w, double *z, const int *iz,
              const int *jz, const int *descriptor_z, double *work, const int *n_work, int *iwork,
              const int *n_iwork, int *status, size_t job_length, size_t triangle_length);

/* Axis 0 runs within a vector, and axis 1 over the vectors. A rank outside the grid has nothing. */
typedef struct {
    int n, context, size[2], mine[2], count[2];
} grid;

/* The most ranks that fit, in the squarest shape that leaves out less than a quarter of them. */
static grid choose_grid(int n)
{
    const int max_along = TC_MAX(n / MIN_PER_RANK, 1);
    grid g = {.n = n, .size = {1, 1}};
    for (int rows = 1; rows <= max_along && rows * rows <= tc_rank_count(); rows++) {
        const int columns = TC_MIN(tc_rank_count() / rows, max_along);
        if (4 * rows * columns > 3 * g.size[0] * g.size[1]) {
            g.size[0] = rows;
            g.size[1] = columns;
        }
    }
    return g;
}

static void move_blocks(const grid *g, double *matrix, double *local, bool to_local)
{
    for (size_t j = 0; j < (size_t)g->count[1]; j++) {
        const size_t vector = (j / BLOCK * g->size[1] + g->mine[1]) * BLOCK + j % BLOCK;
        for (size_t i = 0; i < (size_t)g->count[0]; i += BLOCK) {
            double *whole = matrix + vector * g->n + i * g->size[0] + (size_t)g->mine[0] * BLOCK;
            double *part = local + j * g->count[0] + i;
            memcpy(to_local ? part : whole, to_local ? whole : part,
                   TC_MIN(BLOCK, g->count[0] - i) * sizeof(double));
        }
    }
}

static int solve_on_grid(const grid *g, double *local, double *vectors, double eigenvalues[])
{
    const int one = 1, query = -1, n_iwork = 7 * g->n + 8 * g->size[1] + 2;
    const int descriptor[9] = {1, g->context, g->n, g->n, BLOCK, BLOCK, 0, 0, g->count[0]};
    int status, *iwork = TC_NEW(int, n_iwork);
    double wanted;
    pdsyevd_("V", "L", &g->n, local, &one, &one, descriptor, eigenvalues, vectors, &one, &one,
             descriptor, &wanted, &query, iwork, &n_iwork, &status, 1, 1);
    /* The query leaves out what the back-transformation needs for its panels. */
    const int n_work = (int)wanted + BLOCK * (2 * g->n + 2 * BLOCK);
    double *work = TC_NEW(double, n_work);
    pdsyevd_("V", "L", &g->n, local, &one, &one, descriptor, eigenvalues, vectors, &one, &one,
             descriptor, work, &n_work, iwork, &n_iwork, &status, 1, 1);
    free(work);
    free(iwork);
    return status;
}

static void clear(double *matrix, size_t n)
{
    if (scf_node_barrier(matrix))
        memset(matrix, 0, n * n * sizeof(double));
    scf_node_barrier(matrix);
}

static int solve_distributed(grid *g, double *matrix, double eigenvalues[])
{
    Cblacs_get(-1, 0, &g->context);
    Cblacs_gridinit(&g->context, "Row", g->size[0], g->size[1]);
    const bool inside = tc_rank() < g->size[0] * g->size[1];
    if (inside)
        Cblacs_gridinfo(g->context, &g->size[0], &g->size[1], &g->mine[0], &g->mine[1]);
    for (int axis = 0; axis < 2 && inside; axis++)
        g->count[axis] = numroc_(&g->n, &(int){BLOCK}, &g->mine[axis], &(int){0}, &g->size[axis]);

    const size_t size = (size_t)g->count[0] * g->count[1];
    double *local = TC_NEW(double, size), *vectors = TC_NEW(double, size);
    move_blocks(g, matrix, local, true);
    const int status = inside ? solve_on_grid(g, local, vectors, eigenvalues) : 0;
    clear(matrix, g->n);
    move_blocks(g, matrix, vectors, false);
    free(vectors);
    free(local);
    if (inside)
        Cblacs_gridexit(g->context);
    return status;
}

static int solve_on_first_rank(int n, double *matrix, double eigenvalues[])
{
    const bool writes = scf_node_barrier(matrix);
    if (tc_rank() > 0) {
        if (writes)
            memset(matrix, 0, (size_t)n * n * sizeof(double));
        return 0;
    }
    /* The pool sleeps meanwhile, and leaves its cores to the threads of the BLAS. */
    openblas_set_num_threads(n >= MIN_FOR_THREADS ? tc_pool_size() : 1);
    const int status = LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', n, matrix, n, eigenvalues);
    scf_confine_blas();
    return status;
}

void scf_diagonalise(int n, double *matrix, double eigenvalues[])
{
    if (!(scf_host_algebra.largest(n, matrix) < 1e100))
        tc_fail(TC_EXIT_FAILED, "cannot diagonalise a matrix with elements that are not finite");
    grid g = choose_grid(n);
    const int status = g.size[0] * g.size[1] > 1 ? solve_distributed(&g, matrix, eigenvalues)
                                                 : solve_on_first_rank(n, matrix, eigenvalues);
    tc_fail_if_any(status != 0, TC_EXIT_FAILED,
                   "cannot diagonalise a matrix of order %d (LAPACK's status is %d)", n, status);
    scf_shared_gather(matrix, (size_t)n * n);
    tc_broadcast(eigenvalues, n * sizeof(double), 0);
}
