/* report.h: the one writer of a run's text and JSON. Call it on the main thread of every rank, with
 * the same values; rank 0 prints. Text lines read "key = value", each key once. */
#ifndef TC_REPORT_H
#define TC_REPORT_H

#include "common/base/counts.h"

#include <jansson.h>

TC_BEGIN_DECLARATIONS

/* A line of free text, such as a row of an iteration table. */
void tc_say(const char *format, ...) TC_PRINTF(1);

/* Add to `results`, and print. A key "energies.vdw" is `vdw` inside the object `energies`.
 * `unit` is shown in the text and may be NULL. A number that is not finite becomes null. */
void tc_report_real(const char *key, double value, const char *unit);
void tc_report_integer(const char *key, int64_t value);
void tc_report_text(const char *key, const char *value);
void tc_report_vector(const char *key, const double values[], size_t count, const char *unit);
void tc_report_matrix(const char *key, const double values[], size_t rows, size_t columns,
                      const char *unit);

/* What one step of this kind (see counts.h) would count on each of `n_ranks`, as
 * results.plan.steps.KIND. */
void tc_plan_step(const char *kind, const tc_counts of_rank[], int n_ranks);

/* One check of --verify: print the error beside its tolerance. It fails unless error <= tolerance,
 * so a NaN fails, and then the run ends with status 1. Returns whether it passed. */
bool tc_report_check(const char *name, double error, double tolerance);

/* Say what --verify could not check. The verdict is then INCOMPLETE, unless a check fails. */
void tc_report_unchecked(const char *format, ...) TC_PRINTF(1);

/* The largest |got - want|, divided by |want| if `relative`; NaN if any is. */
double tc_largest_error(const double got[], const double want[], size_t count, bool relative);

/* A JSON string of any bytes; where they are not UTF-8, those outside ASCII become '?'. */
json_t *tc_json_text(const char *text);

/* Set a top-level key of the JSON, taking over `value`. Nothing is printed. */
void tc_report_section(const char *key, json_t *value);

/* For run.c: open the report, taking over both objects; look at the results so far; close it.
 * Closing is collective. It prints the timings and the verdict, and says whether all checks passed.
 * `failure` is why the run missed its goal, or NULL. */
void tc_report_open(const char *program, json_t *settings, json_t *machine);
const json_t *tc_report_results(void);
bool tc_report_close(const char *failure);

/* A new object: the report as it stands, which before it is opened has only its keys. */
json_t *tc_report_json(const char *program, const char *failure);

/* Why some of the text has not reached standard output, or NULL. */
const char *tc_report_log_fault(void);

TC_END_DECLARATIONS

#endif
