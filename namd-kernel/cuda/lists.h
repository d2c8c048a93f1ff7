/* lists.h: the host's part in the GPU's pair lists: their memory, and the bins of the sort. */
#ifndef MD_CUDA_LISTS_H
#define MD_CUDA_LISTS_H

#include "namd-kernel/backend/backend.h"
#include "namd-kernel/cuda/arrays.h"
#include "namd-kernel/cuda/kernels.h"
#include "namd-kernel/domain/halo.h"

typedef struct {
    const md_problem *problem;
    md_gpu_arrays *arrays;
    md_gpu_data data;
    md_gpu_list_sizes *sizes; /* of the last search, in pinned memory */
} md_gpu_lists;

/* The lists must stay at this address. */
void md_gpu_lists_open(md_gpu_lists *lists, const md_problem *problem, md_gpu_arrays *arrays);
void md_gpu_lists_close(md_gpu_lists *lists);

/* Allocate for a new set of local atoms. */
void md_gpu_lists_load(md_gpu_lists *lists, const md_domain *domain, const md_halo *halo);

/* Sort the local atoms and list their pairs, at positions that are on the device. Waits. */
void md_gpu_lists_build(md_gpu_lists *lists, md_vector *position);

#endif
