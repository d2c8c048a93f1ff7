/* gpu_mpi.h: whether messages go straight from and to GPU memory, or through pinned host memory. */
#ifndef TC_GPU_MPI_H
#define TC_GPU_MPI_H

#include "common/base/compiler.h"

TC_BEGIN_DECLARATIONS

typedef enum { TC_GPU_MPI_AUTO, TC_GPU_MPI_ON, TC_GPU_MPI_OFF } tc_gpu_mpi;

/* Decide it for the exchanges that are created from now on; until then it is off. Auto is on if the
 * MPI library of every rank says that it can. Returns the choice and its reason. Collective. */
const char *tc_gpu_mpi_choose(tc_gpu_mpi wish);

bool tc_gpu_mpi_is_on(void);

TC_END_DECLARATIONS

#endif
