/* start.h: the state from which an SCF iterates: that of a checkpoint, or of a guess. */
#ifndef SCF_SOLVER_START_H
#define SCF_SOLVER_START_H

#include "scf/solver/iteration.h"

/* With options->first_build it has the Fock matrices of the guess, and perhaps no orbitals. Sets
 * what the solution says of the overlap and the screening. Collective. */
scf_iteration scf_start(const scf_basis *basis, const scf_solver_options *options,
                        const tc_run *run, scf_solution *solution);

#endif
