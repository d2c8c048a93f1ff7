/* The cuda back end. The atoms stay on the device. The host sees only messages, the counts of a
 * renewal, the statistics and the energies. */
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "namd-kernel/backend/memory_estimate.h"
#include "namd-kernel/cuda/renewal.h"
#include "namd-kernel/cuda/speculation.h"

#include <string.h>

enum { N_TOTALS = MD_GPU_COPIES * MD_GPU_TOTALS };

static const char *const PHASES[MD_GPU_N_CLOCKS] = {"nonbonded", "nonbonded_energies", "bonded",
                                                    "pme", "integrate"};

static void require_memory(const md_problem *problem)
{
    const md_system *system = problem->system;
    const int *size = system->pme.size;
    const md_load all = {.n_atoms = system->structure.n_atoms};
    tc_device_require(md_gpu_bytes(problem, &all, (double)size[0] * size[1] * size[2]) /
                          tc_rank_count(),
                      md_topology_bytes(system));
}

static void *create(const md_problem *problem)
{
    const md_system *system = problem->system;
    require_memory(problem);
    md_gpu_state *state = TC_NEW(md_gpu_state, 1);
    md_gpu_arrays *arrays = &state->arrays;
    state->problem = *problem;
    for (int s = 0; s < MD_GPU_N_STREAMS; s++)
        state->streams[s] = s == MD_GPU_MAIN ? tc_stream_create() : tc_stream_create_urgent();
    for (int c = 0; c < MD_GPU_N_CLOCKS; c++)
        state->clocks[c] = md_gpu_clock_make(PHASES[c]);
    state->handover = tc_event_create();
    arrays->stream = state->streams[MD_GPU_MAIN];
    for (int turn = 0; turn < 2; turn++)
        MD_GPU_ZERO(arrays, state->totals[turn], N_TOTALS);
    MD_GPU_ALLOCATE(arrays, state->results, 1);
    state->pinned = tc_pinned_allocate(1, sizeof *state->pinned);

    for (int atom = 0; atom < system->structure.n_template_atoms; atom++)
        state->largest_group = TC_MAX(state->largest_group, system->groups.size[atom]);
    md_gpu_lists_open(&state->lists, &state->problem, arrays);
    if (tc_rank_count() > 1)
        state->halo = md_halo_create(TC_DEVICE_MEMORY);
    if (system->pme.order)
        state->pme =
            md_pme_create(&state->problem, problem->all_double ? &md_gpu_pme_f64 : &md_gpu_pme_f32,
                          &state->lists, state->streams[MD_GPU_PME]);
    return state;
}

static void launch_updates(md_gpu_state *state)
{
    if (!state->updates.count)
        return;
    tc_stream *stream = state->streams[MD_GPU_MAIN];
    md_gpu_clock *clock = &state->clocks[MD_GPU_UPDATE_CLOCK];
    const bool is_timed = md_gpu_is_timed(state->n_updates++);
    if (is_timed)
        md_gpu_clock_start(clock, stream);
    md_gpu_update(&state->local, &state->updates, state->largest_group,
                  state->totals[state->turn] + MD_ENERGIES_SIZE, stream);
    if (is_timed)
        md_gpu_clock_stop(clock, stream);
    clock->n_calls++;
    state->updates.count = 0;
    state->updates.piston = NULL;
}

static void finish_all(md_gpu_state *state)
{
    launch_updates(state);
    tc_stream_wait(state->streams[MD_GPU_MAIN]);
    for (int c = 0; c < MD_GPU_N_CLOCKS; c++)
        md_gpu_clock_flush(&state->clocks[c]);
}

static md_load load(void *context, md_domain *domain)
{
    md_gpu_state *state = context;
    finish_all(state);
    md_gpu_discard_speculation(state);
    state->domain = domain;
    md_gpu_load(state);
    if (!state->warps_per_job)
        md_gpu_tune(state);
    return state->load;
}

static md_load renew(void *context)
{
    md_gpu_state *state = context;
    launch_updates(state);
    md_gpu_discard_speculation(state);
    return md_gpu_renew(state);
}

static void identify(void *context)
{
    md_gpu_state *state = context;
    const md_local_atoms *local = &state->local;
    md_domain *domain = state->domain;
    tc_stream *stream = state->streams[MD_GPU_MAIN];
    if (state->is_identified)
        return;
    md_domain_resize(domain, local->n_atoms);
    domain->n_groups = local->n_groups;
    tc_device_download(domain->home.id, local->id, local->n_atoms * sizeof(int), stream);
    tc_device_download(domain->image, state->migration.image,
                       local->n_atoms * sizeof *domain->image, stream);
    tc_device_download(domain->group_first, local->group_first, local->n_groups * sizeof(int),
                       stream);
    tc_stream_wait(stream);
    domain->group_first[local->n_groups] = local->n_atoms;
    state->is_identified = true;
}

static void follow_cell(void *context)
{
    md_gpu_state *state = context;
    md_gpu_set_cell(&state->lists.data, &state->problem.system->cell, state->streams[MD_GPU_MAIN]);
}

static void move_piston(void *context, const md_piston_step *step, md_piston_outcome *outcome)
{
    md_gpu_state *state = context;
    launch_updates(state);
    md_gpu_move_piston(&state->lists.data, step, state->totals[state->turn],
                       &state->results->piston, state->streams[MD_GPU_MAIN]);
    state->updates.piston = &state->results->piston;
    state->piston_destination = outcome;
}

static void compute_forces(void *context, const md_force_request *request)
{
    md_gpu_state *state = context;
    launch_updates(state);
    md_gpu_ensure_forces(state, request);
}

/* An update waits for the next, so that one kernel can end a step and begin another. */
static void queue_update(md_gpu_state *state, const md_update *update)
{
    state->updates.each[state->updates.count++] = *update;
    if (state->updates.count == TC_COUNT(state->updates.each))
        launch_updates(state);
}

static void update_atoms(void *context, const md_update *update)
{
    md_gpu_state *state = context;
    if (state->speculation.has_kick)
        state->speculation = (md_gpu_speculation){.kick_is_taken = true};
    else
        queue_update(state, update);
}

/* Join the totals of all queued work into `joined`, among the results, and send `bytes` from there
 * on to the host. That has a stream of its own, so waiting for it does not cover later work. */
static void send_totals(md_gpu_state *state, double *joined, void *pinned, size_t bytes)
{
    tc_stream *stream = state->streams[MD_GPU_STATS];
    launch_updates(state);
    tc_stream_follow(stream, state->streams[MD_GPU_MAIN], state->handover);
    md_gpu_join_totals(state->totals[state->turn], joined, stream);
    tc_device_download(pinned, joined, bytes, stream);
    state->turn ^= 1;
}

/* Returns the totals so far, once they are on the host. */
static const double *fetch_totals(md_gpu_state *state, md_next_work next)
{
    md_gpu_results *pinned = state->pinned;
    send_totals(state, state->results->totals, pinned,
                sizeof pinned->totals + (state->piston_destination ? sizeof pinned->piston : 0));
    if (next.forces && md_gpu_speculate(state, next.forces) && next.kick) {
        md_gpu_prepare_kick(state);
        queue_update(state, next.kick);
        send_totals(state, state->results->next_totals, pinned->next_totals,
                    sizeof pinned->next_totals);
    }
    tc_stream_wait(state->streams[MD_GPU_STATS]);
    if (state->piston_destination)
        *state->piston_destination = pinned->piston;
    state->piston_destination = NULL;
    return pinned->totals;
}

static void collect_stats(void *context, double stats[MD_N_STATS], md_next_work next)
{
    md_gpu_state *state = context;
    double *energies = state->energies_destination;
    state->energies_destination = NULL;
    const double *totals =
        state->speculation.kick_is_taken ? state->pinned->next_totals : fetch_totals(state, next);
    state->speculation.kick_is_taken = false;
    memcpy(stats, totals + MD_ENERGIES_SIZE, MD_N_STATS * sizeof(double));
    if (energies) {
        memcpy(energies, totals, MD_ENERGIES_SIZE * sizeof(double));
        if (energies[MD_COMPUTED_PAIR_COUNT] > 0)
            state->computed_pairs = energies[MD_COMPUTED_PAIR_COUNT];
    }
}

static void read_atoms(void *context, md_vector position[], md_vector velocity[], md_vector force[])
{
    md_gpu_state *state = context;
    const md_local_atoms *local = &state->local;
    md_vector *pme_force = force ? TC_NEW(md_vector, local->n_atoms) : NULL;
    md_vector *to[] = {position, velocity, force, pme_force};
    md_vector *from[] = {local->position,
                         state->speculation.has_kick ? state->unkicked : local->velocity,
                         local->force, local->pme_force};
    launch_updates(state);
    for (size_t i = 0; i < TC_COUNT(to); i++)
        if (to[i])
            tc_device_download(to[i], from[i], local->n_atoms * sizeof(md_vector),
                               state->streams[MD_GPU_MAIN]);
    finish_all(state);
    for (int atom = 0; force && atom < local->n_atoms; atom++)
        for (int k = 0; k < 3; k++)
            force[atom][k] += pme_force[atom][k];
    free(pme_force);
}

static void destroy(void *context)
{
    md_gpu_state *state = context;
    finish_all(state);
    md_gpu_drop_graphs(state);
    md_pme_destroy(state->pme);
    md_halo_destroy(&state->halo);
    tc_exchange_destroy(state->migrants);
    md_gpu_arrays_free(&state->arrays);
    tc_pinned_free(state->pinned);
    tc_event_destroy(state->handover);
    for (int c = 0; c < MD_GPU_N_CLOCKS; c++)
        md_gpu_clock_free(&state->clocks[c]);
    for (int s = 0; s < MD_GPU_N_STREAMS; s++)
        tc_stream_destroy(state->streams[s]);
    free(state);
}

const md_backend md_cuda_backend = {.is_asynchronous = true,
                                    .create = create,
                                    .load = load,
                                    .renew = renew,
                                    .identify = identify,
                                    .follow_cell = follow_cell,
                                    .move_piston = move_piston,
                                    .compute_forces = compute_forces,
                                    .update = update_atoms,
                                    .collect_stats = collect_stats,
                                    .read = read_atoms,
                                    .destroy = destroy};
