/* basis.h: a basis set placed on a molecule.
 *
 * Integrals, densities and Fock matrices are always over the `n_cartesian` Cartesian atomic
 * orbitals (AOs): all Cartesian components of each shell, with the factor that gives x^l unit
 * norm. The `n_functions` AOs that the user asked for, spherical or Cartesian and each of unit
 * norm, are linear combinations of those. The shells may have been recontracted (recontract.h). */
#ifndef SCF_BASIS_BASIS_H
#define SCF_BASIS_BASIS_H

#include "scf/basis/basis_set.h"
#include "scf/basis/monomials.h"

TC_BEGIN_DECLARATIONS

typedef struct {
    int atom, l, n_primitives;
    int first, first_function; /* among the Cartesian AOs, and among the AOs */
    double centre[3];
    const double *exponents;
    double *coefficients; /* of x^l exp(-exponent r^2), normalisation included */
} scf_shell;

/* A step of recontraction: shell `to` has lost `factor` times shell `from`. */
typedef struct {
    int from, to;
    double factor;
} scf_elimination;

/* It refers to the molecule and the set, which must outlast it. */
typedef struct {
    const scf_molecule *molecule;
    const scf_basis_set *set;
    bool cartesian;
    int n_shells, n_cartesian, n_functions;
    scf_shell *shells; /* atom after atom */

    scf_shell
        *given_shells; /* as the set has them; the same array, unless they were recontracted */
    size_t n_steps;
    scf_elimination *steps;
} scf_basis;

/* Fails as bad input if the set lacks an element, or needs for it what the program cannot do. */
scf_basis scf_basis_place(const scf_basis_set *set, const scf_molecule *molecule, bool cartesian);
void scf_basis_free(scf_basis *basis);

/* Add a shell, for which `shells` has space. It refers to both arrays. */
void scf_basis_append(scf_basis *basis, int atom, int l, int n_primitives, const double *exponents,
                      double *coefficients);

/* Whether two shells are the s and the p part of an SP shell. */
bool scf_share_exponents(const scf_shell *s, const scf_shell *p);

double scf_smallest_exponent(const scf_shell *shell);

/* The factor that gives x^l exp(-exponent r^2) unit norm. */
double scf_primitive_norm(int l, double exponent);

typedef double scf_shell_matrix[SCF_MAX_WIDTH][SCF_MAX_WIDTH];

/* The AOs of a shell, one a row, in terms of the Cartesian AOs; returns their number.
 * Spherical d and f functions go from m = -l to l; p functions are x, y, z. */
int scf_shell_functions(bool cartesian, int l, scf_shell_matrix functions);

/* The derivative of a shell by its centre is the sum of two parts, with l raised and, unless it is
 * 0, lowered. A part keeps its coefficients in the caller's array. */
scf_shell scf_shell_derivative(const scf_shell *shell, bool raised, double coefficients[]);

/* Which component of that part, times what factor, is in the derivative of this one. */
int scf_derivative_component(int l, int component, int axis, bool raised, double *factor);

TC_END_DECLARATIONS

#endif
