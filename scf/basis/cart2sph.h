/* cart2sph.h: between the working functions of basis.h and the user's, shell by shell.
 * Each call is collective and returns a new host matrix (algebra.h). */
#ifndef SCF_CART2SPH_H
#define SCF_CART2SPH_H

#include "scf/basis/basis.h"

/* Orbitals, one a row. Those over the working functions must lie within the user's basis. */
double *scf_working_orbitals(const scf_basis *basis, int count, const double *user);
double *scf_user_orbitals(const scf_basis *basis, int count, const double *working);

/* Symmetric matrices, from the working functions. */
double *scf_user_operator(const scf_basis *basis, const double *working);
double *scf_user_density(const scf_basis *basis, const double *working);

#endif
