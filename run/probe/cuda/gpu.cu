/* One GPU's bandwidth, peak FLOP/s without tensor cores, and copies to and from pinned memory. All
 * ranks measure at once, and the slowest counts. */
#include "common/gpu/device.cuh"
#include "common/io/report.h"
#include "run/probe/probe.h"

#include <string.h>

enum { THREADS = 256, BLOCKS_PER_SM = 8, CHAINS = 8, STEPS = 256, MAX_COPIED = 64 << 20 };

struct alignas(16) two_doubles {
    double x, y;
};

typedef struct {
    two_doubles *a, *b, *c;
    size_t count;
    void *pinned;
    size_t copied; /* bytes */
    unsigned n_blocks;
    tc_stream *stream;
} bench;

static __global__ void copy_kernel(bench b)
{
    const size_t i = tc_thread_index();
    if (i < b.count)
        b.a[i] = b.b[i];
}

static __global__ void triad_kernel(bench b)
{
    const size_t i = tc_thread_index();
    if (i >= b.count)
        return;
    const two_doubles u = b.b[i], v = b.c[i];
    b.a[i] = two_doubles{u.x + 3 * v.x, u.y + 3 * v.y};
}

/* Independent chains of multiply-adds. The store never happens, as the sum is never negative, but
 * it keeps the compiler from dropping the work. */
template <typename number>
static __global__ void multiply_add_kernel(number *out, number factor, long repeats)
{
    number x[CHAINS], sum = 0;
    for (int k = 0; k < CHAINS; k++)
        x[k] = (number)(threadIdx.x + k);
    for (long i = 0; i < repeats; i++) {
        TC_UNROLL
        for (int step = 0; step < STEPS * CHAINS; step++)
            x[step % CHAINS] = x[step % CHAINS] * factor + (number)1;
    }
    for (int k = 0; k < CHAINS; k++)
        sum += x[k];
    if (sum < 0)
        *out = sum;
}

template <void kernel(bench)> static void stream_through(void *context, long repeats)
{
    const bench *b = (bench *)context;
    for (long i = 0; i < repeats; i++)
        TC_LAUNCH(kernel, tc_blocks_for(b->count, THREADS), THREADS, 0, b->stream, *b);
    tc_stream_wait(b->stream);
}

template <typename number> static void multiply_add(void *context, long repeats)
{
    const bench *b = (bench *)context;
    TC_LAUNCH(multiply_add_kernel<number>, b->n_blocks, THREADS, 0, b->stream, (number *)b->a,
              (number)0.5, repeats);
    tc_stream_wait(b->stream);
}

template <bool upwards> static void transfer(void *context, long repeats)
{
    const bench *b = (bench *)context;
    for (long i = 0; i < repeats; i++) {
        if (upwards)
            tc_device_upload(b->a, b->pinned, b->copied, b->stream);
        else
            tc_device_download(b->pinned, b->a, b->copied, b->stream);
        tc_stream_wait(b->stream);
    }
}

void probe_gpu(const probe_settings *settings)
{
    bench b = {};
    b.count = ((size_t)settings->memory_mib << 20) / 3 / sizeof(two_doubles);
    const size_t bytes = b.count * sizeof(two_doubles);
    b.copied = TC_MIN(bytes, (size_t)MAX_COPIED);
    b.pinned = memset(tc_pinned_allocate(b.copied, 1), 0, b.copied);
    b.n_blocks = BLOCKS_PER_SM * tc_device_multiprocessors();
    b.stream = tc_stream_create();
    two_doubles **arrays[] = {&b.a, &b.b, &b.c};
    for (two_doubles **array : arrays) {
        *array = TC_DEVICE_NEW(two_doubles, b.count);
        tc_device_zero(*array, bytes, b.stream);
    }

    const double flops = 2.0 * CHAINS * STEPS * THREADS * b.n_blocks;
    const struct {
        const char *key;
        probe_task *task;
        double amount;
    } rates[] = {{"gpu.copy_gbyte_per_second", stream_through<copy_kernel>, 2.0 * bytes},
                 {"gpu.triad_gbyte_per_second", stream_through<triad_kernel>, 3.0 * bytes},
                 {"gpu.single_gflop_per_second", multiply_add<float>, flops},
                 {"gpu.double_gflop_per_second", multiply_add<double>, flops},
                 {"gpu.upload_gbyte_per_second", transfer<true>, (double)b.copied},
                 {"gpu.download_gbyte_per_second", transfer<false>, (double)b.copied}};
    for (const auto &rate : rates)
        tc_report_real(rate.key, 1e-9 * rate.amount / probe_best_time(settings, rate.task, &b),
                       NULL);
    b.copied = sizeof(double);
    tc_report_real("gpu.upload_latency_us", 1e6 * probe_best_time(settings, transfer<true>, &b),
                   NULL);
    tc_report_real("gpu.download_latency_us", 1e6 * probe_best_time(settings, transfer<false>, &b),
                   NULL);

    for (two_doubles **array : arrays)
        tc_device_free(*array);
    tc_pinned_free(b.pinned);
    tc_stream_destroy(b.stream);
}
