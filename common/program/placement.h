/* placement.h: the GPUs and cores of this rank, and where all ranks ended up. For machine.c, run.c
 * and energy.c. The first three calls are collective, and come in this order. */
#ifndef TC_PLACEMENT_H
#define TC_PLACEMENT_H

#include "common/program/run.h"

/* The ranks of a node that see the same GPUs take them in turn, and share them if there are too
 * few. Returns NULL, or why this rank has no usable one; then no rank keeps any. */
const char *tc_placement_take_gpus(tc_run *run);

/* Write this rank's cores, near its GPUs if possible, and return their number; see cores.h. */
int tc_placement_take_cores(int cores[]);

/* Once the threads run: add `placement` and `placement_warnings` to rank 0's `machine`. */
void tc_placement_describe(json_t *machine);

/* After that: the UUID of this rank's GPU number i, or NULL if a lower rank has it too. */
const char *tc_placement_own_gpu(int i);

#endif
