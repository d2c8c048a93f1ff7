#include "namd-kernel/simulation/plan.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/io/report.h"
#include "namd-kernel/backend/memory_estimate.h"
#include "namd-kernel/backend/work.h"
#include "namd-kernel/domain/gather.h"
#include "namd-kernel/domain/halo.h"
#include "namd-kernel/input/input.h"
#include "namd-kernel/pme/mesh.h"
#include "namd-kernel/simulation/simulation.h"

#include <string.h>

/* By the time that the list expires, a parent atom in water at 300 K has moved about this share of
 * half the skin along each axis. */
static const double USUAL_DRIFT = 0.16;

typedef struct {
    const md_system *system;
    md_problem problem;
    md_partition partition;
    int n_atoms, n_ranks;
    md_vector *places; /* these three are by id */
    uint8_t *sizes;    /* as in md_groups */
    int *owners;
    md_zones *zones; /* these and the next are by rank */
    md_load *loads;
    tc_counts *counts;
    int *n_sent; /* by sender and receiver */
} planner;

/* Turn the positions into the places that md_domain_make() gives them, and partition those. */
static void partition(planner *p, tc_grid grid)
{
    const md_system *system = p->system;
    double extent[MD_EXTENT_SIZE];
    md_extent_clear(extent);
    for (int id = 0; id < p->n_atoms; id++)
        p->sizes[id] = system->groups.size[md_template_atom(&system->structure.blocks, id)];
    for (int children = 0; children < 2; children++)
        for (int id = 0; id < p->n_atoms; id++) {
            if ((p->sizes[id] == 0) != children)
                continue;
            const double *parent = p->places[children ? md_parent_of(system, id) : id];
            md_migrant atom = {0};
            memcpy(atom.position, p->places[id], sizeof(md_vector));
            md_wrap_towards(&system->cell, children ? parent : (md_vector){0.5, 0.5, 0.5}, &atom,
                            p->places[id]);
            md_extent_include(extent, parent, p->places[id]);
        }
    p->partition = md_partition_make(grid, extent, p->places, p->sizes, p->n_atoms);
    for (int id = 0; id < p->n_atoms; id++)
        if (p->sizes[id])
            p->owners[id] = md_owner_of(&p->partition.cuts, p->places[id]);
    for (int id = 0; id < p->n_atoms; id++) {
        if (!p->sizes[id])
            p->owners[id] = p->owners[md_parent_of(system, id)];
        p->loads[p->owners[id]].n_atoms++;
    }
}

static void find_zones(planner *p)
{
    for (int rank = 0; rank < p->n_ranks; rank++) {
        free(p->zones[rank].each);
        p->zones[rank] =
            md_zones_find(p->system, &p->partition, rank, p->problem.list_radius * MD_LIST_SLACK);
    }
}

static bool reaches(const planner *p, int id, int rank)
{
    const md_zones *zones = &p->zones[p->owners[id]];
    bool does = p->owners[id] == rank;
    for (const md_zone *zone = zones->each; !does && zone < zones->each + zones->count; zone++)
        does = zone->rank == rank && md_zone_use(zones, zone, p->places[id], true) != MD_UNUSED;
    return does;
}

static bool lacks_atoms(const planner *p)
{
    const md_bonded *bonded = &p->system->bonded;
    for (int id = 0; id < p->n_atoms && bonded->has_links; id++) {
        const int stored = md_template_atom(&p->system->structure.blocks, id);
        for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
            const int *first = bonded->first[kind];
            for (int t = first ? first[stored] : 0; first && t < first[stored + 1]; t++)
                for (int i = 1; i < md_term_arity(kind); i++)
                    if (!reaches(p, id + md_tuple(&bonded->terms[kind], t)[i] - stored,
                                 p->owners[id]))
                        return true;
        }
    }
    return false;
}

static int *sent_by(const planner *p, int rank)
{
    return p->n_sent + (size_t)rank * p->n_ranks;
}

static void count_exports(planner *p)
{
    const md_bonded *bonded = &p->system->bonded;
    for (find_zones(p); lacks_atoms(p); find_zones(p))
        md_partition_widen(&p->partition);
    memset(p->n_sent, 0, sizeof(int) * p->n_ranks * p->n_ranks);
    for (int id = 0; id < p->n_atoms; id++) {
        const md_zones *zones = &p->zones[p->owners[id]];
        const bool is_linked =
            bonded->has_links &&
            bonded->is_linked[md_template_atom(&p->system->structure.blocks, id)];
        int *n_sent = sent_by(p, p->owners[id]);
        for (const md_zone *zone = zones->each; zone < zones->each + zones->count; zone++)
            n_sent[zone->rank] += md_zone_use(zones, zone, p->places[id], is_linked) != MD_UNUSED;
    }
    for (int from = 0; from < p->n_ranks; from++)
        for (int to = 0; to < p->n_ranks; to++)
            p->loads[to].n_imports += sent_by(p, from)[to];
}

/* An estimate: each group takes the usual drift, forwards or backwards by bits of its id. */
static void count_migrants(planner *p)
{
    const md_cell *cell = &p->system->cell;
    const double drift = USUAL_DRIFT * md_half_skin(&p->problem);
    for (int id = 0; id < p->n_atoms; id++) {
        if (!p->sizes[id])
            continue;
        const unsigned bits = (unsigned)id * 0x9e3779b1u >> 29;
        md_vector place;
        for (int axis = 0; axis < 3; axis++) {
            place[axis] =
                p->places[id][axis] + (bits >> axis & 1 ? drift : -drift) / cell->width[axis];
            place[axis] -= cell->periodic[axis] ? floor(place[axis]) : 0;
        }
        sent_by(p, p->owners[id])[md_owner_of(&p->partition.cuts, place)] += p->sizes[id];
    }
}

/* Add an exchange of the atoms in `n_sent`, or its way back, to the counts. */
static void add_exchange(const planner *p, size_t atom_bytes, bool is_back, tc_counts counts[])
{
    for (int rank = 0; rank < p->n_ranks; rank++) {
        const double n_before = counts[rank].messages;
        for (int other = 0; other < p->n_ranks; other++) {
            const int n_atoms = other == rank ? 0
                                : is_back     ? sent_by(p, other)[rank]
                                              : sent_by(p, rank)[other];
            counts[rank].messages += n_atoms > 0;
            counts[rank].bytes += (double)(n_atoms * atom_bytes);
        }
        counts[rank].exchanges += counts[rank].messages > n_before;
    }
}

/* Report the counts, with these reductions on every rank, and clear them. */
static void report_step(const planner *p, const char *kind, int n_sums, size_t n_summed)
{
    for (int rank = 0; rank < p->n_ranks; rank++) {
        p->counts[rank].sums = n_sums;
        p->counts[rank].sum_bytes = (double)(n_summed * sizeof(double));
    }
    tc_plan_step(kind, p->counts, p->n_ranks);
    memset(p->counts, 0, p->n_ranks * sizeof *p->counts);
}

/* It reduces the extent and the loads. On several ranks, the sizes of the migrants' messages and of
 * the halo's go from all to all, and those of the atoms for a single mesh rank. */
static void plan_renewal(planner *p, const md_mesh *mesh)
{
    count_migrants(p);
    add_exchange(p, sizeof(md_migrant), false, p->counts);
    count_exports(p);
    add_exchange(p, sizeof(md_import), false, p->counts);
    for (int rank = 0; rank < p->n_ranks; rank++)
        p->counts[rank].work = md_renewal_work(&p->loads[rank]);
    const int n_sizes = p->n_ranks > 1 ? 2 + (mesh && !md_mesh_is_shared(mesh)) : 0;
    report_step(p, MD_STEP_RENEWAL, 2 + n_sizes,
                MD_EXTENT_SIZE + 1 + (size_t)(1 + n_sizes) * p->n_ranks);
}

/* All pairs run while some messages travel, but PME's own work never does. */
static void plan_forces(const planner *p, const md_mesh *mesh)
{
    double all_work = 0, pair_work = 0;
    for (int rank = 0; rank < p->n_ranks; rank++) {
        const md_load *load = &p->loads[rank];
        if (mesh)
            p->counts[rank] = md_mesh_traffic(mesh, rank, load->n_atoms);
        all_work += p->counts[rank].work =
            md_forces_work(&p->problem, load, mesh ? md_mesh_work(mesh, rank, load->n_atoms) : 0);
        pair_work += load->n_atoms;
    }
    for (int way = 0; way < 2; way++)
        add_exchange(p, sizeof(md_vector), way, p->counts);
    report_step(p, md_forces_kind(mesh), 0, 0);
    char *key = tc_format("plan.steps.%s.overlap", md_forces_kind(mesh));
    tc_report_real(key, pair_work / all_work, NULL);
    free(key);
}

static void plan_updates(const planner *p)
{
    for (int rank = 0; rank < p->n_ranks; rank++)
        p->counts[rank].work = md_update_work(&p->loads[rank]);
    report_step(p, MD_STEP_UPDATE, 1, MD_N_STATS - MD_N_STAT_SUMS);
    report_step(p, MD_STEP_SAMPLE, 1, MD_SAMPLE_SIZE);
    report_step(p, MD_STEP_ENERGY_LINE, 1, 1);
}

/* One vector of each atom goes to rank 0, a range at a time. */
static void plan_frame(const planner *p)
{
    const md_structure *structure = &p->system->structure;
    const int n_ranges = md_gather_range_count(structure);
    int *n_begun = TC_NEW(int, p->n_ranks); /* the ranges up to a rank's last message */
    for (int id = 0; id < p->n_atoms; id++) {
        const int rank = p->owners[id], range = md_gather_range_of(structure, id);
        if (rank == 0)
            continue;
        p->counts[rank].exchanges = p->counts[rank].messages += n_begun[rank] <= range;
        p->counts[rank].bytes += sizeof(md_gathered);
        n_begun[rank] = range + 1;
    }
    free(n_begun);
    for (int rank = 0; rank < p->n_ranks; rank++) {
        p->counts[rank].sums = n_ranges;
        p->counts[rank].sum_bytes = (double)sizeof(int) * n_ranges;
    }
    tc_plan_step(MD_STEP_FRAME, p->counts, p->n_ranks);
}

static void report_memory(const planner *p, const md_mesh *mesh)
{
    double host = 0, gpu = 0;
    for (int rank = 0; rank < p->n_ranks; rank++) {
        double n_points = 0;
        for (md_mesh_part part = MD_BRICK; mesh && part <= MD_REAL_PENCIL; part++) {
            const md_region region = md_mesh_region(mesh, part, rank);
            n_points += (double)md_region_size(&region);
        }
        host = fmax(host, md_host_bytes(&p->problem, &p->loads[rank], n_points));
        gpu = fmax(gpu, md_gpu_bytes(&p->problem, &p->loads[rank], n_points));
    }
    tc_report_real("plan.memory.cpu", host + md_topology_bytes(p->system), "bytes");
    tc_report_real("plan.memory.gpu", gpu + md_topology_bytes(p->system), "bytes");
}

static void report_plan(planner *p)
{
    const int *shape = p->partition.grid.shape, *mesh_ranks = p->problem.mesh_ranks;
    md_mesh whole = md_mesh_make(&p->problem, mesh_ranks, p->n_ranks);
    md_mesh *mesh = p->system->pme.order ? &whole : NULL;
    tc_report_integer("atoms", p->n_atoms);
    tc_report_integer("plan.ranks", p->n_ranks);
    tc_report_vector("plan.grid", (double[]){shape[0], shape[1], shape[2]}, 3, NULL);
    if (mesh) {
        md_mesh_cover(mesh, &p->partition);
        tc_report_vector("plan.mesh_ranks", (double[]){mesh_ranks[0], mesh_ranks[1]}, 2, NULL);
    }
    plan_renewal(p, mesh);
    plan_forces(p, NULL);
    if (mesh)
        plan_forces(p, mesh);
    plan_updates(p);
    plan_frame(p);
    report_memory(p, mesh);
    free(whole.bricks);
}

void md_plan(const tc_run *run, const md_settings *settings)
{
    if (tc_rank_count() > 1)
        tc_options_fail(run->options, "plan-ranks", "a plan is worked out on one rank");
    md_start start;
    md_system system =
        md_input_system(settings, run->precision == TC_PRECISION_DOUBLE, NULL, &start);
    const int n_ranks = (int)settings->plan_ranks, n_atoms = system.structure.n_atoms;
    planner p = {.system = &system,
                 .n_atoms = n_atoms,
                 .n_ranks = n_ranks,
                 .places = start.positions,
                 .sizes = TC_NEW(uint8_t, n_atoms),
                 .owners = TC_NEW(int, n_atoms),
                 .zones = TC_NEW(md_zones, n_ranks),
                 .loads = TC_NEW(md_load, n_ranks),
                 .counts = TC_NEW(tc_counts, n_ranks),
                 .n_sent = TC_NEW(int, (size_t)n_ranks *n_ranks)};
    partition(&p, md_input_grid(settings, &system, p.places, n_ranks));
    p.problem = md_input_problem(run, settings, &system, &p.partition);
    report_plan(&p);

    for (int rank = 0; rank < n_ranks; rank++)
        free(p.zones[rank].each);
    void *arrays[] = {p.places, p.sizes, p.owners, p.zones, p.loads, p.counts, p.n_sent};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        free(arrays[i]);
    md_partition_free(&p.partition);
    md_system_free(&system);
}
