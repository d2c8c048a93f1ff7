/* gradient_real.cu: the exchange gradient of the small classes. There is a kernel for each order of
 * the bra and type of the ket, over s, p and sp shells. A thread takes a quartet, with the
 * two-particle density in shared memory and the rest in registers. */
#include "scf/cuda/walk.cuh"

#include "scf/kernel/eri_gradient.h"

template <int order, int ket, int bits = TC_REAL_BITS> struct gradient_fit {
    static constexpr scf_pair_shape cd = scf_shape_of(ket);
    static constexpr int bra_order = order, ket_type = ket, n_c = cd.n_a, n_d = cd.n_b;
    static constexpr int n_hermite = SCF_UP_TO_DEGREE(order + 1), max_half = 80 * 32 / bits;

    /* The functions c are taken one after the other, or all at once. */
    static constexpr bool one_row = n_hermite * n_c * n_d > max_half;
    static constexpr int n_rows = one_row ? 1 : n_c, n_cd = n_rows * n_d;
    static constexpr int n_shared = (n_cd << 2 * order) | 1; /* an sp shell has 4 functions */

    /* With one function d, rows would only repeat the Hermite recurrence. */
    static constexpr bool has_kernel = cd.kind_a <= SCF_SP && n_hermite * n_cd <= max_half &&
                                       !(one_row && n_d == 1) &&
                                       !(cd.kind_a == SCF_SP && cd.kind_b == SCF_P);
};

/* gamma[a][b][c][d], for the functions c from `first_c` on. */
template <typename f>
SCF_INLINE void form_gamma(const scf_gpu_view &view, scf_pair_shape shape, scf_job job, int first_c,
                           lane *gamma)
{
    const scf_gpu_bra &bra = view.bras[job.bra];
    const uint32_t n = view.pairs.n_functions, c = view.pairs.slots.first[0][job.slot] + first_c,
                   d = view.pairs.slots.first[1][job.slot];
    SCF_ROLLED
    for (int a = 0; a < shape.n_a; a++) {
        const real *of_a = view.TC_REAL_NAME(density) + (bra.first_row[0] + a) * n;
        SCF_ROLLED
        for (int b = 0; b < shape.n_b; b++, gamma += f::n_cd) {
            const real *of_b = view.TC_REAL_NAME(density) + (bra.first_row[1] + b) * n;
            TC_UNROLL
            for (int k = 0; k < f::n_cd; k++)
                gamma[k] = __ldg(of_a + c + k / f::n_d) * __ldg(of_b + d + k % f::n_d) +
                           __ldg(of_a + d + k % f::n_d) * __ldg(of_b + c + k / f::n_d);
        }
    }
}

template <typename f>
SCF_INLINE void differentiate_quartet(const scf_gpu_view &view, int bra_type, scf_job job,
                                      lane *gamma, scf_derivative_sums &sums)
{
    lane coulomb[SCF_UP_TO_DEGREE(f::bra_order + 1 + f::cd.order)], half[f::n_hermite * f::n_cd],
        y[f::n_cd];
    const scf_quartet_arrays arrays = {coulomb, half, gamma};
    const scf_quartet quartet = scf_quartet_of(view, job, 1);
    const real *derivatives = quartet.bra + view.n_packed;
    const int size = scf_packed_size(bra_type);
    SCF_ROLLED
    for (int c = 0; c < f::n_c; c += f::n_rows) {
        form_gamma<f>(view, scf_shape_of(bra_type), job, c, gamma);
        SCF_ROLLED
        for (int i = 0, n_ket = quartet.n_ket; i < quartet.n_bra; i++) {
            const real *p = quartet.bra + i * size;
            n_ket = scf_kets_needed(f::ket_type, &quartet, p, n_ket);
            if (n_ket == 0)
                break;
            scf_contract_ket(true, f::bra_order + 1, f::ket_type,
                             f::one_row ? c : (int)SCF_ALL_ROWS, f::n_cd, &quartet, p, n_ket,
                             arrays);
            scf_add_primitive_derivative(bra_type, SCF_UP_TO_DEGREE(f::bra_order), f::n_cd, p,
                                         {derivatives + i * size, view.n_packed}, gamma, half, y,
                                         &sums);
        }
    }
}

template <typename f>
static __global__ void __launch_bounds__(MAX_THREADS, 1)
    derivatives(const __grid_constant__ scf_gpu_view view, const scf_gpu_class task)
{
    TC_DYNAMIC_SHARED(scf_queues, shared);
    scf_walk walk = scf_start_walk(view, task, shared + threadIdx.x / WIDTH);
    for (scf_job job; scf_next_job(true, view, walk, job);) {
        scf_derivative_sums sums = {};
        if (job.weight > 0)
            differentiate_quartet<f>(view, task.bra_type, job,
                                     scf_thread_memory(shared, f::n_shared), sums);
        scf_add_to_bra(view, job.bra, sums.both, sums.of_b);
    }
}

/* Returns whether there is such a kernel. */
template <typename f>
static bool launch(const scf_gpu_view *view, scf_gpu_class task, tc_stream *stream)
{
    if constexpr (f::has_kernel) {
        const size_t bytes = scf_fit_warps(&task, f::n_shared);
        TC_LAUNCH(derivatives<f>, scf_blocks_of(&task), task.warps * WIDTH, bytes, stream, *view,
                  task);
    }
    return f::has_kernel;
}

template <int order>
static bool launch_order(const scf_gpu_view *view, const scf_gpu_class *task, tc_stream *stream)
{
#define LAUNCH_KET(ket)                                                                            \
    if (task->ket_type == (ket) && scf_shape_of(task->bra_type).order == order)                    \
        return launch<gradient_fit<order, (ket)>>(view, *task, stream);
    SCF_FOR_EACH_TYPE(LAUNCH_KET)
    return false;
}

void TC_REAL_NAME(scf_gpu_differentiate)(const scf_gpu_view *view, const scf_gpu_class *task,
                                         tc_stream *stream)
{
    if (!launch_order<0>(view, task, stream) && !launch_order<1>(view, task, stream) &&
        !launch_order<2>(view, task, stream))
        TC_REAL_NAME(scf_gpu_share_quartets)(view, task, true, stream);
}
