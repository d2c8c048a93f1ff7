/* backend.h: the operations that each back end provides. All are collective. */
#ifndef MD_BACKEND_H
#define MD_BACKEND_H

#include "namd-kernel/domain.h"
#include "namd-kernel/sums.h"

typedef struct {
    const md_system *system;
    const md_domain *domain;
    bool all_double;
    double list_radius;   /* of the halo and the outer pair list */
    double pruned_radius; /* of the list that the kernel runs over */
} md_problem;

/* This rank's share of one evaluation. */
typedef struct {
    double listed_pairs;      /* that the kernel computes, inside the cutoff or not */
    double flops_per_pair[2]; /* without and with the sums */
    double bytes;
} md_work;

typedef struct {
    /* Take the positions and build the pair lists. The system and domain must outlast the result.
     */
    void *(*create)(const md_problem *problem, md_work *work);

    /* Compute the forces, halo exchange included, and keep them. If `sums` is not NULL, it gets
     * this rank's share of the sums. Otherwise a GPU may still be at work on return. */
    void (*evaluate)(void *state, double sums[MD_N_SUMS]);

    /* Return when all evaluations are done; NULL if they always are. */
    void (*wait)(void *state);

    /* The last evaluation's forces on the domain's home atoms. */
    void (*read_forces)(void *state, md_vector forces[]);

    void (*destroy)(void *state);
} md_backend;

extern const md_backend md_reference_backend, md_cpu_backend;
extern const md_backend md_cuda_backend TC_CUDA_ONLY;

#endif
