/* guess_file.h: --guess. The orbitals of an earlier run of the same atoms, in any basis, with any
 * charge and spin. If the atoms have moved, their functions have moved along. All calls are
 * collective. */
#ifndef SCF_GUESS_FILE_H
#define SCF_GUESS_FILE_H

#include "scf/backend/backend.h"

typedef struct {
    scf_basis basis;     /* the file's, on the present molecule; it has no set */
    double *primitives;  /* all exponents, then all coefficients */
    int count[2];        /* of the orbitals to occupy, as far as the file has them */
    double *orbitals[2]; /* host matrices over the working functions of `basis` */
} scf_earlier;

/* A file that does not fit the molecule is bad input. */
scf_earlier *scf_earlier_read(const char *path, const scf_molecule *molecule,
                              const int n_occupied[2]);
void scf_earlier_destroy(scf_earlier *earlier);

/* A new host matrix over the m orthonormal functions x of `basis`: minus the projector on one
 * spin's earlier orbitals. Its lowest eigenvectors span the nearest space that the new basis has.
 */
double *scf_earlier_project(const scf_earlier *earlier, int spin, const scf_backend *backend,
                            const scf_basis *basis, int m, const double *x);

#endif
