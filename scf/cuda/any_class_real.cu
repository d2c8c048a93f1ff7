/* any_class_real.cu: the two kernels that take any class: one for the exchange matrix of the large
 * classes, and one for the exchange gradient. Their arrays are in local memory, and the grid's y
 * runs over the functions c. */
#include "scf/cuda/walk.cuh"

#include "scf/kernel/eri_gradient.h"

/* The sum over `count` integrals, each times its row of the density in one column. */
SCF_INLINE lane contract_row(const scf_gpu_view &view, const lane *v, int stride, int count,
                             uint32_t first_row, uint32_t column)
{
    const real *density =
        view.TC_REAL_NAME(density) + (first_row * view.pairs.n_functions + column);
    lane sum = 0;
    SCF_ROLLED
    for (int k = 0; k < count; k++, v += stride, density += view.pairs.n_functions)
        sum += *v * __ldg(density);
    return sum;
}

/* integrals[d][a][b] for the one function c. */
SCF_INLINE void digest(const scf_gpu_view &view, scf_pair_shape shape, int n_d,
                       const scf_gpu_bra &bra, const scf_walk &walk, const lane *integrals)
{
    const uint32_t c = walk.first[0] + blockIdx.y;
    SCF_ROLLED
    for (int i = 0; i < shape.n_a + shape.n_b; i++) {
        const bool of_a = i < shape.n_a;
        const int stride = of_a ? 1 : shape.n_b, count = of_a ? shape.n_b : shape.n_a;
        const uint32_t row = of_a ? bra.first[0] + i : bra.first[1] + (i - shape.n_a);
        const uint32_t others = of_a ? bra.first[1] : bra.first[0];
        const lane *v = integrals + (of_a ? i * shape.n_b : i - shape.n_a);
        double *sums = view.sums + row * view.pairs.n_functions;
        lane with_c = 0;
        SCF_ROLLED
        for (uint32_t d = walk.first[1]; d < walk.first[1] + n_d; d++, v += shape.n_a * shape.n_b) {
            with_c += contract_row(view, v, stride, count, others, d);
            scf_add_term(view, sums + d, contract_row(view, v, stride, count, others, c));
        }
        scf_add_term(view, sums + c, with_c);
    }
}

SCF_CALLED void contract(const scf_gpu_view &view, const scf_gpu_class &task,
                         scf_quartet_arrays arrays)
{
    scf_walk walk = scf_start_walk(view, task);
    scf_tally tally = {};
    while (const scf_gpu_bra *bra = scf_next_bra(false, view, walk)) {
        const float weight = scf_exchange_weight(scf_bounds_with(view, walk, bra->kernel_shell[0]),
                                                 scf_bounds_with(view, walk, bra->kernel_shell[1]));
        if (bra->bound * walk.bound * weight < view.screening_threshold)
            continue;
        const scf_quartet quartet =
            scf_quartet_of(view, *bra, walk, weight, scf_exchange_scale(true, *bra, walk));
        scf_count(tally, scf_eri(false, task.bra_type, task.ket_type, true, (int)blockIdx.y,
                                 &quartet, arrays));
        digest(view, scf_shape_of(task.bra_type), scf_shape_of(task.ket_type).n_b, *bra, walk,
               arrays.integrals);
    }
    if (blockIdx.y == 0 && __any_sync(TC_FULL_WARP, tally.quartets))
        scf_add_tally(view, task, tally);
}

/* gamma[a][b][d] for the one function c. */
SCF_INLINE void form_gamma(const scf_gpu_view &view, scf_pair_shape shape, int n_d,
                           const scf_gpu_bra &bra, const scf_walk &walk, lane *gamma)
{
    const size_t n = view.pairs.n_functions, c = walk.first[0] + blockIdx.y;
    SCF_ROLLED
    for (int ab = 0; ab < shape.n_a * shape.n_b; ab++) {
        const real *a = view.TC_REAL_NAME(density) + (bra.first[0] + ab / shape.n_b) * n;
        const real *b = view.TC_REAL_NAME(density) + (bra.first[1] + ab % shape.n_b) * n;
        const real ac = a[c], bc = b[c];
        SCF_ROLLED
        for (size_t d = walk.first[1]; d < walk.first[1] + n_d; d++)
            *gamma++ = ac * b[d] + a[d] * bc;
    }
}

SCF_CALLED void differentiate(const scf_gpu_view &view, const scf_gpu_class &task,
                              scf_quartet_arrays arrays)
{
    lane y[SCF_MAX_WIDTH];
    const int n_d = scf_shape_of(task.ket_type).n_b;
    scf_walk walk = scf_start_walk(view, task);
    while (const scf_gpu_bra *bra = scf_next_bra(true, view, walk)) {
        const float2 a = scf_bounds_with(view, walk, bra->kernel_shell[0]),
                     b = scf_bounds_with(view, walk, bra->kernel_shell[1]);
        const float weight = 2 * fmaxf(a.x * b.y, a.y * b.x),
                    size = bra->bound * walk.bound * weight;
        const bool in_double = __any_sync(TC_FULL_WARP, size >= view.single_threshold);
        if (in_double != (TC_REAL_BITS == 64) ||
            !__any_sync(TC_FULL_WARP, size >= view.screening_threshold))
            continue;
        scf_derivative_sums sums = {};
        if (size >= view.screening_threshold) {
            const scf_quartet quartet = scf_quartet_of(view, *bra, walk, weight, 1);
            form_gamma(view, scf_shape_of(task.bra_type), n_d, *bra, walk, arrays.integrals);
            scf_add_derivatives(false, task.bra_type, task.ket_type, (int)blockIdx.y, n_d, &quartet,
                                {view.packed_derivatives + bra->packed, view.n_packed}, arrays, y,
                                &sums);
        }
        double *to = view.sums + 6 * (bra - view.bras);
        TC_UNROLL
        for (int axis = 0; axis < 3; axis++) {
            scf_add_warp_sum(to + axis, sums.of_b[axis] - sums.both[axis]);
            scf_add_warp_sum(to + 3 + axis, -sums.of_b[axis]);
        }
    }
}

/* For shells up to l. CUDA sets a kernel's local memory aside for every thread that the GPU can
 * hold, which is several GB with f shells. */
template <int l, bool gradient>
static __global__ void __launch_bounds__(MAX_THREADS, 2)
    any_class(const __grid_constant__ scf_gpu_view view, const __grid_constant__ scf_gpu_class task)
{
    constexpr int width = SCF_OF_DEGREE(l);
    lane coulomb[SCF_UP_TO_DEGREE(4 * l + gradient)],
        half[SCF_UP_TO_DEGREE(2 * l + gradient) * width];
    lane integrals[width * width * width];
    const scf_quartet_arrays arrays = {coulomb, half, integrals};
    if (gradient)
        differentiate(view, task, arrays);
    else
        contract(view, task, arrays);
}

template <bool gradient>
static void launch(const scf_gpu_view *view, const scf_gpu_class *task, tc_stream *stream)
{
    const scf_pair_shape bra = scf_shape_of(task->bra_type), ket = scf_shape_of(task->ket_type);
    const dim3 grid(scf_blocks_of(task), ket.n_a);
    if (bra.kind_a == SCF_F || ket.kind_a == SCF_F)
        TC_LAUNCH((any_class<3, gradient>), grid, task->warps * WIDTH, 0, stream, *view, *task);
    else
        TC_LAUNCH((any_class<2, gradient>), grid, task->warps * WIDTH, 0, stream, *view, *task);
}

void TC_REAL_NAME(scf_gpu_contract_any)(const scf_gpu_view *view, const scf_gpu_class *task,
                                        tc_stream *stream)
{
    launch<false>(view, task, stream);
}

void TC_REAL_NAME(scf_gpu_differentiate)(const scf_gpu_view *view, const scf_gpu_class *task,
                                         tc_stream *stream)
{
    launch<true>(view, task, stream);
}

size_t TC_REAL_NAME(scf_gpu_stack_bytes)(bool with_f_shells, bool gradient)
{
    if (with_f_shells)
        return tc_stack_reserve_bytes(gradient ? any_class<3, true> : any_class<3, false>);
    return tc_stack_reserve_bytes(gradient ? any_class<2, true> : any_class<2, false>);
}
