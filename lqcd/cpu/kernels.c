/* The CPU's memory, and its kernels that compute in double precision. */
#define TC_REAL_BITS 64
#include "common/base/memory.h"
#include "lqcd/cpu/vectors.h"
#include "lqcd/kernel/clover.h"
#include "lqcd/kernel/links.h"
#include "lqcd/kernel/multishift.h"
#include "lqcd/kernel/slices.h"

#include <unistd.h>

static lq_queue open_queue(size_t n_slots)
{
    (void)n_slots;
    const size_t n_threads = (size_t)tc_pool_size();
    return (lq_queue){.partial_sums = tc_allocate(n_threads, LQ_THREAD_SUMS * sizeof(double)),
                      .cache_bytes = (size_t)TC_MAX(sysconf(_SC_LEVEL3_CACHE_SIZE), 0),
                      .partial_dots = tc_allocate(n_threads, LQ_THREAD_DOTS * sizeof(double))};
}

static void close_queue(lq_queue *queue)
{
    free(queue->partial_sums);
    free(queue->partial_dots);
}

/* Large blocks all start on a huge page, so the same tile of different fields would compete for one
 * set of each cache. Each block is therefore moved by another number of lines. */
static void *allocate(const lq_queue *queue, size_t bytes)
{
    (void)queue;
    enum { N_OFFSETS = 64, OFFSET_BYTES = 19 * 64 };
    static size_t n_blocks;
    const size_t offset = (1 + n_blocks++ % N_OFFSETS) * OFFSET_BYTES;
    char *block = tc_allocate_untouched(offset + bytes);
    void **memory = (void **)(block + offset - (uintptr_t)block % 64);
    memory[-1] = block;
    return memory;
}

static void release(void *memory)
{
    if (memory)
        free(((void **)memory)[-1]);
}

static void copy(const lq_queue *queue, void *to, const void *from, size_t bytes)
{
    (void)queue;
    if (bytes > 0)
        memcpy(to, from, bytes);
}

/* Add up and clear the threads' partial sums, which lie `stride` apart. */
static void add_threads(double totals[], int n_totals, double *partial, size_t stride)
{
    for (int i = 0; i < n_totals; i++) {
        totals[i] = 0;
        for (size_t thread = 0; thread < (size_t)tc_pool_size(); thread++) {
            totals[i] += partial[thread * stride + i];
            partial[thread * stride + i] = 0;
        }
    }
}

static void collect(const lq_queue *queue, double sums[LQ_N_SUMS][LQ_N_RHS])
{
    add_threads((double *)sums, LQ_N_SUMS * LQ_N_RHS, queue->partial_sums, LQ_THREAD_SUMS);
}

static void collect_dots(const lq_queue *queue, int n_pairs, double sums[])
{
    add_threads(sums, n_pairs * LQ_DOT_REALS, queue->partial_dots, LQ_THREAD_DOTS);
}

/* Loop over the slots of each thread's tiles; a job is only read. */
static void for_tiles(const lq_queue *queue, size_t n_slots, tc_pool_loop *loop, const void *job)
{
    (void)queue;
    tc_pool_for(n_slots / LQ_TILE, loop, (void *)job);
}

static void to_single_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const lq_axpby_job *job = context;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        to_single_site(job->out, &job->x, tile * LQ_TILE);
}

static void to_single(const lq_queue *queue, void *out, const lq_term *x, size_t n_slots)
{
    for_tiles(queue, n_slots, to_single_tiles, &(lq_axpby_job){.out = out, .x = *x});
}

static void add_to_double_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const lq_axpby_job *job = context;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        add_to_double_site(job->out, &job->x, tile * LQ_TILE);
}

static void add_to_double(const lq_queue *queue, void *sum, const lq_term *x, size_t n_slots)
{
    for_tiles(queue, n_slots, add_to_double_tiles, &(lq_axpby_job){.out = sum, .x = *x});
}

static void multishift_update_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const lq_multishift_batch *batch = context;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        for (int i = 0; i < LQ_MATRIX_REALS; i++)
            if (batch->precision == LQ_SINGLE)
                multishift_update_real(batch, true, tile * LQ_TILE, i);
            else
                multishift_update_real(batch, false, tile * LQ_TILE, i);
}

static void multishift_update(const lq_queue *queue, const lq_multishift_batch *batch,
                              size_t n_slots)
{
    for_tiles(queue, n_slots, multishift_update_tiles, batch);
}

typedef struct {
    const lq_slices_job *job;
    double *norm2;
} slice_sums;

static void sum_slices(void *context, tc_range slices, int thread)
{
    (void)thread;
    const slice_sums *sums = context;
    const size_t length = sums->job->slice_slots;
    for (size_t t = slices.begin; t < slices.end; t++) {
        double total = 0;
        for (size_t i = t * length; i < (t + 1) * length; i++)
            total += slice_site_norm2(sums->job, i);
        sums->norm2[t] = total;
    }
}

static void slice_norms(const lq_queue *queue, const lq_slices_job *job, double norm2[])
{
    (void)queue;
    tc_pool_for(job->n_slices, sum_slices, &(slice_sums){job, norm2});
}

static void clear_sites(void *job, tc_range entries, int thread)
{
    (void)thread;
    for (size_t i = entries.begin; i < entries.end; i++)
        clear_slice_site(job, i);
}

static void clear_slices(const lq_queue *queue, const lq_slices_job *job)
{
    (void)queue;
    tc_pool_for(job->n_slices * job->slice_slots, clear_sites, (void *)job);
}

static void transport_tiles(void *context, tc_range tiles, int thread)
{
    (void)thread;
    const lq_transport_job job = *(const lq_transport_job *)context;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++) {
        const size_t next = TC_MIN(tile + 2, tiles.end - 1);
        const size_t there = job.middle.table[next] & -TC_LANES;
        prefetch_tile(there < job.middle.n_slots ? job.middle.field : NULL, there / LQ_TILE);
        prefetch_tile(job.left, next);
        prefetch_tile(job.right, next);
        prefetch_tile(job.base == job.out ? NULL : job.base, next);
        prefetch_tile(job.out, next);
        spare_matrix spare[1];
        const real *middle = fetch_tile(&job.middle, 1, job.middle.table[tile], spare);
        if (job.backward)
            transport_site(&job, true, tile * LQ_TILE, middle);
        else
            transport_site(&job, false, tile * LQ_TILE, middle);
    }
}

static void transport(const lq_queue *queue, const lq_transport_job *job, size_t n_slots)
{
    for_tiles(queue, n_slots, transport_tiles, job);
}

static void project_tiles(void *field, tc_range tiles, int thread)
{
    (void)thread;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        project_site(field, tile * LQ_TILE);
}

static void project(const lq_queue *queue, void *field, size_t n_slots)
{
    for_tiles(queue, n_slots, project_tiles, field);
}

static void store_tiles(void *job, tc_range tiles, int thread)
{
    (void)thread;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        store_link_site(job, tile * LQ_TILE);
}

static void store(const lq_queue *queue, const lq_store_job *job, size_t n_slots)
{
    for_tiles(queue, n_slots, store_tiles, job);
}

static void clover_tiles(void *job, tc_range tiles, int thread)
{
    (void)thread;
    for (size_t tile = tiles.begin; tile < tiles.end; tile++)
        clover_site(job, tile * LQ_TILE);
}

static void clover(const lq_queue *queue, const lq_clover_job *job, size_t n_slots)
{
    for_tiles(queue, n_slots, clover_tiles, job);
}

const lq_kernels lq_cpu_kernels = {
    .space = TC_HOST_MEMORY,
    .real = {[LQ_DOUBLE] = &lq_cpu_real_f64, [LQ_SINGLE] = &lq_cpu_real_f32},
    .open = open_queue,
    .close = close_queue,
    .allocate = allocate,
    .release = release,
    .upload = copy,
    .download = copy,
    .collect = collect,
    .collect_dots = collect_dots,
    .to_single = to_single,
    .add_to_double = add_to_double,
    .multishift_update = multishift_update,
    .slice_norms = slice_norms,
    .clear_slices = clear_slices,
    .transport = transport,
    .project = project,
    .store = store,
    .clover = clover,
};
