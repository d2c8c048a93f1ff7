/* The reference path as a back end. It keeps no lists and counts no work. */
#include "common/memory.h"
#include "namd-kernel/reference/reference.h"

#include <string.h>

typedef struct {
    md_problem problem;
    md_vector *forces;
} reference_state;

static void *create(const md_problem *problem, md_work *work)
{
    reference_state *state = TC_NEW(reference_state, 1);
    *state = (reference_state){*problem, TC_NEW(md_vector, problem->domain->home.count)};
    *work = (md_work){0};
    return state;
}

static void evaluate(void *context, double sums[MD_N_SUMS])
{
    const reference_state *state = context;
    double all[MD_REFERENCE_N_SUMS];
    md_reference_evaluate(state->problem.system, &state->problem.domain->home, 0, state->forces,
                          all);
    if (sums)
        memcpy(sums, all, MD_N_SUMS * sizeof(double));
}

static void read_forces(void *context, md_vector forces[])
{
    const reference_state *state = context;
    memcpy(forces, state->forces, state->problem.domain->home.count * sizeof(md_vector));
}

static void destroy(void *context)
{
    reference_state *state = context;
    free(state->forces);
    free(state);
}

const md_backend md_reference_backend = {
    .create = create, .evaluate = evaluate, .read_forces = read_forces, .destroy = destroy};
