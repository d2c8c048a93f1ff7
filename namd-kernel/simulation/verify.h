/* verify.h: compare the last step, with all its atoms, with the reference path. */
#ifndef MD_VERIFY_H
#define MD_VERIFY_H

#include "namd-kernel/simulation/final_forces.h"

/* Adds its checks to the report. The reference back end cannot check itself, so it is compared with
 * the cpu back end, on which the simulation is then left. Collective. */
void md_verify(md_simulation *simulation, const md_final_forces *final);

#endif
