/* potentials_real.c: the kernels of the J engine: a block of targets against a run of
 * sources.
 */
#include "scf/cpu/engine.h"

#include "common/base/timers.h"

#define SCF_KET_STRIDE 1
#include "scf/kernel/potential.h"

enum { WIDTH = SCF_CPU_WIDTH };

typedef double wide_lane
    __attribute__((vector_size(TC_LANES * sizeof(double)), aligned(8), may_alias));

/* One vector of a block's targets. */
typedef struct {
    scf_target target;
    const real *sources, *boys;
    size_t n_sources;
    double *potentials;
} potential_task;

SCF_INLINE void sum_sources(bool fixed, int target_order, int source_order,
                            const potential_task *task, lane r[], lane v[])
{
    const int n_hermite = SCF_UP_TO_DEGREE(target_order);
    const size_t size = scf_source_size(source_order);
    const scf_target target = task->target;
    for (size_t done = 0; done < task->n_sources; done += SCF_SOURCES_AT_ONCE) {
        scf_clear_sums(fixed, v, n_hermite);
        scf_add_potential(fixed, target_order, source_order, &target, task->sources + done * size,
                          (int)TC_MIN(task->n_sources - done, SCF_SOURCES_AT_ONCE), task->boys, r,
                          v);
        for (int h = 0; h < n_hermite; h++)
            *(wide_lane *)(task->potentials + h * WIDTH) +=
                __builtin_convertvector(v[h], wide_lane);
    }
}

#define DEFINE_KERNEL(to, from)                                                                    \
    static void potential_##to##_##from(const potential_task *task)                                \
    {                                                                                              \
        lane r[SCF_UP_TO_DEGREE((to) + (from))], v[SCF_UP_TO_DEGREE(to)];                          \
        sum_sources(true, to, from, task, r, v);                                                   \
    }
SCF_FOR_EACH_FIXED_POTENTIAL(DEFINE_KERNEL)

#define LIST_KERNEL(to, from) [to][from] = potential_##to##_##from,
static void (*const kernels[SCF_PAIR_ORDERS + 1][SCF_PAIR_ORDERS])(const potential_task *) = {
    SCF_FOR_EACH_FIXED_POTENTIAL(LIST_KERNEL)};

SCF_CALLED void any_potential(int target_order, int source_order, const potential_task *task)
{
    lane r[SCF_UP_TO_DEGREE(SCF_MAX_ORDER)], v[SCF_UP_TO_DEGREE(SCF_PAIR_ORDERS)];
    sum_sources(false, target_order, source_order, task, r, v);
}

static scf_target load_target(const double *fields)
{
    scf_target target;
    for (int axis = 0; axis < 3; axis++) {
        const wide_lane centre = *(const wide_lane *)(fields + axis * WIDTH);
        target.high[axis] = __builtin_convertvector(centre, lane);
        target.low[axis] = __builtin_convertvector(
            centre - __builtin_convertvector(target.high[axis], wide_lane), lane);
    }
    target.inverse_exponent =
        __builtin_convertvector(*(const wide_lane *)(fields + 3 * WIDTH), lane);
    return target;
}

/* Flops: scf_potential_flops() for each lane and source. Bytes: each source, from the caches. */
void TC_REAL_NAME(scf_cpu_potentials)(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t block,
                                      int order, tc_range sources)
{
    const scf_j_engine *j_engine = engine->j_engine;
    const int target_order = j_engine->blocks[block].order;
    const size_t size = scf_source_size(order), count = sources.end - sources.begin;
    const double start = engine->task_seconds ? tc_now() : 0;
    for (int first = 0; first < WIDTH; first += TC_LANES) {
        const potential_task task = {
            load_target(j_engine->targets + block * SCF_TARGET_FIELDS * WIDTH + first),
            j_engine->TC_REAL_NAME(sources) + j_engine->lists[order].first_value +
                sources.begin * size,
            TC_REAL_NAME(scf_boys_table)(), count,
            j_engine->potentials + j_engine->blocks[block].potentials + first};
        if (kernels[target_order][order])
            kernels[target_order][order](&task);
        else
            any_potential(target_order, order, &task);
    }
    scf_cpu_tally *tally = &thread->TC_REAL_NAME(tallies).coulomb[target_order][order];
    tally->seconds += engine->task_seconds ? tc_now() - start : 0;
    tally->flops += (double)(WIDTH * count) * scf_potential_flops(target_order, order);
    tally->bytes += (double)(count * size * sizeof(real));
}
