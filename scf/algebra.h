/* algebra.h: dense matrices, row after row, in the memory of one back end. Main thread only. */
#ifndef SCF_ALGEBRA_H
#define SCF_ALGEBRA_H

#include "common/compiler.h"

TC_BEGIN_DECLARATIONS

typedef enum { SCF_A_B, SCF_A_BT, SCF_AT_B } scf_product_form; /* T: transposed */

typedef struct {
    double *(*allocate)(size_t count); /* zeroed */
    void (*release)(double *matrix);
    void (*upload)(double *matrix, const double *host, size_t count);
    void (*download)(double *host, const double *matrix, size_t count);

    /* c = factor a b, of the size rows x columns, summed over `inner`. */
    void (*multiply)(scf_product_form form, int rows, int columns, int inner, double factor,
                     const double *a, const double *b, double *c);

    /* z = alpha x + beta y, each of the size n x n; z may be x. */
    void (*combine)(int n, double alpha, const double *x, double beta, const double *y, double *z);

    /* z = x + sign x^T, in another matrix. */
    void (*add_transpose)(int n, const double *x, double sign, double *z);

    double (*dot)(int n, const double *x, const double *y);

    /* The largest magnitude; infinite if an element is not a number. */
    double (*largest)(int n, const double *x);
} scf_algebra;

/* In host memory, by the BLAS on the pool's threads. */
extern const scf_algebra scf_host_algebra;

/* Keep the BLAS from running threads of its own beside the pool and the other ranks. */
void scf_confine_blas(void);

/* Replace a symmetric host matrix by its eigenvectors, one a row, by rising eigenvalue.
 * Collective: all ranks get rank 0's result, and so the same orbitals. */
void scf_diagonalise(int n, double *matrix, double eigenvalues[]);

/* out[rows][rows] = x[rows][n] matrix[n][n] x^T; `scratch` is as large as x. */
void scf_transform(const scf_algebra *algebra, int rows, int n, const double *x,
                   const double *matrix, double *scratch, double *out);

/* For an operator's matrix over the rows of x: the same in host memory, as a new matrix. */
double *scf_transformed(int rows, int n, const double *x, const double *matrix);

/* The rows of a new host matrix are orthonormal combinations of n functions: the eigenvectors of
 * their overlap with eigenvalues of at least `cutoff`. Returns it, and sets their number and the
 * eigenvalues of all. Overwrites `overlap`. Collective. */
double *scf_orthonormalise(int n, double *overlap, double cutoff, int *n_kept,
                           double eigenvalues[]);

TC_END_DECLARATIONS

#endif
