/* pairs.h: the cuda back end's pair lists and pair forces. */
#ifndef MD_CUDA_PAIRS_H
#define MD_CUDA_PAIRS_H

#include "namd-kernel/backend.h"
#include "namd-kernel/cuda/kernels.h"
#include "namd-kernel/layout.h"

typedef struct {
    const md_problem *problem;
    tc_stream *stream;
    md_layout layout;
    md_gpu_data data;
    int n_home_jobs, n_jobs;
    double listed_pairs, bytes; /* the bytes of one evaluation, at most */
    double *n_pruned_pairs;     /* on the device */
    double pruned_after;        /* the request's travel when the list was last pruned */
    bool prunes;                /* in the current evaluation */
} md_gpu_pairs;

/* Lay out the domain's atoms and list their pairs. Collective. */
md_gpu_pairs md_gpu_pairs_make(const md_problem *problem, const md_domain *domain,
                               tc_stream *stream);
void md_gpu_pairs_free(md_gpu_pairs *pairs);

/* Queue one pass; the passes are those of md_pass, in that order. The early one takes the positions
 * of the home atoms, and the imported one those of the imports. Each atom's pair forces are added
 * to its force in the last pass that touches it. */
void md_gpu_pairs_run(md_gpu_pairs *pairs, md_pass pass, const md_request *request,
                      const md_bodies *bodies, double *sums);

#endif
