/* guess_sad.h: the initial density as a superposition of atomic densities, or SAD guess (Van
 * Lenthe, Zwaans, Van Dam and Guest, J. Comput. Chem. 27, 926, 2006). The atoms are free, neutral
 * and spherically averaged. */
#ifndef SCF_SOLVER_GUESS_SAD_H
#define SCF_SOLVER_GUESS_SAD_H

#include "scf/backend/backend.h"

/* New orbitals C over the Cartesian AOs, one a row, whose density is 2 C^T C. The atoms are solved
 * on the host. Collective. */
scf_matrix *scf_sad_guess(scf_grid *grid, const scf_basis *basis, const tc_run *run);

#endif
