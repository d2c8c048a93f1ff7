/* benchmark.h: the speed of the stencil beside the memory's. */
#ifndef LQ_BENCHMARK_H
#define LQ_BENCHMARK_H

#include "lqcd/settings.h"

/* Time the hopping term in each precision of an optimised back end, in turn with a triad, and
 * report the medians of the rounds of --benchmark. Collective. */
void lq_benchmark(const tc_run *run, const lq_settings *settings, const lq_gauge *gauge);

#endif
