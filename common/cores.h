/* cores.h: which cores belong to this rank. For the thread pool. */
#ifndef TC_CORES_H
#define TC_CORES_H

#include <sched.h>

/* The ranks of a node that have the same affinity mask divide it among themselves. Writes this
 * rank's cores and returns their number, which is 0 for some if there are more ranks than cores.
 * Collective. */
int tc_cores_of_rank(int cores[CPU_SETSIZE]);

/* Bind the calling thread to these cores. */
void tc_cores_bind(const int cores[], int count);

#endif
