#include "common/io/report.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/progress.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SCHEMA_VERSION = 1 };

static json_t *document; /* NULL outside a run, as in a unit test: then there is only the text */
static int n_checks, n_failed_checks, n_unchecked;
static int log_error; /* the first errno of standard output */

static void print(const char *format, ...) TC_PRINTF(1);
static void print(const char *format, ...)
{
    if (tc_rank() != 0)
        return;
    tc_progress_clear();
    va_list arguments;
    va_start(arguments, format);
    if (vprintf(format, arguments) < 0 && !log_error)
        log_error = errno;
    va_end(arguments);
}

const char *tc_report_log_fault(void)
{
    if (fflush(stdout) != 0 && !log_error)
        log_error = errno;
    return log_error || ferror(stdout) ? strerror(log_error ? log_error : EIO) : NULL;
}

void tc_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = tc_format_list(format, arguments);
    va_end(arguments);
    print("%s\n", line);
    free(line);
    /* A full disk may pass, so the work goes on. But a pipe's reader has gone for good. */
    const char *fault = tc_report_log_fault();
    if (log_error == EPIPE)
        tc_fail(TC_EXIT_FAILED, "cannot write the log: %s", fault);
}

json_t *tc_json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *ascii = tc_format("%s", text);
    for (char *c = ascii; *c; c++)
        if (*c & 0x80)
            *c = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

static json_t *real_json(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

/* Takes over `value`. */
static void set_result(const char *key, json_t *value)
{
    json_t *object = json_object_get(document, "results");
    for (const char *dot; object && (dot = strchr(key, '.')); key = dot + 1) {
        if (!json_object_getn(object, key, dot - key))
            json_object_setn_new(object, key, dot - key, json_object());
        object = json_object_getn(object, key, dot - key);
    }
    json_object_set_new(object, key, value);
}

/* Finish the line of a key, and return the numbers as an array. */
static json_t *print_numbers(const double values[], size_t count, const char *unit)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        print(" %.*g", count == 1 ? 14 : 10, values[i]);
        json_array_append_new(array, real_json(values[i]));
    }
    tc_say("%s%s", unit ? " " : "", unit ? unit : "");
    return array;
}

void tc_report_real(const char *key, double value, const char *unit)
{
    print("%s =", key);
    json_decref(print_numbers(&value, 1, unit));
    set_result(key, real_json(value));
}

void tc_report_integer(const char *key, int64_t value)
{
    tc_say("%s = %" PRId64, key, value);
    set_result(key, json_integer(value));
}

/* Text from users is shown as a JSON string if it could otherwise break the line. */
static void print_text(const char *key, const json_t *string)
{
    const char *text = json_string_value(string);
    char *quoted = strpbrk(text, "\n\r\033") ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
    tc_say("%s = %s", key, quoted ? quoted : text);
    free(quoted);
}

void tc_report_text(const char *key, const char *value)
{
    json_t *string = tc_json_text(value);
    print_text(key, string);
    set_result(key, string);
}

void tc_report_vector(const char *key, const double values[], size_t count, const char *unit)
{
    print("%s =", key);
    set_result(key, print_numbers(values, count, unit));
}

void tc_report_matrix(const char *key, const double values[], size_t rows, size_t columns,
                      const char *unit)
{
    json_t *matrix = json_array();
    for (size_t row = 0; row < rows; row++) {
        print("%s[%zu] =", key, row);
        json_array_append_new(matrix, print_numbers(values + row * columns, columns, unit));
    }
    set_result(key, matrix);
}

void tc_plan_step(const char *kind, const tc_counts of_rank[], int n_ranks)
{
    for (int i = 0; i < TC_N_COUNTS; i++) {
        double figures[2] = {0};
        for (int rank = 0; rank < n_ranks; rank++) {
            const double value = (tc_count_list){of_rank[rank]}.values[i];
            figures[0] += value;
            figures[1] = fmax(figures[1], value);
        }
        for (int f = 0; f < 2 && figures[0] > 0; f++) {
            char *key =
                tc_format("plan.steps.%s.%s.%s", kind, TC_COUNT_NAMES[i], f ? "most" : "total");
            tc_report_real(key, figures[f], NULL);
            free(key);
        }
    }
}

double tc_largest_error(const double got[], const double want[], size_t count, bool relative)
{
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        const double difference = fabs(got[i] - want[i]);
        const double error = relative && difference != 0 ? difference / fabs(want[i]) : difference;
        if (isnan(error))
            return NAN;
        largest = fmax(largest, error);
    }
    return largest;
}

bool tc_report_check(const char *name, double error, double tolerance)
{
    const bool passed = error <= tolerance;
    n_checks++;
    n_failed_checks += !passed;
    tc_say("check.%s = %s (error %.1e, tolerance %.1e)", name, passed ? "ok" : "FAILED", error,
           tolerance);
    json_array_append_new(json_object_get(json_object_get(document, "verification"), "checks"),
                          json_pack("{so so so sb}", "name", tc_json_text(name), "error",
                                    real_json(error), "tolerance", real_json(tolerance), "passed",
                                    passed));
    return passed;
}

void tc_report_unchecked(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *what = tc_format_list(format, arguments);
    va_end(arguments);
    tc_say("unchecked[%d] = %s", n_unchecked++, what);
    json_array_append_new(json_object_get(json_object_get(document, "verification"), "unchecked"),
                          tc_json_text(what));
    free(what);
}

static void print_placement(const json_t *machine)
{
    size_t i, k;
    json_t *item, *gpu;
    json_array_foreach (json_object_get(machine, "placement"), i, item) {
        print("rank[%zu] = host %s, cores %s", i, json_string_value(json_object_get(item, "host")),
              json_string_value(json_object_get(item, "cores")));
        json_array_foreach (json_object_get(item, "gpus"), k, gpu)
            print(", %s", json_string_value(gpu));
        print("\n");
    }
    json_array_foreach (json_object_get(machine, "placement_warnings"), i, item)
        tc_say("placement_warning[%zu] = %s", i, json_string_value(item));
}

/* Takes over both objects. */
static json_t *empty_report(const char *program, json_t *settings, json_t *machine)
{
    return json_pack("{si ss ss so so s{} s{s[] s[]} s{}}", "schema_version", SCHEMA_VERSION,
                     "program", program, "version", TC_VERSION, "settings", settings, "machine",
                     machine, "results", "verification", "checks", "unchecked", "timings");
}

void tc_report_open(const char *program, json_t *settings, json_t *machine)
{
    json_decref(document);
    document = empty_report(program, settings, machine);
    tc_say("%s %s", program, TC_VERSION);
    const char *key;
    const json_t *value;
    json_object_foreach (machine, key, value) {
        if (json_is_string(value))
            print_text(key, value);
        else if (json_is_integer(value))
            tc_say("%s = %d", key, (int)json_integer_value(value));
    }
    print_placement(machine);
    print_text("precision", json_object_get(settings, "precision"));
}

void tc_report_section(const char *key, json_t *value)
{
    json_object_set_new(document, key, value);
}

const json_t *tc_report_results(void)
{
    return json_object_get(document, "results");
}

static void print_timings(json_t *timings)
{
    const char *phase;
    json_t *figures;
    json_object_foreach (timings, phase, figures) {
        double slowest = 0, fastest = 0, mean = 0, gflops = 0, gbytes = 0;
        json_unpack(figures, "{sf sf sf s?f s?f}", "seconds", &slowest, "min_seconds", &fastest,
                    "mean_seconds", &mean, "gflop_per_second", &gflops, "gbyte_per_second",
                    &gbytes);
        print("time.%s = %.4f s", phase, slowest);
        if (tc_rank_count() > 1)
            print(" (min %.4f, mean %.4f)", fastest, mean);
        if (gflops > 0)
            print(", %.2f GFLOP/s", gflops);
        if (gbytes > 0)
            print(", %.2f GB/s", gbytes);
        print("\n");
    }
}

static void print_traffic(json_t *counts)
{
    double messages = 0, bytes = 0, seconds = 0;
    json_unpack(counts, "{s{s{sF} s{sF} sF}}", "run", "messages", "total", &messages, "bytes",
                "total", &bytes, "mpi_seconds", &seconds);
    if (tc_rank_count() > 1)
        tc_say("time.mpi = %.4f s\nmessages = %.0f\nmessage_bytes = %.0f", seconds, messages,
               bytes);
}

static const char *verdict_of(bool goal_missed)
{
    if (n_failed_checks)
        return "FAILED";
    if (n_checks == 0 && n_unchecked == 0)
        return "NOT PERFORMED";
    if (goal_missed)
        return "FAILED";
    return n_unchecked ? "INCOMPLETE" : "PASSED";
}

bool tc_report_close(const char *failure)
{
    json_t *timings = tc_timers_json();
    print_timings(timings);
    json_object_set_new(document, "timings", timings);
    json_t *counts = tc_counts_json();
    print_traffic(counts);
    json_object_set_new(document, "counts", counts);

    double n_failed = n_failed_checks;
    tc_allreduce_max(&n_failed, 1);
    n_failed_checks = (int)n_failed;
    tc_say("verification = %s", verdict_of(failure));
    return n_failed_checks == 0;
}

json_t *tc_report_json(const char *program, const char *failure)
{
    json_t *report = document ? json_copy(document)
                              : empty_report(program, json_object(),
                                             json_pack("{si}", "ranks", tc_rank_count()));
    json_object_set_new(json_object_get(report, "verification"), "verdict",
                        json_string(verdict_of(failure)));
    json_t *placement = json_object_get(json_object_get(report, "machine"), "placement_warnings");
    json_object_set_new(report, "warnings", placement ? json_copy(placement) : json_array());
    if (failure)
        json_object_set_new(report, "error", tc_json_text(failure));
    return report;
}
