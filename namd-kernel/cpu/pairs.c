#include "namd-kernel/cpu/pairs.h"

#include "common/base/memory.h"
#include "common/base/timers.h"
#include "common/parallel/pool.h"
#include "namd-kernel/backend/list_validity.h"
#include "namd-kernel/system/nonbonded_tables.h"

#include <string.h>

static void describe_clusters(void *context, tc_range clusters, int thread)
{
    (void)thread;
    const md_cpu_pairs *pairs = context;
    const md_cpu_atoms *atoms = &pairs->atoms;
    const md_system *system = atoms->system;
    const double root_coulomb = sqrt(system->model.coulomb), lj_scale = md_lj_scale(&system->model);
    for (size_t slot = clusters.begin * MD_CPU_CLUSTER; slot < clusters.end * MD_CPU_CLUSTER;
         slot++) {
        const int id = atoms->topology.id[slot];
        if (id < 0)
            continue;
        const int stored = md_template_atom(&system->structure.blocks, id);
        const md_lj_type *lj =
            &system->lj.types[atoms->type[slot] = system->structure.type[stored]];
        const double values[] = {[MD_CPU_CHARGE] = root_coulomb * system->structure.charge[stored],
                                 [MD_CPU_HALF_RMIN] = lj->half_rmin,
                                 [MD_CPU_DEPTH] = sqrt(12 * lj_scale * lj->epsilon)};
        const size_t first = slot / MD_CPU_CLUSTER * MD_CPU_N_PROPERTIES;
        for (int p = 0; p < MD_CPU_N_PROPERTIES; p++)
            md_store_real(atoms->properties, (first + p) * MD_CPU_CLUSTER + slot % MD_CPU_CLUSTER,
                          values[p], pairs->all_double);
    }
}

static void describe_atoms(md_cpu_pairs *pairs)
{
    md_cpu_atoms *atoms = &pairs->atoms;
    const size_t n_slots = atoms->topology.n_slots;
    atoms->position = tc_copy_of(atoms->topology.position, n_slots, sizeof(md_vector));
    atoms->moved = TC_NEW(float, n_slots);
    atoms->cluster_moved = TC_NEW(float, atoms->topology.n_clusters);
    atoms->type = TC_NEW(int, n_slots);
    atoms->properties =
        tc_allocate(n_slots * MD_CPU_N_PROPERTIES, md_real_bytes(pairs->all_double));
    atoms->lj_table = md_lj_table(atoms->system, pairs->all_double);
    tc_pool_for(atoms->topology.n_clusters, describe_clusters, pairs);
}

static void count_work(md_cpu_pairs *pairs)
{
    const size_t staged_bytes =
        MD_CPU_CLUSTER * (9 * sizeof(double) + 3 * md_real_bytes(pairs->all_double));
    for (const md_cpu_tile *tile = pairs->tiles; tile < pairs->tiles + pairs->pairlist.n_lists;
         tile++) {
        pairs->listed_pairs += (double)(MD_CPU_CLUSTER * (tile->total_plain + tile->total_special));
        pairs->bytes += (double)(tile->total_plain * sizeof(uint16_t) +
                                 tile->total_special * sizeof(md_cpu_special) +
                                 tile->n_neighbours * (sizeof(md_cpu_neighbour) + staged_bytes));
    }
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

md_cpu_pairs *md_cpu_pairs_make(const md_problem *problem, const md_domain *domain, md_halo *halo)
{
    const double radius = problem->list_radius * MD_LIST_SLACK;
    md_cpu_pairs *pairs = TC_NEW(md_cpu_pairs, 1);
    md_cpu_atoms *atoms = &pairs->atoms;
    pairs->all_double = problem->all_double;
    atoms->system = problem->system;
    atoms->topology = md_local_topology_make(problem->system, domain, halo, radius, MD_CPU_CLUSTER,
                                             choose_tile_size(domain->home.count));
    describe_atoms(pairs);
    pairs->pairlist = md_pairlist_build(problem->system, &atoms->topology, radius);

    tc_timer_start("prune");
    pairs->tiles = md_cpu_prune(atoms, &pairs->pairlist, radius);
    pairs->shares = md_cpu_assign_tiles(pairs->tiles, &pairs->pairlist, &atoms->topology);
    tc_timer_stop("prune");
    count_work(pairs);
    return pairs;
}

void md_cpu_pairs_free(md_cpu_pairs *pairs)
{
    md_cpu_atoms *atoms = &pairs->atoms;
    md_cpu_thread_work_free(pairs->shares);
    md_cpu_tiles_free(pairs->tiles, pairs->pairlist.n_lists);
    md_pairlist_free(&pairs->pairlist);
    md_local_topology_free(&atoms->topology);
    void *arrays[] = {
        atoms->position, atoms->moved, atoms->cluster_moved, atoms->properties, atoms->type,
        atoms->lj_table, pairs};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        free(arrays[i]);
}

static void take_positions(const md_cpu_atoms *atoms, size_t cluster, md_vector position[],
                           const double scale[3])
{
    const size_t first = cluster * MD_CPU_CLUSTER;
    const int *local = atoms->topology.atom + first;
    const double *listed = atoms->topology.position + 3 * first;
    double *now = atoms->position + 3 * first;
    const double *origin = atoms->system->cell.origin;
    float farthest = 0;
    for (int member = 0; member < MD_CPU_CLUSTER && local[member] >= 0; member++) {
        md_vector away;
        for (int k = 0; k < 3; k++) {
            now[k * MD_CPU_CLUSTER + member] = position[local[member]][k];
            away[k] = position[local[member]][k] - origin[k] -
                      scale[k] * (listed[k * MD_CPU_CLUSTER + member] - origin[k]);
        }
        const float moved = atoms->moved[first + member] = sqrtf((float)md_dot(away, away));
        farthest = TC_MAX(farthest, moved);
    }
    atoms->cluster_moved[cluster] = farthest;
}

typedef struct {
    md_cpu_pairs *pairs;
    md_pass pass;
    const md_local_atoms *local;
    const md_force_request *request;
    tc_exchange *under_way;
} pass_job;

static tc_range share_of(size_t first, size_t count, int thread)
{
    const tc_range part = tc_split_evenly(count, tc_pool_size(), thread);
    return (tc_range){first + part.begin, first + part.end};
}

static void run_pass(void *context, int thread)
{
    const pass_job *job = context;
    const md_cpu_pairs *pairs = job->pairs;
    const md_force_request *request = job->request;
    const md_local_topology *topology = &pairs->atoms.topology;
    const bool imported = job->pass == MD_PASS_IMPORTED;
    const tc_range clusters =
        imported ? share_of(topology->home.n_clusters, topology->imported.n_clusters, thread)
                 : share_of(0, topology->home.n_clusters, thread);
    if (job->pass != MD_PASS_LATE) {
        const tc_range atoms = imported
                                   ? share_of(topology->home.n_atoms, topology->n_imports, thread)
                                   : share_of(0, topology->home.n_atoms, thread);
        memset(job->local->force + atoms.begin, 0, (atoms.end - atoms.begin) * sizeof(md_vector));
        for (size_t cluster = clusters.begin; cluster < clusters.end; cluster++) {
            md_fetch_cluster(topology, TC_MIN(cluster + 2, clusters.end - 1), job->local->position);
            take_positions(&pairs->atoms, cluster, job->local->position, request->validity->scale);
        }
        tc_pool_barrier();
    }

    md_cpu_kernel *kernel = pairs->all_double ? md_cpu_tile_forces_f64 : md_cpu_tile_forces_f32;
    md_cpu_thread_work *share = &pairs->shares[thread];
    for (size_t t = share->tiles[job->pass].begin;
         t < share->tiles[job->pass].end && request->pair_weight > 0; t++) {
        share->n_entries +=
            kernel(&pairs->atoms, &pairs->tiles[t], share->stage, share->picked, share->buffer,
                   request->with_virial ? share->energies : NULL, request->with_energies);
        if (thread == 0 && job->under_way)
            tc_exchange_progress(job->under_way);
    }

    if (job->pass != MD_PASS_EARLY || !topology->has_halo) {
        tc_pool_barrier();
        md_cpu_collect(pairs->shares, topology, clusters, request->pair_weight, job->local->force);
    }
}

void md_cpu_pairs_run(md_cpu_pairs *pairs, md_pass pass, const md_local_atoms *local,
                      const md_force_request *request, tc_exchange *under_way)
{
    tc_pool_run(run_pass, &(pass_job){pairs, pass, local, request, under_way});
}

void md_cpu_pairs_finish(md_cpu_pairs *pairs, const md_force_request *request,
                         double energies[MD_ENERGIES_SIZE])
{
    double computed = 0;
    for (md_cpu_thread_work *share = pairs->shares; share < pairs->shares + tc_pool_size();
         share++) {
        computed += (double)(share->n_entries * MD_CPU_CLUSTER);
        share->n_entries = 0;
        for (int s = 0; s < MD_ENERGIES_SIZE; s++) {
            energies[s] += share->energies[s];
            share->energies[s] = 0;
        }
    }
    energies[MD_COMPUTED_PAIR_COUNT] = computed;
    const md_pair_model *model = &pairs->atoms.system->model;
    const md_correction_form form =
        pairs->all_double || !md_cpu_short_form_suffices(&model->correction) ? MD_POLYNOMIALS
        : MD_CPU_CORRECTS_IN_PIECES                                          ? MD_FORCE_IN_PIECES
                                                                             : MD_RATIONAL_FORCE;
    tc_timer_count(md_pair_phase(request),
                   computed * md_pair_flops(model, true, form, request->with_energies),
                   request->pair_weight > 0 ? pairs->bytes : 0);
}
