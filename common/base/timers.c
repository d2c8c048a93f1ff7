#include "common/base/timers.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/nvtx.h"
#include "common/base/ranks.h"

#include <string.h>
#include <time.h>

enum { MAX_PHASES = 64 };

typedef struct {
    const char *name;
    double started, seconds, calls, flops, bytes;
    uint64_t range;
    bool is_running;
} timer;

static timer timers[MAX_PHASES];
static int n_timers;

double tc_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static timer *find(const char *phase)
{
    for (int i = 0; i < n_timers; i++)
        if (strcmp(timers[i].name, phase) == 0)
            return &timers[i];
    return NULL;
}

static timer *find_or_add(const char *phase)
{
    timer *known = find(phase);
    if (known)
        return known;
    if (n_timers == MAX_PHASES)
        tc_fail(TC_EXIT_FAILED, "more than %d timed phases", MAX_PHASES);
    timers[n_timers].name = phase;
    return &timers[n_timers++];
}

void tc_timer_start(const char *phase)
{
    timer *running = find_or_add(phase);
    running->range = tc_range_begin(phase);
    running->is_running = true;
    running->started = tc_now();
}

double tc_timer_stop(const char *phase)
{
    timer *running = find_or_add(phase);
    const double seconds = tc_now() - running->started;
    running->is_running = false;
    tc_range_end(running->range);
    tc_timer_add(phase, seconds);
    return seconds;
}

void tc_timers_stop(void)
{
    for (int i = n_timers; i-- > 0;)
        if (timers[i].is_running)
            tc_timer_stop(timers[i].name);
}

void tc_timer_add(const char *phase, double seconds)
{
    timer *timed = find_or_add(phase);
    timed->seconds += seconds;
    timed->calls++;
}

void tc_timer_count(const char *phase, double flops, double bytes)
{
    timer *counted = find_or_add(phase);
    counted->flops += flops;
    counted->bytes += bytes;
}

static json_t *phase_json(const char *phase)
{
    const timer *known = find(phase), mine = known ? *known : (timer){0};
    double largest[] = {mine.seconds, -mine.seconds, mine.calls};
    double total[] = {mine.seconds, mine.flops, mine.bytes};
    tc_allreduce_max(largest, TC_COUNT(largest));
    tc_allreduce_sum(total, TC_COUNT(total));

    const double slowest = largest[0];
    json_t *figures =
        json_pack("{sf sf sf sI}", "seconds", slowest, "min_seconds", -largest[1], "mean_seconds",
                  total[0] / tc_rank_count(), "calls", (json_int_t)largest[2]);
    if (total[1] > 0 && slowest > 0) {
        json_object_set_new(figures, "flops", json_real(total[1]));
        json_object_set_new(figures, "gflop_per_second", json_real(1e-9 * total[1] / slowest));
    }
    if (total[2] > 0 && slowest > 0) {
        json_object_set_new(figures, "bytes", json_real(total[2]));
        json_object_set_new(figures, "gbyte_per_second", json_real(1e-9 * total[2] / slowest));
    }
    return figures;
}

json_t *tc_timers_json(void)
{
    json_t *phases = json_object();
    int n_phases = n_timers;
    tc_broadcast(&n_phases, sizeof n_phases, 0);
    for (int i = 0; i < n_phases; i++) {
        char *phase = tc_broadcast_text(timers[i].name, 0);
        json_object_set_new(phases, phase, phase_json(phase));
        free(phase);
    }
    return phases;
}
