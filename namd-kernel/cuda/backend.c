/* The cuda back end. Between two loads the atoms stay on the device: the host sees only the halo's
 * and the mesh's messages, the tally and the sums. */
#include "common/memory.h"
#include "common/timers.h"
#include "namd-kernel/bodies.h"
#include "namd-kernel/cuda/pairs.h"
#include "namd-kernel/mesh_solver.h"
#include "namd-kernel/pair_data.h"

#include <string.h>

typedef struct {
    md_problem problem;
    tc_stream *stream;
    const md_mesh_solver *solver;
    void *mesh;           /* NULL without PME */
    double *sums, *tally; /* on the device */
    double *pinned;
    double computed_pairs;

    md_bodies bodies;
    md_gpu_pairs pairs;
    md_gpu_terms terms;
    tc_exchange *positions_out, *forces_back; /* NULL without a halo */
    int *export_atom;                         /* these two are on the device */
    md_vector *export_shift;
} cuda_state;

#define CLONE(state, array, count)                                                                 \
    tc_device_clone(array, (count) * sizeof *(array), (state)->stream)

static void *create(const md_problem *problem)
{
    const md_system *system = problem->system;
    const md_bonded_tables *tables = &system->bonded.tables;
    cuda_state *state = TC_NEW(cuda_state, 1);
    state->problem = *problem;
    state->stream = tc_stream_create();
    state->sums = TC_DEVICE_NEW(double, MD_N_SUMS);
    state->tally = TC_DEVICE_NEW(double, MD_N_TALLIES);
    state->pinned = tc_pinned_allocate(MD_N_SUMS + MD_N_TALLIES, sizeof(double));
    tc_device_zero(state->tally, MD_N_TALLIES * sizeof(double), state->stream);
    state->terms.cell = system->cell;
    state->terms.tables.springs = CLONE(state, tables->springs, tables->n_springs);
    state->terms.tables.torsions = CLONE(state, tables->torsions, tables->n_torsions);
    state->terms.tables.cmaps = CLONE(state, tables->cmaps, tables->n_cmaps);
    state->solver = problem->all_double ? &md_gpu_mesh_f64 : &md_gpu_mesh_f32;
    if (system->mesh.order)
        state->mesh = state->solver->create(system, state->stream);
    return state;
}

static void unload(cuda_state *state)
{
    const md_bodies *b = &state->bodies;
    tc_stream_wait(state->stream);
    tc_exchange_destroy(state->positions_out);
    tc_exchange_destroy(state->forces_back);
    state->positions_out = state->forces_back = NULL;
    void *arrays[] = {b->group_first,
                      b->id,
                      b->mass,
                      b->length,
                      b->charge,
                      b->velocity,
                      b->listed_at,
                      b->mesh_force,
                      b->position,
                      b->force,
                      state->export_atom,
                      state->export_shift};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        tc_device_free(arrays[i]);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        tc_device_free(state->terms.terms[kind].items);
    md_gpu_pairs_free(&state->pairs);
}

static void upload_bodies(cuda_state *state, const md_domain *domain, int n_local)
{
    md_bodies host = md_bodies_make(state->problem.system, domain, n_local);
    const int count = host.n_atoms;
    state->bodies = (md_bodies){.n_atoms = count,
                                .n_groups = host.n_groups,
                                .group_first = CLONE(state, host.group_first, host.n_groups + 1),
                                .id = CLONE(state, host.id, count),
                                .mass = CLONE(state, host.mass, count),
                                .length = CLONE(state, host.length, count),
                                .charge = CLONE(state, host.charge, count),
                                .velocity = CLONE(state, host.velocity, count),
                                .listed_at = CLONE(state, host.listed_at, count),
                                .mesh_force = CLONE(state, host.mesh_force, count),
                                .position = CLONE(state, host.position, n_local),
                                .force = TC_DEVICE_NEW(md_vector, n_local)};
    md_bodies_free(&host);
}

static double load(void *context, const md_domain *domain)
{
    cuda_state *state = context;
    unload(state);
    state->pairs = md_gpu_pairs_make(&state->problem, domain, state->stream);
    const md_layout *layout = &state->pairs.layout;
    const md_halo *halo = &layout->halo;
    upload_bodies(state, domain, layout->n_local);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        md_tuples *terms = &state->terms.terms[kind];
        *terms = layout->terms[kind];
        terms->items = CLONE(state, terms->items, terms->count * (terms->arity + 1));
    }
    state->export_atom = CLONE(state, halo->export_atom, halo->n_exports);
    state->export_shift = CLONE(state, halo->export_shift, halo->n_exports);
    if (halo->n_channels) {
        state->positions_out = md_halo_position_exchange(halo, TC_DEVICE_MEMORY);
        state->forces_back = md_halo_force_exchange(halo, TC_DEVICE_MEMORY);
    }
    if (state->mesh)
        state->solver->load(state->mesh, &domain->home, md_free_path(&state->problem));
    return state->pairs.listed_pairs + md_layout_work(layout);
}

static void download(const cuda_state *state, double to[], const double *from, int count)
{
    tc_device_download(state->pinned, from, count * sizeof(double), state->stream);
    tc_stream_wait(state->stream);
    memcpy(to, state->pinned, count * sizeof(double));
}

static double stop_phase(const cuda_state *state, const char *phase)
{
    tc_stream_wait(state->stream);
    return tc_timer_stop(phase);
}

static void run_pairs_until_imports(cuda_state *state, const md_request *request, double *sums)
{
    const md_bodies *bodies = &state->bodies;
    const md_halo *halo = &state->pairs.layout.halo;
    md_gpu_pack(tc_exchange_send_buffer(state->positions_out, 0), bodies->position,
                state->export_atom, state->export_shift, halo->n_exports, state->stream);
    tc_exchange_begin(state->positions_out, state->stream);
    md_gpu_pairs_run(&state->pairs, MD_PASS_EARLY, request, bodies, sums);
    tc_exchange_end(state->positions_out, state->stream);
    tc_device_copy(bodies->position + bodies->n_atoms,
                   tc_exchange_receive_buffer(state->positions_out, 0),
                   halo->imports.count * sizeof(md_vector), state->stream);
    md_gpu_pairs_run(&state->pairs, MD_PASS_IMPORTED, request, bodies, sums);
}

static void run_pairs_while_forces_return(cuda_state *state, const md_request *request,
                                          double *sums)
{
    const md_bodies *bodies = &state->bodies;
    const md_halo *halo = &state->pairs.layout.halo;
    tc_device_copy(tc_exchange_send_buffer(state->forces_back, 0), bodies->force + bodies->n_atoms,
                   halo->imports.count * sizeof(md_vector), state->stream);
    tc_exchange_begin(state->forces_back, state->stream);
    md_gpu_pairs_run(&state->pairs, MD_PASS_LATE, request, bodies, sums);
    tc_exchange_end(state->forces_back, state->stream);
    md_gpu_add_returned(bodies->force, tc_exchange_receive_buffer(state->forces_back, 0),
                        state->export_atom, halo->n_exports, state->stream);
}

static void run_bonded(const cuda_state *state, double *sums)
{
    tc_timer_start("bonded");
    md_gpu_bonded(&state->terms, &state->bodies, sums, state->stream);
    stop_phase(state, "bonded");
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        tc_timer_count("bonded", (double)state->terms.terms[kind].count * md_term_flops(kind), 0);
}

static double evaluate(void *context, const md_request *request, double sums[MD_N_SUMS])
{
    cuda_state *state = context;
    const char *phase = md_pair_phase(request);
    double *device_sums = request->with_sums ? state->sums : NULL;
    tc_timer_start(phase);
    tc_device_zero(state->bodies.force, state->pairs.layout.n_local * sizeof(md_vector),
                   state->stream);
    if (device_sums)
        tc_device_zero(device_sums, MD_N_SUMS * sizeof(double), state->stream);
    if (state->positions_out)
        run_pairs_until_imports(state, request, device_sums);
    else
        md_gpu_pairs_run(&state->pairs, MD_PASS_EARLY, request, &state->bodies, device_sums);
    double seconds = stop_phase(state, phase);

    run_bonded(state, device_sums);
    if (state->forces_back) {
        tc_timer_start(phase);
        run_pairs_while_forces_return(state, request, device_sums);
        seconds += stop_phase(state, phase);
    }

    tc_timer_start("pme");
    if (request->with_mesh)
        state->solver->evaluate(state->mesh, &state->bodies, device_sums);
    stop_phase(state, "pme");

    if (state->pairs.prunes)
        download(state, &state->computed_pairs, state->pairs.n_pruned_pairs, 1);
    if (device_sums)
        download(state, sums, device_sums, MD_N_SUMS);
    sums[MD_SUM_COMPUTED_PAIRS] = state->computed_pairs;
    tc_timer_count(phase,
                   state->computed_pairs * md_pair_flops(&state->problem.system->model, false,
                                                         false, request->with_sums),
                   state->pairs.bytes);
    return seconds;
}

static void move_atoms(void *context, const md_move *move, double tally[MD_N_TALLIES])
{
    const cuda_state *state = context;
    md_gpu_move(&state->bodies, move, state->tally, state->stream);
    if (tally) {
        download(state, tally, state->tally, MD_N_TALLIES);
        tc_device_zero(state->tally, MD_N_TALLIES * sizeof(double), state->stream);
    }
}

static void read_atoms(void *context, md_vector position[], md_vector velocity[], md_vector force[])
{
    const cuda_state *state = context;
    const md_bodies *bodies = &state->bodies;
    md_vector *mesh_force = force ? TC_NEW(md_vector, bodies->n_atoms) : NULL;
    md_vector *to[] = {position, velocity, force, mesh_force};
    md_vector *from[] = {bodies->position, bodies->velocity, bodies->force, bodies->mesh_force};
    for (size_t i = 0; i < TC_COUNT(to); i++)
        if (to[i])
            tc_device_download(to[i], from[i], bodies->n_atoms * sizeof(md_vector), state->stream);
    tc_stream_wait(state->stream);
    for (int atom = 0; force && atom < bodies->n_atoms; atom++)
        for (int k = 0; k < 3; k++)
            force[atom][k] += mesh_force[atom][k];
    free(mesh_force);
}

static void destroy(void *context)
{
    cuda_state *state = context;
    const md_bonded_tables *tables = &state->terms.tables;
    unload(state);
    if (state->mesh)
        state->solver->destroy(state->mesh);
    void *arrays[] = {state->sums, state->tally, tables->springs, tables->torsions, tables->cmaps};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        tc_device_free(arrays[i]);
    tc_pinned_free(state->pinned);
    tc_stream_destroy(state->stream);
    free(state);
}

const md_backend md_cuda_backend = {create, load, evaluate, move_atoms, read_atoms, destroy};
