#include "run/probe/model.h"

#include "common/base/memory.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

static void count_causes(double long_from, const probe_sample *sample, double causes[PROBE_N_COSTS])
{
    for (int c = 0; c < PROBE_N_COSTS; c++)
        causes[c] = c == PROBE_EXCHANGE ? 1 : c == PROBE_ITEM ? sample->n_items : 0;
    for (int m = 0; m < sample->n_messages; m++) {
        const bool is_long = sample->bytes[m] >= long_from;
        causes[PROBE_HANDSHAKE] = fmax(causes[PROBE_HANDSHAKE], is_long);
        causes[is_long ? PROBE_LONG_MESSAGE : PROBE_SHORT_MESSAGE]++;
        causes[is_long ? PROBE_LONG_BYTE : PROBE_SHORT_BYTE] += sample->bytes[m];
    }
}

double probe_model_seconds(const probe_model *model, const probe_sample *sample)
{
    double causes[PROBE_N_COSTS], seconds = 0;
    count_causes(model->long_from, sample, causes);
    for (int c = 0; c < PROBE_N_COSTS; c++)
        seconds += model->seconds[c] * causes[c];
    return seconds;
}

/* Fit the costs whose bits are set in `used`. Returns the squared error; infinite if one of them is
 * negative or not determined. */
static double fit_some(const probe_sample samples[], int count, unsigned used, probe_model *model)
{
    const int n_used = __builtin_popcount(used);
    double *matrix = TC_NEW(double, (size_t)count *n_used), *roots = TC_NEW(double, count);
    for (int i = 0, at = 0; i < count; i++) {
        double causes[PROBE_N_COSTS];
        count_causes(model->long_from, &samples[i], causes);
        for (int c = 0; c < PROBE_N_COSTS; c++)
            if (used >> c & 1)
                matrix[at++] = causes[c] / sqrt(samples[i].seconds);
        roots[i] = sqrt(samples[i].seconds);
    }
    double error = LAPACKE_dgels(LAPACK_ROW_MAJOR, 'N', count, n_used, 1, matrix, n_used, roots, 1)
                       ? INFINITY
                       : 0;
    for (int c = 0, at = 0; c < PROBE_N_COSTS; c++) {
        model->seconds[c] = used >> c & 1 ? roots[at++] : 0;
        error += model->seconds[c] >= 0 ? 0 : INFINITY;
    }
    for (int i = 0; i < count; i++)
        error += pow(probe_model_seconds(model, &samples[i]) - samples[i].seconds, 2) /
                 samples[i].seconds;
    free(matrix);
    free(roots);
    return error;
}

probe_model probe_model_fit(const probe_sample samples[], int count)
{
    enum { MIN_POWER = 8, MAX_POWER = 17 };
    probe_model best = {0};
    double least = INFINITY;
    for (int power = MIN_POWER; power <= MAX_POWER; power++)
        for (unsigned used = 1; used < 1 << PROBE_N_COSTS; used++) {
            probe_model trial = {.long_from = ldexp(1, power)};
            const double error = fit_some(samples, count, used, &trial);
            if (error < least) {
                least = error;
                best = trial;
            }
        }
    return best;
}

static int ascending(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double probe_quantile(double values[], int count, double fraction)
{
    qsort(values, (size_t)count, sizeof *values, ascending);
    const double place = fraction * (count - 1), below = values[(int)place];
    return below + fmod(place, 1) * (values[(int)ceil(place)] - below);
}

static bool is_near(double latency, double usual)
{
    return fabs(log(latency / usual)) < 0.3;
}

void probe_finalise_times(const probe_timing timings[], int n_patterns, int n_rounds,
                          double seconds[])
{
    const int count = n_patterns * n_rounds;
    double *values = TC_NEW(double, count);
    for (int i = 0; i < count; i++)
        values[i] = timings[i].latency_before;
    qsort(values, (size_t)count, sizeof *values, ascending);
    const double usual = values[count / 2];
    for (int i = 0; i < n_patterns; i++) {
        int n_kept = 0;
        for (int takes_all = 0; takes_all < 2 && n_kept == 0; takes_all++)
            for (int round = 0; round < n_rounds; round++) {
                const probe_timing *t = &timings[i * n_rounds + round];
                if (takes_all ||
                    (is_near(t->latency_before, usual) && is_near(t->latency_after, usual)))
                    values[n_kept++] = t->seconds;
            }
        qsort(values, (size_t)n_kept, sizeof *values, ascending);
        seconds[i] = values[n_kept > 2];
    }
    free(values);
}

probe_score probe_model_score(const probe_model *model, const probe_sample samples[], int count)
{
    double mean = 0, variation = 0, unexplained = 0, *errors = TC_NEW(double, count);
    for (int i = 0; i < count; i++)
        mean += samples[i].seconds / count;
    for (int i = 0; i < count; i++) {
        const double seconds = samples[i].seconds;
        const double miss = probe_model_seconds(model, &samples[i]) - seconds;
        variation += (seconds - mean) * (seconds - mean);
        unexplained += miss * miss;
        errors[i] = fabs(miss) / seconds;
    }
    const probe_score score = {1 - unexplained / variation, probe_quantile(errors, count, 0.5)};
    free(errors);
    return score;
}
