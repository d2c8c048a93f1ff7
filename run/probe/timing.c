#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "run/probe/probe.h"

#include <math.h>

static const double MIN_SECONDS = 2e-3;

double probe_time(probe_task *task, void *context, long repeats)
{
    tc_barrier();
    const double start = tc_now();
    task(context, repeats);
    double seconds = tc_now() - start;
    tc_allreduce_max(&seconds, 1);
    return seconds / (double)repeats;
}

/* Double the repeats and start again whenever a round is too short to time. So a first round that
 * was slowed by other work cannot leave the count too low. */
double probe_best_time(const probe_settings *settings, probe_task *task, void *context)
{
    task(context, 1);
    double best = INFINITY;
    for (long round = 0, repeats = 1; round < settings->rounds;) {
        const double seconds = probe_time(task, context, repeats);
        if (seconds * (double)repeats < MIN_SECONDS) {
            repeats *= 2;
            round = 0;
            best = INFINITY;
        } else {
            best = fmin(best, seconds);
            round++;
        }
    }
    return best;
}
