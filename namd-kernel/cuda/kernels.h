/* kernels.h: the data on the GPU, and the kernels that work on it. Every call only queues work.
 *
 * A warp takes a job: the 64 atoms of a tile, as 8 groups of 8, and a run of the tile's neighbours,
 * which are clusters of 4. Its 32 threads are the pairs of one group with one cluster. */
#ifndef MD_CUDA_KERNELS_H
#define MD_CUDA_KERNELS_H

#include "common/device.h"
#include "namd-kernel/move.h"
#include "namd-kernel/slots.h"
#include "namd-kernel/sums.h"

TC_BEGIN_DECLARATIONS

enum {
    MD_GPU_CLUSTER = 4,
    MD_GPU_GROUP = 8,
    MD_GPU_GROUPS = 8,
    MD_GPU_TILE = MD_GPU_GROUP * MD_GPU_GROUPS,
    MD_GPU_THREADS = MD_GPU_GROUP * MD_GPU_CLUSTER
};

/* Besides an md_pair_kind, a pair may be absent: another entry has it. */
enum { MD_GPU_ABSENT = MD_EXCLUDED + 1 };

/* The kinds of one entry's pairs: for each thread, two bits per group. */
typedef struct {
    uint16_t of_thread[MD_GPU_THREADS];
} md_gpu_kinds;

typedef struct {
    int cluster;
    int kinds; /* a place in the table of kinds, from 1; 0 if all pairs are ordinary */
    uint16_t image;
    uint16_t groups; /* a bit for each group that it meets */
} md_gpu_entry;

typedef struct {
    md_vector centre;
    int first_slot, begin, end; /* as in md_tile_list */
    int first_entry, n_outer, n_pruned;
} md_gpu_job;

/* All pointers are to device memory. `charge` and `lj_table` hold the kernel's reals. */
typedef struct {
    double *position, *force; /* see md_slot_index() */
    int *atom;                /* by slot: the local atom in it, or -1 */
    void *charge;             /* by slot, times the root of Coulomb's constant */
    int *type;
    void *lj_table;
    int n_types;
    md_vector *image_shift;
    md_gpu_job *jobs;
    md_gpu_entry *outer, *pruned;
    md_gpu_kinds *kinds;
} md_gpu_data;

/* Fill the pruned entries of some jobs from the outer ones, and add the pairs that they hold to
 * *n_pairs. */
void md_gpu_prune(const md_gpu_data *data, int first_job, int n_jobs, double radius,
                  double *n_pairs, tc_stream *stream);

/* Add the forces of some jobs to data->force, and if `sums` is not NULL to those too. */
typedef void md_gpu_kernel(const md_gpu_data *data, const md_pair_model *model, int first_job,
                           int n_jobs, double *sums, tc_stream *stream);
md_gpu_kernel md_gpu_forces_f32, md_gpu_forces_f64;

/* Give a range of slots their atoms' positions and no force; add their forces to their atoms'. */
void md_gpu_fill_slots(const md_gpu_data *data, int begin, int end, const md_bodies *bodies,
                       tc_stream *stream);
void md_gpu_empty_slots(const md_gpu_data *data, int begin, int end, const md_bodies *bodies,
                        tc_stream *stream);

/* message[i] = position[atoms[i]] + shifts[i], and force[atoms[i]] += message[i]. */
void md_gpu_pack(md_vector *message, md_vector *position, const int *atoms, md_vector *shifts,
                 int count, tc_stream *stream);
void md_gpu_add_returned(md_vector *force, md_vector *message, const int *atoms, int count,
                         tc_stream *stream);

typedef struct {
    md_tuples terms[MD_N_TERM_KINDS];
    md_bonded_tables tables;
    md_cell cell;
} md_gpu_terms;

/* Add to the forces of all local atoms, and if `sums` is not NULL to those too. */
void md_gpu_bonded(const md_gpu_terms *terms, const md_bodies *bodies, double *sums,
                   tc_stream *stream);

/* Make a move, and add to the tally. */
void md_gpu_move(const md_bodies *bodies, const md_move *move, double *tally, tc_stream *stream);

TC_END_DECLARATIONS

#endif
