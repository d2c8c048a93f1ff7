/* jobs.h: the outer pair list in the GPU's form, made on the host. */
#ifndef MD_CUDA_JOBS_H
#define MD_CUDA_JOBS_H

#include "namd-kernel/cuda/kernels.h"
#include "namd-kernel/pairlist.h"

/* The jobs with home atoms come first, then those with imported ones. */
typedef struct {
    int n_home_jobs, n_jobs;
    size_t n_entries, n_kinds;
    md_gpu_job *jobs;
    md_gpu_entry *entries;
    md_gpu_kinds *kinds;
} md_gpu_jobs;

/* Tiles' lists are cut so that there are about `wanted` jobs, if the work allows so many. */
md_gpu_jobs md_gpu_jobs_make(const md_pairlist *pairlist, int wanted);
void md_gpu_jobs_free(md_gpu_jobs *jobs);

#endif
