/* final_forces.h: the forces at the last step, from both pair kernels, and how long they take. */
#ifndef MD_FINAL_FORCES_H
#define MD_FINAL_FORCES_H

#include "namd-kernel/simulation/simulation.h"

typedef struct {
    md_atoms home;
    md_vector *forces[MD_N_KERNELS];
    double seconds[MD_N_KERNELS]; /* for all terms once, on the slowest rank */
} md_final_forces;

/* Evaluate `repeat` times with each kernel, on the lists as the run has left them. If no steps were
 * timed, `is_timed_part` makes these evaluations the report's timed part. Collective. */
md_final_forces md_compute_final_forces(md_simulation *simulation, long repeat, bool is_timed_part);
void md_final_forces_free(md_final_forces *final);

#endif
