/* benchmark.h: the speed of the stencil beside the memory's. */
#ifndef LQ_BENCHMARK_H
#define LQ_BENCHMARK_H

#include "lqcd/backend.h"

/* Time the hopping term in each precision of a tuned back end, in turn with a triad, and report the
 * medians of so many rounds. Collective. */
void lq_benchmark(lq_backend *backend, int n_rounds);

#endif
