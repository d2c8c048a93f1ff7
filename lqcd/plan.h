/* plan.h: the messages and work of the solvers' steps on every rank of a job, from its settings
 * alone. The unit of work is a site that a hop writes. */
#ifndef LQ_PLAN_H
#define LQ_PLAN_H

#include "lqcd/backend/operands.h"
#include "lqcd/settings.h"

/* A hop to one parity or to both, and the filling of overlapping blocks. */
typedef enum { LQ_HALF_HOP, LQ_FULL_HOP, LQ_SPREAD, LQ_N_STEPS } lq_step_kind;

/* For tc_step_end(). */
const char *lq_step_name(lq_step_kind kind, lq_precision precision);

/* Report results.plan for the job in which some rank has this `lattice`. */
void lq_plan_report(const tc_run *run, const lq_settings *settings, const lq_lattice *lattice);

#endif
