#include "scf/solver/convergence.h"

#include <math.h>

enum {
    PATIENCE = 6, /* iterations without progress */
    MOST_BY_EDIIS = 8,
    MOST_BEFORE_DESCENT = 40,
};

/* Below this commutator the orbitals no longer swing, and the errors of the builds are suspect. */
static const double settled = 1e-5;

/* Progress is a commutator below this share of the best, or a fall of the energy, in hartree, that
 * is well above what noise could give. */
static const double closer_share = 0.8, least_fall = 1e-6;

static bool makes_progress(scf_steering *s, double energy, double commutator)
{
    const bool first = s->n_in_stage++ == 0;
    const bool closer = first || commutator < closer_share * s->best_commutator;
    const bool lower = first || energy < s->lowest_energy - least_fall;
    s->best_commutator = closer ? commutator : s->best_commutator;
    s->lowest_energy = lower ? energy : s->lowest_energy;
    return closer || lower;
}

static void enter(scf_steering *s, scf_stage stage)
{
    s->restart = s->stage != SCF_SHIFTED_EDIIS || stage == SCF_DESCENT;
    s->rebuild = stage == SCF_DESCENT || stage == s->stage;
    s->stage = stage;
    s->n_in_stage = 0;
}

void scf_steer(scf_steering *s, double energy, double commutator, bool inverted)
{
    s->restart = s->rebuild = false;
    s->since_progress = makes_progress(s, energy, commutator) ? 0 : s->since_progress + 1;
    const bool stalled = s->since_progress == PATIENCE;
    const bool slow = ++s->n_iterations >= MOST_BEFORE_DESCENT && commutator > settled;
    if (inverted || (slow && s->stage != SCF_DESCENT)) {
        enter(s, SCF_DESCENT);
    } else if (s->stage == SCF_SHIFTED_EDIIS) {
        if (commutator < fmin(s->commutator_at_stall / 10, 1e-2) || s->n_in_stage == MOST_BY_EDIIS)
            enter(s, SCF_SHIFTED_DIIS);
    } else if (stalled && s->stage != SCF_DESCENT) {
        s->commutator_at_stall = commutator;
        if (commutator < settled)
            enter(s, s->n_rebuilds++ ? SCF_DESCENT : s->stage);
        else
            enter(s, s->stage == SCF_DIIS ? SCF_SHIFTED_EDIIS : SCF_DESCENT);
    }
}
