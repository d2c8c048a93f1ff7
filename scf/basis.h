/* basis.h: a basis set placed on a molecule.
 *
 * Integrals, densities and Fock matrices are always over the `n_cartesian` working functions: all
 * Cartesian components of each shell, sharing the factor that gives x^l unit norm. The user's
 * `n_functions`, spherical or Cartesian and each of unit norm, are combinations of those. */
#ifndef SCF_BASIS_H
#define SCF_BASIS_H

#include "scf/basis_set.h"
#include "scf/monomials.h"

TC_BEGIN_DECLARATIONS

typedef struct {
    int atom, l, n_primitives;
    int first, first_function; /* among the working functions, and among the user's */
    double centre[3];
    const double *exponents;
    double *coefficients; /* of x^l exp(-exponent r^2), normalisation included */
} scf_shell;

/* It refers to the molecule and the set, which must outlast it. */
typedef struct {
    const scf_molecule *molecule;
    const scf_basis_set *set;
    bool cartesian;
    int n_shells, n_cartesian, n_functions;
    scf_shell *shells; /* atom after atom */
} scf_basis;

/* Fails as bad input if the set lacks an element, or needs for it what the program cannot do. */
scf_basis scf_basis_place(const scf_basis_set *set, const scf_molecule *molecule, bool cartesian);
void scf_basis_free(scf_basis *basis);

/* A new matrix [n_functions][n_cartesian]: the user's functions in terms of the working ones.
 * Spherical d functions go from m = -2 to 2; p functions are x, y, z. */
double *scf_basis_functions(const scf_basis *basis);

TC_END_DECLARATIONS

#endif
