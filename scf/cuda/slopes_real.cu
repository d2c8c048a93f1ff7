/* slopes_real.cu: the exchange gradient, with one kernel for the classes up to d and one for those
 * with f. The grid's z runs over the functions c. A bra's six sums stay in registers until the end.
 */
#include "scf/cuda/warp.cuh"

#include "scf/kernel/slope.h"

/* gamma[a][b][d] for the one function c. */
SCF_INLINE void form_gamma(const scf_gpu_view &view, scf_pair_shape shape, int n_d, size_t bra,
                           size_t ket, lane *gamma)
{
    const size_t n = view.n_functions, c = view.slots.first[0][ket] + blockIdx.z;
    for (int ab = 0; ab < shape.n_a * shape.n_b; ab++) {
        const double *a = view.density + (view.slots.first[0][bra] + ab / shape.n_b) * n;
        const double *b = view.density + (view.slots.first[1][bra] + ab % shape.n_b) * n;
        const real ac = (real)a[c], bc = (real)b[c];
        for (size_t d = view.slots.first[1][ket], end = d + n_d; d < end; d++)
            *gamma++ = ac * (real)b[d] + (real)a[d] * bc;
    }
}

SCF_CALLED void differentiate(const scf_gpu_view &view, const scf_gpu_class &task,
                              scf_quartet_arrays arrays)
{
    const size_t bra = view.tasks[task.first_bra + scf_warp_number()];
    const scf_bra_slopes slopes = {view.slopes + view.batches[bra / WIDTH].primitives + bra % WIDTH,
                                   view.n_values};
    const int n_d = scf_shape_of(task.ket_type).n_b;
    scf_slope_sums sums = {};
    bool worked = false;
    for (size_t batch = task.first_batch + blockIdx.y; batch < task.end_batch; batch += gridDim.y) {
        const size_t ket = batch * WIDTH + threadIdx.x % WIDTH;
        scf_quartet quartet;
        if (!scf_open_quartet(true, view, bra, ket, quartet))
            continue;
        lane y[SCF_MAX_WIDTH];
        form_gamma(view, scf_shape_of(task.bra_type), n_d, bra, ket, arrays.integrals);
        scf_add_slopes(false, task.bra_type, task.ket_type, (int)blockIdx.z, n_d, &quartet, slopes,
                       arrays, y, &sums);
        worked = true;
    }
    if (!__any_sync(TC_FULL_WARP, worked))
        return;
    TC_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        scf_add_warp_sum(view.sums + 6 * bra + axis, sums.of_b[axis] - sums.both[axis]);
        scf_add_warp_sum(view.sums + 6 * bra + 3 + axis, -sums.of_b[axis]);
    }
}

template <int l>
static __global__ void __launch_bounds__(THREADS)
    any_slopes(const scf_gpu_view view, const scf_gpu_class task)
{
    constexpr int width = SCF_OF_DEGREE(l);
    lane coulomb[SCF_UP_TO_DEGREE(4 * l + 1)], half[SCF_UP_TO_DEGREE(2 * l + 1) * width];
    lane gamma[width * width * width];
    if (scf_warp_number() < task.n_bras)
        differentiate(view, task, {coulomb, half, gamma});
}

void TC_REAL_NAME(scf_gpu_differentiate)(const scf_gpu_view *view, const scf_gpu_class *task,
                                         tc_stream *stream)
{
    const dim3 grid = scf_grid_for(task, scf_shape_of(task->ket_type).n_a);
    if (scf_has_f_shell(task))
        TC_LAUNCH(any_slopes<3>, grid, THREADS, 0, stream, *view, *task);
    else
        TC_LAUNCH(any_slopes<2>, grid, THREADS, 0, stream, *view, *task);
}
