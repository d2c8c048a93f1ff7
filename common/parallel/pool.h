/* pool.h: the rank's one pool of threads. The main thread is thread 0 and takes part in all work.
 * Only the main thread starts work, and tasks do not nest. Before tc_pool_start() it has 1 thread.
 */
#ifndef TC_POOL_H
#define TC_POOL_H

#include "common/parallel/split.h"

TC_BEGIN_DECLARATIONS

/* `cores` is this rank's share of the node; n_threads = 0 starts one thread for each. Threads that
 * fit that share stay within it, and are pinned if they fill it. */
void tc_pool_start(int n_threads, const int cores[], int n_cores);
void tc_pool_stop(void);
int tc_pool_size(void);

/* Run task(context, thread) once on every thread, and return when all are done. */
void tc_pool_run(void (*task)(void *context, int thread), void *context);

/* Inside tc_pool_run(): wait for all threads. */
void tc_pool_barrier(void);

typedef void tc_pool_loop(void *context, tc_range items, int thread);

/* One even range per thread, the same on every call, so that sums are reproducible. */
void tc_pool_for(size_t n_items, tc_pool_loop *loop, void *context);

/* Ranges of `chunk` items, in order, to whichever thread is free. */
void tc_pool_for_dynamic(size_t n_items, size_t chunk, tc_pool_loop *loop, void *context);

TC_END_DECLARATIONS

#endif
