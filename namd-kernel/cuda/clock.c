#include "namd-kernel/cuda/clock.h"

#include "common/base/nvtx.h"
#include "common/base/timers.h"

md_gpu_clock md_gpu_clock_make(void)
{
    md_gpu_clock clock = {0};
    for (int i = 0; i < 2; i++)
        clock.laps[i] =
            (struct md_gpu_lap){.start = tc_event_create_timed(), .stop = tc_event_create_timed()};
    return clock;
}

void md_gpu_clock_free(md_gpu_clock *clock)
{
    for (int i = 0; i < 2; i++) {
        tc_event_destroy(clock->laps[i].start);
        tc_event_destroy(clock->laps[i].stop);
    }
}

static void add_lap(struct md_gpu_lap *lap)
{
    if (!lap->phase)
        return;
    const double seconds = tc_event_seconds(lap->start, lap->stop);
    tc_timer_add(lap->phase, seconds);
    if (lap->seconds)
        *lap->seconds += seconds;
    lap->phase = NULL;
}

void md_gpu_clock_start(md_gpu_clock *clock, const char *phase, double *seconds, tc_stream *stream)
{
    struct md_gpu_lap *lap = &clock->laps[clock->turn ^= 1];
    add_lap(lap);
    lap->phase = phase;
    lap->seconds = seconds;
    clock->range = tc_range_begin(phase);
    tc_event_record(lap->start, stream);
}

void md_gpu_clock_stop(md_gpu_clock *clock, tc_stream *stream)
{
    tc_event_record(clock->laps[clock->turn].stop, stream);
    tc_range_end(clock->range);
}

void md_gpu_clock_flush(md_gpu_clock *clock)
{
    for (int i = 0; i < 2; i++)
        add_lap(&clock->laps[i]);
}
