/* ice.h: a molecule of any size, for the large cases and for weak scaling. */
#ifndef SCF_BASIS_ICE_H
#define SCF_BASIS_ICE_H

#include "scf/basis/molecule.h"

/* The `n_waters` molecules of cubic ice that lie nearest to one hydrogen bond. The protons are
 * ordered so that the dipoles cancel in every cell; a polar crystal would lose its gap as it grew.
 */
scf_molecule scf_ice_ball(int n_waters);

#endif
