/* quartets_real.cu: one kernel for each class of quartet.
 *
 * A warp holds one bra and walks over batches of kets, one ket per thread, so the kets' data and
 * their Coulomb sums are coalesced, and the bra's data are the same for the whole warp. The bra's
 * Coulomb sums stay in registers until one warp sum at the end; exchange terms go to the matrix by
 * atomics. Where a quartet has more integrals than registers, the grid's z runs over the functions
 * c. */
#include "scf/cuda/gpu.h"

#include "common/device.cuh"

#define SCF_BRA_STRIDE SCF_GPU_WIDTH
#define SCF_KET_STRIDE SCF_GPU_WIDTH
#include "scf/kernel/quartet.h"

enum {
    WIDTH = SCF_GPU_WIDTH,
    WARPS = 4,
    THREADS = WARPS * WIDTH,
    MOST_INTEGRALS = 64, /* of a thread that takes all rows */
    MOST_BATCHES = 32,   /* that a warp walks over */
    WARPS_TO_FILL = 64,  /* one multiprocessor */
    MOST_GRID_ROWS = 65535,
};

namespace
{

/* The bra's two shells against one function of the ket. */
struct column_sums {
    lane density[2][SCF_MAX_WIDTH], exchange[2][SCF_MAX_WIDTH];
};

struct bra_task {
    size_t slot, elements;
    size_t rows[2]; /* where those of its shells start in a matrix */
    const real *density_ab;
    lane coulomb_ab[SCF_MAX_WIDTH * SCF_MAX_WIDTH];
};

} // namespace

SCF_INLINE void open_column(const scf_gpu_view &view, scf_pair_shape shape, const bra_task &bra,
                            size_t column, column_sums &sums)
{
    TC_UNROLL
    for (int side = 0; side < 2; side++) {
        TC_UNROLL
        for (int i = 0; i < (side ? shape.n_b : shape.n_a); i++) {
            sums.density[side][i] =
                (real)__ldg(view.density + bra.rows[side] + (size_t)i * view.n_functions + column);
            sums.exchange[side][i] = 0;
        }
    }
}

SCF_INLINE void close_column(const scf_gpu_view &view, scf_pair_shape shape, const bra_task &bra,
                             size_t column, const column_sums &sums)
{
    TC_UNROLL
    for (int side = 0; side < 2; side++) {
        TC_UNROLL
        for (int i = 0; i < (side ? shape.n_b : shape.n_a); i++)
            atomicAdd(view.half_g + bra.rows[side] + (size_t)i * view.n_functions + column,
                      (double)(SCF_EXCHANGE * sums.exchange[side][i]));
    }
}

SCF_INLINE scf_column as_column(column_sums &sums)
{
    return {sums.density[0], sums.density[1], sums.exchange[0], sums.exchange[1]};
}

/* Function d of the ket with its `n_rows` functions c; `elements` is where the first c is packed.
 */
SCF_INLINE void digest_column(const scf_gpu_view &view, scf_pair_shape shape, bra_task &bra,
                              int n_rows, int n_d, int d, size_t first_d, size_t elements,
                              const lane *integrals, column_sums of_c[])
{
    column_sums of_d;
    open_column(view, shape, bra, first_d + d, of_d);
    TC_UNROLL
    for (int c = 0; c < n_rows; c++) {
        const int cd = c * n_d + d;
        const lane sum =
            scf_digest(shape.n_a, shape.n_b, integrals + cd * shape.n_a * shape.n_b, bra.density_ab,
                       (real)__ldg(view.packed_density + elements + cd * WIDTH), as_column(of_c[c]),
                       as_column(of_d), bra.coulomb_ab);
        atomicAdd(view.coulomb + elements + cd * WIDTH, (double)sum);
    }
    close_column(view, shape, bra, first_d + d, of_d);
}

SCF_INLINE void digest(const scf_gpu_view &view, scf_pair_shape shape, bra_task &bra, int n_rows,
                       int n_d, size_t slot, const lane *integrals)
{
    const size_t first_c = view.slots.first[0][slot] + blockIdx.z,
                 first_d = view.slots.first[1][slot];
    const size_t elements =
        view.batches[slot / WIDTH].elements + blockIdx.z * n_d * WIDTH + slot % WIDTH;
    column_sums of_c[SCF_MAX_WIDTH];
    TC_UNROLL
    for (int c = 0; c < n_rows; c++)
        open_column(view, shape, bra, first_c + c, of_c[c]);
    if (shape.n_a * shape.n_b * n_rows * n_d <= MOST_INTEGRALS) {
        TC_UNROLL
        for (int d = 0; d < n_d; d++)
            digest_column(view, shape, bra, n_rows, n_d, d, first_d, elements, integrals, of_c);
    } else {
        SCF_ROLLED
        for (int d = 0; d < n_d; d++)
            digest_column(view, shape, bra, n_rows, n_d, d, first_d, elements, integrals, of_c);
    }
    TC_UNROLL
    for (int c = 0; c < n_rows; c++)
        close_column(view, shape, bra, first_c + c, of_c[c]);
}

/* A bound on the density that meets a quartet. It takes only products and maxima of floats, so the
 * kernels of both precisions get the same bits, and exactly one of them takes each batch. */
SCF_INLINE float density_weight(const scf_gpu_view &view, size_t bra, size_t ket)
{
    float exchange = 0;
    TC_UNROLL
    for (int sides = 0; sides < 4; sides++)
        exchange = fmaxf(exchange, __ldg(view.block_bounds +
                                         (size_t)view.slots.group[sides / 2][bra] * view.n_groups +
                                         view.slots.group[sides % 2][ket]));
    return fmaxf(SCF_COULOMB * fmaxf(view.slot_bounds[bra], view.slot_bounds[ket]),
                 -SCF_EXCHANGE * exchange);
}

SCF_INLINE void open_bra(const scf_gpu_view &view, scf_pair_shape shape, size_t slot, bra_task &bra)
{
    bra.slot = slot;
    bra.elements = view.batches[slot / WIDTH].elements + slot % WIDTH;
    bra.rows[0] = (size_t)view.slots.first[0][slot] * view.n_functions;
    bra.rows[1] = (size_t)view.slots.first[1][slot] * view.n_functions;
    scf_clear(bra.coulomb_ab, shape.n_a * shape.n_b);

    /* The same for the whole warp, so shared memory saves registers. */
    __shared__ real densities[WARPS][SCF_MAX_WIDTH * SCF_MAX_WIDTH];
    real *density_ab = densities[threadIdx.x / WIDTH];
    for (int ab = threadIdx.x % WIDTH; ab < shape.n_a * shape.n_b; ab += WIDTH)
        density_ab[ab] = (real)view.packed_density[bra.elements + ab * WIDTH];
    __syncwarp();
    bra.density_ab = density_ab;
}

/* All threads of the warp call it. */
SCF_INLINE void add_warp_sum(double *to, real part)
{
    const real sum = tc_warp_sum(part);
    if (threadIdx.x % WIDTH == 0)
        atomicAdd(to, (double)sum);
}

SCF_INLINE scf_quartet describe_quartet(const scf_gpu_view &view, size_t bra, size_t ket,
                                        float weight)
{
    scf_quartet quartet;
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
    quartet.scale = bra / WIDTH == ket / WIDTH ? 0.5f : 1;
    quartet.boys = view.TC_REAL_NAME(boys);
    return quartet;
}

/* Flops: scf_class_cost() for each quartet, shared among its rows, so that work which the rows
 * repeat counts once. Bytes: the ket's primitive pair for each primitive quartet, mostly from the
 * caches. */
SCF_INLINE void contract_class(int bra_type, int ket_type, bool one_row, const scf_gpu_view &view,
                               const scf_gpu_class &task, scf_quartet_arrays arrays)
{
    const size_t which = (size_t)blockIdx.x * WARPS + threadIdx.x / WIDTH;
    if (which >= task.n_bras)
        return;
    const scf_pair_shape shape = scf_shape_of(bra_type), ket = scf_shape_of(ket_type);
    bra_task bra;
    open_bra(view, shape, view.bras[task.first_bra + which], bra);
    const float bound = view.slots.bound[bra.slot], most_weight = SCF_COULOMB * *view.density_bound;
    const size_t end = TC_MIN(task.end_batch, bra.slot / WIDTH + 1);

    int n_digested = 0, n_bras = 0, n_quartets = 0;
    for (size_t batch = task.first_batch + blockIdx.y; batch < end; batch += gridDim.y) {
        if (bound * view.batches[batch].bound * most_weight < view.neglect)
            continue;
        const size_t slot = batch * WIDTH + threadIdx.x % WIDTH;
        const float weight = density_weight(view, bra.slot, slot),
                    size = bound * view.slots.bound[slot] * weight;
        const bool in_double = __any_sync(TC_FULL_WARP, size >= view.single_below);
        if (in_double != (TC_REAL_BITS == 64) || size < view.neglect)
            continue;
        const scf_quartet quartet = describe_quartet(view, bra.slot, slot, weight);
        const scf_quartet_count count =
            scf_integrals(bra_type, ket_type, one_row, (int)blockIdx.z, &quartet, arrays);
        if (count.bras)
            digest(view, shape, bra, one_row ? 1 : ket.n_a, ket.n_b, slot, arrays.integrals);
        n_digested += count.bras > 0;
        n_bras += count.bras;
        n_quartets += count.quartets;
    }

    if (!__any_sync(TC_FULL_WARP, n_digested))
        return;
    TC_UNROLL
    for (int ab = 0; ab < shape.n_a * shape.n_b; ab++)
        add_warp_sum(view.coulomb + bra.elements + ab * WIDTH, bra.coulomb_ab[ab]);
    if (blockIdx.z == 0) {
        add_warp_sum(&view.work->flops, (real)(task.cost.per_quartet * n_digested +
                                               task.cost.per_bra_primitive * n_bras +
                                               task.cost.per_primitive_quartet * n_quartets));
        add_warp_sum(&view.work->bytes,
                     (real)(sizeof(real) * (SCF_FIELD_TERMS + ket.n_terms) * n_quartets));
    }
}

template <int bra_type, int ket_type, int n_ab, int n_cd, int bra_order, int ket_order,
          bool one_row>
static __global__ void __launch_bounds__(THREADS)
    quartets(const scf_gpu_view view, const scf_gpu_class task)
{
    lane coulomb[SCF_UP_TO_DEGREE(bra_order + ket_order)], half[SCF_UP_TO_DEGREE(bra_order) * n_cd];
    lane integrals[n_ab * n_cd];
    contract_class(bra_type, ket_type, one_row, view, task, {coulomb, half, integrals});
}

/* Warps walk over as many batches as leaves enough of them to fill the GPU. */
static dim3 grid_for(const scf_gpu_class *task, int n_rows)
{
    const size_t n_batches = task->end_batch - task->first_batch;
    const size_t to_fill = (size_t)task->multiprocessors * WARPS_TO_FILL;
    const size_t per_warp =
        TC_MIN(1 + task->n_bras * n_batches * n_rows / to_fill, (size_t)MOST_BATCHES);
    return dim3(tc_blocks_for(task->n_bras, WARPS),
                (unsigned)TC_MIN(TC_CEIL_DIV(n_batches, per_warp), (size_t)MOST_GRID_ROWS), n_rows);
}

template <int bra_type, int ket_type, int n_ab, int n_c, int n_d, int bra_order, int ket_order>
static void launch(const scf_gpu_view *view, const scf_gpu_class *task, tc_stream *stream)
{
    constexpr bool one_row = n_ab * n_c * n_d > MOST_INTEGRALS;
    constexpr int n_cd = one_row ? n_d : n_c * n_d;
    TC_LAUNCH((quartets<bra_type, ket_type, n_ab, n_cd, bra_order, ket_order, one_row>),
              grid_for(task, n_c * n_d / n_cd), THREADS, 0, stream, *view, *task);
}

void TC_REAL_NAME(scf_gpu_contract)(const scf_gpu_view *view, const scf_gpu_class *task,
                                    tc_stream *stream)
{
#define LAUNCH_CLASS(bra, ket, name, n_a, n_b, n_c, n_d, bra_order, ket_order)                     \
    if (task->bra_type == (bra) && task->ket_type == (ket))                                        \
        launch<bra, ket, (n_a) * (n_b), n_c, n_d, bra_order, ket_order>(view, task, stream);
    SCF_FOR_EACH_CLASS(LAUNCH_CLASS)
}
