/* gpu.h: between the host code of the cuda back end and its kernels. Every function queues work on
 * a stream of the calling thread's current device, and returns at once. */
#ifndef SCF_CUDA_GPU_H
#define SCF_CUDA_GPU_H

#include "common/device.h"
#include "scf/backend.h"
#include "scf/pairs.h"

TC_BEGIN_DECLARATIONS

enum { SCF_GPU_WIDTH = 32 }; /* a batch of kets is a warp */

/* What the kernels see; all pointers are to device memory. */
typedef struct {
    /* As in scf_pairs; they stay for the whole SCF. */
    int n_functions, n_groups;
    size_t n_batches;
    scf_group *groups;
    scf_batch *batches;
    scf_slots slots;
    float *values_f32, *boys_f32;
    double *values_f64, *boys_f64;
    size_t *bras; /* the slots of this GPU, in order */

    /* Of the build under way. */
    float neglect, single_below;
    const double *density;
    double *packed_density, *coulomb; /* [batch][a][b][slot] */
    float *block_bounds;              /* [group][group]: the largest element of the density */
    float *slot_bounds;               /* the same for each slot's pair */
    float *density_bound;             /* and of all */
    double *half_g;                   /* the matrix M of pairs.h */
    scf_work *work;
} scf_gpu_view;

/* The quartets of one class that one GPU computes. */
typedef struct {
    int bra_type, ket_type;
    size_t first_bra, n_bras;      /* in `bras` */
    size_t first_batch, end_batch; /* of the kets */
    scf_cost cost;
    int multiprocessors;
} scf_gpu_class;

/* Pack and bound the density; *density_bound must be zero before. */
void scf_gpu_prepare(const scf_gpu_view *view, tc_stream *stream);

/* Each takes the batches that need its precision, and adds to `coulomb`, `half_g` and `work`. */
void scf_gpu_contract_f32(const scf_gpu_view *view, const scf_gpu_class *task, tc_stream *stream);
void scf_gpu_contract_f64(const scf_gpu_view *view, const scf_gpu_class *task, tc_stream *stream);

/* Add the Coulomb sums to `half_g`. */
void scf_gpu_collect(const scf_gpu_view *view, tc_stream *stream);

/* Matrices on the main thread's device, through cuBLAS, on the stream given to the first call. */
extern const scf_algebra scf_gpu_algebra;
void scf_gpu_algebra_start(tc_stream *stream);
void scf_gpu_algebra_stop(void);

TC_END_DECLARATIONS

#endif
