#include "common/cores.h"

#include "common/memory.h"
#include "common/ranks.h"
#include "common/split.h"

#include <mpi.h>

int tc_cores_of_rank(int cores[CPU_SETSIZE])
{
    cpu_set_t mine, *masks = TC_NEW(cpu_set_t, tc_node_rank_count());
    CPU_ZERO(&mine);
    sched_getaffinity(0, sizeof mine, &mine);
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, tc_rank(), MPI_INFO_NULL, &node);
    MPI_Allgather(&mine, sizeof mine, MPI_BYTE, masks, sizeof mine, MPI_BYTE, node);
    MPI_Comm_free(&node);

    int n_sharing = 1, place = 0;
    for (int other = 0; other < tc_node_rank_count(); other++)
        if (other != tc_node_rank() && CPU_EQUAL(&masks[other], &mine)) {
            n_sharing++;
            place += other < tc_node_rank();
        }
    free(masks);

    const tc_range share = tc_split_evenly(CPU_COUNT(&mine), n_sharing, place);
    size_t position = 0;
    for (int core = 0; core < CPU_SETSIZE && position < share.end; core++)
        if (CPU_ISSET(core, &mine) && position++ >= share.begin)
            cores[position - 1 - share.begin] = core;
    return (int)(share.end - share.begin);
}

void tc_cores_bind(const int cores[], int count)
{
    cpu_set_t mask;
    CPU_ZERO(&mask);
    for (int i = 0; i < count; i++)
        CPU_SET(cores[i], &mask);
    sched_setaffinity(0, sizeof mask, &mask);
}
