/* probe.h: the parts of tercet-probe. Each reports what it measures, and all are collective. */
#ifndef PROBE_H
#define PROBE_H

#include "common/parallel/exchange.h"

TC_BEGIN_DECLARATIONS

typedef struct {
    int parts;
    long memory_mib, patterns, rounds;
} probe_settings;

void probe_memory(const probe_settings *settings);
void probe_peak(const probe_settings *settings);
void probe_gpu(const probe_settings *settings) TC_CUDA_ONLY;
void probe_messages(const probe_settings *settings, tc_memory_space space);
void probe_sums(const probe_settings *settings);
void probe_patterns(const probe_settings *settings);

/* Something to time: it does its work `repeats` times, and returns when that is done. */
typedef void probe_task(void *context, long repeats);

/* The slowest rank's seconds for one repeat, with all ranks starting together. */
double probe_time(probe_task *task, void *context, long repeats);

/* The best of --rounds such timings, each long enough to measure. */
double probe_best_time(const probe_settings *settings, probe_task *task, void *context);

/* Multiply-adds on all lanes of the calling thread; returns their flops. */
double probe_multiply_add_f32(long repeats);
double probe_multiply_add_f64(long repeats);

TC_END_DECLARATIONS

#endif
