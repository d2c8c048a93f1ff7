#include "common/gpu/gpu_mpi.h"

#include "common/base/fail.h"
#include "common/base/ranks.h"

#include <dlfcn.h>
#include <mpi.h>

static bool is_on;

/* Ask the MPI library whether it is CUDA-aware. There is no standard call, so two extensions are
 * looked up. MPICH's comes first, since an MPICH before version 4 without GPU support fails an
 * assertion in Open MPI's. */
static bool library_takes_gpu_memory(void)
{
    enum { MPICH_CUDA = 0 };
    int (*ask_mpich)(int, int *) =
        (int (*)(int, int *))dlsym(RTLD_DEFAULT, "MPIX_GPU_query_support");
    int (*ask_others)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    if (!ask_mpich)
        return ask_others && ask_others() == 1;
    int supported = 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    const int status = ask_mpich(MPICH_CUDA, &supported);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    return status == MPI_SUCCESS && supported;
}

const char *tc_gpu_mpi_choose(tc_gpu_mpi wish)
{
    is_on = false;
    if (wish == TC_GPU_MPI_OFF)
        return "off (asked for)";
    const bool offered = tc_ranks_first(!library_takes_gpu_memory()) < 0;
    is_on = offered || wish == TC_GPU_MPI_ON;
    if (wish == TC_GPU_MPI_AUTO)
        return offered ? "on (the MPI library offers it)"
                       : "off (the MPI library does not offer it)";
    if (!offered)
        tc_warn("--gpu-aware-mpi is on, but the MPI library does not say that it takes GPU memory; "
                "if the run crashes, turn it off");
    return "on (asked for)";
}

bool tc_gpu_mpi_is_on(void)
{
    return is_on;
}
