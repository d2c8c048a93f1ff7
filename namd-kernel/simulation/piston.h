/* piston.h: NAMD's Langevin piston, after Feller, Zhang, Pastor and Brooks, J. Chem. Phys. 103,
 * 4613 (1995). Its state is the cell's strain rate. Every rank computes the same few numbers from
 * the simulation's motion, so no call communicates. A single GPU has all of that motion, and
 * computes them itself unless the host has waited for it anyway. */
#ifndef MD_PISTON_H
#define MD_PISTON_H

#include "namd-kernel/simulation/simulation.h"

/* Whether the back end moves the piston. */
bool md_piston_is_on_device(const md_simulation *simulation);

/* Whether this step's motion must be collected before the next md_piston_open_step(). Several GPUs
 * need that only if the next drift scales the cell, by a factor that depends on a sum over them. */
bool md_piston_needs_motion(const md_simulation *simulation);

/* Before a step: advance the strain rate by half a step, and if the cell is due to be scaled, say
 * so in the step's first update. If the last step's motion is pending, that step is closed
 * too, and the outcome is known only after md_kick_and_drift(). */
void md_piston_open_step(md_simulation *simulation, md_update *update);

/* After a step whose motion has been collected: the other half. */
void md_piston_close_step(md_simulation *simulation);

/* A new string that says why the run cannot go on in the cell of an outcome with a fault. */
char *md_piston_describe_fault(const md_simulation *simulation);

#endif
