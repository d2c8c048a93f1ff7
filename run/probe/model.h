/* model.h: the time of an exchange as a sum of costs, none negative: one for the exchange, one for
 * each item gathered and scattered, and one for each message and byte. Those two differ for short
 * and long messages, since MPI libraries change their protocol at some size. The handshakes of
 * long messages overlap, so an exchange that has any pays for one. */
#ifndef PROBE_MODEL_H
#define PROBE_MODEL_H

#include "common/base/compiler.h"

enum { PROBE_MAX_MESSAGES = 26 }; /* the neighbours in three dimensions */

/* One exchange: the messages and items of its busiest rank, and its time. */
typedef struct {
    int n_messages;
    double bytes[PROBE_MAX_MESSAGES], n_items;
    double seconds;
} probe_sample;

enum {
    PROBE_EXCHANGE,
    PROBE_HANDSHAKE,
    PROBE_ITEM,
    PROBE_SHORT_MESSAGE,
    PROBE_SHORT_BYTE,
    PROBE_LONG_MESSAGE,
    PROBE_LONG_BYTE,
    PROBE_N_COSTS
};

typedef struct {
    double long_from; /* bytes */
    double seconds[PROBE_N_COSTS];
} probe_model;

/* Non-negative least squares, weighted by 1 / time so that long exchanges do not dominate. */
probe_model probe_model_fit(const probe_sample samples[], int count);

double probe_model_seconds(const probe_model *model, const probe_sample *sample);

typedef struct {
    double r_squared, median_relative_error;
} probe_score;

probe_score probe_model_score(const probe_model *model, const probe_sample samples[], int count);

/* One timing of a pattern, with the latency measured just before and just after it. */
typedef struct {
    double seconds, latency_before, latency_after;
} probe_timing;

/* Each pattern's time, from timings[pattern * n_rounds + round]. A virtual machine may move its
 * cores apart at any moment, which changes all times severalfold, so only timings at the usual
 * latency count. Of those the second best is taken, which other programs have not disturbed. */
void probe_finalise_times(const probe_timing timings[], int n_patterns, int n_rounds,
                          double seconds[]);

/* Sorts the values. */
double probe_quantile(double values[], int count, double fraction);

#endif
