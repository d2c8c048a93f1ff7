/* energy.h: energy to solution, of the job's GPUs (NVML) and of its nodes' processor packages and
 * memory (RAPL). For run.c. Both calls are collective. */
#ifndef TC_ENERGY_H
#define TC_ENERGY_H

#include "common/program/run.h"

/* After tc_placement_describe(), so that a shared GPU counts once. */
void tc_energy_start(const tc_run *run);

/* Print the energy since then, and add `energy` to the report. */
void tc_energy_report(void);

#endif
