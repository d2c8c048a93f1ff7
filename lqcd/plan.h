/* plan.h: the messages and work of the solvers' steps on every rank of a job, from its settings
 * alone. The unit of work is a site that a dslash writes. */
#ifndef LQ_PLAN_H
#define LQ_PLAN_H

#include "lqcd/settings.h"

/* Report results.plan for the job in which some rank has this `lattice`. */
void lq_plan_report(const tc_run *run, const lq_settings *settings, const lq_lattice *lattice);

#endif
