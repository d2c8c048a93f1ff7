/* state.h: what the cuda back end holds, and its evaluation of the forces. */
#ifndef MD_CUDA_STATE_H
#define MD_CUDA_STATE_H

#include "namd-kernel/cuda/clock.h"
#include "namd-kernel/cuda/lists.h"
#include "namd-kernel/pme/solver.h"

/* The pair kernel and the updates share the main stream. The others have high priority, so that
 * their short kernels run between the pair kernel's blocks. */
enum { MD_GPU_MAIN, MD_GPU_BONDED, MD_GPU_PME, MD_GPU_STATS, MD_GPU_N_STREAMS };

/* What has been queued for the next request before it came; see speculation.h. */
typedef struct {
    bool has_forces, has_pruned;
    bool has_kick, kick_is_taken; /* the second once update() has asked for it */
} md_gpu_speculation;

enum {
    MD_GPU_PAIR_CLOCK,
    MD_GPU_ENERGY_CLOCK,
    MD_GPU_BONDED_CLOCK,
    MD_GPU_PME_CLOCK,
    MD_GPU_UPDATE_CLOCK,
    MD_GPU_N_CLOCKS
};

/* On one rank an evaluation is a graph. A renewal changes none of the arguments that its kernels
 * use, unless it changes these. */
typedef struct {
    int n_moves, max_jobs, max_tiles, max_records, n_images;
} md_gpu_shape;

/* What the host waits for in each step. */
typedef struct {
    double totals[MD_ENERGIES_SIZE + MD_N_STATS];
    md_piston_outcome piston;
    double next_totals[MD_ENERGIES_SIZE + MD_N_STATS]; /* of speculative forces and their kick */
} md_gpu_results;

typedef struct {
    md_problem problem;
    tc_stream *streams[MD_GPU_N_STREAMS];
    tc_event *handover;
    md_gpu_clock clocks[MD_GPU_N_CLOCKS];
    long n_updates, n_evaluations[2][2]; /* the second by whether with PME, and with energies */
    md_gpu_arrays arrays;

    md_domain *domain;
    bool is_identified; /* the domain has the atoms in the device's order */
    md_load load;
    md_local_atoms local;
    md_gpu_lists lists;
    md_pme *pme; /* NULL without PME */
    int largest_group;

    md_gpu_migration migration;
    tc_exchange *migrants; /* NULL on one rank */
    md_halo halo;
    md_zone *zones; /* these three are on the device */
    int *zone_counters;
    md_export *exports;

    md_gpu_shape shape;
    /* With PME or not; pruning or not; which totals, or none; a pair weight of 0, 1 or more. */
    tc_graph *graphs[2 * 2 * 3 * 3];
    int warps_per_job;
    double computed_pairs; /* at the last sample */

    /* Kernels add to one of the totals while the other is on its way to the host. */
    double *totals[2];
    md_gpu_results *results, *pinned;
    int turn;
    double *energies_destination; /* of the request whose energies are in the totals, or NULL */
    md_piston_outcome *piston_destination; /* likewise */
    md_gpu_updates updates;                /* not yet launched */

    md_gpu_speculation speculation;
    md_vector *unkicked; /* the velocities before a speculative kick */
    double pruned_at;    /* see md_pruned_list_expires() */
} md_gpu_state;

/* Choose the pair kernel's shape. The lists must have been built; the forces are spoilt. */
void md_gpu_tune(md_gpu_state *state);

void md_gpu_drop_graphs(md_gpu_state *state);

/* Queue one evaluation, which first prunes the list if `prunes`. Work that is queued later on the
 * main stream sees the forces. Collective. */
void md_gpu_evaluate(md_gpu_state *state, const md_force_request *request, bool prunes);

#endif
