#include "scf/linalg/matrix.h"

#include "common/base/memory.h"
#include "common/parallel/pool.h"
#include "scf/linalg/transfer.h"

enum { PANELS = 40, MIN_PANEL = 16 }; /* of a transposition in place */

scf_matrix *scf_matrix_new(scf_grid *grid, int rows, int columns)
{
    const scf_box mine = scf_block_of(grid, grid->rank, rows, columns);
    scf_buffer *buffer = scf_grid_take(grid, scf_area(mine));
    const scf_matrix x = {grid, rows, columns, mine, buffer->data, buffer};
    return tc_copy_of(&x, 1, sizeof x);
}

void scf_matrix_free(scf_matrix *x)
{
    if (x)
        scf_grid_give_back(x->grid, x->buffer);
    free(x);
}

void scf_replace(scf_matrix **place, scf_matrix *x)
{
    scf_matrix_free(*place);
    *place = x;
}

/* Whether this rank has anything to compute. */
static bool has_elements(const scf_matrix *x)
{
    return !x->grid->plan && scf_area(x->mine) > 0;
}

static size_t bytes_of(const scf_matrix *x)
{
    return scf_area(x->mine) * sizeof(double);
}

scf_matrix *scf_zeros(scf_grid *grid, int rows, int columns)
{
    scf_matrix *z = scf_matrix_new(grid, rows, columns);
    scf_add(0, z, 0, z);
    return z;
}

scf_matrix *scf_scaled(double alpha, const scf_matrix *x)
{
    scf_matrix *z = scf_matrix_new(x->grid, x->rows, x->columns);
    scf_add(alpha, x, 0, z);
    return z;
}

/* Add to the elements i, i + shift. */
static void add_to_diagonal(double alpha, size_t shift, scf_matrix *z)
{
    const scf_box mine = z->mine;
    const size_t begin = TC_MAX(mine.rows.begin + shift, mine.columns.begin),
                 end = TC_MIN(mine.rows.end + shift, mine.columns.end);
    if (!has_elements(z) || end <= begin)
        return;
    const scf_view block = scf_view_of(z);
    double *first =
        scf_row_of(block, begin - shift - mine.rows.begin) + (begin - mine.columns.begin);
    z->grid->algebra->add((int)(end - begin), 1, alpha, (scf_view){z->grid->one, .stride = 0}, 1,
                          (scf_view){first, .stride = block.stride + 1});
}

void scf_add_identity(double alpha, scf_matrix *z)
{
    add_to_diagonal(alpha, 0, z);
}

scf_matrix *scf_identity_rows(scf_grid *grid, int n, int first, int count)
{
    scf_matrix *z = scf_zeros(grid, count, n);
    add_to_diagonal(1, first, z);
    return z;
}

/* ---- Through the host */

typedef struct {
    const scf_matrix *z;
    scf_element *element;
    const void *context;
} tabulation;

static void tabulate_rows(void *context, tc_range rows, int thread)
{
    (void)thread;
    const tabulation *t = context;
    const scf_box mine = t->z->mine;
    for (size_t i = rows.begin; i < rows.end; i++)
        for (size_t j = mine.columns.begin; j < mine.columns.end; j++)
            scf_row_of(scf_view_of(t->z), i)[j - mine.columns.begin] =
                t->element(t->context, mine.rows.begin + i, j);
}

scf_matrix *scf_tabulate(scf_grid *grid, int rows, int columns, scf_element *element,
                         const void *context)
{
    if (grid->plan)
        return scf_matrix_new(grid, rows, columns);
    scf_matrix *z = scf_matrix_new(scf_host_grid(), rows, columns);
    tc_pool_for(scf_length(z->mine.rows), tabulate_rows, &(tabulation){z, element, context});
    return scf_move_to(grid, z);
}

scf_matrix *scf_copy_to(scf_grid *grid, const scf_matrix *x)
{
    if (grid == x->grid)
        return scf_scaled(1, x);
    scf_matrix *z = scf_matrix_new(grid, x->rows, x->columns);
    if (grid == scf_host_grid())
        x->grid->algebra->download(z->data, x->data, bytes_of(x));
    else
        grid->algebra->upload(z->data, x->data, bytes_of(x));
    return z;
}

scf_matrix *scf_move_to(scf_grid *grid, scf_matrix *x)
{
    if (grid != x->grid)
        scf_replace(&x, scf_copy_to(grid, x));
    return x;
}

double *scf_row_dots(const scf_matrix *x, const scf_matrix *y)
{
    scf_matrix *terms = scf_scaled(1, x);
    scf_weigh(y, terms);
    terms = scf_move_to(scf_host_grid(), terms);
    double *sums = TC_NEW(double, x->rows);
    for (int i = 0; i < scf_length(x->mine.rows); i++)
        for (int j = 0; j < scf_length(x->mine.columns); j++)
            sums[x->mine.rows.begin + i] += scf_row_of(scf_view_of(terms), i)[j];
    scf_grid_sum(x->grid, sums, x->rows);
    scf_matrix_free(terms);
    return sums;
}

static tc_hyperslab hyperslab_of(const scf_matrix *x)
{
    return (tc_hyperslab){2,
                          {x->rows, x->columns},
                          {x->mine.rows.begin, x->mine.columns.begin},
                          {scf_length(x->mine.rows), scf_length(x->mine.columns)}};
}

void scf_matrix_write(tc_hdf5 *store, const char *name, const char *unit, const scf_matrix *x)
{
    scf_matrix *copy = x->grid == scf_host_grid() ? NULL : scf_copy_to(scf_host_grid(), x);
    const tc_hyperslab box = hyperslab_of(x);
    tc_hdf5_write(store, name, unit, TC_FLOAT64, &box, (copy ? copy : x)->data);
    scf_matrix_free(copy);
}

scf_matrix *scf_matrix_read(tc_hdf5 *store, const char *name, scf_grid *grid, int rows, int columns)
{
    scf_matrix *z = scf_matrix_new(scf_host_grid(), rows, columns);
    const tc_hyperslab box = hyperslab_of(z);
    tc_hdf5_read(store, name, TC_FLOAT64, &box, z->data);
    return scf_move_to(grid, z);
}

/* ---- Element by element */

void scf_add(double alpha, const scf_matrix *x, double beta, scf_matrix *z)
{
    if (has_elements(z))
        z->grid->algebra->add(scf_length(z->mine.rows), scf_length(z->mine.columns), alpha,
                              scf_view_of(x), beta, scf_view_of(z));
}

void scf_weigh(const scf_matrix *x, scf_matrix *z)
{
    if (has_elements(z))
        z->grid->algebra->weigh(scf_area(z->mine), x->data, z->data);
}

scf_buffer *scf_bfloats_for(scf_grid *grid, const scf_matrix *x)
{
    return scf_grid_take(grid, TC_CEIL_DIV(scf_area(x->mine), sizeof(double) / sizeof(scf_bfloat)));
}

void scf_round(double alpha, const scf_matrix *x, scf_buffer *bfloats)
{
    if (has_elements(x))
        x->grid->algebra->round(scf_area(x->mine), alpha, x->data, (scf_bfloat *)bfloats->data);
}

void scf_add_bfloats(double alpha, const scf_buffer *bfloats, double beta, scf_matrix *z)
{
    if (has_elements(z))
        z->grid->algebra->add_bfloats(scf_area(z->mine), alpha, (const scf_bfloat *)bfloats->data,
                                      beta, z->data);
}

double scf_partial_dot(const scf_matrix *x, const scf_matrix *y)
{
    return has_elements(x) ? x->grid->algebra->dot(scf_area(x->mine), x->data, y->data) : 0;
}

double scf_dot(const scf_matrix *x, const scf_matrix *y)
{
    double sum = scf_partial_dot(x, y);
    scf_grid_sum(x->grid, &sum, 1);
    return sum;
}

double scf_largest(const scf_matrix *x)
{
    return scf_grid_max(
        x->grid, has_elements(x) ? x->grid->algebra->largest(scf_area(x->mine), x->data) : 0);
}

/* ---- From one layout to another */

/* On one rank and in place: a panel of rows and its mirror image at a time. */
static void add_own_transpose(double alpha, double beta, scf_matrix *z)
{
    const scf_algebra *algebra = z->grid->algebra;
    const size_t n = z->rows, panel = TC_MAX(TC_CEIL_DIV(n, PANELS), TC_MIN(n, MIN_PANEL));
    scf_buffer *copies = scf_grid_take(z->grid, 2 * panel * n);
    for (size_t first = 0; first < n && has_elements(z); first += panel) {
        const int count = (int)TC_MIN(panel, n - first), length = (int)(n - first);
        const scf_view corner = {z->data + first * (n + 1), .stride = n};
        scf_view across = {copies->data, .stride = length};
        const scf_view down = {copies->data + panel * n, .stride = count};
        algebra->add(count, length, 1, corner, 0, across);
        algebra->add(length, count, 1, corner, 0, down);
        algebra->add_transposed(count, length, alpha, down, beta, corner);
        across.data += count;
        if (length > count)
            algebra->add_transposed(length - count, count, alpha, across, beta,
                                    (scf_view){scf_row_of(corner, count), .stride = n});
    }
    scf_grid_give_back(z->grid, copies);
}

static void add_fetched_transpose(double alpha, const scf_matrix *x, double beta, scf_matrix *z)
{
    scf_grid *grid = z->grid;
    const scf_parts mirrored = {.boxes = TC_NEW(scf_box, grid->n_ranks)};
    for (int rank = 0; rank < grid->n_ranks; rank++) {
        const scf_box block = scf_block_of(grid, rank, z->rows, z->columns);
        mirrored.boxes[rank] = (scf_box){block.columns, block.rows};
    }
    const int rows = scf_length(z->mine.rows);
    scf_buffer *part = scf_grid_take(grid, scf_area(z->mine));
    scf_get(x, &mirrored, part->data);
    if (has_elements(z))
        grid->algebra->add_transposed(rows, scf_length(z->mine.columns), alpha,
                                      (scf_view){part->data, .stride = rows}, beta, scf_view_of(z));
    scf_grid_give_back(grid, part);
    free(mirrored.boxes);
}

void scf_add_transposed(double alpha, const scf_matrix *x, double beta, scf_matrix *z)
{
    if (z->grid->n_ranks > 1)
        add_fetched_transpose(alpha, x, beta, z);
    else if (x == z)
        add_own_transpose(alpha, beta, z);
    else if (has_elements(z))
        z->grid->algebra->add_transposed(z->rows, z->columns, alpha, scf_view_of(x), beta,
                                         scf_view_of(z));
}

/* Copy a part of `whole` to x, or add x to it. The part starts at this row and column. With a list,
 * its rows are the listed ones. */
static void move_part(const scf_matrix *x, scf_matrix *whole, int row, int column, int list[],
                      bool add)
{
    scf_grid *grid = x->grid;
    scf_parts parts = {.boxes = TC_NEW(scf_box, grid->n_ranks), .list = list};
    for (int rank = 0; rank < grid->n_ranks; rank++) {
        const scf_box b = scf_block_of(grid, rank, x->rows, x->columns);
        parts.boxes[rank] = (scf_box){{b.rows.begin + row, b.rows.end + row},
                                      {b.columns.begin + column, b.columns.end + column}};
    }
    scf_buffer *copy = list ? scf_grid_take(grid, x->rows) : NULL;
    if (copy) {
        parts.list_on_grid = (int *)copy->data;
        grid->algebra->upload(parts.list_on_grid, list, x->rows * sizeof *list);
    }
    if (add)
        scf_accumulate(whole, &parts, x->data);
    else
        scf_get(whole, &parts, x->data);
    if (copy)
        scf_grid_give_back(grid, copy);
    free(parts.boxes);
}

scf_matrix *scf_rows_of(const scf_matrix *x, int first, int count)
{
    scf_matrix *z = scf_matrix_new(x->grid, count, x->columns);
    move_part(z, (scf_matrix *)x, first, 0, NULL, false);
    return z;
}

scf_matrix *scf_columns_of(const scf_matrix *x, int first, int count)
{
    scf_matrix *z = scf_matrix_new(x->grid, x->rows, count);
    move_part(z, (scf_matrix *)x, 0, first, NULL, false);
    return z;
}

scf_matrix *scf_listed_rows(const scf_matrix *x, int list[], int count)
{
    scf_matrix *z = scf_matrix_new(x->grid, count, x->columns);
    move_part(z, (scf_matrix *)x, 0, 0, list, false);
    return z;
}

void scf_add_to_listed_rows(const scf_matrix *x, int list[], scf_matrix *z)
{
    move_part(x, z, 0, 0, list, true);
}

scf_matrix *scf_stacked(const scf_matrix *x, const scf_matrix *y)
{
    scf_matrix *z = scf_zeros(x->grid, x->rows + y->rows, x->columns);
    move_part(x, z, 0, 0, NULL, true);
    move_part(y, z, x->rows, 0, NULL, true);
    return z;
}

scf_matrix *scf_side_by_side(const scf_matrix *x, const scf_matrix *y)
{
    scf_matrix *z = scf_zeros(x->grid, x->rows, x->columns + y->columns);
    move_part(x, z, 0, 0, NULL, true);
    move_part(y, z, 0, x->columns, NULL, true);
    return z;
}
