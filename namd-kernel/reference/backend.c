/* The reference path as a back end. It keeps no lists. */
#include "common/base/memory.h"
#include "common/base/timers.h"
#include "namd-kernel/backend/work.h"
#include "namd-kernel/reference/reference.h"

#include <string.h>

/* The velocities are the domain's, and its positions are those of the last load. */
typedef struct {
    const md_system *system;
    const md_domain *domain;
    md_atoms home;
    md_reference_force *forces;
    double stats[MD_N_STATS];
} reference_state;

static void *create(const md_problem *problem)
{
    reference_state *state = TC_NEW(reference_state, 1);
    state->system = problem->system;
    return state;
}

static md_load load(void *context, md_domain *domain)
{
    reference_state *state = context;
    free(state->home.position);
    free(state->forces);
    state->domain = domain;
    state->home = domain->home;
    state->home.position = tc_copy_of(domain->home.position, domain->home.count, sizeof(md_vector));
    state->forces = TC_NEW(md_reference_force, domain->home.count);
    return (md_load){domain->home.count, .n_atoms = domain->home.count};
}

static void compute_forces(void *context, const md_force_request *request)
{
    const reference_state *state = context;
    const md_atoms *home = &state->home;
    double all[MD_REFERENCE_ENERGIES_SIZE] = {0};
    tc_step_begin();
    memset(state->forces, 0, home->count * sizeof(md_reference_force));
    tc_timer_start(md_pair_phase(request));
    md_reference_pairs(state->system, home, home, 0, state->forces, all);
    md_reference_weigh_pairs(state->forces, home->count, request->pair_weight);
    request->timing->seconds += tc_timer_stop(md_pair_phase(request));
    tc_timer_start("bonded");
    md_reference_bonded(state->system, home, home, state->forces, all);
    tc_timer_stop("bonded");
    tc_timer_start("pme");
    if (request->with_pme)
        md_reference_pme(state->system, home, home, state->forces, all);
    tc_timer_stop("pme");
    if (request->with_virial)
        memcpy(request->energies, all, MD_ENERGIES_SIZE * sizeof(double));
    md_count_evaluation(request, home->count);
}

static void find_maxima(reference_state *state, const md_update *update)
{
    double *stats = state->stats;
    for (int i = 0; i < state->home.count; i++) {
        const double *now = state->home.position[i], *then = state->domain->home.position[i];
        const md_vector away = {now[0] - then[0], now[1] - then[1], now[2] - then[2]};
        const double speed2 = md_dot(state->domain->velocity[i], state->domain->velocity[i]);
        stats[MD_STAT_DISPLACEMENT2] = fmax(stats[MD_STAT_DISPLACEMENT2], md_dot(away, away));
        stats[MD_STAT_STEP2] = fmax(stats[MD_STAT_STEP2], update->drift * update->drift * speed2);
        if (!(speed2 < update->speed_limit * update->speed_limit))
            stats[MD_STAT_FAULT] = 1;
    }
}

static void update_atoms(void *context, const md_update *update)
{
    reference_state *state = context;
    const md_domain *domain = state->domain;
    tc_timer_start("integrate");
    for (int g = 0; g < domain->n_groups; g++) {
        const int first = domain->group_first[g];
        const md_reference_group group = {domain->group_first[g + 1] - first,
                                          &state->home.id[first],
                                          &state->home.position[first],
                                          &domain->velocity[first],
                                          &state->forces[first],
                                          &domain->image[first]};
        md_reference_update(state->system, update, &group, state->stats);
    }
    find_maxima(state, update);
    tc_timer_stop("integrate");
}

static void collect_stats(void *context, double stats[MD_N_STATS], md_next_work next)
{
    (void)next;
    reference_state *state = context;
    memcpy(stats, state->stats, sizeof state->stats);
    memset(state->stats, 0, sizeof state->stats);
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
            force[i][k] = state->forces[i].force[k] + state->forces[i].pme_force[k];
}

static void destroy(void *context)
{
    reference_state *state = context;
    free(state->home.position);
    free(state->forces);
    free(state);
}

const md_backend md_reference_backend = {.create = create,
                                         .load = load,
                                         .compute_forces = compute_forces,
                                         .update = update_atoms,
                                         .collect_stats = collect_stats,
                                         .read = read_atoms,
                                         .destroy = destroy};
