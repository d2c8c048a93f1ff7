/* walk.cuh: the loop over shell quartets in the exchange kernels. A thread block holds one batch
 * of kets, one ket in each thread of a warp, so their loads are coalesced and stay in the L1
 * cache. Each warp walks through a range of the bras. It screens 32 of them at once, one in each
 * thread, and then takes the survivors one by one, so a bra's data are the same for the whole
 * warp. */
#ifndef SCF_CUDA_WALK_CUH
#define SCF_CUDA_WALK_CUH

#include "scf/cuda/gpu.h"

#include "common/gpu/device.cuh"

#define SCF_KET_STRIDE SCF_GPU_WIDTH
#include "scf/kernel/eri.h"

enum { WIDTH = SCF_GPU_WIDTH, MAX_THREADS = 4 * WIDTH };

namespace
{

struct scf_walk {
    uint32_t batch, kernel_shell[2], first[2]; /* of this thread's ket */
    float bound, origin[3];
    int n_primitives;
    const real *primitives;

    uint32_t next, end; /* the bras that are not yet screened */
    unsigned left;      /* which of the 32 before `next` are still to be taken */
};

/* A thread's quartets, and their primitive pairs of the bra and primitive quartets. */
struct scf_tally {
    int quartets;
    scf_quartet_count primitives;
};

} // namespace

SCF_INLINE scf_walk scf_start_walk(const scf_gpu_view &view, const scf_gpu_class &task)
{
    const scf_slots &slots = view.pairs.slots;
    const uint32_t n_stretches = gridDim.x / (uint32_t)task.n_batches;
    const uint32_t stretch = blockIdx.x % n_stretches * task.warps + threadIdx.x / WIDTH;
    scf_walk walk;
    walk.batch = (uint32_t)task.first_batch + blockIdx.x / n_stretches * task.batch_stride;
    const size_t slot = (size_t)walk.batch * WIDTH + threadIdx.x % WIDTH;
    TC_UNROLL
    for (int side = 0; side < 2; side++) {
        walk.kernel_shell[side] = slots.kernel_shell[side][slot];
        walk.first[side] = slots.first[side][slot];
    }
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++)
        walk.origin[axis] = slots.origin[axis][slot];
    walk.bound = slots.bound[slot];
    walk.n_primitives = slots.n_primitives[slot];
    walk.primitives = view.pairs.TC_REAL_NAME(values) + view.pairs.batches[walk.batch].primitives +
                      threadIdx.x % WIDTH;
    walk.next = (uint32_t)task.first_bra + stretch * task.bras_per_warp;
    walk.end = min(walk.next + task.bras_per_warp, (uint32_t)(task.first_bra + task.n_bras));
    walk.left = 0;
    return walk;
}

/* Whether a bra and the batch may need this precision. The kernels of both precisions get the same
 * bits here, so exactly one takes them. In a gradient the size is only an upper bound. */
SCF_INLINE bool scf_may_matter(bool gradient, const scf_gpu_view &view, const scf_gpu_bra *bra,
                               uint32_t batch)
{
    const float *reach = view.reach + (size_t)batch * view.pairs.n_kernel_shells;
    const float a = __ldg(reach + bra->kernel_shell[0]), b = __ldg(reach + bra->kernel_shell[1]);
    if (gradient)
        return bra->bound * fminf(a, b) * (2.001f * *view.density_bound) >=
               fmaxf(view.screening_threshold, TC_REAL_BITS == 64 ? view.single_threshold : 0);
    const float size = bra->bound * fmaxf(a, b) * -SCF_EXCHANGE;
    return bra->batch >= batch && size >= view.screening_threshold &&
           (size >= view.single_threshold) == (TC_REAL_BITS == 64);
}

/* The next bra, or NULL. All threads of the warp call it. */
SCF_INLINE const scf_gpu_bra *scf_next_bra(bool gradient, const scf_gpu_view &view, scf_walk &walk)
{
    __syncwarp(); /* or threads that skipped a quartet might run ahead, and stay apart */
    for (; !walk.left; walk.next += WIDTH) {
        if (walk.next >= walk.end)
            return NULL;
        const uint32_t mine = walk.next + threadIdx.x % WIDTH;
        walk.left = __ballot_sync(TC_FULL_WARP,
                                  mine < walk.end &&
                                      scf_may_matter(gradient, view, view.bras + mine, walk.batch));
    }
    const uint32_t number = walk.next - WIDTH + __ffs((int)walk.left) - 1;
    walk.left &= walk.left - 1;
    return view.bras + number;
}

/* The density's bounds between a shell of the bra and the ket's two. */
SCF_INLINE float2 scf_bounds_with(const scf_gpu_view &view, const scf_walk &walk,
                                  uint32_t kernel_shell)
{
    const uint32_t row = kernel_shell * view.pairs.n_kernel_shells;
    return make_float2(__ldg(view.block_bounds + (row + walk.kernel_shell[0])),
                       __ldg(view.block_bounds + (row + walk.kernel_shell[1])));
}

/* `weight` bounds the density that meets it. */
SCF_INLINE scf_quartet scf_quartet_of(const scf_gpu_view &view, const scf_gpu_bra &bra,
                                      const scf_walk &walk, float weight, real scale)
{
    scf_quartet quartet;
    quartet.bra = view.TC_REAL_NAME(packed) + bra.packed;
    quartet.ket = walk.primitives;
    quartet.n_bra = bra.n_primitives;
    quartet.n_ket = walk.n_primitives;
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++)
        quartet.shift[axis] = (real)bra.origin[axis] - (real)walk.origin[axis];
    quartet.weight = weight;
    quartet.screening_threshold = view.screening_threshold;
    quartet.scale = scale;
    quartet.boys = view.TC_REAL_NAME(boys);
    return quartet;
}

SCF_INLINE float scf_exchange_weight(float2 of_a, float2 of_b)
{
    return -SCF_EXCHANGE * fmaxf(fmaxf(of_a.x, of_a.y), fmaxf(of_b.x, of_b.y));
}

SCF_INLINE real scf_exchange_scale(bool same_type, const scf_gpu_bra &bra, const scf_walk &walk)
{
    return same_type && bra.batch == walk.batch ? SCF_EXCHANGE / 2 : SCF_EXCHANGE;
}

/* A quartet adds to four blocks of the exchange matrix, and usually only one of them made it
 * survive the screening. Terms of the others can lie far below the threshold, and are not worth
 * an atomic. */
SCF_INLINE void scf_add_term(const scf_gpu_view &view, double *element, real term)
{
    if (!(lane_abs(term) <= view.min_term))
        atomicAdd(element, (double)term);
}

/* All threads of the warp call it. */
SCF_INLINE void scf_add_warp_sum(double *to, real part)
{
    const real sum = tc_warp_sum(part);
    if (threadIdx.x % WIDTH == 0)
        atomicAdd(to, (double)sum);
}

SCF_INLINE void scf_count(scf_tally &tally, scf_quartet_count primitives)
{
    tally.quartets++;
    tally.primitives.bras += primitives.bras;
    tally.primitives.quartets += primitives.quartets;
}

/* Flops: scf_class_cost() for each quartet, so work that is repeated for each function c counts
 * once. Bytes: the ket's primitive pair for each primitive quartet, mostly from the L1 cache. */
SCF_INLINE void scf_add_tally(const scf_gpu_view &view, const scf_gpu_class &task, scf_tally tally)
{
    scf_work *work = view.tallies + blockIdx.x % SCF_GPU_TALLIES;
    const double n_quartets = tally.primitives.quartets;
    scf_add_warp_sum(&work->flops, (real)(task.cost.per_quartet * tally.quartets +
                                          task.cost.per_bra_primitive * tally.primitives.bras +
                                          task.cost.per_primitive_quartet * n_quartets));
    scf_add_warp_sum(&work->bytes, (real)(n_quartets * task.ket_fields * sizeof(real)));
}

static inline unsigned scf_blocks_of(const scf_gpu_class *task)
{
    return (unsigned)(task->n_batches *
                      TC_CEIL_DIV(task->n_bras, (size_t)task->warps * task->bras_per_warp));
}

#endif
