/* timers.h: time, flops and bytes per named phase, for the report. Main thread only.
 * Phases may nest and repeat; repeats add up. Wait for a GPU's work before stopping its phase.
 * A profiler shows each phase as an NVTX range. */
#ifndef TC_TIMERS_H
#define TC_TIMERS_H

#include "common/base/compiler.h"

#include <jansson.h>

TC_BEGIN_DECLARATIONS

/* Seconds on a monotonic clock. Any thread may ask. */
double tc_now(void);

/* `phase` is a string literal. tc_timer_stop() returns the seconds since the start. */
void tc_timer_start(const char *phase);
double tc_timer_stop(const char *phase);

/* Stop every phase that still runs, as some do when a run ends early. */
void tc_timers_stop(void);

/* One call of a phase that was timed by other means, such as a GPU's events. */
void tc_timer_add(const char *phase, double seconds);

/* Add this rank's counted work to a phase. */
void tc_timer_count(const char *phase, double flops, double bytes);

/* A new object with the figures of each phase that rank 0 has, over all ranks. Collective. */
json_t *tc_timers_json(void);

TC_END_DECLARATIONS

#endif
