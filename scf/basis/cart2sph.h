/* cart2sph.h: transformations between the Cartesian AOs of basis.h and the AOs that the user
 * asked for, shell by shell. Each call is collective and returns a new host matrix (algebra.h). */
#ifndef SCF_BASIS_CART2SPH_H
#define SCF_BASIS_CART2SPH_H

#include "scf/basis/basis.h"

/* Orbitals, one a row. Those over the Cartesian AOs must lie within the span of the AOs. */
double *scf_orbitals_to_cartesian(const scf_basis *basis, int count, const double *ao);
double *scf_orbitals_to_ao(const scf_basis *basis, int count, const double *cartesian);

/* Symmetric matrices, from the Cartesian AOs. */
double *scf_operator_to_ao(const scf_basis *basis, const double *cartesian);
double *scf_density_to_ao(const scf_basis *basis, const double *cartesian);

#endif
