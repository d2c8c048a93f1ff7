/* Single messages between the first and the last rank, which lie on different nodes if there are
 * several, and global sums. */
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/io/report.h"
#include "run/probe/probe.h"

#include <string.h>

/* Message sizes in bytes. The largest is above the size at which MPI libraries change their
 * protocol between GPUs. */
static const double SIZES[] = {8, 512, 4096, 32768, 262144, 4194304};
enum { N_SIZES = TC_COUNT(SIZES) };

/* Latency comes from the shortest message, and bandwidth from the longest. */
static void report_times(const char *what, const double us[N_SIZES])
{
    char *keys[] = {tc_format("%s.bytes", what), tc_format("%s.us", what),
                    tc_format("%s.latency_us", what), tc_format("%s.gbyte_per_second", what)};
    tc_report_vector(keys[0], SIZES, N_SIZES, NULL);
    tc_report_vector(keys[1], us, N_SIZES, NULL);
    tc_report_real(keys[2], us[0], NULL);
    tc_report_real(keys[3], 1e-3 * SIZES[N_SIZES - 1] / us[N_SIZES - 1], NULL);
    for (size_t i = 0; i < TC_COUNT(keys); i++)
        free(keys[i]);
}

typedef struct {
    tc_exchange *legs[2]; /* there and back */
    tc_stream *stream;
    size_t bytes;
} rally;

static void ping_pong(void *context, long repeats)
{
    const rally *r = context;
    for (long i = 0; i < 2 * repeats; i++) {
        tc_exchange_begin(r->legs[i % 2], r->stream);
        tc_exchange_end(r->legs[i % 2], r->stream);
        if (r->stream)
            tc_stream_wait(r->stream);
    }
}

static void copy(const rally *r, void *to, const void *from, bool to_buffer)
{
    if (!r->stream) {
        memcpy(to, from, r->bytes);
        return;
    }
    (to_buffer ? tc_device_upload : tc_device_download)(to, from, r->bytes, r->stream);
    tc_stream_wait(r->stream);
}

/* The one-way time of a ping-pong. Adds to *n_damaged if what arrived is not what was sent. */
static double time_message(const probe_settings *settings, tc_memory_space space, size_t bytes,
                           double *n_damaged)
{
    const int ends[] = {0, tc_rank_count() - 1};
    rally r = {.stream = space == TC_DEVICE_MEMORY ? tc_stream_create() : NULL, .bytes = bytes};
    unsigned char *sent = TC_NEW(unsigned char, 2 * bytes), *received = sent + bytes;
    for (size_t i = 0; i < bytes; i++)
        sent[i] = (unsigned char)(1 + i % 251);
    for (int leg = 0; leg < 2; leg++) {
        const tc_channel channel = {ends[!leg], ends[leg], leg, tc_rank() == ends[leg] ? bytes : 0,
                                    tc_rank() == ends[!leg] ? bytes : 0};
        r.legs[leg] = tc_exchange_create(&channel, 1, space);
        if (channel.send_bytes)
            copy(&r, tc_exchange_send_buffer(r.legs[leg], 0), sent, true);
    }
    const double seconds = probe_best_time(settings, ping_pong, &r) / 2;
    for (int leg = 0; leg < 2; leg++) {
        if (tc_rank() == ends[!leg]) {
            copy(&r, received, tc_exchange_receive_buffer(r.legs[leg], 0), false);
            *n_damaged += memcmp(sent, received, bytes) != 0;
        }
        tc_exchange_destroy(r.legs[leg]);
    }
    if (r.stream)
        tc_stream_destroy(r.stream);
    free(sent);
    return seconds;
}

void probe_messages(const probe_settings *settings, tc_memory_space space)
{
    const char *what = space == TC_DEVICE_MEMORY ? "gpu_messages" : "messages";
    double us[N_SIZES], n_damaged = 0;
    for (int i = 0; i < N_SIZES; i++)
        us[i] = 1e6 * time_message(settings, space, (size_t)SIZES[i], &n_damaged);
    report_times(what, us);
    tc_allreduce_sum(&n_damaged, 1);
    tc_report_check(what, n_damaged, 0);
}

typedef struct {
    double *zeros;
    size_t count;
} summands;

static void sum(void *context, long repeats)
{
    const summands *s = context;
    for (long i = 0; i < repeats; i++)
        tc_allreduce_sum(s->zeros, s->count);
}

void probe_sums(const probe_settings *settings)
{
    double us[N_SIZES];
    for (int i = 0; i < N_SIZES; i++) {
        const size_t count = (size_t)SIZES[i] / sizeof(double);
        summands s = {TC_NEW(double, count), count};
        us[i] = 1e6 * probe_best_time(settings, sum, &s);
        free(s.zeros);
    }
    report_times("allreduce", us);
}
