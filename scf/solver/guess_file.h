/* guess_file.h: --guess. The orbitals in the --output of another run of the same atoms, in any
 * basis, with any charge and spin. If the atoms have moved, their AOs move with them. All calls
 * are collective. */
#ifndef SCF_SOLVER_GUESS_FILE_H
#define SCF_SOLVER_GUESS_FILE_H

#include "scf/backend/backend.h"

typedef struct {
    scf_basis basis;     /* the file's, on the present molecule; it has no set */
    double *primitives;  /* all exponents, then all coefficients */
    int count[2];        /* of the orbitals to occupy, as far as the file has them */
    double *orbitals[2]; /* host matrices over the Cartesian AOs of `basis` */
} scf_guess_file;

/* A file that does not fit the molecule is bad input. */
scf_guess_file *scf_guess_file_read(const char *path, const scf_molecule *molecule,
                                    const int n_occupied[2]);
void scf_guess_file_destroy(scf_guess_file *guess_file);

/* A new host matrix over the m orthonormal functions x of `basis`: minus the projector on one
 * spin's orbitals from the file. Its lowest eigenvectors span the nearest space that the new basis
 * has.
 */
double *scf_guess_file_project(const scf_guess_file *guess_file, int spin,
                               const scf_backend *backend, const scf_basis *basis, int m,
                               const double *x);

#endif
