#include "namd-kernel/evaluation.h"

#include "common/counts.h"
#include "common/memory.h"
#include "common/progress.h"
#include "common/ranks.h"
#include "common/timers.h"

static double time_kernel(md_simulation *simulation, int kernel, long repeat, bool is_merit)
{
    simulation->backend->read(simulation->state, NULL, NULL, NULL);
    if (!simulation->n_steps_taken) /* forget the first evaluation, which warmed up */
        simulation->pair_seconds[kernel] = simulation->n_evaluations[kernel] = 0;
    tc_ranks_barrier();
    if (is_merit)
        tc_timed_part_begin();
    const double before = tc_now();
    for (long done = 0; done < repeat; done++) {
        if (repeat > 1)
            tc_progress((kernel + (double)done / (double)repeat) / MD_N_KERNELS,
                        "evaluation %ld of %ld", kernel * repeat + done + 1, MD_N_KERNELS * repeat);
        md_simulation_evaluate(simulation, true, kernel == MD_WITH_SUMS);
    }
    simulation->backend->read(simulation->state, NULL, NULL, NULL); /* a GPU finishes */
    if (is_merit)
        tc_timed_part_end();
    return (tc_now() - before) / (double)repeat;
}

md_evaluation md_evaluate(md_simulation *simulation, long repeat, bool is_merit)
{
    const int count = simulation->domain.home.count;
    md_evaluation result = {.home = {count,
                                     tc_copy_of(simulation->domain.home.id, count, sizeof(int)),
                                     TC_NEW(md_vector, count)}};
    for (int kernel = 0; kernel < MD_N_KERNELS; kernel++) {
        result.seconds[kernel] =
            time_kernel(simulation, kernel, repeat, is_merit && kernel == MD_FORCES_ONLY);
        result.forces[kernel] = TC_NEW(md_vector, count);
        simulation->backend->read(simulation->state, result.home.position, NULL,
                                  result.forces[kernel]);
    }
    tc_ranks_max(result.seconds, MD_N_KERNELS);
    return result;
}

void md_evaluation_free(md_evaluation *evaluation)
{
    md_atoms_free(&evaluation->home);
    for (int kernel = 0; kernel < MD_N_KERNELS; kernel++)
        free(evaluation->forces[kernel]);
}
