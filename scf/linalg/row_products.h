/* row_products.h: the two products between the rows of a Fock build (local_rows.h) and orbitals:
 * the one that gives the density, and that with the Fock matrix.
 *
 * The rows are many, so where it pays they never travel. Every rank then gets the orbitals, makes
 * its rows of the density from them, and returns their product with its terms. Otherwise the
 * products are those of matrix.h. All calls are collective. */
#ifndef SCF_LINALG_ROW_PRODUCTS_H
#define SCF_LINALG_ROW_PRODUCTS_H

#include "scf/linalg/local_rows.h"

/* Orbitals, one a row. Start `transposed`, every rank's copy, from NULL. */
typedef struct {
    scf_spins orbitals;
    scf_buffer *transposed[2];
} scf_factors;

void scf_factors_free(scf_factors *factors);

/* Whether the ranks work from so many orbitals of a spin, in the place of sending rows. */
bool scf_local_sends_orbitals(const scf_row_split *split, int count);

/* Send them now, if so, and not with the first product that needs them. */
void scf_local_send(const scf_row_split *split, scf_factors *factors);

/* New copies of factor (after^T after - before^T before): for two spins, of the sum and of the
 * difference of theirs. It frees `before`. */
void scf_local_change(const scf_row_split *split, double factor, scf_factors *after,
                      scf_factors *before, scf_local_rows copies[2]);

/* New: the orbitals times the matrix of terms[0]. If there are terms[1], that matrix is added for
 * the first spin and subtracted for the second. */
scf_spins scf_local_multiply(scf_factors *factors, const scf_local_rows terms[2]);

/* The same for any matrices, always by sending rows. */
scf_spins scf_local_multiply_matrices(scf_spins orbitals, const scf_local_rows terms[2]);

#endif
