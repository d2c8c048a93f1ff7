/* counts.h: what a run sends and computes, counted as it goes, and the same counts worked out for a
 * job that is not run (--plan-ranks). run/scaling checks the one against the other, and predicts
 * from both. exchange.c and ranks.c count their own traffic. Main thread only. */
#ifndef TC_COUNTS_H
#define TC_COUNTS_H

#include "common/base/compiler.h"

#include <jansson.h>

TC_BEGIN_DECLARATIONS

/* One rank's counts. A message counts if it is sent to another rank and is not empty. */
typedef struct {
    double exchanges; /* those in which this rank sends a message */
    double messages, bytes;
    double sums, sum_bytes; /* reductions and broadcasts; they count on one rank too */
    double work;            /* in a unit of the app's that is proportional to computing time */
} tc_counts;

/* The same as a list, and the name of each entry in a report. */
enum { TC_N_COUNTS = sizeof(tc_counts) / sizeof(double) };
typedef union {
    tc_counts named;
    double values[TC_N_COUNTS];
} tc_count_list;
extern const char *const TC_COUNT_NAMES[TC_N_COUNTS];

/* Bracket the part of the run that the figure of merit times. It may repeat. */
void tc_timed_part_begin(void);
void tc_timed_part_end(void);

/* Bracket one step of a kind that the app can plan, such as a halo exchange with its kernel. Steps
 * do not nest, and count only within the timed part. `kind` is a string literal. */
void tc_step_begin(void);
void tc_step_end(const char *kind, double work);

/* For code that calls MPI itself: add traffic, and the time spent in MPI since tc_now() gave
 * `started`. */
void tc_count_traffic(tc_counts traffic, double started);

/* A new object with the counts of the run, of its timed part and of each step. Collective. */
json_t *tc_counts_json(void);

TC_END_DECLARATIONS

#endif
