/* matrix.h: dense matrices that are distributed in blocks over a grid of ranks (grid.h). Every call
 * is collective, unless it only creates or frees, and scalars come out the same on all ranks. */
#ifndef SCF_LINALG_MATRIX_H
#define SCF_LINALG_MATRIX_H

#include "common/io/hdf5_file.h"
#include "scf/linalg/grid.h"

TC_BEGIN_DECLARATIONS

typedef struct {
    scf_grid *grid;
    int rows, columns;
    scf_box mine;
    double *data; /* that block, in the grid's memory */
    scf_buffer *buffer;
} scf_matrix;

static inline scf_view scf_view_of(const scf_matrix *x)
{
    const scf_view view = {x->data, (size_t)scf_length(x->mine.columns), NULL, 0};
    return view;
}

/* The first leaves the elements unset. Freeing NULL does nothing. */
scf_matrix *scf_matrix_new(scf_grid *grid, int rows, int columns);
scf_matrix *scf_zeros(scf_grid *grid, int rows, int columns);
scf_matrix *scf_scaled(double alpha, const scf_matrix *x);
void scf_matrix_free(scf_matrix *x);

/* New: `count` rows of the identity of order n, from its row `first` on. */
scf_matrix *scf_identity_rows(scf_grid *grid, int n, int first, int count);

static inline scf_matrix *scf_identity(scf_grid *grid, int n)
{
    return scf_identity_rows(grid, n, 0, n);
}

/* Free *place, and put x there. */
void scf_replace(scf_matrix **place, scf_matrix *x);

/* A new matrix whose elements the host computes. */
typedef double scf_element(const void *context, size_t row, size_t column);
scf_matrix *scf_tabulate(scf_grid *grid, int rows, int columns, scf_element *element,
                         const void *context);

/* A new matrix in the memory of another grid; the second frees x, or returns it if it is there. */
scf_matrix *scf_copy_to(scf_grid *grid, const scf_matrix *x);
scf_matrix *scf_move_to(scf_grid *grid, scf_matrix *x);

/* z = alpha x + beta z; the same with the transpose of x, which may be z; and, element by element,
 * z = x z. An operand whose factor is 0 is not read. */
void scf_add(double alpha, const scf_matrix *x, double beta, scf_matrix *z);
void scf_add_transposed(double alpha, const scf_matrix *x, double beta, scf_matrix *z);
void scf_weigh(const scf_matrix *x, scf_matrix *z);

/* z += alpha times the identity. */
void scf_add_identity(double alpha, scf_matrix *z);

/* The block of x in bfloat16. The first gives unset memory for it on a grid, which goes back by
 * scf_grid_give_back(). Then bfloats = alpha x, and z = alpha bfloats + beta z. */
scf_buffer *scf_bfloats_for(scf_grid *grid, const scf_matrix *x);
void scf_round(double alpha, const scf_matrix *x, scf_buffer *bfloats);
void scf_add_bfloats(double alpha, const scf_buffer *bfloats, double beta, scf_matrix *z);

/* The sum of the products of all elements. The second is this rank's part of it, and not
 * collective, so that several can share one scf_grid_sum(). */
double scf_dot(const scf_matrix *x, const scf_matrix *y);
double scf_partial_dot(const scf_matrix *x, const scf_matrix *y);

/* A new host array with that sum for each row. */
double *scf_row_dots(const scf_matrix *x, const scf_matrix *y);

/* The largest magnitude; infinite if an element is not a number. */
double scf_largest(const scf_matrix *x);

/* New matrices: some rows of x; and the rows of x followed by those of y. */
scf_matrix *scf_rows_of(const scf_matrix *x, int first, int count);
scf_matrix *scf_stacked(const scf_matrix *x, const scf_matrix *y);

/* The same with columns. */
scf_matrix *scf_columns_of(const scf_matrix *x, int first, int count);
scf_matrix *scf_side_by_side(const scf_matrix *x, const scf_matrix *y);

/* A new matrix of the rows in a rising list; and the addition of such a matrix to those of z. */
scf_matrix *scf_listed_rows(const scf_matrix *x, int list[], int count);
void scf_add_to_listed_rows(const scf_matrix *x, int list[], scf_matrix *z);

/* Each rank passes its own block. */
void scf_matrix_write(tc_hdf5 *store, const char *name, const char *unit, const scf_matrix *x);
scf_matrix *scf_matrix_read(tc_hdf5 *store, const char *name, scf_grid *grid, int rows,
                            int columns);

/* product.c. New matrices: alpha a b, and x matrix x^T. */
scf_matrix *scf_multiply(scf_product_form form, double alpha, const scf_matrix *a,
                         const scf_matrix *b);
scf_matrix *scf_transform(const scf_matrix *x, const scf_matrix *matrix);

/* c += alpha a b. */
void scf_add_product(scf_product_form form, double alpha, const scf_matrix *a, const scf_matrix *b,
                     scf_matrix *c);

/* diagonalise.c. Replace a symmetric matrix by its eigenvectors, one a row, by rising eigenvalue.
 * The eigenvalues go to host memory. The second is for a small part of a matrix, and does not count
 * in the phase "diagonalise". */
void scf_diagonalise(scf_matrix *x, double eigenvalues[]);
void scf_diagonalise_block(scf_matrix *x, double eigenvalues[]);

TC_END_DECLARATIONS

#endif
