/* quartets_real.cu: the exchange kernels. Each small class of quartet has its own, with its arrays
 * in registers; the others share two. Exchange terms go to the matrix by atomics. Where a quartet
 * has more integrals than registers, the grid's z runs over the functions c. */
#include "scf/cuda/warp.cuh"

enum { MOST_INTEGRALS = 64 }; /* of a thread that takes all rows */

namespace
{

/* The bra's two shells against one function of the ket. */
struct column_sums {
    lane density[2][SCF_MAX_WIDTH], exchange[2][SCF_MAX_WIDTH];
};

} // namespace

/* `rows` are where those of the bra's shells start in a matrix. */
SCF_INLINE void open_column(const scf_gpu_view &view, scf_pair_shape shape, const size_t rows[2],
                            size_t column, column_sums &sums)
{
    TC_UNROLL
    for (int side = 0; side < 2; side++) {
        TC_UNROLL
        for (int i = 0; i < (side ? shape.n_b : shape.n_a); i++) {
            sums.density[side][i] =
                (real)__ldg(view.density + rows[side] + (size_t)i * view.n_functions + column);
            sums.exchange[side][i] = 0;
        }
    }
}

SCF_INLINE void close_column(const scf_gpu_view &view, scf_pair_shape shape, const size_t rows[2],
                             size_t column, const column_sums &sums)
{
    TC_UNROLL
    for (int side = 0; side < 2; side++) {
        TC_UNROLL
        for (int i = 0; i < (side ? shape.n_b : shape.n_a); i++)
            atomicAdd(view.sums + rows[side] + (size_t)i * view.n_functions + column,
                      (double)(SCF_EXCHANGE * sums.exchange[side][i]));
    }
}

SCF_INLINE scf_column as_column(column_sums &sums)
{
    return {sums.density[0], sums.density[1], sums.exchange[0], sums.exchange[1]};
}

/* Function d of the ket with its `n_rows` functions c. */
SCF_INLINE void digest_column(const scf_gpu_view &view, scf_pair_shape shape, const size_t rows[2],
                              int n_rows, int n_d, int d, size_t first_d, const lane *integrals,
                              column_sums of_c[])
{
    column_sums of_d;
    open_column(view, shape, rows, first_d + d, of_d);
    TC_UNROLL
    for (int c = 0; c < n_rows; c++)
        scf_digest(shape.n_a, shape.n_b, integrals + (c * n_d + d) * shape.n_a * shape.n_b,
                   as_column(of_c[c]), as_column(of_d));
    close_column(view, shape, rows, first_d + d, of_d);
}

SCF_INLINE void digest(bool fixed, const scf_gpu_view &view, scf_pair_shape shape, size_t bra,
                       int n_rows, int n_d, size_t ket, const lane *integrals)
{
    const size_t rows[2] = {(size_t)view.slots.first[0][bra] * view.n_functions,
                            (size_t)view.slots.first[1][bra] * view.n_functions};
    const size_t first_c = view.slots.first[0][ket] + blockIdx.z,
                 first_d = view.slots.first[1][ket];
    column_sums of_c[SCF_MAX_WIDTH];
    TC_UNROLL
    for (int c = 0; c < n_rows; c++)
        open_column(view, shape, rows, first_c + c, of_c[c]);
    if (fixed && shape.n_a * shape.n_b * n_rows * n_d <= MOST_INTEGRALS) {
        TC_UNROLL
        for (int d = 0; d < n_d; d++)
            digest_column(view, shape, rows, n_rows, n_d, d, first_d, integrals, of_c);
    } else {
        SCF_ROLLED
        for (int d = 0; d < n_d; d++)
            digest_column(view, shape, rows, n_rows, n_d, d, first_d, integrals, of_c);
    }
    TC_UNROLL
    for (int c = 0; c < n_rows; c++)
        close_column(view, shape, rows, first_c + c, of_c[c]);
}

/* Flops: scf_class_cost() for each quartet, shared among its rows, so that work which the rows
 * repeat counts once. Bytes: the ket's primitive pair for each primitive quartet, mostly from the
 * caches. */
SCF_INLINE void contract_class(bool fixed, int bra_type, int ket_type, bool one_row,
                               const scf_gpu_view &view, const scf_gpu_class &task,
                               scf_quartet_arrays arrays)
{
    if (scf_warp_number() >= task.n_bras)
        return;
    const scf_pair_shape shape = scf_shape_of(bra_type), ket = scf_shape_of(ket_type);
    const size_t bra = view.tasks[task.first_bra + scf_warp_number()];
    const size_t end = TC_MIN(task.end_batch, bra / WIDTH + 1);

    int n_digested = 0, n_bras = 0, n_quartets = 0;
    for (size_t batch = task.first_batch + blockIdx.y; batch < end; batch += gridDim.y) {
        const size_t slot = batch * WIDTH + threadIdx.x % WIDTH;
        scf_quartet quartet;
        if (!scf_open_quartet(false, view, bra, slot, quartet))
            continue;
        const scf_quartet_count count =
            scf_integrals(fixed, bra_type, ket_type, one_row, (int)blockIdx.z, &quartet, arrays);
        if (count.bras)
            digest(fixed, view, shape, bra, one_row ? 1 : ket.n_a, ket.n_b, slot, arrays.integrals);
        n_digested += count.bras > 0;
        n_bras += count.bras;
        n_quartets += count.quartets;
    }

    if (blockIdx.z == 0 && __any_sync(TC_FULL_WARP, n_digested)) {
        scf_add_warp_sum(&view.work->flops, (real)(task.cost.per_quartet * n_digested +
                                                   task.cost.per_bra_primitive * n_bras +
                                                   task.cost.per_primitive_quartet * n_quartets));
        scf_add_warp_sum(&view.work->bytes,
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
    contract_class(true, bra_type, ket_type, one_row, view, task, {coulomb, half, integrals});
}

/* Any class with shells up to l. Its arrays are in local memory. */
template <int l>
static __global__ void __launch_bounds__(THREADS)
    any_quartets(const scf_gpu_view view, const scf_gpu_class task)
{
    constexpr int width = SCF_OF_DEGREE(l);
    lane coulomb[SCF_UP_TO_DEGREE(4 * l)], half[SCF_UP_TO_DEGREE(2 * l) * width];
    lane integrals[width * width * width];
    contract_class(false, task.bra_type, task.ket_type, true, view, task,
                   {coulomb, half, integrals});
}

template <int bra_type, int ket_type, int n_ab, int n_c, int n_d, int bra_order, int ket_order>
static void launch(const scf_gpu_view *view, const scf_gpu_class *task, tc_stream *stream)
{
    constexpr bool one_row = n_ab * n_c * n_d > MOST_INTEGRALS;
    constexpr int n_cd = one_row ? n_d : n_c * n_d;
    TC_LAUNCH((quartets<bra_type, ket_type, n_ab, n_cd, bra_order, ket_order, one_row>),
              scf_grid_for(task, n_c * n_d / n_cd), THREADS, 0, stream, *view, *task);
}

void TC_REAL_NAME(scf_gpu_contract)(const scf_gpu_view *view, const scf_gpu_class *task,
                                    tc_stream *stream)
{
#define LAUNCH_CLASS(bra, ket, name, n_a, n_b, n_c, n_d, bra_order, ket_order)                     \
    if (task->bra_type == (bra) && task->ket_type == (ket))                                        \
        return launch<bra, ket, (n_a) * (n_b), n_c, n_d, bra_order, ket_order>(view, task, stream);
    SCF_FOR_EACH_CLASS(LAUNCH_CLASS)

    const dim3 grid = scf_grid_for(task, scf_shape_of(task->ket_type).n_a);
    if (scf_has_f_shell(task))
        TC_LAUNCH(any_quartets<3>, grid, THREADS, 0, stream, *view, *task);
    else
        TC_LAUNCH(any_quartets<2>, grid, THREADS, 0, stream, *view, *task);
}
