/* warp.cuh: what the integral kernels share.
 * A warp holds one bra and walks over batches of kets, one ket per thread. So the kets' data are
 * coalesced, and the bra's are the same for the whole warp. */
#ifndef SCF_CUDA_WARP_CUH
#define SCF_CUDA_WARP_CUH

#include "scf/cuda/gpu.h"

#include "common/device.cuh"

#define SCF_BRA_STRIDE SCF_GPU_WIDTH
#define SCF_KET_STRIDE SCF_GPU_WIDTH
#include "scf/kernel/quartet.h"

enum {
    WIDTH = SCF_GPU_WIDTH,
    WARPS = 4,
    THREADS = WARPS * WIDTH,
    MOST_STEPS = 32,    /* that a warp walks */
    WARPS_TO_FILL = 64, /* one multiprocessor */
    MOST_GRID_ROWS = 65535,
};

SCF_INLINE size_t scf_warp_number(void)
{
    return (size_t)blockIdx.x * WARPS + threadIdx.x / WIDTH;
}

/* All threads of the warp call it. */
SCF_INLINE void scf_add_warp_sum(double *to, real part)
{
    const real sum = tc_warp_sum(part);
    if (threadIdx.x % WIDTH == 0)
        atomicAdd(to, (double)sum);
}

/* A bound on the density that meets a quartet. It takes only products and maxima of floats, so the
 * kernels of both precisions get the same bits, and exactly one of them takes each batch. */
SCF_INLINE float scf_density_weight(bool gradient, const scf_gpu_view &view, size_t bra, size_t ket)
{
    float d[2][2];
    TC_UNROLL
    for (int sides = 0; sides < 4; sides++)
        d[sides / 2][sides % 2] =
            __ldg(view.block_bounds + (size_t)view.slots.group[sides / 2][bra] * view.n_groups +
                  view.slots.group[sides % 2][ket]);
    return gradient ? 2 * fmaxf(d[0][0] * d[1][1], d[0][1] * d[1][0])
                    : -SCF_EXCHANGE * fmaxf(fmaxf(d[0][0], d[0][1]), fmaxf(d[1][0], d[1][1]));
}

/* Describe this thread's quartet, unless it is negligible or its batch needs the other precision.
 * All threads of the warp call it. */
SCF_INLINE bool scf_open_quartet(bool gradient, const scf_gpu_view &view, size_t bra, size_t ket,
                                 scf_quartet &quartet)
{
    const float bound = view.slots.bound[bra], most = *view.density_bound;
    if (bound * view.batches[ket / WIDTH].bound * (gradient ? 2 * most * most : most) <
        view.neglect)
        return false;
    const float weight = scf_density_weight(gradient, view, bra, ket);
    const float size = bound * view.slots.bound[ket] * weight;
    const bool in_double = __any_sync(TC_FULL_WARP, size >= view.single_below);
    if (in_double != (TC_REAL_BITS == 64) || size < view.neglect)
        return false;

    quartet.bra = view.TC_REAL_NAME(values) + view.batches[bra / WIDTH].primitives + bra % WIDTH;
    quartet.ket = view.TC_REAL_NAME(values) + view.batches[ket / WIDTH].primitives + ket % WIDTH;
    quartet.n_bra = view.slots.n_primitives[bra];
    quartet.n_ket = view.slots.n_primitives[ket];
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++)
        quartet.shift[axis] =
            (real)view.slots.origin[axis][bra] - (real)view.slots.origin[axis][ket];
    quartet.weight = weight;
    quartet.neglect = view.neglect;
    quartet.scale = !gradient && bra / WIDTH == ket / WIDTH ? 0.5f : 1;
    quartet.boys = view.TC_REAL_NAME(boys);
    return true;
}

/* Each of `n_warps` has `n_steps` to go, in `n_rows` rows. The grid's y shares out the steps, as
 * far as is needed to fill the GPU. */
static inline dim3 scf_grid_for(size_t n_warps, size_t n_steps, int n_rows, int multiprocessors)
{
    const size_t to_fill = (size_t)multiprocessors * WARPS_TO_FILL;
    const size_t per_warp = TC_MIN(1 + n_warps * n_steps * n_rows / to_fill, (size_t)MOST_STEPS);
    return dim3(tc_blocks_for(n_warps, WARPS),
                (unsigned)TC_MIN(TC_CEIL_DIV(n_steps, per_warp), (size_t)MOST_GRID_ROWS), n_rows);
}

static inline dim3 scf_grid_for(const scf_gpu_class *task, int n_rows)
{
    return scf_grid_for(task->n_bras, task->end_batch - task->first_batch, n_rows,
                        task->multiprocessors);
}

static inline bool scf_has_f_shell(const scf_gpu_class *task)
{
    return scf_shape_of(task->bra_type).kind_a == SCF_F ||
           scf_shape_of(task->ket_type).kind_a == SCF_F;
}

#endif
