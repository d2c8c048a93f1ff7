/* The cuda back end. Between two loads the atoms stay on the device: the host sees only the halo's
 * and the mesh's messages, the tally and the sums. */
#include "common/memory.h"
#include "common/ranks.h"
#include "namd-kernel/bodies.h"
#include "namd-kernel/cuda/state.h"
#include "namd-kernel/pair_data.h"

#include <string.h>

enum { N_TOTALS = MD_GPU_COPIES * MD_GPU_TOTALS };

/* Roughly: the arrays by atom and slot, a list for water, and three copies of the mesh. */
static void require_memory(const md_problem *problem)
{
    const md_system *system = problem->system;
    const int *size = system->mesh.size, n_atoms = system->structure.n_atoms;
    const double per_atom = 400 + 0.02 * pow(problem->list_radius + 5, 3);
    const double mesh =
        3.0 * size[0] * size[1] * size[2] * (double)md_real_bytes(problem->all_double);
    tc_device_require((per_atom * n_atoms + mesh) / tc_rank_count(),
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
        tc_device_zero(MD_GPU_ROOM(arrays, state->totals[turn], N_TOTALS),
                       N_TOTALS * sizeof(double), arrays->stream);
    MD_GPU_ROOM(arrays, state->joined, MD_GPU_TOTALS);
    state->pinned = tc_pinned_allocate(MD_GPU_TOTALS, sizeof(double));

    state->terms.cell = system->cell;
    MD_GPU_COPY(arrays, state->terms.tables.springs, tables->n_springs, tables->springs);
    MD_GPU_COPY(arrays, state->terms.tables.torsions, tables->n_torsions, tables->torsions);
    MD_GPU_COPY(arrays, state->terms.tables.cmaps, tables->n_cmaps, tables->cmaps);
    md_gpu_lists_open(&state->lists, &state->problem, arrays);
    state->solver = problem->all_double ? &md_gpu_mesh_f64 : &md_gpu_mesh_f32;
    if (system->mesh.order)
        state->mesh = state->solver->create(system, state->streams[MD_GPU_MESH]);
    return state;
}

static void make_moves(md_gpu_state *state)
{
    if (!state->moves.count)
        return;
    tc_stream *stream = state->streams[MD_GPU_MAIN];
    md_gpu_clock_start(&state->clocks[MD_GPU_TALLY], "integrate", NULL, stream);
    md_gpu_move(&state->bodies, &state->moves, state->totals[state->turn] + MD_N_SUMS, stream);
    md_gpu_clock_stop(&state->clocks[MD_GPU_TALLY], stream);
    state->moves.count = 0;
}

static void finish_all(md_gpu_state *state)
{
    make_moves(state);
    tc_stream_wait(state->streams[MD_GPU_MAIN]);
    for (int s = 0; s < MD_GPU_N_STREAMS; s++)
        md_gpu_clock_settle(&state->clocks[s]);
}

static void unload(md_gpu_state *state)
{
    finish_all(state);
    tc_exchange_destroy(state->positions_out);
    tc_exchange_destroy(state->forces_back);
    state->positions_out = state->forces_back = NULL;
    md_layout_free(&state->layout);
}

static void upload_bodies(md_gpu_state *state, const md_domain *domain)
{
    const md_layout *layout = &state->layout;
    md_bodies host = md_bodies_make(state->problem.system, domain, layout->n_local);
    md_bodies *b = &state->bodies;
    md_gpu_arrays *arrays = &state->arrays;
    const int count = b->n_atoms = host.n_atoms;
    b->n_groups = host.n_groups;
    memcpy(host.position + count, layout->halo.imports.position,
           layout->halo.imports.count * sizeof(md_vector));
    MD_GPU_COPY(arrays, b->group_first, host.n_groups + 1, host.group_first);
    MD_GPU_COPY(arrays, b->id, count, host.id);
    MD_GPU_COPY(arrays, b->mass, count, host.mass);
    MD_GPU_COPY(arrays, b->length, count, host.length);
    MD_GPU_COPY(arrays, b->charge, count, host.charge);
    MD_GPU_COPY(arrays, b->velocity, count, host.velocity);
    MD_GPU_COPY(arrays, b->position, layout->n_local, host.position);
    MD_GPU_ROOM(arrays, b->listed_at, count);
    MD_GPU_ROOM(arrays, b->force, layout->n_local);
    tc_device_zero(MD_GPU_ROOM(arrays, b->mesh_force, count), count * sizeof(md_vector),
                   arrays->stream);
    md_bodies_free(&host);
}

static void relist(void *context)
{
    md_gpu_state *state = context;
    const md_bodies *bodies = &state->bodies;
    make_moves(state);
    tc_device_copy(bodies->listed_at, bodies->position, bodies->n_atoms * sizeof(md_vector),
                   state->streams[MD_GPU_MAIN]);
    md_gpu_lists_renew(&state->lists, bodies->position);
}

static double load(void *context, const md_domain *domain)
{
    md_gpu_state *state = context;
    const md_problem *problem = &state->problem;
    md_gpu_arrays *arrays = &state->arrays;
    unload(state);
    state->layout = md_layout_make(problem->system, domain, problem->list_radius * MD_LIST_SLACK);
    const md_halo *halo = &state->layout.halo;
    upload_bodies(state, domain);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        md_tuples *terms = &state->terms.terms[kind];
        *terms = state->layout.terms[kind];
        MD_GPU_COPY(arrays, terms->items, terms->count * (terms->arity + 1), terms->items);
    }
    MD_GPU_COPY(arrays, state->export_atom, halo->n_exports, halo->export_atom);
    MD_GPU_COPY(arrays, state->export_shift, halo->n_exports, halo->export_shift);
    if (halo->n_channels) {
        state->positions_out = md_halo_position_exchange(halo, TC_DEVICE_MEMORY);
        state->forces_back = md_halo_force_exchange(halo, TC_DEVICE_MEMORY);
    }
    if (state->mesh)
        state->solver->load(state->mesh, &domain->home, md_free_path(problem));
    md_gpu_lists_load(&state->lists, domain, halo);
    relist(state);
    if (!state->warps_per_job)
        md_gpu_tune(state);
    return state->lists.census->n_pairs + md_layout_work(&state->layout);
}

static void evaluate(void *context, const md_request *request, double sums[MD_N_SUMS])
{
    md_gpu_state *state = context;
    make_moves(state);
    md_gpu_evaluate(state, request);
    if (request->with_sums)
        state->open_sums = sums;
}

static void move_atoms(void *context, const md_move *move, double tally[MD_N_TALLIES])
{
    md_gpu_state *state = context;
    state->moves.each[state->moves.count++] = *move;
    if (tally || state->moves.count == TC_COUNT(state->moves.each))
        make_moves(state);
    if (!tally)
        return;
    tc_stream_follow(state->streams[MD_GPU_TALLY], state->streams[MD_GPU_MAIN], state->handover);
    md_gpu_join_totals(state->totals[state->turn], state->joined, state->streams[MD_GPU_TALLY]);
    tc_device_download(state->pinned, state->joined, (MD_N_SUMS + MD_N_TALLIES) * sizeof(double),
                       state->streams[MD_GPU_TALLY]);
    state->turn ^= 1;
    state->due_tally = tally;
    state->due_sums = state->open_sums;
    state->open_sums = NULL;
}

static void await_tally(void *context)
{
    md_gpu_state *state = context;
    tc_stream_wait(state->streams[MD_GPU_TALLY]);
    memcpy(state->due_tally, state->pinned + MD_N_SUMS, MD_N_TALLIES * sizeof(double));
    if (state->due_sums) {
        memcpy(state->due_sums, state->pinned, MD_N_SUMS * sizeof(double));
        state->computed_pairs = state->pinned[MD_SUM_COMPUTED_PAIRS];
    }
}

static void read_atoms(void *context, md_vector position[], md_vector velocity[], md_vector force[])
{
    md_gpu_state *state = context;
    const md_bodies *bodies = &state->bodies;
    md_vector *mesh_force = force ? TC_NEW(md_vector, bodies->n_atoms) : NULL;
    md_vector *to[] = {position, velocity, force, mesh_force};
    md_vector *from[] = {bodies->position, bodies->velocity, bodies->force, bodies->mesh_force};
    make_moves(state);
    for (size_t i = 0; i < TC_COUNT(to); i++)
        if (to[i])
            tc_device_download(to[i], from[i], bodies->n_atoms * sizeof(md_vector),
                               state->streams[MD_GPU_MAIN]);
    finish_all(state);
    for (int atom = 0; force && atom < bodies->n_atoms; atom++)
        for (int k = 0; k < 3; k++)
            force[atom][k] += mesh_force[atom][k];
    free(mesh_force);
}

static void destroy(void *context)
{
    md_gpu_state *state = context;
    unload(state);
    if (state->mesh)
        state->solver->destroy(state->mesh);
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

const md_backend md_cuda_backend = {create,     load,    evaluate, move_atoms,
                                    read_atoms, destroy, relist,   await_tally};
