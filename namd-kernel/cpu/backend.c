/* The cpu back end: the order of an evaluation, and the halo's packing. */
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/parallel/pool.h"
#include "namd-kernel/backend/list_validity.h"
#include "namd-kernel/backend/memory_estimate.h"
#include "namd-kernel/backend/work.h"
#include "namd-kernel/cpu/bonded.h"
#include "namd-kernel/cpu/pairs.h"
#include "namd-kernel/integrator/local_atoms.h"
#include "namd-kernel/pme/solver.h"

#include <string.h>

typedef struct {
    md_problem problem;
    md_pme *pme; /* NULL without PME */
    md_halo halo;
    double stats[MD_N_STATS];

    md_load load;
    md_local_atoms local;
    md_cpu_pairs *pairs;
    md_cpu_bonded *bonded;

    /* Of the evaluation that is under way. */
    const md_force_request *request;
    bool pme_goes_on;
} cpu_state;

static void *create(const md_problem *problem)
{
    cpu_state *state = TC_NEW(cpu_state, 1);
    state->problem = *problem;
    state->halo = md_halo_create(TC_HOST_MEMORY);
    if (problem->system->pme.order)
        state->pme = md_pme_create(
            &state->problem, problem->all_double ? &md_cpu_pme_f64 : &md_cpu_pme_f32, NULL, NULL);
    return state;
}

static void unload(cpu_state *state)
{
    if (!state->pairs)
        return;
    if (state->bonded)
        md_cpu_bonded_free(state->bonded);
    md_cpu_pairs_free(state->pairs);
    md_local_atoms_free(&state->local);
}

static md_load load(void *context, md_domain *domain)
{
    cpu_state *state = context;
    const md_problem *problem = &state->problem;
    const int n_atoms = domain->home.count;
    if (!state->pairs) /* an entry of the list serves at most a cluster of pairs */
        md_require_memory_for_lists(problem, domain, (double)sizeof(uint16_t) / MD_CPU_CLUSTER);
    unload(state);
    state->pairs = md_cpu_pairs_make(problem, domain, &state->halo);
    const md_local_topology *topology = &state->pairs->atoms.topology;
    state->bonded = topology->lacks_atoms ? NULL : md_cpu_bonded_make(problem->system, topology);
    state->local = md_local_atoms_make(problem->system, domain, topology->n_local);
    state->load = (md_load){state->pairs->listed_pairs + md_atom_work(n_atoms, topology->terms),
                            n_atoms, topology->n_imports, topology->lacks_atoms};
    if (state->pme) {
        md_pme_load(state->pme, &domain->partition, n_atoms);
        state->load.work +=
            problem->mesh_share * md_mesh_work(&state->pme->mesh, tc_rank(), n_atoms);
    }
    return state->load;
}

static void follow_cell(void *context)
{
    const cpu_state *state = context;
    md_local_topology_follow_cell(&state->pairs->atoms.topology, &state->problem.system->cell);
}

static void pack_positions(void *context, tc_range exports, int thread)
{
    (void)thread;
    const cpu_state *state = context;
    const md_export *sent = state->pairs->atoms.topology.exports;
    md_vector *message = state->halo.trip.sent;
    for (size_t e = exports.begin; e < exports.end; e++)
        for (int k = 0; k < 3; k++)
            message[e][k] =
                md_exported(&state->problem.system->cell, state->local.position, sent[e], k);
}

/* On one thread, since an atom may have been exported more than once. */
static void add_returned_forces(const cpu_state *state)
{
    const md_export *sent = state->pairs->atoms.topology.exports;
    md_vector *message = state->halo.trip.returned;
    for (int e = 0; e < state->halo.n_exports; e++)
        for (int k = 0; k < 3; k++)
            state->local.force[sent[e].atom][k] += message[e][k];
}

static double *energies_of(const cpu_state *state)
{
    return state->request->with_virial ? state->request->energies : NULL;
}

static void advance_pme(cpu_state *state)
{
    if (!state->pme_goes_on)
        return;
    tc_timer_start("pme");
    state->pme_goes_on = md_pme_advance(state->pme, &state->local, energies_of(state));
    tc_timer_stop("pme");
}

/* A pass of the pair kernel, between the beginning and the end of an exchange unless that is NULL.
 */
static void run_pairs(const cpu_state *state, md_pass pass, tc_exchange *exchange)
{
    const md_force_request *request = state->request;
    tc_timer_start(md_pair_phase(request));
    if (exchange)
        tc_exchange_begin(exchange, NULL);
    md_cpu_pairs_run(state->pairs, pass, &state->local, request,
                     exchange || !state->pme ? exchange : state->pme->under_way);
    if (exchange)
        tc_exchange_end(exchange, NULL);
    request->timing->seconds += tc_timer_stop(md_pair_phase(request));
}

/* Each pass hides some of the halo's messages, and one round of PME's. */
static void run_with_halo(cpu_state *state)
{
    const md_local_atoms *local = &state->local;
    const md_round_trip *trip = &state->halo.trip;
    const size_t import_bytes = state->halo.n_imports * sizeof(md_vector);
    tc_pool_for(state->halo.n_exports, pack_positions, state);
    advance_pme(state);
    run_pairs(state, MD_PASS_EARLY, trip->there);
    memcpy(local->position + local->n_atoms, trip->arrived, import_bytes);

    advance_pme(state);
    run_pairs(state, MD_PASS_IMPORTED, NULL);
    md_cpu_bonded_run(state->bonded, local, energies_of(state));
    memcpy(trip->sent_back, local->force + local->n_atoms, import_bytes);

    advance_pme(state);
    run_pairs(state, MD_PASS_LATE, trip->back);
    add_returned_forces(state);
}

static void compute_forces(void *context, const md_force_request *request)
{
    cpu_state *state = context;
    state->request = request;
    state->pme_goes_on = request->with_pme;
    state->pairs->atoms.shrinkage = (float)(2 * request->validity->shrinkage);
    tc_step_begin();
    memset(request->energies, 0, MD_ENERGIES_SIZE * sizeof(double));
    if (tc_rank_count() > 1) {
        run_with_halo(state);
    } else {
        run_pairs(state, MD_PASS_EARLY, NULL);
        md_cpu_bonded_run(state->bonded, &state->local, energies_of(state));
    }
    md_cpu_pairs_finish(state->pairs, request, request->energies);
    while (state->pme_goes_on)
        advance_pme(state);
    const double mesh_work = request->with_pme ? md_pme_count(state->pme, state->load.n_atoms) : 0;
    md_count_evaluation(request, md_forces_work(&state->problem, &state->load, mesh_work));
}

static void update_atoms(void *context, const md_update *update)
{
    cpu_state *state = context;
    md_local_atoms_update(&state->local, update, state->stats);
}

static void collect_stats(void *context, double stats[MD_N_STATS], md_next_work next)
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
    md_pme_destroy(state->pme);
    md_halo_destroy(&state->halo);
    free(state);
}

const md_backend md_cpu_backend = {.create = create,
                                   .load = load,
                                   .follow_cell = follow_cell,
                                   .compute_forces = compute_forces,
                                   .update = update_atoms,
                                   .collect_stats = collect_stats,
                                   .read = read_atoms,
                                   .destroy = destroy};
