/* local_rows.h: symmetric matrices in the form in which a Fock build uses them. Each rank has some
 * whole rows, and several ranks may have the same row. Of a density they have *copies*. Of a Fock
 * matrix they have *terms*: it is M + M^T, where M is the sum of all ranks' rows.
 *
 * Those rows are many, so where it pays they never travel. Every rank then gets the occupied
 * orbitals, makes its rows of the density from them, and returns their product with its terms.
 * Otherwise the products are those of matrix.h. All calls are collective. */
#ifndef SCF_LINALG_LOCAL_ROWS_H
#define SCF_LINALG_LOCAL_ROWS_H

#include "scf/linalg/spins.h"
#include "scf/linalg/transfer.h"

TC_BEGIN_DECLARATIONS

/* Which rank has which rows of a matrix of order n; each row has at least one. Rows that lie in
 * place (transfer.h) exist once for each node, and a term then counts for each rank that has it. */
typedef struct {
    scf_grid *grid;
    int n;
    scf_parts parts;
} scf_row_split;

typedef struct {
    const scf_row_split *split;
    scf_buffer *buffer;
    double *data; /* NULL in a plan */
} scf_local_rows;

/* The size of a rank's array, and the most rows that any rank has. */
size_t scf_local_size(const scf_row_split *split);
int scf_most_local_rows(const scf_row_split *split);

/* New: zeros, the copies of a matrix, and terms that lie in the lower triangle of a matrix, which
 * is freed. Freeing twice does nothing. */
scf_local_rows scf_local_zeros(const scf_row_split *split);
scf_local_rows scf_local_copies(const scf_row_split *split, const scf_matrix *x);
scf_local_rows scf_local_terms(const scf_row_split *split, scf_matrix *x);
void scf_local_free(scf_local_rows *rows);

/* New: the matrix of these terms. */
scf_matrix *scf_local_total(scf_local_rows terms);

/* This rank's part of half the trace of the two matrices' product. Not collective. */
double scf_local_partial_dot(scf_local_rows copies, scf_local_rows terms);

/* Keep terms of a lower triangle on the host, until scf_shared_free(); and new terms from there. */
double *scf_local_save(scf_local_rows terms);
scf_local_rows scf_local_restore(const scf_row_split *split, const double *saved);

/* Orbitals, one a row. Start `transposed`, every rank's copy, from NULL. */
typedef struct {
    scf_spins orbitals;
    scf_buffer *transposed[2];
} scf_factors;

void scf_factors_free(scf_factors *factors);

/* Whether the ranks work from so many orbitals of a spin, in the place of sending rows. */
bool scf_local_sends_orbitals(const scf_row_split *split, int count);

/* New copies of factor (after^T after - before^T before): for two spins, of the sum and of the
 * difference of theirs. It frees `before`. */
void scf_local_change(const scf_row_split *split, double factor, scf_factors *after,
                      scf_factors *before, scf_local_rows copies[2]);

/* New: the orbitals times the matrix of terms[0]. If there are terms[1], that matrix is added for
 * the first spin and subtracted for the second. */
scf_spins scf_local_multiply(scf_factors *factors, const scf_local_rows terms[2]);

/* The same for any matrices, always by sending rows. */
scf_spins scf_local_multiply_matrices(scf_spins orbitals, const scf_local_rows terms[2]);

TC_END_DECLARATIONS

#endif
