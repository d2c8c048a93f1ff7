/* The reference path as a back end. It keeps no lists. */
#include "common/memory.h"
#include "common/timers.h"
#include "namd-kernel/reference/reference.h"

#include <string.h>

/* The velocities are the domain's, and its positions are those of the last load. */
typedef struct {
    const md_system *system;
    const md_domain *domain;
    md_atoms home;
    md_reference_force *forces;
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
    free(state->home.position);
    free(state->forces);
    state->domain = domain;
    state->home = domain->home;
    state->home.position = tc_copy_of(domain->home.position, domain->home.count, sizeof(md_vector));
    state->forces = TC_NEW(md_reference_force, domain->home.count);
    return domain->home.count;
}

static void evaluate(void *context, const md_request *request, double sums[MD_N_SUMS])
{
    const reference_state *state = context;
    const md_atoms *home = &state->home;
    double all[MD_REFERENCE_N_SUMS] = {0};
    memset(state->forces, 0, home->count * sizeof(md_reference_force));
    tc_timer_start(md_pair_phase(request));
    md_reference_pairs(state->system, home, home, 0, state->forces, all);
    *request->pair_seconds += tc_timer_stop(md_pair_phase(request));
    tc_timer_start("bonded");
    md_reference_bonded(state->system, home, home, state->forces, all);
    tc_timer_stop("bonded");
    tc_timer_start("pme");
    if (request->with_mesh)
        md_reference_mesh(state->system, home, home, state->forces, all);
    tc_timer_stop("pme");
    if (request->with_sums)
        memcpy(sums, all, MD_N_SUMS * sizeof(double));
}

static void find_maxima(reference_state *state, const md_move *move)
{
    double *tally = state->tally;
    for (int i = 0; i < state->home.count; i++) {
        const double *now = state->home.position[i], *then = state->domain->home.position[i];
        const md_vector away = {now[0] - then[0], now[1] - then[1], now[2] - then[2]};
        const double speed2 = md_dot(state->domain->velocity[i], state->domain->velocity[i]);
        tally[MD_TALLY_FARTHEST2] = fmax(tally[MD_TALLY_FARTHEST2], md_dot(away, away));
        tally[MD_TALLY_STEP2] = fmax(tally[MD_TALLY_STEP2], move->drift * move->drift * speed2);
        if (!(speed2 < move->speed_limit * move->speed_limit))
            tally[MD_TALLY_FAULT] = 1;
    }
}

static void move_atoms(void *context, const md_move *move, double tally[MD_N_TALLIES])
{
    reference_state *state = context;
    const md_domain *domain = state->domain;
    tc_timer_start("integrate");
    for (int g = 0; g < domain->n_groups; g++) {
        const int first = domain->group_first[g];
        const md_reference_group group = {domain->group_first[g + 1] - first,
                                          &state->home.id[first], &state->home.position[first],
                                          &domain->velocity[first], &state->forces[first]};
        md_reference_move(state->system, move, &group, state->tally);
    }
    find_maxima(state, move);
    tc_timer_stop("integrate");
    if (tally) {
        memcpy(tally, state->tally, sizeof state->tally);
        memset(state->tally, 0, sizeof state->tally);
    }
}

static void read_atoms(void *context, md_vector position[], md_vector velocity[], md_vector force[])
{
    const reference_state *state = context;
    if (position)
        memcpy(position, state->home.position, state->home.count * sizeof(md_vector));
    if (velocity)
        memmove(velocity, state->domain->velocity, state->home.count * sizeof(md_vector));
    for (int i = 0; force && i < state->home.count; i++)
        for (int k = 0; k < 3; k++)
            force[i][k] = state->forces[i].force[k] + state->forces[i].mesh_force[k];
}

static void destroy(void *context)
{
    reference_state *state = context;
    free(state->home.position);
    free(state->forces);
    free(state);
}

const md_backend md_reference_backend = {create,     load,       evaluate,
                                         move_atoms, read_atoms, .destroy = destroy};
