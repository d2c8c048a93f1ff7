#include "scf/solver/convergence.h"

#include <math.h>

enum {
    PATIENCE = 6, /* iterations without progress */
    MAX_BY_EDIIS = 8,
    MAX_BEFORE_LBFGS = 40,
};

/* A stall below this commutator is blamed on the errors of incremental builds, not on
 * oscillation. */
static const double near_convergence = 1e-5;

/* Progress is a commutator below this share of the best, or a fall of the energy, in hartree, that
 * is well above what noise could give. */
static const double closer_share = 0.8, min_fall = 1e-6;

static bool makes_progress(scf_convergence *convergence, double energy, double commutator)
{
    const bool first = convergence->n_in_stage++ == 0;
    const bool closer = first || commutator < closer_share * convergence->best_commutator;
    const bool lower = first || energy < convergence->lowest_energy - min_fall;
    convergence->best_commutator = closer ? commutator : convergence->best_commutator;
    convergence->lowest_energy = lower ? energy : convergence->lowest_energy;
    return closer || lower;
}

static void enter(scf_convergence *convergence, scf_stage stage)
{
    convergence->restart = convergence->stage != SCF_SHIFTED_EDIIS || stage == SCF_LBFGS;
    convergence->rebuild = stage == SCF_LBFGS || stage == convergence->stage;
    convergence->stage = stage;
    convergence->n_in_stage = 0;
    convergence->may_return = false;
}

void scf_convergence_update(scf_convergence *convergence, double energy, double commutator,
                            bool violates_aufbau)
{
    convergence->restart = convergence->rebuild = false;
    convergence->since_progress =
        makes_progress(convergence, energy, commutator) ? 0 : convergence->since_progress + 1;
    const bool stalled = convergence->since_progress == PATIENCE;
    const bool slow =
        ++convergence->n_iterations >= MAX_BEFORE_LBFGS && commutator > near_convergence;
    if (violates_aufbau || (slow && convergence->stage != SCF_LBFGS)) {
        enter(convergence, SCF_LBFGS);
    } else if (convergence->stage == SCF_SHIFTED_EDIIS) {
        if (commutator < fmin(convergence->commutator_at_stall / 10, 1e-2) ||
            convergence->n_in_stage == MAX_BY_EDIIS)
            enter(convergence, SCF_SHIFTED_DIIS);
    } else if (stalled && convergence->stage != SCF_LBFGS) {
        convergence->commutator_at_stall = commutator;
        if (commutator < near_convergence)
            enter(convergence, convergence->n_rebuilds++ ? SCF_LBFGS : convergence->stage);
        else if (convergence->stage == SCF_ROTATIONS)
            enter(convergence, SCF_DIIS);
        else
            enter(convergence, convergence->stage == SCF_DIIS ? SCF_SHIFTED_EDIIS : SCF_LBFGS);
    }
}
