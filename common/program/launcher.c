#include "common/program/launcher.h"

#include "common/base/fail.h"
#include "common/base/ranks.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The launcher is the first of these whose variable is set. srun comes last, since an mpiexec may
 * itself use it to reach the nodes. */
static const struct {
    const char *name, *count, *rank, *advice;
} LAUNCHERS[] = {
    {"Open MPI's launcher", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK",
     "use the mpiexec of the MPI library that it was built with, such as mpiexec.mpich"},
    {"a PMI launcher", "PMI_SIZE", "PMI_RANK",
     "use the mpiexec of the MPI library that it was built with, or srun --mpi=pmix for Open MPI"},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID",
     "use srun --mpi=pmi2 for MPICH or --mpi=pmix for Open MPI; srun --mpi=list shows the choices"},
};

void tc_launcher_check(void)
{
    size_t i = 0;
    while (i < TC_COUNT(LAUNCHERS) && !getenv(LAUNCHERS[i].count))
        i++;
    if (tc_rank_count() > 1 || i == TC_COUNT(LAUNCHERS) || getenv("TERCET_SEPARATE_COPIES"))
        return;
    /* The shell of srun --pty has the variables of a step, but starts one copy. */
    if (strcmp(LAUNCHERS[i].name, "srun") == 0 && getenv("SLURM_PTY_PORT"))
        return;
    long count;
    if (!tc_parse_integer(getenv(LAUNCHERS[i].count), &count) || count < 2)
        return;
    const char *rank = getenv(LAUNCHERS[i].rank);
    if (!rank || strcmp(rank, "0") == 0)
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s started %ld separate one-rank copies of this program, not one job; %s. If "
                "separate copies are meant, set TERCET_SEPARATE_COPIES=1",
                LAUNCHERS[i].name, count, LAUNCHERS[i].advice);
    sleep(2); /* the launcher may end the first copy as soon as this one fails */
    tc_ranks_stop();
    tc_ranks_exit(TC_EXIT_BAD_INPUT);
}
