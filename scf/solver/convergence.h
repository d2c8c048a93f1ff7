/* convergence.h: what to do after each iteration. Plain DIIS serves until it stalls. Then EDIIS
 * takes over for a while, and a level shift keeps occupied and empty orbitals from trading places.
 * If DIIS stalls again, or is too slow, direct minimisation (descent.h) goes on to the end. */
#ifndef SCF_CONVERGENCE_H
#define SCF_CONVERGENCE_H

#include "common/base/compiler.h"

typedef enum { SCF_DIIS, SCF_SHIFTED_EDIIS, SCF_SHIFTED_DIIS, SCF_DESCENT } scf_stage;

#define SCF_LEVEL_SHIFT 0.1 /* hartree */

/* Start from zero. */
typedef struct {
    scf_stage stage;
    bool restart; /* forget the earlier steps */
    bool rebuild; /* make the next Fock build a full one */

    double best_commutator, lowest_energy, commutator_at_stall;
    int n_iterations, n_in_stage, since_progress, n_rebuilds;
} scf_steering;

/* Take in an iteration's result, which must be the same on all ranks. `inverted` says that it is
 * stationary, but does not fill the lowest levels. */
void scf_steer(scf_steering *steering, double energy, double commutator, bool inverted);

#endif
