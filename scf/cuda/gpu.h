/* gpu.h: between the host code of the cuda back end and its kernels. Every function queues work on
 * a stream of the calling thread's current device, and returns at once. */
#ifndef SCF_CUDA_GPU_H
#define SCF_CUDA_GPU_H

#include "common/device.h"
#include "scf/cost.h"

TC_BEGIN_DECLARATIONS

enum { SCF_GPU_WIDTH = 32 }; /* a batch of kets, or a block of targets, is a warp */

/* What the kernels see; all pointers are to device memory. */
typedef struct {
    /* As in scf_pairs and scf_coulomb_engine; they stay for the whole SCF. */
    int n_functions, n_groups;
    size_t n_values;
    scf_group *groups;
    scf_batch *batches;
    scf_slots slots;
    float *values_f32, *boys_f32;
    double *values_f64, *boys_f64, *slopes, *targets;
    size_t *tasks; /* of this GPU, in order: its slots, then its blocks of targets */

    /* Of the build under way. */
    float neglect, single_below;
    const double *density;
    float *block_bounds;  /* [group][group]: the largest element of the density */
    float *density_bound; /* and of all */
    scf_target_block *blocks;
    scf_source_list *lists;
    float *sources_f32;
    double *sources_f64, *potentials;
    double *sums; /* the matrix M of pairs.h; for a gradient [slot][atom A or B][axis] */
    scf_work *work;
} scf_gpu_view;

/* The quartets of one class that one GPU computes. */
typedef struct {
    int bra_type, ket_type;
    size_t first_bra, n_bras;      /* in `tasks` */
    size_t first_batch, end_batch; /* of the kets */
    scf_cost cost;
    int multiprocessors;
} scf_gpu_class;

/* Likewise its targets of one order, with the sources of another. */
typedef struct {
    int target_order, source_order;
    size_t first_block, n_blocks; /* in `tasks` */
    size_t n_sources;
    double flops; /* of one target and source */
    int multiprocessors;
} scf_gpu_orders;

/* Bound the density; *density_bound must be zero before. */
void scf_gpu_bound_density(const scf_gpu_view *view, tc_stream *stream);

/* Each takes the work that needs its precision, and adds to `sums` or `potentials`, and `work`. */
void scf_gpu_contract_f32(const scf_gpu_view *view, const scf_gpu_class *task, tc_stream *stream);
void scf_gpu_contract_f64(const scf_gpu_view *view, const scf_gpu_class *task, tc_stream *stream);
void scf_gpu_differentiate_f32(const scf_gpu_view *view, const scf_gpu_class *task,
                               tc_stream *stream);
void scf_gpu_differentiate_f64(const scf_gpu_view *view, const scf_gpu_class *task,
                               tc_stream *stream);
void scf_gpu_potentials_f32(const scf_gpu_view *view, const scf_gpu_orders *task,
                            tc_stream *stream);
void scf_gpu_potentials_f64(const scf_gpu_view *view, const scf_gpu_orders *task,
                            tc_stream *stream);

/* Matrices on the main thread's device, through cuBLAS and cuSOLVER, on a stream of their own.
 * Its uploads and downloads wait for that stream. */
extern const scf_algebra scf_gpu_algebra;

TC_END_DECLARATIONS

#endif
