/* state.h: what the cuda back end holds, and its evaluation of the forces. */
#ifndef MD_CUDA_STATE_H
#define MD_CUDA_STATE_H

#include "namd-kernel/cuda/clock.h"
#include "namd-kernel/cuda/lists.h"
#include "namd-kernel/domain/local_topology.h"
#include "namd-kernel/pme/solver.h"

/* The pair kernel and the updates share the main stream. The others have high priority, so that
 * their short kernels run between the pair kernel's blocks. */
enum { MD_GPU_MAIN, MD_GPU_BONDED, MD_GPU_PME, MD_GPU_STATS, MD_GPU_N_STREAMS };

/* What has been queued for the next request before it came; see speculation.h. */
typedef struct {
    bool has_forces, has_pruned;
} md_gpu_speculation;

typedef struct {
    md_problem problem;
    tc_stream *streams[MD_GPU_N_STREAMS];
    tc_event *handover;
    md_gpu_clock clocks[MD_GPU_N_STREAMS]; /* the last is for the updates */
    md_gpu_arrays arrays;

    md_local_topology topology; /* without slots */
    md_local_atoms local;
    md_gpu_lists lists;
    md_gpu_terms terms;
    const md_pme_solver *solver;
    void *pme;                                /* NULL without PME */
    tc_exchange *positions_out, *forces_back; /* NULL without a halo */
    int *export_atom;                         /* these two are on the device */
    md_vector *export_shift;
    int warps_per_job;
    double computed_pairs; /* at the last sample */

    /* Kernels add to one of the totals while the other is on its way to the host. */
    double *totals[2], *joined, *pinned;
    int turn;
    double *energies_destination; /* of the request whose energies are in the totals, or NULL */
    md_gpu_updates updates;       /* not yet launched */

    md_gpu_speculation speculation;
    double pruned_at; /* see md_pruned_list_expires() */
    int n_relists;    /* since the last load */
} md_gpu_state;

/* Choose the pair kernel's shape. The lists must have been built; the forces are spoilt. */
void md_gpu_tune(md_gpu_state *state);

/* Queue one evaluation, which first prunes the list if `prunes`. Work that is queued later on the
 * main stream sees the forces. Collective. */
void md_gpu_evaluate(md_gpu_state *state, const md_force_request *request, bool prunes);

#endif
