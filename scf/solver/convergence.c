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

static bool makes_progress(scf_convergence *s, double energy, double commutator)
{
    const bool first = s->n_in_stage++ == 0;
    const bool closer = first || commutator < closer_share * s->best_commutator;
    const bool lower = first || energy < s->lowest_energy - min_fall;
    s->best_commutator = closer ? commutator : s->best_commutator;
    s->lowest_energy = lower ? energy : s->lowest_energy;
    return closer || lower;
}

static void enter(scf_convergence *s, scf_stage stage)
{
    s->restart = s->stage != SCF_SHIFTED_EDIIS || stage == SCF_LBFGS;
    s->rebuild = stage == SCF_LBFGS || stage == s->stage;
    s->stage = stage;
    s->n_in_stage = 0;
}

void scf_convergence_update(scf_convergence *s, double energy, double commutator,
                            bool violates_aufbau)
{
    s->restart = s->rebuild = false;
    s->since_progress = makes_progress(s, energy, commutator) ? 0 : s->since_progress + 1;
    const bool stalled = s->since_progress == PATIENCE;
    const bool slow = ++s->n_iterations >= MAX_BEFORE_LBFGS && commutator > near_convergence;
    if (violates_aufbau || (slow && s->stage != SCF_LBFGS)) {
        enter(s, SCF_LBFGS);
    } else if (s->stage == SCF_SHIFTED_EDIIS) {
        if (commutator < fmin(s->commutator_at_stall / 10, 1e-2) || s->n_in_stage == MAX_BY_EDIIS)
            enter(s, SCF_SHIFTED_DIIS);
    } else if (stalled && s->stage != SCF_LBFGS) {
        s->commutator_at_stall = commutator;
        if (commutator < near_convergence)
            enter(s, s->n_rebuilds++ ? SCF_LBFGS : s->stage);
        else
            enter(s, s->stage == SCF_DIIS ? SCF_SHIFTED_EDIIS : SCF_LBFGS);
    }
}
