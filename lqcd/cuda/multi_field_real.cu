/* The CUDA kernels of block CG's dense algebra. */
#include "lqcd/cuda/threads.cuh"
#include "lqcd/kernel/multi_field.h"

/* A block takes a tile, and a warp one field of the result. The warps share `in` through the first
 * cache, and all have read it before any writes, since `out` may be `in`. */
static __global__ void __launch_bounds__(LQ_MAX_BATCH *TC_WARP, 2)
    multiply_kernel(const __grid_constant__ lq_multi_product job)
{
    const int f = (int)(threadIdx.x / TC_WARP);
    const size_t offset = matrix_offset(thread_slot(blockIdx.x));
    const tc_range reaching = fields_reaching(&job, f);
    const real *add = job.add.n_fields ? (const real *)job.add.data[f] + offset : NULL;
    plane sum[LQ_WEIGHT_KINDS] = {load_plane(NULL, 0), load_plane(add, 0), load_plane(add, 1)};
    for (size_t g = reaching.begin; g < reaching.end; g++) {
        TC_UNROLL
        for (int kind = 0; kind < LQ_WEIGHT_KINDS; kind++)
            add_product_term(&sum[kind], (const real *)job.in.data[g] + offset, kind, false,
                             weights_of(&job, kind, f, (int)g));
    }
    __syncthreads();
    TC_UNROLL
    for (int i = 0; i < 9; i++)
        store_element((real *)job.out.data[f] + offset, i,
                      complex_of(sum[LQ_OF_SUM].e[i] + sum[LQ_OF_IMAGINARY].e[i],
                                 sum[LQ_OF_SUM].e[i] + sum[LQ_OF_REAL].e[i]));
}

void LQ_NAME(lq_cuda_multiply)(const lq_queue *queue, int count, const lq_multi_product list[],
                               size_t n_slots)
{
    for (int i = 0; i < count && n_slots; i++)
        TC_LAUNCH(multiply_kernel, (unsigned)(n_slots / LQ_TILE), list[i].in.n_fields * TC_WARP, 0,
                  queue->stream, list[i]);
}

/* A warp takes one pair of fields on every n_parts-th tile. The warps of all pairs go through the
 * tiles side by side, so that the caches serve all reads of a tile but the first. */
static __global__ void __launch_bounds__(LQ_BLOCK)
    gram_kernel(const __grid_constant__ lq_multi_field a, const __grid_constant__ lq_multi_field b,
                size_t n_tiles, unsigned n_parts, double *partial)
{
    const unsigned warp = (unsigned)thread_warp(), n_pairs = lq_count_pairs(a.n_fields);
    if (warp >= n_parts * n_pairs)
        return;
    int f = (int)(warp % n_pairs), g = 0;
    while (f > g)
        f -= ++g;
    plane sum[2] = {load_plane(NULL, 0), load_plane(NULL, 1)};
    for (size_t tile = warp / n_pairs; tile < n_tiles; tile += n_parts) {
        const size_t offset = matrix_offset(thread_slot(tile));
        TC_UNROLL
        for (int part = 0; part < 2; part++)
            add_gram_term(&sum[part], part, (const real *)a.data[f] + offset,
                          (const real *)b.data[g] + offset);
    }
    TC_UNROLL
    for (int i = 0; i < LQ_MATRIX_REALS; i++) {
        const real total = tc_warp_sum(sum[i % 2].e[i / 2]);
        if (threadIdx.x % TC_WARP == 0)
            partial[(size_t)warp * LQ_MATRIX_REALS + i] = total;
    }
}

/* The totals take the place of the first part. */
static __global__ void __launch_bounds__(LQ_BLOCK)
    add_parts_kernel(double *partial, size_t n_totals, unsigned n_parts)
{
    const size_t i = tc_thread_index();
    if (i >= n_totals)
        return;
    double total = 0;
    TC_UNROLL_BY(16)
    for (unsigned part = 0; part < n_parts; part++)
        total += partial[part * n_totals + i];
    partial[i] = total;
}

/* All warps run at once: a multiprocessor holds 16 at the least. */
void LQ_NAME(lq_cuda_gram)(const lq_queue *queue, const lq_multi_field *a, const lq_multi_field *b,
                           size_t n_slots, double *scratch, double sums[])
{
    const size_t n_pairs = (size_t)lq_count_pairs(a->n_fields), n_tiles = n_slots / LQ_TILE;
    const size_t n_warps = TC_MIN(queue->few_slots / TC_WARP, (size_t)LQ_GRAM_SUMS);
    const unsigned n_parts = (unsigned)TC_MAX(TC_MIN(n_warps / n_pairs, n_tiles), (size_t)1);
    const size_t n_totals = n_pairs * LQ_MATRIX_REALS;
    LQ_LAUNCH(gram_kernel, queue, n_parts * n_pairs * TC_WARP, *a, *b, n_tiles, n_parts, scratch);
    LQ_LAUNCH(add_parts_kernel, queue, n_totals, scratch, n_totals, n_parts);
    tc_device_download(sums, scratch, n_totals * sizeof *sums, queue->stream);
    tc_stream_wait(queue->stream);
}
