#include "namd-kernel/evaluation.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/progress.h"
#include "common/ranks.h"
#include "common/timers.h"

#include <math.h>

/* Rounding could lose a pair that lies right at the radius of a list. */
static const double LIST_SLACK = 1 + 1e-4;

static void time_kernel(const md_backend *backend, void *state, const md_work *work, int kernel,
                        long repeat, md_evaluation *result)
{
    const char *phase = kernel == MD_WITH_SUMS ? "nonbonded_energies" : "nonbonded";
    tc_ranks_barrier();
    tc_timer_start(phase);
    for (long done = 0; done < repeat; done++) {
        if (repeat > 1)
            tc_progress((kernel + (double)done / (double)repeat) / MD_N_KERNELS,
                        "evaluation %ld of %ld", kernel * repeat + done + 1, MD_N_KERNELS * repeat);
        backend->evaluate(state, kernel == MD_WITH_SUMS ? result->sums : NULL);
        if (kernel == MD_WITH_SUMS)
            tc_ranks_sum(result->sums, MD_N_SUMS);
    }
    if (backend->wait)
        backend->wait(state);
    result->seconds[kernel] = tc_timer_stop(phase) / (double)repeat;
    tc_timer_count(phase, (double)repeat * work->listed_pairs * work->flops_per_pair[kernel],
                   (double)repeat * work->bytes);
    backend->read_forces(state, result->forces[kernel]);
}

/* The lowest id above `after` whose force is not finite, on any rank; or -1. */
static int next_overflow(const md_atoms *home, md_vector forces[], int after)
{
    double lowest = -INFINITY; /* negated, for the sake of the maximum */
    for (int i = home->count - 1; i >= 0 && home->id[i] > after; i--)
        if (!isfinite(forces[i][0] + forces[i][1] + forces[i][2]))
            lowest = -home->id[i];
    tc_ranks_max(&lowest, 1);
    return isfinite(lowest) ? (int)-lowest : -1;
}

static void refuse_overflow(const md_problem *problem, const md_evaluation *result)
{
    const md_atoms *home = &problem->domain->home;
    const int first = next_overflow(home, result->forces[MD_WITH_SUMS], -1);
    if (first < 0)
        return;
    const int second = next_overflow(home, result->forces[MD_WITH_SUMS], first);
    tc_fail(TC_EXIT_BAD_INPUT,
            "atoms overlap: the forces on atoms %d and %d, and perhaps on later ones, are not "
            "finite; check the coordinates and the cell",
            first + 1, second + 1);
}

md_evaluation md_evaluate(const md_backend *backend, const md_problem *problem, long repeat)
{
    md_problem widened = *problem;
    widened.list_radius *= LIST_SLACK;
    widened.pruned_radius *= LIST_SLACK;
    md_work work;
    tc_timer_start("pairlist");
    void *state = backend->create(&widened, &work);
    tc_timer_stop("pairlist");

    md_evaluation result = {.listed_pairs = work.listed_pairs};
    for (int kernel = 0; kernel < MD_N_KERNELS; kernel++)
        result.forces[kernel] = TC_NEW(md_vector, problem->domain->home.count);
    backend->evaluate(state, result.sums);
    backend->read_forces(state, result.forces[MD_WITH_SUMS]);
    refuse_overflow(problem, &result);

    for (int kernel = 0; kernel < MD_N_KERNELS; kernel++)
        time_kernel(backend, state, &work, kernel, repeat, &result);
    backend->destroy(state);
    tc_ranks_max(result.seconds, MD_N_KERNELS);
    tc_ranks_sum(&result.listed_pairs, 1);
    return result;
}

void md_evaluation_free(md_evaluation *evaluation)
{
    for (int kernel = 0; kernel < MD_N_KERNELS; kernel++)
        free(evaluation->forces[kernel]);
}

void md_virial_tensor(const double sums[MD_N_SUMS], double tensor[3][3])
{
    const double *next = &sums[MD_SUM_VIRIAL];
    for (int k = 0; k < 3; k++)
        for (int l = 0; l <= k; l++)
            tensor[k][l] = tensor[l][k] = *next++;
}
