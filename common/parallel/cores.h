/* cores.h: how the ranks of a node divide its cores. Nothing here communicates or binds, so it
 * works on any hwloc topology. A core is what the system numbers: a hardware thread. */
#ifndef TC_CORES_H
#define TC_CORES_H

#include <hwloc.h>
#include <sched.h>
#include <stdbool.h>

/* What a rank may run on, and the cores near its GPUs, if it has any. */
typedef struct {
    cpu_set_t allowed, near;
} tc_core_claim;

/* Add the cores near a PCI device to `near`; all of them if the topology lacks the device. */
void tc_cores_near(hwloc_topology_t topology, const char *pci_bus_id, cpu_set_t *near);

/* Ranks with the same affinity mask divide its cores: those near their GPUs if each rank then gets
 * one, else all. Shares follow the topology and keep the threads of a physical core together.
 * Writes the cores of `rank` and returns their number, which may be 0 if cores are too few. */
int tc_cores_divide(hwloc_topology_t topology, const tc_core_claim claims[], int n_ranks, int rank,
                    int cores[CPU_SETSIZE]);

/* How many threads run on the cores of `rank`, if every rank spreads its threads evenly. */
double tc_cores_load(const cpu_set_t runs_on[], const int threads[], int n_ranks, int rank);

/* A new string such as "0-3,8". */
char *tc_cores_text(const cpu_set_t *cores);

#endif
