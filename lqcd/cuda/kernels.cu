/* The device's memory and sums, and the CUDA kernels that compute in double precision. */
#define TC_REAL_BITS 64
#include "lqcd/cuda/threads.cuh"
#include "lqcd/kernel/clover.h"
#include "lqcd/kernel/links.h"
#include "lqcd/kernel/multishift.h"
#include "lqcd/kernel/slices.h"

#include <string.h>

enum { N_TOTALS = LQ_N_SUMS * LQ_N_RHS, MAX_TOTALS = LQ_MAX_TERMS * LQ_DOT_REALS };

static_assert(sizeof(lq_multishift_batch) + sizeof(size_t) <= 4096,
              "a batch must fit a kernel's arguments");

/* ---- Memory and sums */

static void *allocate(const lq_queue *queue, size_t bytes)
{
    void *memory = tc_device_allocate(bytes, 1);
    tc_device_zero(memory, bytes, queue->stream);
    return memory;
}

static lq_queue open_queue(size_t n_slots)
{
    lq_queue queue = {};
    queue.stream = tc_stream_create();
    queue.few_slots = 512 * (size_t)tc_device_multiprocessors();
    queue.n_partial_sums = TC_MAX(tc_blocks_for(n_slots, LQ_TILE),
                                  LQ_PARTS * TC_MIN(n_slots, queue.few_slots) / LQ_TILE);
    queue.partial_sums =
        (double *)allocate(&queue, queue.n_partial_sums * sizeof(double[N_TOTALS]));
    queue.partial_dots =
        (double *)allocate(&queue, queue.n_partial_sums * sizeof(double[MAX_TOTALS]));
    queue.pinned_sums = (double *)tc_pinned_allocate(MAX_TOTALS, sizeof(double));
    return queue;
}

static void close_queue(lq_queue *queue)
{
    tc_stream_wait(queue->stream);
    tc_device_free(queue->partial_sums);
    tc_device_free(queue->partial_dots);
    tc_pinned_free(queue->pinned_sums);
    tc_stream_destroy(queue->stream);
}

static void upload(const lq_queue *queue, void *to, const void *host, size_t bytes)
{
    tc_device_upload(to, host, bytes, queue->stream);
    tc_stream_wait(queue->stream);
}

static void download(const lq_queue *queue, void *host, const void *from, size_t bytes)
{
    tc_device_download(host, from, bytes, queue->stream);
    tc_stream_wait(queue->stream);
}

/* Each block adds up and clears the partial sums of one total, and writes it to the host. */
static __global__ void collect_kernel(double *totals, double *partial, size_t n_partial)
{
    double total = 0, *own = partial + blockIdx.x * n_partial;
    for (size_t i = threadIdx.x; i < n_partial; i += blockDim.x)
        total += own[i];
    for (size_t i = threadIdx.x; i < n_partial; i += blockDim.x)
        own[i] = 0;
    total = tc_block_sum(total);
    if (threadIdx.x == 0)
        totals[blockIdx.x] = total;
}

static void add_warps(const lq_queue *queue, double *partial, int n_totals, double totals[])
{
    const size_t n_warps = TC_MIN(TC_CEIL_DIV(queue->n_partial_sums, TC_WARP), (size_t)TC_WARP);
    TC_LAUNCH(collect_kernel, n_totals, (unsigned)n_warps * TC_WARP, 0, queue->stream,
              queue->pinned_sums, partial, queue->n_partial_sums);
    tc_stream_wait(queue->stream);
    memcpy(totals, queue->pinned_sums, n_totals * sizeof(double));
}

static void collect(const lq_queue *queue, double sums[LQ_N_SUMS][LQ_N_RHS])
{
    add_warps(queue, queue->partial_sums, N_TOTALS, sums[0]);
}

static void collect_dots(const lq_queue *queue, int n_pairs, double sums[])
{
    add_warps(queue, queue->partial_dots, n_pairs * LQ_DOT_REALS, sums);
}

/* ---- The solver's kernels */

static __global__ void __launch_bounds__(LQ_BLOCK)
    to_single_kernel(void *out, lq_term x, size_t n_slots)
{
    if (tc_thread_index() < n_slots)
        to_single_site(out, &x, tc_thread_index());
}

static void to_single(const lq_queue *queue, void *out, const lq_term *x, size_t n_slots)
{
    LQ_LAUNCH(to_single_kernel, queue, n_slots, out, *x, n_slots);
}

static __global__ void __launch_bounds__(LQ_BLOCK)
    add_to_double_kernel(void *sum, lq_term x, size_t n_slots)
{
    if (tc_thread_index() < n_slots)
        add_to_double_site(sum, &x, tc_thread_index());
}

static void add_to_double(const lq_queue *queue, void *sum, const lq_term *x, size_t n_slots)
{
    LQ_LAUNCH(add_to_double_kernel, queue, n_slots, sum, *x, n_slots);
}

/* A thread for each real, in the order of memory. A warp shares its coefficients. */
static __global__ void __launch_bounds__(LQ_BLOCK)
    multishift_update_kernel(const lq_multishift_batch batch, size_t n_slots)
{
    const size_t line = tc_thread_index() / LQ_TILE;
    const size_t slot = line / LQ_MATRIX_REALS * LQ_TILE + threadIdx.x % LQ_TILE;
    if (slot < n_slots)
        multishift_update_real(&batch, batch.precision == LQ_SINGLE, slot,
                               (int)(line % LQ_MATRIX_REALS));
}

static void multishift_update(const lq_queue *queue, const lq_multishift_batch *batch,
                              size_t n_slots)
{
    LQ_LAUNCH(multishift_update_kernel, queue, n_slots * LQ_MATRIX_REALS, *batch, n_slots);
}

/* A block takes one slice. */
enum { SLICE_BLOCK = 512 };

static __global__ void __launch_bounds__(SLICE_BLOCK)
    slice_norms_kernel(lq_slices_job job, double *norm2)
{
    double total = 0;
    for (size_t i = threadIdx.x; i < job.slice_slots; i += blockDim.x)
        total += slice_site_norm2(&job, blockIdx.x * job.slice_slots + i);
    total = tc_block_sum(total);
    if (threadIdx.x == 0)
        norm2[blockIdx.x] = total;
}

static void slice_norms(const lq_queue *queue, const lq_slices_job *job, double norm2[])
{
    const size_t threads = TC_CEIL_DIV(job->slice_slots, TC_WARP) * TC_WARP;
    TC_LAUNCH(slice_norms_kernel, (unsigned)job->n_slices,
              (unsigned)TC_MIN(threads, (size_t)SLICE_BLOCK), 0, queue->stream, *job, norm2);
}

static __global__ void __launch_bounds__(LQ_BLOCK) clear_slices_kernel(lq_slices_job job)
{
    if (tc_thread_index() < job.n_slices * job.slice_slots)
        clear_slice_site(&job, tc_thread_index());
}

static void clear_slices(const lq_queue *queue, const lq_slices_job *job)
{
    LQ_LAUNCH(clear_slices_kernel, queue, job->n_slices * job->slice_slots, *job);
}

/* ---- Link building */

template <bool backward>
static __global__ void __launch_bounds__(LQ_BLOCK)
    transport_kernel(lq_transport_job job, size_t n_slots)
{
    const size_t slot = tc_thread_index();
    if (slot < n_slots)
        transport_site(&job, backward, slot, neighbour_of(&job.middle, slot, 1, 1, 0));
}

static void transport(const lq_queue *queue, const lq_transport_job *job, size_t n_slots)
{
    if (job->backward)
        LQ_LAUNCH(transport_kernel<true>, queue, n_slots, *job, n_slots);
    else
        LQ_LAUNCH(transport_kernel<false>, queue, n_slots, *job, n_slots);
}

static __global__ void __launch_bounds__(LQ_BLOCK) project_kernel(void *field, size_t n_slots)
{
    if (tc_thread_index() < n_slots)
        project_site(field, tc_thread_index());
}

static void project(const lq_queue *queue, void *field, size_t n_slots)
{
    LQ_LAUNCH(project_kernel, queue, n_slots, field, n_slots);
}

static __global__ void __launch_bounds__(LQ_BLOCK) store_kernel(lq_store_job job, size_t n_slots)
{
    if (tc_thread_index() < n_slots)
        store_link_site(&job, tc_thread_index());
}

static void store(const lq_queue *queue, const lq_store_job *job, size_t n_slots)
{
    LQ_LAUNCH(store_kernel, queue, n_slots, *job, n_slots);
}

static __global__ void __launch_bounds__(LQ_BLOCK) clover_kernel(lq_clover_job job, size_t n_slots)
{
    if (tc_thread_index() < n_slots)
        clover_site(&job, tc_thread_index());
}

static void clover(const lq_queue *queue, const lq_clover_job *job, size_t n_slots)
{
    LQ_LAUNCH(clover_kernel, queue, n_slots, *job, n_slots);
}

const lq_kernels lq_cuda_kernels = {TC_DEVICE_MEMORY,
                                    {&lq_cuda_real_f64, &lq_cuda_real_f32},
                                    open_queue,
                                    close_queue,
                                    allocate,
                                    tc_device_free,
                                    upload,
                                    download,
                                    collect,
                                    collect_dots,
                                    to_single,
                                    add_to_double,
                                    multishift_update,
                                    slice_norms,
                                    clear_slices,
                                    transport,
                                    project,
                                    store,
                                    clover};
