/* The cpu back end: the order of an evaluation, and the halo's packing. */
#include "common/memory.h"
#include "common/pool.h"
#include "common/timers.h"
#include "namd-kernel/bodies.h"
#include "namd-kernel/cpu/bonded.h"
#include "namd-kernel/cpu/pairs.h"
#include "namd-kernel/mesh_solver.h"
#include "namd-kernel/room.h"

#include <string.h>

typedef struct {
    md_problem problem;
    const md_mesh_solver *solver;
    void *mesh; /* NULL without PME */
    double tally[MD_N_TALLIES];

    md_bodies bodies;
    md_cpu_pairs *pairs;
    md_cpu_bonded *bonded;
    const md_halo *halo;
    tc_exchange *positions_out, *forces_back; /* NULL without a halo */
} cpu_state;

static void *create(const md_problem *problem)
{
    cpu_state *state = TC_NEW(cpu_state, 1);
    state->problem = *problem;
    state->solver = problem->all_double ? &md_cpu_mesh_f64 : &md_cpu_mesh_f32;
    if (problem->system->mesh.order)
        state->mesh = state->solver->create(problem->system, NULL);
    return state;
}

static void unload(cpu_state *state)
{
    if (!state->pairs)
        return;
    tc_exchange_destroy(state->positions_out);
    tc_exchange_destroy(state->forces_back);
    state->positions_out = state->forces_back = NULL;
    md_cpu_bonded_free(state->bonded);
    md_cpu_pairs_free(state->pairs);
    md_bodies_free(&state->bodies);
}

static double load(void *context, const md_domain *domain)
{
    cpu_state *state = context;
    const md_system *system = state->problem.system;
    if (!state->pairs) /* an entry of the list serves at most a cluster of pairs */
        md_require_room_for_lists(&state->problem, domain,
                                  (double)sizeof(uint16_t) / MD_CPU_CLUSTER);
    unload(state);
    state->pairs = md_cpu_pairs_make(&state->problem, domain);
    const md_layout *layout = &state->pairs->atoms.layout;
    state->bonded = md_cpu_bonded_make(system, layout);
    state->bodies = md_bodies_make(system, domain, layout->n_local);
    state->halo = &layout->halo;
    if (state->halo->n_channels) {
        state->positions_out = md_halo_position_exchange(state->halo, TC_HOST_MEMORY);
        state->forces_back = md_halo_force_exchange(state->halo, TC_HOST_MEMORY);
    }
    if (state->mesh)
        state->solver->load(state->mesh, &domain->home, md_free_path(&state->problem));
    return state->pairs->listed_pairs + md_layout_work(layout);
}

static void pack_positions(void *context, tc_range exports, int thread)
{
    (void)thread;
    const cpu_state *state = context;
    md_vector *message = tc_exchange_send_buffer(state->positions_out, 0);
    for (size_t e = exports.begin; e < exports.end; e++)
        for (int k = 0; k < 3; k++)
            message[e][k] = state->bodies.position[state->halo->export_atom[e]][k] +
                            state->halo->export_shift[e][k];
}

/* On one thread, since an atom may have been lent more than once. */
static void add_returned_forces(const cpu_state *state)
{
    md_vector *message = tc_exchange_receive_buffer(state->forces_back, 0);
    for (int e = 0; e < state->halo->n_exports; e++)
        for (int k = 0; k < 3; k++)
            state->bodies.force[state->halo->export_atom[e]][k] += message[e][k];
}

static void run_pairs_until_imports(cpu_state *state, bool with_sums)
{
    const md_bodies *bodies = &state->bodies;
    tc_pool_for(state->halo->n_exports, pack_positions, state);
    tc_exchange_begin(state->positions_out, NULL);
    md_cpu_pairs_run(state->pairs, MD_PASS_EARLY, bodies, with_sums, state->positions_out);
    tc_exchange_end(state->positions_out, NULL);
    memcpy(bodies->position + bodies->n_atoms, tc_exchange_receive_buffer(state->positions_out, 0),
           state->halo->imports.count * sizeof(md_vector));
    md_cpu_pairs_run(state->pairs, MD_PASS_IMPORTED, bodies, with_sums, NULL);
}

static void run_pairs_while_forces_return(cpu_state *state, bool with_sums)
{
    const md_bodies *bodies = &state->bodies;
    memcpy(tc_exchange_send_buffer(state->forces_back, 0), bodies->force + bodies->n_atoms,
           state->halo->imports.count * sizeof(md_vector));
    tc_exchange_begin(state->forces_back, NULL);
    md_cpu_pairs_run(state->pairs, MD_PASS_LATE, bodies, with_sums, state->forces_back);
    tc_exchange_end(state->forces_back, NULL);
    add_returned_forces(state);
}

static void evaluate(void *context, const md_request *request, double sums[MD_N_SUMS])
{
    cpu_state *state = context;
    const char *phase = md_pair_phase(request);
    memset(sums, 0, MD_N_SUMS * sizeof(double));
    tc_timer_start(phase);
    if (state->positions_out)
        run_pairs_until_imports(state, request->with_sums);
    else
        md_cpu_pairs_run(state->pairs, MD_PASS_EARLY, &state->bodies, request->with_sums, NULL);
    *request->pair_seconds += tc_timer_stop(phase);

    md_cpu_bonded_run(state->bonded, &state->bodies, request->with_sums ? sums : NULL);
    if (state->forces_back) {
        tc_timer_start(phase);
        run_pairs_while_forces_return(state, request->with_sums);
        *request->pair_seconds += tc_timer_stop(phase);
    }
    md_cpu_pairs_finish(state->pairs, request, sums);

    tc_timer_start("pme");
    if (request->with_mesh)
        state->solver->evaluate(state->mesh, &state->bodies, request->with_sums ? sums : NULL);
    tc_timer_stop("pme");
}

static void move_atoms(void *context, const md_move *move, double tally[MD_N_TALLIES])
{
    cpu_state *state = context;
    md_bodies_move(&state->bodies, move, state->tally, tally);
}

static void read_atoms(void *context, md_vector position[], md_vector velocity[], md_vector force[])
{
    const cpu_state *state = context;
    md_bodies_read(&state->bodies, position, velocity, force);
}

static void destroy(void *context)
{
    cpu_state *state = context;
    unload(state);
    if (state->mesh)
        state->solver->destroy(state->mesh);
    free(state);
}

const md_backend md_cpu_backend = {create,     load,       evaluate,
                                   move_atoms, read_atoms, .destroy = destroy};
