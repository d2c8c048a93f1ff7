/* Memory bandwidth and peak FLOP/s of all threads of all ranks together. Bytes are counted as
 * STREAM does: what is read and what is written, without the cache's reading of a line to be
 * written. */
#define TC_REAL_BITS 64
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/io/report.h"
#include "common/parallel/pool.h"
#include "common/simd/lanes.h"
#include "run/probe/probe.h"

typedef struct {
    lane *a, *b, *c;
    size_t count; /* of lanes in each */
    tc_pool_loop *loop;
    bool rests;
} streams;

static void fill(void *context, tc_range items, int thread)
{
    const streams *s = context;
    for (size_t i = items.begin; i < items.end; i++)
        s->a[i] = s->b[i] = s->c[i] = lane_broadcast(thread + 1);
}

static void read_only(void *context, tc_range items, int thread)
{
    const streams s = *(streams *)context;
    lane sum = lane_broadcast(thread);
    for (size_t i = items.begin; i < items.end; i++)
        sum += s.a[i] + s.b[i] * s.c[i];
    if (items.begin < items.end)
        s.a[items.begin] = sum;
}

/* Multiplying by a factor keeps the compiler from calling memcpy(), whose stores differ. */
static void copy(void *context, tc_range items, int thread)
{
    const streams s = *(streams *)context;
    for (size_t i = items.begin; i < items.end; i++)
        s.a[i] = s.b[i] * (real)(thread + 1);
}

static void triad(void *context, tc_range items, int thread)
{
    const streams s = *(streams *)context;
    for (size_t i = items.begin; i < items.end; i++)
        s.a[i] = s.b[i] + s.c[i] * (real)(thread + 1);
}

static void stream(void *context, long repeats)
{
    streams *s = context;
    for (long i = 0; i < repeats && !s->rests; i++)
        tc_pool_for(s->count, s->loop, s);
}

static void report_rate(const char *key, double mine, double seconds)
{
    tc_allreduce_sum(&mine, 1);
    tc_report_real(key, 1e-9 * mine / seconds, NULL);
}

static void measure(const probe_settings *settings, streams s, const char *key, int n_arrays)
{
    report_rate(key, s.rests ? 0 : (double)(n_arrays * s.count * sizeof(lane)),
                probe_best_time(settings, stream, &s));
}

void probe_memory(const probe_settings *settings)
{
    enum { PAGE = 4096, STAGGER = 17 }; /* lanes of padding, against cache set conflicts */
    const size_t bytes = ((size_t)settings->memory_mib << 20) / (size_t)tc_node_rank_count();
    streams s = {.count = bytes / 3 / sizeof(lane)};
    char *block = tc_allocate_untouched(3 * (s.count + STAGGER) * sizeof(lane) + PAGE);
    s.a = (lane *)(block + PAGE - (uintptr_t)block % PAGE);
    s.b = s.a + s.count + STAGGER;
    s.c = s.b + s.count + STAGGER;
    tc_pool_for(s.count, fill, &s);

    s.loop = read_only;
    measure(settings, s, "memory.read_gbyte_per_second", 3);
    s.loop = copy;
    measure(settings, s, "memory.copy_gbyte_per_second", 2);
    s.loop = triad;
    measure(settings, s, "memory.triad_gbyte_per_second", 3);
    s.rests = tc_rank() > 0;
    if (tc_rank_count() > 1)
        measure(settings, s, "memory.lone_rank_triad_gbyte_per_second", 3);
    free(block);
}

typedef struct {
    double (*kernel)(long repeats);
    long repeats;
} arithmetic;

static void compute_on_thread(void *context, int thread)
{
    (void)thread;
    const arithmetic *job = context;
    job->kernel(job->repeats);
}

static void compute(void *context, long repeats)
{
    ((arithmetic *)context)->repeats = repeats;
    tc_pool_run(compute_on_thread, context);
}

void probe_peak(const probe_settings *settings)
{
    const char *keys[] = {"peak.single_gflop_per_second", "peak.double_gflop_per_second"};
    arithmetic jobs[] = {{probe_multiply_add_f32, 0}, {probe_multiply_add_f64, 0}};
    for (size_t i = 0; i < TC_COUNT(jobs); i++)
        report_rate(keys[i], jobs[i].kernel(1) * tc_pool_size(),
                    probe_best_time(settings, compute, &jobs[i]));
}
