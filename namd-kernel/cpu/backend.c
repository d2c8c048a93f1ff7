/* The cpu back end: the order of an evaluation, and the halo's packing. */
#include "common/base/memory.h"
#include "common/base/timers.h"
#include "common/parallel/pool.h"
#include "namd-kernel/backend/memory_estimate.h"
#include "namd-kernel/cpu/bonded.h"
#include "namd-kernel/cpu/pairs.h"
#include "namd-kernel/integrator/local_atoms.h"
#include "namd-kernel/pme/solver.h"

#include <string.h>

typedef struct {
    md_problem problem;
    const md_pme_solver *solver;
    void *pme; /* NULL without PME */
    double stats[MD_N_STATS];

    md_local_atoms local;
    md_cpu_pairs *pairs;
    md_cpu_bonded *bonded;
    const md_halo *halo;
    tc_exchange *positions_out, *forces_back; /* NULL without a halo */
} cpu_state;

static void *create(const md_problem *problem)
{
    cpu_state *state = TC_NEW(cpu_state, 1);
    state->problem = *problem;
    state->solver = problem->all_double ? &md_cpu_pme_f64 : &md_cpu_pme_f32;
    if (problem->system->pme.order)
        state->pme = state->solver->create(problem->system, NULL);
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
    md_local_atoms_free(&state->local);
}

static double load(void *context, const md_domain *domain)
{
    cpu_state *state = context;
    const md_system *system = state->problem.system;
    if (!state->pairs) /* an entry of the list serves at most a cluster of pairs */
        md_require_memory_for_lists(&state->problem, domain,
                                    (double)sizeof(uint16_t) / MD_CPU_CLUSTER);
    unload(state);
    state->pairs = md_cpu_pairs_make(&state->problem, domain);
    const md_local_topology *topology = &state->pairs->atoms.topology;
    state->bonded = md_cpu_bonded_make(system, topology);
    state->local = md_local_atoms_make(system, domain, topology->n_local);
    state->halo = &topology->halo;
    if (state->halo->n_channels) {
        state->positions_out = md_halo_position_exchange(state->halo, TC_HOST_MEMORY);
        state->forces_back = md_halo_force_exchange(state->halo, TC_HOST_MEMORY);
    }
    if (state->pme)
        state->solver->load(state->pme, &domain->home, md_half_skin(&state->problem));
    return state->pairs->listed_pairs + md_local_topology_work(topology);
}

static void pack_positions(void *context, tc_range exports, int thread)
{
    (void)thread;
    const cpu_state *state = context;
    md_vector *message = tc_exchange_send_buffer(state->positions_out, 0);
    for (size_t e = exports.begin; e < exports.end; e++)
        for (int k = 0; k < 3; k++)
            message[e][k] = state->local.position[state->halo->export_atom[e]][k] +
                            state->halo->export_shift[e][k];
}

/* On one thread, since an atom may have been exported more than once. */
static void add_returned_forces(const cpu_state *state)
{
    md_vector *message = tc_exchange_receive_buffer(state->forces_back, 0);
    for (int e = 0; e < state->halo->n_exports; e++)
        for (int k = 0; k < 3; k++)
            state->local.force[state->halo->export_atom[e]][k] += message[e][k];
}

static void run_pairs_until_imports(cpu_state *state, bool with_energies)
{
    const md_local_atoms *local = &state->local;
    tc_pool_for(state->halo->n_exports, pack_positions, state);
    tc_exchange_begin(state->positions_out, NULL);
    md_cpu_pairs_run(state->pairs, MD_PASS_EARLY, local, with_energies, state->positions_out);
    tc_exchange_end(state->positions_out, NULL);
    memcpy(local->position + local->n_atoms, tc_exchange_receive_buffer(state->positions_out, 0),
           state->halo->imports.count * sizeof(md_vector));
    md_cpu_pairs_run(state->pairs, MD_PASS_IMPORTED, local, with_energies, NULL);
}

static void run_pairs_while_forces_return(cpu_state *state, bool with_energies)
{
    const md_local_atoms *local = &state->local;
    memcpy(tc_exchange_send_buffer(state->forces_back, 0), local->force + local->n_atoms,
           state->halo->imports.count * sizeof(md_vector));
    tc_exchange_begin(state->forces_back, NULL);
    md_cpu_pairs_run(state->pairs, MD_PASS_LATE, local, with_energies, state->forces_back);
    tc_exchange_end(state->forces_back, NULL);
    add_returned_forces(state);
}

static void compute_forces(void *context, const md_force_request *request)
{
    cpu_state *state = context;
    const char *phase = md_pair_phase(request);
    double *energies = request->energies;
    tc_step_begin();
    memset(energies, 0, MD_ENERGIES_SIZE * sizeof(double));
    tc_timer_start(phase);
    if (state->positions_out)
        run_pairs_until_imports(state, request->with_energies);
    else
        md_cpu_pairs_run(state->pairs, MD_PASS_EARLY, &state->local, request->with_energies, NULL);
    request->timing->seconds += tc_timer_stop(phase);

    md_cpu_bonded_run(state->bonded, &state->local, request->with_energies ? energies : NULL);
    if (state->forces_back) {
        tc_timer_start(phase);
        run_pairs_while_forces_return(state, request->with_energies);
        request->timing->seconds += tc_timer_stop(phase);
    }
    md_cpu_pairs_finish(state->pairs, request, energies);

    tc_timer_start("pme");
    if (request->with_pme)
        state->solver->evaluate(state->pme, &state->local,
                                request->with_energies ? energies : NULL);
    tc_timer_stop("pme");
    md_count_evaluation(request, state->local.n_atoms);
}

static void update_atoms(void *context, const md_update *update)
{
    cpu_state *state = context;
    md_local_atoms_update(&state->local, update, state->stats);
}

static void collect_stats(void *context, double stats[MD_N_STATS], const md_force_request *next)
{
    (void)next;
    cpu_state *state = context;
    memcpy(stats, state->stats, sizeof state->stats);
    memset(state->stats, 0, sizeof state->stats);
}

static void read_atoms(void *context, md_vector position[], md_vector velocity[], md_vector force[])
{
    const cpu_state *state = context;
    md_local_atoms_read(&state->local, position, velocity, force);
}

static void destroy(void *context)
{
    cpu_state *state = context;
    unload(state);
    if (state->pme)
        state->solver->destroy(state->pme);
    free(state);
}

const md_backend md_cpu_backend = {.create = create,
                                   .load = load,
                                   .try_relist = md_never_relist,
                                   .compute_forces = compute_forces,
                                   .update = update_atoms,
                                   .collect_stats = collect_stats,
                                   .read = read_atoms,
                                   .destroy = destroy};
