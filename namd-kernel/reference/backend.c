/* The reference path as a back end. It keeps no lists, and moves atoms as the cpu back end does. */
#include "common/memory.h"
#include "common/timers.h"
#include "namd-kernel/bodies.h"
#include "namd-kernel/reference/reference.h"

#include <string.h>

typedef struct {
    const md_system *system;
    md_bodies bodies;
    double tally[MD_N_TALLIES];
} reference_state;

static void *create(const md_problem *problem)
{
    reference_state *state = TC_NEW(reference_state, 1);
    state->system = problem->system;
    return state;
}

static double load(void *context, const md_domain *domain)
{
    reference_state *state = context;
    md_bodies_free(&state->bodies);
    state->bodies = md_bodies_make(state->system, domain, domain->home.count);
    return domain->home.count;
}

static void evaluate(void *context, const md_request *request, double sums[MD_N_SUMS])
{
    const reference_state *state = context;
    const md_bodies *bodies = &state->bodies;
    const md_atoms home = {bodies->n_atoms, bodies->id, bodies->position};
    double all[MD_REFERENCE_N_SUMS] = {0};
    tc_timer_start(md_pair_phase(request));
    md_reference_pairs(state->system, &home, 0, bodies->force, all);
    *request->pair_seconds += tc_timer_stop(md_pair_phase(request));
    tc_timer_start("bonded");
    md_reference_add_bonded(state->system, &home, bodies->force, all);
    tc_timer_stop("bonded");
    tc_timer_start("pme");
    if (request->with_mesh)
        md_reference_mesh(state->system, &home, bodies->mesh_force, all);
    tc_timer_stop("pme");
    if (request->with_sums)
        memcpy(sums, all, MD_N_SUMS * sizeof(double));
}

static void move_atoms(void *context, const md_move *move, double tally[MD_N_TALLIES])
{
    reference_state *state = context;
    md_bodies_move(&state->bodies, move, state->tally, tally);
}

static void read_atoms(void *context, md_vector position[], md_vector velocity[], md_vector force[])
{
    const reference_state *state = context;
    md_bodies_read(&state->bodies, position, velocity, force);
}

static void destroy(void *context)
{
    reference_state *state = context;
    md_bodies_free(&state->bodies);
    free(state);
}

const md_backend md_reference_backend = {create,     load,       evaluate,
                                         move_atoms, read_atoms, .destroy = destroy};
