/* clock.h: time a phase by events in its stream. Each interval (a lap) is added to the timers two
 * laps later, when it is over and the host need not wait for it. */
#ifndef MD_CUDA_CLOCK_H
#define MD_CUDA_CLOCK_H

#include "common/gpu/device.h"

typedef struct {
    struct md_gpu_lap {
        tc_event *start, *stop;
        const char *phase; /* NULL once it has been added */
        double *seconds;
    } laps[2];
    int turn;
    uint64_t range; /* NVTX's, around the lap's launches */
} md_gpu_clock;

md_gpu_clock md_gpu_clock_make(void);
void md_gpu_clock_free(md_gpu_clock *clock);

/* The lap will also be added to `seconds`, unless that is NULL. */
void md_gpu_clock_start(md_gpu_clock *clock, const char *phase, double *seconds, tc_stream *stream);
void md_gpu_clock_stop(md_gpu_clock *clock, tc_stream *stream);

/* Wait for the laps so far, and add them. */
void md_gpu_clock_flush(md_gpu_clock *clock);

#endif
