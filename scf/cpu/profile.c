/* profile.c: --profile. Where the time of one build went, and how well the cost model foresaw it.
 */
#include "scf/cpu/engine.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/io/report.h"

#include <math.h>

enum { NUMBERS = sizeof(scf_cpu_tallies) / sizeof(double) };

typedef struct {
    double peak_f32, peak_f64, seconds; /* of one thread; of all kernels */
    double flops, seconds_at_peak;      /* of those reported so far */
} summary;

/* The share of peak is the time that the flops would take at their precision's peak, over the time
 * that they took. */
static void report_kernel(summary *all, char *name, scf_cpu_tally in_32, scf_cpu_tally in_64)
{
    const double seconds = in_32.seconds + in_64.seconds, flops = in_32.flops + in_64.flops;
    const double at_peak = in_32.flops / all->peak_f32 + in_64.flops / all->peak_f64;
    if (flops > 0)
        tc_say("%-20s %9.4f %7.1f%% %9.1f %7.1f%% %7.1f%%", name, seconds,
               100 * seconds / all->seconds, 1e-9 * flops / seconds, 100 * in_32.flops / flops,
               100 * at_peak / seconds);
    all->flops += flops;
    all->seconds_at_peak += at_peak;
    free(name);
}

static const char *kind_name(int type, int side)
{
    return scf_shape_of_kind(side ? scf_shape_of(type).kind_b : scf_shape_of(type).kind_a).name;
}

static void report_kernels(const scf_cpu_tallies *in_32, const scf_cpu_tallies *in_64)
{
    double peaks[2] = {scf_cpu_peak_f32(), scf_cpu_peak_f64()}, coulomb_seconds = 0;
    tc_allreduce_max(peaks, 2);
    summary all = {.peak_f32 = peaks[0], .peak_f64 = peaks[1]};
    for (int bra = 0; bra < SCF_PAIR_TYPES; bra++)
        for (int ket = 0; ket <= bra; ket++)
            all.seconds += in_32->exchange[bra][ket].seconds + in_64->exchange[bra][ket].seconds;
    for (int to = 0; to < SCF_PAIR_ORDERS; to++)
        for (int from = 0; from < SCF_PAIR_ORDERS; from++)
            coulomb_seconds += in_32->coulomb[to][from].seconds + in_64->coulomb[to][from].seconds;
    all.seconds += coulomb_seconds;

    tc_say("kernel                 seconds    share   GFLOP/s   single  of peak");
    for (int bra = 0; bra < SCF_PAIR_TYPES; bra++)
        for (int ket = 0; ket <= bra; ket++)
            report_kernel(&all,
                          tc_format("K (%s %s|%s %s)", kind_name(bra, 0), kind_name(bra, 1),
                                    kind_name(ket, 0), kind_name(ket, 1)),
                          in_32->exchange[bra][ket], in_64->exchange[bra][ket]);
    for (int to = 0; to < SCF_PAIR_ORDERS; to++)
        for (int from = 0; from < SCF_PAIR_ORDERS; from++)
            report_kernel(&all, tc_format("J [%d|%d]", to, from), in_32->coulomb[to][from],
                          in_64->coulomb[to][from]);
    tc_report_real("profile.kernel_seconds", all.seconds, "s");
    tc_report_real("profile.coulomb_seconds", coulomb_seconds, "s");
    tc_report_real("profile.flops", all.flops, NULL);
    tc_report_real("profile.peak_single", 1e-9 * all.peak_f32, "GFLOP/s per thread");
    tc_report_real("profile.peak_double", 1e-9 * all.peak_f64, "GFLOP/s per thread");
    tc_report_real("profile.share_of_peak", all.seconds_at_peak / all.seconds, NULL);
}

static double correlation(const double x[], const double y[], size_t count)
{
    double mean_x = 0, mean_y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < count; i++) {
        mean_x += x[i] / (double)count;
        mean_y += y[i] / (double)count;
    }
    for (size_t i = 0; i < count; i++) {
        xx += (x[i] - mean_x) * (x[i] - mean_x);
        xy += (x[i] - mean_x) * (y[i] - mean_y);
        yy += (y[i] - mean_y) * (y[i] - mean_y);
    }
    return xy / sqrt(xx * yy);
}

static void check_plan(const scf_cpu_engine *engine, int n_ranks)
{
    scf_plan plan = scf_plan_create(engine->j_engine, engine->screening, n_ranks);
    const double *seconds = engine->task_seconds;
    scf_plan_report(&plan, "measured_plan", seconds);
    if (n_ranks > 1) {
        tc_report_real("measured_plan.exchange_correlation",
                       correlation(plan.costs, seconds, plan.n_slots), NULL);
        tc_report_real("measured_plan.coulomb_correlation",
                       correlation(plan.costs + plan.n_slots, seconds + plan.n_slots,
                                   plan.n_tasks - plan.n_slots),
                       NULL);
    }
    scf_plan_free(&plan);
}

void scf_cpu_report_profile(const scf_cpu_engine *engine, int planned_ranks)
{
    scf_cpu_tallies *sums = TC_NEW(scf_cpu_tallies, 2);
    double *numbers = (double *)sums, task_seconds = 0;
    for (int t = 0; t < tc_pool_size(); t++)
        for (size_t i = 0; i < NUMBERS; i++) {
            numbers[i] += ((const double *)&engine->threads[t].tallies_f32)[i];
            numbers[NUMBERS + i] += ((const double *)&engine->threads[t].tallies_f64)[i];
        }
    tc_allreduce_sum(numbers, 2 * (size_t)NUMBERS);
    report_kernels(&sums[0], &sums[1]);
    free(sums);

    for (size_t i = 0; i < engine->pairs->n_batches * SCF_CPU_WIDTH + engine->j_engine->n_blocks;
         i++)
        task_seconds += engine->task_seconds[i];
    tc_report_real("profile.task_seconds", task_seconds, "s");
    if (planned_ranks)
        check_plan(engine, planned_ranks);
}
