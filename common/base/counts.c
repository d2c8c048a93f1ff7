#include "common/base/counts.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"

#include <math.h>
#include <string.h>

enum { MAX_KINDS = 16 };

const char *const TC_COUNT_NAMES[TC_N_COUNTS] = {"exchanges", "messages",  "bytes",
                                                 "sums",      "sum_bytes", "work"};

/* Counts and times, summed over some intervals of the run. */
typedef struct {
    tc_count_list counts;
    double mpi_seconds, seconds, calls;
} tally;

static tally whole_run, timed_part, at_timed_begin, at_step_begin, steps[MAX_KINDS];
static const char *kinds[MAX_KINDS];
static bool in_timed_part;

void tc_count_traffic(tc_counts traffic, double started)
{
    const tc_count_list more = {traffic};
    for (int i = 0; i < TC_N_COUNTS; i++)
        whole_run.counts.values[i] += more.values[i];
    whole_run.mpi_seconds += tc_now() - started;
}

static void add_since(tally *sum, const tally *begin)
{
    for (int i = 0; i < TC_N_COUNTS; i++)
        sum->counts.values[i] += whole_run.counts.values[i] - begin->counts.values[i];
    sum->mpi_seconds += whole_run.mpi_seconds - begin->mpi_seconds;
    sum->calls++;
}

void tc_timed_part_begin(void)
{
    in_timed_part = true;
    at_timed_begin = whole_run;
    timed_part.seconds -= tc_now();
}

void tc_timed_part_end(void)
{
    in_timed_part = false;
    add_since(&timed_part, &at_timed_begin);
    timed_part.seconds += tc_now();
}

void tc_step_begin(void)
{
    at_step_begin = whole_run;
}

/* The index of a kind of step in `kinds`, or the first free index if it is new. */
static int place_of(const char *kind)
{
    for (int k = 0; k < MAX_KINDS; k++)
        if (!kinds[k] || strcmp(kinds[k], kind) == 0)
            return k;
    tc_fail(TC_EXIT_FAILED, "more than %d kinds of step", MAX_KINDS);
}

void tc_step_end(const char *kind, double work)
{
    whole_run.counts.named.work += work;
    if (!in_timed_part)
        return;
    const int k = place_of(kind);
    kinds[k] = kind;
    add_since(&steps[k], &at_step_begin);
}

/* Each count as its sum over the ranks ("total") and its maximum ("most"). */
static json_t *tally_json(tally mine)
{
    tally total = mine, most = mine;
    tc_allreduce_sum((double *)&total, sizeof total / sizeof(double));
    tc_allreduce_max((double *)&most, sizeof most / sizeof(double));
    json_t *object = json_pack("{sf}", "mpi_seconds", total.mpi_seconds / tc_rank_count());
    if (most.seconds > 0)
        json_object_set_new(object, "seconds", json_real(most.seconds));
    if (most.calls > 0)
        json_object_set_new(object, "calls", json_integer((json_int_t)most.calls));
    for (int i = 0; i < TC_N_COUNTS; i++)
        json_object_set_new(
            object, TC_COUNT_NAMES[i],
            json_pack("{sf sf}", "total", total.counts.values[i], "most", most.counts.values[i]));
    return object;
}

json_t *tc_counts_json(void)
{
    if (in_timed_part) /* a run that stops early */
        tc_timed_part_end();
    json_t *run = tally_json(whole_run), *timed = tally_json(timed_part), *by_kind = json_object();
    for (int k = 0; k < MAX_KINDS && tc_ranks_first(kinds[k]) == 0; k++) {
        char *kind = tc_broadcast_text(kinds[k], 0);
        json_object_set_new(by_kind, kind, tally_json(steps[place_of(kind)]));
        free(kind);
    }
    return json_pack("{so so so}", "run", run, "timed_part", timed, "steps", by_kind);
}
