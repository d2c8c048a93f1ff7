/* verify_steps.h: repeat steps of the run with the reference path, for a sample of the groups.
 *
 * Each repeat starts from the back end's state, so that rounding does not grow. That state is read
 * just after the positions have moved, where a GPU's kernels are not split by the reading. The
 * steps are the first two, the first with the mesh's impulse, and the last, of the first
 * minimization and of the first runs with and without a thermostat; and one in which the lists are
 * renewed.
 *
 * All calls are collective, and a NULL check is never due. */
#ifndef MD_VERIFY_STEPS_H
#define MD_VERIFY_STEPS_H

#include "namd-kernel/simulation/simulation.h"

typedef struct md_step_check md_step_check;

md_step_check *md_step_check_create(void);

/* Before the first step of a command. */
void md_step_check_begin(md_step_check *check, const md_simulation *simulation, bool is_minimizing);

/* After each md_simulation_advance(), call the second if the first says so. `update` is the one
 * that was made. Only a minimizer's is taken on trust; the others follow from the settings. */
bool md_step_check_is_due(const md_step_check *check, const md_simulation *simulation,
                          bool is_last);
void md_step_check_advance(md_step_check *check, const md_simulation *simulation,
                           const md_update *update, bool is_last);

/* After the last step of a command is whole. */
void md_step_check_end(md_step_check *check, const md_simulation *simulation);

/* Add the checks to the report, if the run has steps, and free the check. */
void md_step_check_report(md_step_check *check, const md_simulation *simulation);

#endif
