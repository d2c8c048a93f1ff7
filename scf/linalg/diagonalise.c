/* diagonalise.c: the eigenvectors of a distributed matrix: by ScaLAPACK on the hosts, or by the
 * back end on rank 0 where that is quicker. */
#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/timers.h"
#include "scf/linalg/transfer.h"

/* With fewer rows or columns than this, a rank would mostly wait for messages. */
enum { BLOCK = 32, MIN_PER_RANK = 2 * BLOCK };

/* ScaLAPACK has no header. */
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridinfo(int context, int *rows, int *columns, int *my_row, int *my_column);
void Cblacs_gridexit(int context);
void Cpdgemr2d(int rows, int columns, double *a, int ia, int ja, const int *descriptor_a, double *b,
               int ib, int jb, const int *descriptor_b, int context);
int numroc_(const int *n, const int *block, const int *me, const int *first, const int *count);
void pdsyevd_(const char *job, const char *triangle, const int *n, double *a, const int *ia,
              const int *ja, const int *descriptor_a, double *w, double *z, const int *iz,
              const int *jz, const int *descriptor_z, double *work, const int *n_work, int *iwork,
              const int *n_iwork, int *status, size_t job_length, size_t triangle_length);

/* A block-cyclic layout. ScaLAPACK's rows are our columns. A rank outside it has the context -1. */
typedef struct {
    int descriptor[9], context, n_columns;
    size_t size; /* of this rank's part */
} layout;

static layout open_layout(int n, const int shape[2], const int block[2], int rank)
{
    layout l = {.n_columns = shape[1]};
    int count[2] = {0}, place[2], unused[2];
    Cblacs_get(-1, 0, &l.context);
    Cblacs_gridinit(&l.context, "Col", shape[0], shape[1]);
    if (rank < shape[0] * shape[1]) {
        Cblacs_gridinfo(l.context, &unused[0], &unused[1], &place[0], &place[1]);
        for (int axis = 0; axis < 2; axis++)
            count[axis] = numroc_(&n, &block[axis], &place[axis], &(int){0}, &shape[axis]);
    } else {
        l.context = -1;
    }
    const int descriptor[9] = {1, l.context, n, n, block[0], block[1], 0, 0, TC_MAX(count[0], 1)};
    for (int k = 0; k < 9; k++)
        l.descriptor[k] = descriptor[k];
    l.size = (size_t)count[0] * count[1];
    return l;
}

/* The most ranks that fit, in the squarest shape that leaves out less than a quarter of them. */
static void choose_shape(int n, int n_ranks, int shape[2])
{
    const int max_along = TC_MAX(n / MIN_PER_RANK, 1);
    shape[0] = shape[1] = 1;
    for (int rows = 1; rows <= max_along && rows * rows <= n_ranks; rows++) {
        const int columns = TC_MIN(n_ranks / rows, max_along);
        if (4 * rows * columns > 3 * shape[0] * shape[1]) {
            shape[0] = rows;
            shape[1] = columns;
        }
    }
}

static int solve_in_layout(int n, const layout *l, double *local, double *vectors,
                           double eigenvalues[])
{
    const int one = 1, query = -1, n_iwork = 7 * n + 8 * l->n_columns + 2;
    int status, *iwork = TC_NEW(int, n_iwork);
    double wanted;
    pdsyevd_("V", "L", &n, local, &one, &one, l->descriptor, eigenvalues, vectors, &one, &one,
             l->descriptor, &wanted, &query, iwork, &n_iwork, &status, 1, 1);
    /* The query leaves out what the back-transformation needs for its panels. */
    const int n_work = (int)wanted + BLOCK * (2 * n + 2 * BLOCK);
    double *work = TC_NEW(double, n_work);
    scf_unleash_blas(n / l->n_columns);
    pdsyevd_("V", "L", &n, local, &one, &one, l->descriptor, eigenvalues, vectors, &one, &one,
             l->descriptor, work, &n_work, iwork, &n_iwork, &status, 1, 1);
    scf_confine_blas();
    free(work);
    free(iwork);
    return status;
}

static int solve_on_hosts(scf_matrix *x, double eigenvalues[])
{
    const scf_grid *grid = x->grid;
    const int n = x->rows;
    const scf_box first = scf_block_of(grid, 0, n, n);
    int shape[2];
    choose_shape(n, grid->shape[0] * grid->shape[1], shape);
    const layout ours =
        open_layout(n, (int[]){grid->shape[1], grid->shape[0]},
                    (int[]){scf_length(first.columns), scf_length(first.rows)}, grid->rank);
    const layout cyclic = open_layout(n, shape, (int[]){BLOCK, BLOCK}, grid->rank);
    if (ours.context < 0)
        return 0;

    const bool on_host = grid == scf_host_grid();
    double *block = on_host ? x->data : TC_NEW(double, ours.size);
    double *local = TC_NEW(double, cyclic.size);
    double *vectors = TC_NEW(double, cyclic.size);
    if (!on_host)
        grid->algebra->download(block, x->data, ours.size * sizeof(double));
    Cpdgemr2d(n, n, block, 1, 1, ours.descriptor, local, 1, 1, cyclic.descriptor, ours.context);
    int status = 0;
    if (cyclic.context >= 0)
        status = solve_in_layout(n, &cyclic, local, vectors, eigenvalues);
    Cpdgemr2d(n, n, vectors, 1, 1, cyclic.descriptor, block, 1, 1, ours.descriptor, ours.context);
    if (!on_host) {
        grid->algebra->upload(x->data, block, ours.size * sizeof(double));
        free(block);
    }
    free(vectors);
    free(local);
    if (cyclic.context >= 0)
        Cblacs_gridexit(cyclic.context);
    Cblacs_gridexit(ours.context);
    return status;
}

static int solve_on_first_rank(scf_matrix *x, double eigenvalues[])
{
    scf_grid *grid = x->grid;
    const scf_parts parts = {.boxes = TC_NEW(scf_box, grid->n_ranks)};
    parts.boxes[0] = (scf_box){{0, x->rows}, {0, x->rows}};
    const size_t size = scf_area(parts.boxes[grid->rank]);
    double *whole = grid->algebra->allocate(TC_MAX(size, 1) * sizeof(double));
    scf_get(x, &parts, whole);
    const int status = size ? grid->algebra->diagonalise(x->rows, whole, eigenvalues) : 0;
    scf_add(0, x, 0, x);
    scf_accumulate(x, &parts, whole);
    grid->algebra->release(whole);
    free(parts.boxes);
    return status;
}

static bool is_for_first_rank(scf_grid *grid, int n)
{
    double alone = grid->algebra->diagonalises_alone(n);
    scf_grid_agree(grid, &alone, 1);
    return alone > 0;
}

void scf_diagonalise_block(scf_matrix *x, double eigenvalues[])
{
    scf_grid *grid = x->grid;
    const int n = x->rows;
    if (n == 0)
        return;
    if (!(scf_largest(x) < 1e100))
        tc_fail(TC_EXIT_FAILED, "cannot diagonalise a matrix with elements that are not finite");
    const int status = grid->n_ranks == 1 ? grid->algebra->diagonalise(n, x->data, eigenvalues)
                       : is_for_first_rank(grid, n) ? solve_on_first_rank(x, eigenvalues)
                                                    : solve_on_hosts(x, eigenvalues);
    tc_fail_if_any(status != 0, TC_EXIT_FAILED,
                   "cannot diagonalise a matrix of order %d (the library's status is %d)", n,
                   status);
    scf_grid_agree(grid, eigenvalues, n);
}

void scf_diagonalise(scf_matrix *x, double eigenvalues[])
{
    tc_timer_start("diagonalise");
    scf_grid_trim(x->grid);
    scf_diagonalise_block(x, eigenvalues);
    tc_timer_stop("diagonalise");
}
