/* choose_backend.c: the back end that --backend names. */
#include "scf/solver/solver.h"

const scf_backend *scf_backend_of(const tc_run *run)
{
    if (run->backend == TC_BACKEND_CUDA)
        return &scf_cuda_backend;
    return run->backend == TC_BACKEND_CPU ? &scf_cpu_backend : &scf_reference_backend;
}
