/* density.cu: what a build makes of the density before the integrals, and of the potentials after
 * them. These kernels are brief, and bound by memory. */
#include "scf/cuda/gpu.h"

#include "common/gpu/device.cuh"
#include "scf/integrals/j_engine_steps.h"

enum { THREADS = 128, WIDTH = SCF_GPU_WIDTH };

static __global__ void bound_blocks(const __grid_constant__ scf_gpu_view view)
{
    const size_t block = tc_thread_index(), n = view.pairs.n_functions,
                 n_kernel_shells = view.pairs.n_kernel_shells;
    const size_t row_shell = block / n_kernel_shells, kernel_shell = block % n_kernel_shells;
    float largest = 0;
    if (row_shell < view.n_row_shells) {
        const scf_gpu_row_shell a = view.row_shells[row_shell];
        const scf_kernel_shell *b = &view.pairs.kernel_shells[kernel_shell];
        for (size_t i = a.first_row; i < a.first_row + a.width; i++)
            for (int j = b->first; j < b->first + b->width; j++) {
                const float element = (float)view.density_f64[i * n + j];
                largest = fmaxf(largest, fabsf(element));
                if (view.density_f32)
                    view.density_f32[i * n + j] = element;
            }
        view.block_bounds[block] = largest;
        view.transposed_bounds[kernel_shell * view.n_row_shells + row_shell] = largest;
    }
    for (int distance = TC_WARP / 2; distance > 0; distance /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(TC_FULL_WARP, largest, distance));
    if (threadIdx.x % TC_WARP == 0) /* positive floats are ordered as their bits are */
        atomicMax((int *)view.density_bound, __float_as_int(largest));
}

/* A block takes a batch. */
static __global__ void find_reach(const __grid_constant__ scf_gpu_view view)
{
    const scf_slots &slots = view.pairs.slots;
    const size_t n_rows = view.n_row_shells, first = (size_t)blockIdx.x * WIDTH;
    for (size_t row_shell = threadIdx.x; row_shell < n_rows; row_shell += blockDim.x) {
        const float *bounds = view.transposed_bounds + row_shell;
        float maximum = 0;
        for (size_t slot = first; slot < first + WIDTH; slot++)
            maximum = fmaxf(maximum, slots.bound[slot] *
                                         fmaxf(bounds[slots.kernel_shell[0][slot] * n_rows],
                                               bounds[slots.kernel_shell[1][slot] * n_rows]));
        view.reach[blockIdx.x * n_rows + row_shell] = maximum;
    }
}

void scf_gpu_bound_density(const scf_gpu_view *view, tc_stream *stream)
{
    const size_t n_blocks = (size_t)view->n_row_shells * view->pairs.n_kernel_shells;
    tc_device_zero(view->density_bound, sizeof(float), stream);
    TC_LAUNCH(bound_blocks, tc_blocks_for(n_blocks, THREADS), THREADS, 0, stream, *view);
    TC_LAUNCH(find_reach, (unsigned)view->pairs.n_batches, THREADS, 0, stream, *view);
}

static __global__ void move_pair_blocks(const __grid_constant__ scf_gpu_view view, bool to_blocks)
{
    if (tc_thread_index() >= view.n_pair_blocks)
        return;
    const scf_gpu_pair_block block = view.pair_blocks[tc_thread_index()];
    double *rows = to_blocks ? view.density_f64 : view.sums;
    scf_move_pair_block(&view.pairs, block.slot, to_blocks, 1,
                        rows + (size_t)block.first_row * view.pairs.n_functions,
                        view.j_engine.pair_blocks);
}

void scf_gpu_move_pair_blocks(const scf_gpu_view *view, bool to_blocks, tc_stream *stream)
{
    TC_LAUNCH(move_pair_blocks, tc_blocks_for(view->n_pair_blocks, THREADS), THREADS, 0, stream,
              *view, to_blocks);
}

/* A block takes a batch, and its warps the primitives in turn. */
static __global__ void sum_charges(const __grid_constant__ scf_gpu_view view)
{
    const size_t slot = (size_t)blockIdx.x * WIDTH + threadIdx.x % WIDTH;
    const int order = scf_shape_of(view.pairs.batches[blockIdx.x].type).order;
    for (int k = (int)threadIdx.x / WIDTH; k < view.pairs.slots.n_primitives[slot];
         k += THREADS / WIDTH) {
        const size_t place = scf_place_of(&view.j_engine, slot, k);
        scf_sum_charge(&view.pairs, &view.j_engine, slot, k);
        const int size_class = scf_size_class(view.j_engine.sizes[place]);
        if (size_class)
            view.rank_in_class[place] =
                atomicAdd(view.class_counts + order * SCF_SIZE_CLASSES + size_class, 1);
    }
}

/* A block takes an order, and a thread a class. */
static __global__ void count_sources(const __grid_constant__ scf_gpu_view view)
{
    uint32_t reaching = 0;
    for (size_t size_class = threadIdx.x; size_class < SCF_SIZE_CLASSES; size_class++)
        reaching += view.class_counts[(size_t)blockIdx.x * SCF_SIZE_CLASSES + size_class];
    view.j_engine.lists[blockIdx.x].reaching[threadIdx.x] = reaching;
}

static __global__ void write_sources(const __grid_constant__ scf_gpu_view view)
{
    const scf_j_engine &e = view.j_engine;
    const size_t place = tc_thread_index();
    const int size_class = place < e.n_blocks * WIDTH ? scf_size_class(e.sizes[place]) : 0;
    if (size_class)
        scf_write_source(&view.pairs, &e, place,
                         e.lists[e.blocks[place / WIDTH].order].reaching[size_class + 1] +
                             view.rank_in_class[place]);
}

void scf_gpu_make_sources(const scf_gpu_view *view, tc_stream *stream)
{
    tc_device_zero(view->class_counts, sizeof(uint32_t[SCF_PAIR_ORDERS][SCF_SIZE_CLASSES]), stream);
    TC_LAUNCH(sum_charges, (unsigned)view->pairs.n_batches, THREADS, 0, stream, *view);
    TC_LAUNCH(count_sources, SCF_PAIR_ORDERS, SCF_SIZE_CLASSES, 0, stream, *view);
    TC_LAUNCH(write_sources, tc_blocks_for(view->j_engine.n_blocks * WIDTH, THREADS), THREADS, 0,
              stream, *view);
}

static __global__ void set_blocks(const __grid_constant__ scf_gpu_view view)
{
    scf_set_coulomb_block(&view.pairs, &view.j_engine, tc_thread_index());
}

void scf_gpu_make_blocks(const scf_gpu_view *view, tc_stream *stream)
{
    TC_LAUNCH(set_blocks, (unsigned)view->pairs.n_batches, WIDTH, 0, stream, *view);
}
