/* The cpu back end: the order of an evaluation, and the halo's packing. */
#include "common/memory.h"
#include "common/pool.h"
#include "common/timers.h"
#include "namd-kernel/cpu/shares.h"
#include "namd-kernel/pair_data.h"

#include <string.h>

typedef struct {
    md_cpu_atoms atoms;
    md_pairlist pairlist;
    md_cpu_tile *tiles;
    md_cpu_share *shares;
    md_cpu_kernel *kernel;
    double *force;                            /* by slot */
    tc_exchange *positions_out, *forces_back; /* NULL without a halo */
} cpu_state;

static void describe_atoms(md_cpu_atoms *atoms, bool all_double)
{
    const md_system *system = atoms->system;
    const md_layout *layout = &atoms->layout;
    const double root_coulomb = sqrt(system->model.coulomb);
    atoms->type = TC_NEW(int, layout->n_slots);
    atoms->properties = tc_allocate((size_t)layout->n_slots * MD_CPU_N_PROPERTIES,
                                    all_double ? sizeof(double) : sizeof(float));
    atoms->lj_table = md_lj_table(&system->lj, all_double);
    for (int slot = 0; slot < layout->n_slots; slot++) {
        const int id = layout->id[slot];
        if (id < 0)
            continue;
        const md_lj_type *lj = &system->lj.types[atoms->type[slot] = system->structure.type[id]];
        const double values[] = {[MD_CPU_CHARGE] = root_coulomb * system->structure.charge[id],
                                 [MD_CPU_HALF_RMIN] = lj->half_rmin,
                                 [MD_CPU_DEPTH] = sqrt(12 * lj->epsilon)};
        const size_t first = (size_t)(slot / MD_CPU_CLUSTER) * MD_CPU_N_PROPERTIES;
        for (int p = 0; p < MD_CPU_N_PROPERTIES; p++)
            md_store_real(atoms->properties, (first + p) * MD_CPU_CLUSTER + slot % MD_CPU_CLUSTER,
                          values[p], all_double);
    }
}

static md_work count_work(const cpu_state *state, const md_problem *problem)
{
    const size_t real_bytes = problem->all_double ? sizeof(double) : sizeof(float);
    const size_t staged_bytes = MD_CPU_CLUSTER * (9 * sizeof(double) + 3 * real_bytes);
    md_work work = {0};
    for (int t = 0; t < state->pairlist.n_lists; t++) {
        const md_cpu_tile *tile = &state->tiles[t];
        work.listed_pairs += (double)(MD_CPU_CLUSTER * (tile->total_plain + tile->total_special));
        work.bytes += (double)(tile->total_plain * sizeof(uint16_t) +
                               tile->total_special * sizeof(md_cpu_special) +
                               tile->n_neighbours * (sizeof(md_cpu_neighbour) + staged_bytes));
    }
    md_count_pair_flops(problem->system->model.form, true, &work);
    return work;
}

/* Large tiles stage fewer neighbours per atom; small ones share out more evenly. */
static int choose_tile_size(int n_atoms)
{
    enum { SMALLEST_TILE = 32, TILES_PER_THREAD = 32 };
    int size = MD_CPU_LARGEST_TILE;
    while (size > SMALLEST_TILE && n_atoms / tc_pool_size() < size * TILES_PER_THREAD)
        size /= 2;
    return size;
}

static void *create(const md_problem *problem, md_work *work)
{
    cpu_state *state = TC_NEW(cpu_state, 1);
    const md_layout *layout = &state->atoms.layout;
    state->kernel = problem->all_double ? md_cpu_tile_forces_f64 : md_cpu_tile_forces_f32;
    state->atoms.system = problem->system;
    state->atoms.layout =
        md_layout_make(&problem->system->cell, problem->domain, problem->list_radius,
                       MD_CPU_CLUSTER, choose_tile_size(problem->domain->home.count));
    describe_atoms(&state->atoms, problem->all_double);
    state->pairlist = md_pairlist_build(problem->system, layout, problem->list_radius);

    tc_timer_start("prune");
    state->tiles = md_cpu_prune(&state->atoms, &state->pairlist, problem->pruned_radius);
    state->shares = md_cpu_deal(state->tiles, &state->pairlist, layout);
    tc_timer_stop("prune");

    state->force = TC_NEW(double, 3 * (size_t)layout->n_slots);
    if (layout->halo.n_channels) {
        state->positions_out = md_halo_position_exchange(&layout->halo, TC_HOST_MEMORY);
        state->forces_back = md_halo_force_exchange(&layout->halo, TC_HOST_MEMORY);
    }
    *work = count_work(state, problem);
    return state;
}

typedef struct {
    cpu_state *state;
    md_cpu_pass pass;
    bool with_sums;
    tc_exchange *under_way; /* or NULL */
} pass_job;

/* Run a pass, and after the last pass that touches some clusters collect their forces. */
static void run_pass(void *context, int thread)
{
    const pass_job *job = context;
    const cpu_state *state = job->state;
    const md_layout *layout = &state->atoms.layout;
    md_cpu_share *share = &state->shares[thread];
    for (size_t t = share->tiles[job->pass].begin; t < share->tiles[job->pass].end; t++) {
        state->kernel(&state->atoms, &state->tiles[t], share->stage, share->buffer,
                      job->with_sums ? share->sums : NULL);
        if (thread == 0 && job->under_way)
            tc_exchange_progress(job->under_way);
    }
    if (job->pass == MD_PASS_EARLY && state->positions_out)
        return;

    const bool imported = job->pass == MD_PASS_IMPORTED;
    const size_t first = imported ? layout->home.n_clusters : 0;
    const tc_range mine = tc_split_evenly(
        imported ? layout->imported.n_clusters : layout->home.n_clusters, tc_pool_size(), thread);
    tc_pool_barrier();
    md_cpu_collect(state->shares, (tc_range){first + mine.begin, first + mine.end}, state->force);
}

static void pack_positions(void *context, tc_range exports, int thread)
{
    (void)thread;
    const cpu_state *state = context;
    const md_layout *layout = &state->atoms.layout;
    md_vector *message = tc_exchange_send_buffer(state->positions_out, 0);
    for (size_t e = exports.begin; e < exports.end; e++)
        for (int k = 0; k < 3; k++)
            message[e][k] =
                layout->position[md_slot_index(layout->export_slot[e], k, MD_CPU_CLUSTER)] +
                layout->halo.export_shift[e][k];
}

static void unpack_positions(void *context, tc_range imports, int thread)
{
    (void)thread;
    const cpu_state *state = context;
    const md_layout *layout = &state->atoms.layout;
    md_vector *message = tc_exchange_receive_buffer(state->positions_out, 0);
    for (size_t i = imports.begin; i < imports.end; i++)
        for (int k = 0; k < 3; k++)
            layout->position[md_slot_index(layout->import_slot[i], k, MD_CPU_CLUSTER)] =
                message[i][k];
}

static void pack_forces(void *context, tc_range imports, int thread)
{
    (void)thread;
    const cpu_state *state = context;
    const int *slots = state->atoms.layout.import_slot;
    md_vector *message = tc_exchange_send_buffer(state->forces_back, 0);
    for (size_t i = imports.begin; i < imports.end; i++)
        for (int k = 0; k < 3; k++)
            message[i][k] = state->force[md_slot_index(slots[i], k, MD_CPU_CLUSTER)];
}

/* On one thread, since an atom may have been lent more than once. */
static void add_returned_forces(const cpu_state *state)
{
    const md_layout *layout = &state->atoms.layout;
    md_vector *message = tc_exchange_receive_buffer(state->forces_back, 0);
    for (int e = 0; e < layout->halo.n_exports; e++)
        for (int k = 0; k < 3; k++)
            state->force[md_slot_index(layout->export_slot[e], k, MD_CPU_CLUSTER)] += message[e][k];
}

static void evaluate_with_halo(cpu_state *state, bool with_sums)
{
    const md_halo *halo = &state->atoms.layout.halo;
    tc_pool_for(halo->n_exports, pack_positions, state);
    tc_exchange_begin(state->positions_out, NULL);
    tc_pool_run(run_pass, &(pass_job){state, MD_PASS_EARLY, with_sums, state->positions_out});
    tc_exchange_end(state->positions_out, NULL);
    tc_pool_for(halo->imports.count, unpack_positions, state);

    tc_pool_run(run_pass, &(pass_job){state, MD_PASS_IMPORTED, with_sums, NULL});

    tc_pool_for(halo->imports.count, pack_forces, state);
    tc_exchange_begin(state->forces_back, NULL);
    tc_pool_run(run_pass, &(pass_job){state, MD_PASS_LATE, with_sums, state->forces_back});
    tc_exchange_end(state->forces_back, NULL);
    add_returned_forces(state);
}

static void evaluate(void *context, double sums[MD_N_SUMS])
{
    cpu_state *state = context;
    if (state->positions_out)
        evaluate_with_halo(state, sums != NULL);
    else
        tc_pool_run(run_pass, &(pass_job){state, MD_PASS_EARLY, sums != NULL, NULL});

    for (int s = 0; sums && s < MD_N_SUMS; s++) {
        sums[s] = 0;
        for (int thread = 0; thread < tc_pool_size(); thread++) {
            sums[s] += state->shares[thread].sums[s];
            state->shares[thread].sums[s] = 0;
        }
    }
}

static void read_forces(void *context, md_vector forces[])
{
    const cpu_state *state = context;
    md_layout_unsort(&state->atoms.layout, state->force, forces);
}

static void destroy(void *context)
{
    cpu_state *state = context;
    if (state->positions_out) {
        tc_exchange_destroy(state->positions_out);
        tc_exchange_destroy(state->forces_back);
    }
    md_cpu_shares_free(state->shares);
    md_cpu_tiles_free(state->tiles, state->pairlist.n_lists);
    md_pairlist_free(&state->pairlist);
    md_layout_free(&state->atoms.layout);
    free(state->atoms.properties);
    free(state->atoms.type);
    free(state->atoms.lj_table);
    free(state->force);
    free(state);
}

const md_backend md_cpu_backend = {
    .create = create, .evaluate = evaluate, .read_forces = read_forces, .destroy = destroy};
