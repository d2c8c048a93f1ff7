/* state.h: what the cuda back end holds, and its evaluation of the forces. */
#ifndef MD_CUDA_STATE_H
#define MD_CUDA_STATE_H

#include "namd-kernel/cuda/clock.h"
#include "namd-kernel/cuda/lists.h"
#include "namd-kernel/layout.h"
#include "namd-kernel/mesh_solver.h"

/* The pairs and the moves share the main stream. The others are urgent, so that their short kernels
 * run in between the pair kernel's blocks. */
enum { MD_GPU_MAIN, MD_GPU_BONDED, MD_GPU_MESH, MD_GPU_TALLY, MD_GPU_N_STREAMS };

typedef struct {
    md_problem problem;
    tc_stream *streams[MD_GPU_N_STREAMS];
    tc_event *handover;
    md_gpu_clock clocks[MD_GPU_N_STREAMS]; /* the last is for the moves */
    md_gpu_arrays arrays;

    md_layout layout; /* without slots */
    md_bodies bodies;
    md_gpu_lists lists;
    md_gpu_terms terms;
    const md_mesh_solver *solver;
    void *mesh;                               /* NULL without PME */
    tc_exchange *positions_out, *forces_back; /* NULL without a halo */
    int *export_atom;                         /* these two are on the device */
    md_vector *export_shift;
    int warps_per_job;
    double computed_pairs; /* at the last sample */

    /* Kernels add to one of the totals while the other is on its way to the host. */
    double *totals[2], *joined, *pinned;
    int turn;
    md_gpu_moves moves; /* that wait for another */

    /* Where the caller wants them, or NULL: the sums of the present totals, and what `pinned`
     * is about to hold. */
    double *open_sums, *due_sums, *due_tally;
} md_gpu_state;

/* Choose the pair kernel's shape. The lists must have been renewed; the forces are spoilt. */
void md_gpu_tune(md_gpu_state *state);

/* Queue it all; the main stream then has the forces. Collective. */
void md_gpu_evaluate(md_gpu_state *state, const md_request *request);

#endif
