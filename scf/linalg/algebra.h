/* algebra.h: dense matrices, row after row, in the memory of one back end. Every call is
 * collective, and for the main thread only. A host matrix is one of scf_host_algebra, which the
 * ranks of a node share (node_shared.h); plain memory with the same contents on all ranks serves as
 * well. */
#ifndef SCF_LINALG_ALGEBRA_H
#define SCF_LINALG_ALGEBRA_H

#include "common/base/compiler.h"

TC_BEGIN_DECLARATIONS

typedef enum { SCF_A_B, SCF_A_BT, SCF_AT_B } scf_product_form; /* T: transposed */

typedef struct {
    /* The other calls work between these two. */
    void (*open)(void);
    void (*close)(void);

    double *(*allocate)(size_t count); /* zeroed */
    void (*release)(double *matrix);
    void (*upload)(double *matrix, const double *host, size_t count);
    void (*download)(double *host, const double *matrix, size_t count);
    void (*copy)(double *to, const double *from, size_t count);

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

    /* Replace a symmetric matrix by its eigenvectors, one a row, by rising eigenvalue. The
     * eigenvalues go to plain memory. All ranks get the same result, and so the same orbitals. */
    void (*diagonalise)(int n, double *matrix, double eigenvalues[]);
} scf_algebra;

/* By the BLAS on the threads of all ranks of the node. It is always open. */
extern const scf_algebra scf_host_algebra;

/* Its diagonalise(): ScaLAPACK on as many ranks as the size can use, or LAPACK on one. */
void scf_diagonalise(int n, double *matrix, double eigenvalues[]);

/* Keep the BLAS from running threads of its own beside the pool and the other ranks. */
void scf_confine_blas(void);

/* Move a matrix to or from the host; the argument is no longer the caller's. */
double *scf_from_host(const scf_algebra *algebra, double *host, size_t count);
double *scf_to_host(const scf_algebra *algebra, double *matrix, size_t count);

/* out[rows][rows] = x[rows][n] matrix[n][n] x^T; `scratch` is as large as x. */
void scf_transform(const scf_algebra *algebra, int rows, int n, const double *x,
                   const double *matrix, double *scratch, double *out);

/* The same for host matrices, as a new one. */
double *scf_transformed(int rows, int n, const double *x, const double *matrix);

/* Replace the host matrix of the overlap of n functions by orthonormal combinations of them, one a
 * row: its eigenvectors with eigenvalues of at least `cutoff`. Returns their number, and sets the
 * eigenvalues of all. */
int scf_orthonormalise(const scf_algebra *algebra, int n, double *overlap, double cutoff,
                       double eigenvalues[]);

TC_END_DECLARATIONS

#endif
