/* convergence.h: the choice of convergence aid after each iteration. Rotations (rotations.h) run
 * until they stall or do not fit, and then DIIS of the Fock matrix, with Roothaan's steps
 * (orbitals.h). If that stalls, the fallback begins: EDIIS takes over for a while, and a level
 * shift keeps occupied and virtual orbitals from changing places. If DIIS stalls again, or is too
 * slow, L-BFGS (lbfgs.h) goes on to the end. */
#ifndef SCF_SOLVER_CONVERGENCE_H
#define SCF_SOLVER_CONVERGENCE_H

#include "common/base/compiler.h"

/* Checkpoints hold these numbers. */
typedef enum { SCF_DIIS, SCF_SHIFTED_EDIIS, SCF_SHIFTED_DIIS, SCF_LBFGS, SCF_ROTATIONS } scf_stage;

static inline bool scf_is_fallback(scf_stage stage)
{
    return stage != SCF_ROTATIONS && stage != SCF_DIIS;
}

#define SCF_LEVEL_SHIFT 0.1 /* hartree */

/* Start from a stage, with the rest zero. */
typedef struct {
    scf_stage stage;
    bool restart;    /* forget the earlier steps */
    bool may_return; /* from Roothaan's steps to rotations, once the orbitals have settled */
    bool rebuild;    /* make the next Fock build a full one */

    double best_commutator, lowest_energy, commutator_at_stall;
    int n_iterations, n_in_stage, since_progress, n_rebuilds;
} scf_convergence;

/* Take in an iteration's result, which must be the same on all ranks. `violates_aufbau` says that
 * it is stationary, but does not fill the lowest orbitals. */
void scf_convergence_update(scf_convergence *convergence, double energy, double commutator,
                            bool violates_aufbau);

#endif
