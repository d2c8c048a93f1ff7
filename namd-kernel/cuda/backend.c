/* The cuda back end. Between two loads the atoms stay on the device. The host sees only the
 * messages of the halo and of PME, the statistics and the energies. */
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "namd-kernel/cuda/speculation.h"
#include "namd-kernel/integrator/local_atoms.h"
#include "namd-kernel/system/nonbonded_tables.h"

#include <string.h>

enum { N_TOTALS = MD_GPU_COPIES * MD_GPU_TOTALS };

/* After the GPU has rebuilt the list so many times by itself, the host sorts the atoms again. */
enum { MAX_RELISTS = 500 };

/* Roughly: the arrays by atom and slot, a list for water, and three copies of the grid. */
static void require_memory(const md_problem *problem)
{
    const md_system *system = problem->system;
    const int *size = system->pme.size, n_atoms = system->structure.n_atoms;
    const double per_atom = 400 + 0.02 * pow(problem->list_radius + 5, 3);
    const double pme =
        3.0 * size[0] * size[1] * size[2] * (double)md_real_bytes(problem->all_double);
    tc_device_require((per_atom * n_atoms + pme) / tc_rank_count(),
                      24.0 * n_atoms + 8 * (double)system->exclusions.first[n_atoms]);
}

static void *create(const md_problem *problem)
{
    const md_system *system = problem->system;
    const md_bonded_tables *tables = &system->bonded.tables;
    require_memory(problem);
    md_gpu_state *state = TC_NEW(md_gpu_state, 1);
    md_gpu_arrays *arrays = &state->arrays;
    state->problem = *problem;
    for (int s = 0; s < MD_GPU_N_STREAMS; s++) {
        state->streams[s] = s == MD_GPU_MAIN ? tc_stream_create() : tc_stream_create_urgent();
        state->clocks[s] = md_gpu_clock_make();
    }
    state->handover = tc_event_create();
    arrays->stream = state->streams[MD_GPU_MAIN];
    for (int turn = 0; turn < 2; turn++)
        tc_device_zero(MD_GPU_ALLOCATE(arrays, state->totals[turn], N_TOTALS),
                       N_TOTALS * sizeof(double), arrays->stream);
    MD_GPU_ALLOCATE(arrays, state->joined, MD_GPU_TOTALS);
    state->pinned = tc_pinned_allocate(MD_GPU_TOTALS, sizeof(double));

    state->terms.cell = system->cell;
    MD_GPU_COPY(arrays, state->terms.tables.harmonics, tables->n_harmonics, tables->harmonics);
    MD_GPU_COPY(arrays, state->terms.tables.torsions, tables->n_torsions, tables->torsions);
    MD_GPU_COPY(arrays, state->terms.tables.cmaps, tables->n_cmaps, tables->cmaps);
    md_gpu_lists_open(&state->lists, &state->problem, arrays);
    state->solver = problem->all_double ? &md_gpu_pme_f64 : &md_gpu_pme_f32;
    if (system->pme.order)
        state->pme = state->solver->create(system, state->streams[MD_GPU_PME]);
    return state;
}

static void launch_updates(md_gpu_state *state)
{
    if (!state->updates.count)
        return;
    tc_stream *stream = state->streams[MD_GPU_MAIN];
    md_gpu_clock_start(&state->clocks[MD_GPU_STATS], "integrate", NULL, stream);
    md_gpu_update(&state->local, &state->updates, state->totals[state->turn] + MD_ENERGIES_SIZE,
                  stream);
    md_gpu_clock_stop(&state->clocks[MD_GPU_STATS], stream);
    state->updates.count = 0;
}

static void finish_all(md_gpu_state *state)
{
    launch_updates(state);
    tc_stream_wait(state->streams[MD_GPU_MAIN]);
    for (int s = 0; s < MD_GPU_N_STREAMS; s++)
        md_gpu_clock_flush(&state->clocks[s]);
}

static void unload(md_gpu_state *state)
{
    finish_all(state);
    tc_exchange_destroy(state->positions_out);
    tc_exchange_destroy(state->forces_back);
    state->positions_out = state->forces_back = NULL;
    md_local_topology_free(&state->topology);
}

static void upload_local_atoms(md_gpu_state *state, const md_domain *domain)
{
    const md_local_topology *topology = &state->topology;
    md_local_atoms host = md_local_atoms_make(state->problem.system, domain, topology->n_local);
    md_local_atoms *b = &state->local;
    md_gpu_arrays *arrays = &state->arrays;
    const int count = b->n_atoms = host.n_atoms;
    b->n_groups = host.n_groups;
    memcpy(host.position + count, topology->halo.imports.position,
           topology->halo.imports.count * sizeof(md_vector));
    MD_GPU_COPY(arrays, b->group_first, host.n_groups + 1, host.group_first);
    MD_GPU_COPY(arrays, b->id, count, host.id);
    MD_GPU_COPY(arrays, b->mass, count, host.mass);
    MD_GPU_COPY(arrays, b->length, count, host.length);
    MD_GPU_COPY(arrays, b->charge, count, host.charge);
    MD_GPU_COPY(arrays, b->velocity, count, host.velocity);
    MD_GPU_COPY(arrays, b->position, topology->n_local, host.position);
    MD_GPU_ALLOCATE(arrays, b->listed_at, count);
    MD_GPU_ALLOCATE(arrays, b->force, topology->n_local);
    tc_device_zero(MD_GPU_ALLOCATE(arrays, b->pme_force, count), count * sizeof(md_vector),
                   arrays->stream);
    md_local_atoms_free(&host);
}

static void relist(md_gpu_state *state)
{
    const md_local_atoms *local = &state->local;
    launch_updates(state);
    tc_device_copy(local->listed_at, local->position, local->n_atoms * sizeof(md_vector),
                   state->streams[MD_GPU_MAIN]);
    md_gpu_lists_build(&state->lists, local->position);
    md_gpu_discard_speculation(state);
}

/* With more ranks, atoms must migrate and the halo be planned anew, which the host does. */
static bool try_relist(void *context)
{
    md_gpu_state *state = context;
    if (tc_rank_count() > 1 || state->n_relists == MAX_RELISTS)
        return false;
    state->n_relists++;
    relist(state);
    return true;
}

static double load(void *context, const md_domain *domain)
{
    md_gpu_state *state = context;
    const md_problem *problem = &state->problem;
    md_gpu_arrays *arrays = &state->arrays;
    unload(state);
    state->topology =
        md_local_topology_make(problem->system, domain, problem->list_radius * MD_LIST_SLACK);
    const md_halo *halo = &state->topology.halo;
    upload_local_atoms(state, domain);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        md_tuples *terms = &state->terms.terms[kind];
        *terms = state->topology.terms[kind];
        MD_GPU_COPY(arrays, terms->items, terms->count * (terms->arity + 1), terms->items);
    }
    MD_GPU_COPY(arrays, state->export_atom, halo->n_exports, halo->export_atom);
    MD_GPU_COPY(arrays, state->export_shift, halo->n_exports, halo->export_shift);
    if (halo->n_channels) {
        state->positions_out = md_halo_position_exchange(halo, TC_DEVICE_MEMORY);
        state->forces_back = md_halo_force_exchange(halo, TC_DEVICE_MEMORY);
    }
    if (state->pme)
        state->solver->load(state->pme, &domain->home, md_half_skin(problem));
    md_gpu_lists_load(&state->lists, domain, halo);
    relist(state);
    state->n_relists = 0;
    if (!state->warps_per_job)
        md_gpu_tune(state);
    return state->lists.sizes->n_pairs + md_local_topology_work(&state->topology);
}

static void compute_forces(void *context, const md_force_request *request)
{
    md_gpu_state *state = context;
    launch_updates(state);
    md_gpu_ensure_forces(state, request);
}

/* An update waits for the next, so that one kernel can end a step and begin another. */
static void update_atoms(void *context, const md_update *update)
{
    md_gpu_state *state = context;
    state->updates.each[state->updates.count++] = *update;
    if (state->updates.count == TC_COUNT(state->updates.each))
        launch_updates(state);
}

/* The totals are downloaded on a stream of their own, so the wait does not cover `next`. */
static void collect_stats(void *context, double stats[MD_N_STATS], const md_force_request *next)
{
    md_gpu_state *state = context;
    tc_stream *stream = state->streams[MD_GPU_STATS];
    launch_updates(state);
    tc_stream_follow(stream, state->streams[MD_GPU_MAIN], state->handover);
    md_gpu_join_totals(state->totals[state->turn], state->joined, stream);
    tc_device_download(state->pinned, state->joined,
                       (MD_ENERGIES_SIZE + MD_N_STATS) * sizeof(double), stream);
    state->turn ^= 1;
    double *energies = state->energies_destination;
    state->energies_destination = NULL;

    if (next)
        md_gpu_speculate(state, next);

    tc_stream_wait(stream);
    memcpy(stats, state->pinned + MD_ENERGIES_SIZE, MD_N_STATS * sizeof(double));
    if (energies) {
        memcpy(energies, state->pinned, MD_ENERGIES_SIZE * sizeof(double));
        state->computed_pairs = state->pinned[MD_COMPUTED_PAIR_COUNT];
    }
}

static void read_atoms(void *context, md_vector position[], md_vector velocity[], md_vector force[])
{
    md_gpu_state *state = context;
    const md_local_atoms *local = &state->local;
    md_vector *pme_force = force ? TC_NEW(md_vector, local->n_atoms) : NULL;
    md_vector *to[] = {position, velocity, force, pme_force};
    md_vector *from[] = {local->position, local->velocity, local->force, local->pme_force};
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
    unload(state);
    if (state->pme)
        state->solver->destroy(state->pme);
    md_gpu_lists_close(&state->lists);
    md_gpu_arrays_free(&state->arrays);
    tc_pinned_free(state->pinned);
    tc_event_destroy(state->handover);
    for (int s = 0; s < MD_GPU_N_STREAMS; s++) {
        md_gpu_clock_free(&state->clocks[s]);
        tc_stream_destroy(state->streams[s]);
    }
    free(state);
}

const md_backend md_cuda_backend = {.is_asynchronous = true,
                                    .create = create,
                                    .load = load,
                                    .try_relist = try_relist,
                                    .compute_forces = compute_forces,
                                    .update = update_atoms,
                                    .collect_stats = collect_stats,
                                    .read = read_atoms,
                                    .destroy = destroy};
