/* dynamics.h: take steps from course->n_done on, and log, record and checkpoint them. Both calls
 * are collective, and begin and end with a sample at hand. */
#ifndef MD_DYNAMICS_H
#define MD_DYNAMICS_H

#include "namd-kernel/run_state.h"

/* Velocity Verlet, with the mesh's force as an impulse and the thermostat between the steps. */
void md_run_dynamics(md_run_state *state, long n_steps);

/* One evaluation of the forces per step. The velocities end as 0. */
void md_minimize(md_run_state *state, long n_steps);

#endif
