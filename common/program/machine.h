/* machine.h: what a run runs on. For run.c. Both calls are collective. */
#ifndef TC_MACHINE_H
#define TC_MACHINE_H

#include "common/program/run.h"

/* Choose run->backend, alike on all ranks, and give this rank its GPUs. Returns a new string that
 * says why that back end was taken. */
char *tc_machine_choose_backend(tc_run *run);

/* A new object, the report's `machine`. */
json_t *tc_machine_json(const tc_run *run, const char *backend_reason);

#endif
