#include "namd-kernel/cpu/local_topology.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "namd-kernel/domain/id_table.h"

#include <string.h>

static void exchange_atoms(md_local_topology *topology, const md_system *system,
                           const md_domain *domain, md_halo *halo, double radius)
{
    const md_atoms *home = &domain->home;
    const md_zones zones = md_zones_find(system, &domain->partition, tc_rank(), radius);
    md_vector *places = TC_NEW(md_vector, home->count);
    bool *is_linked = TC_NEW(bool, home->count);
    for (int atom = 0; atom < home->count; atom++) {
        for (int axis = 0; axis < 3; axis++)
            places[atom][axis] = md_cell_fraction(&system->cell, home->position[atom], axis);
        is_linked[atom] =
            system->bonded.is_linked[md_template_atom(&system->structure.blocks, home->id[atom])];
    }
    int *n_by_zone = TC_NEW(int, zones.count);
    for (int z = 0; z < zones.count; z++)
        for (int atom = 0; atom < home->count; atom++)
            n_by_zone[z] +=
                md_zone_use(&zones, &zones.each[z], places[atom], is_linked[atom]) != MD_UNUSED;
    md_halo_announce(halo, &zones, n_by_zone);

    md_export *sent = topology->exports = TC_NEW(md_export, halo->n_exports);
    md_import *message = halo->trip.sent;
    for (int z = 0; z < zones.count; z++)
        for (int atom = 0; atom < home->count; atom++) {
            const md_zone *zone = &zones.each[z];
            const md_use use = md_zone_use(&zones, zone, places[atom], is_linked[atom]);
            if (use == MD_UNUSED)
                continue;
            *sent = md_export_to(zone, atom);
            *message = (md_import){.id = home->id[atom], .use = use};
            for (int k = 0; k < 3; k++)
                message->position[k] = md_exported(&system->cell, home->position, *sent, k);
            sent++, message++;
        }
    topology->n_imports = halo->n_imports;
    topology->imports =
        tc_copy_of(md_halo_introduce(halo, NULL), halo->n_imports, sizeof(md_import));
    free(n_by_zone);
    free(is_linked);
    free(places);
    free(zones.each);
}

/* Copy the terms that begin with one home atom, which is `stored` in its template. */
static void add_terms(md_local_topology *topology, const md_bonded *bonded,
                      const md_id_table *table, int atom, int stored)
{
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        const int *first = bonded->first[kind], arity = md_term_arity(kind);
        for (int t = first ? first[stored] : 0; first && t < first[stored + 1]; t++) {
            const int *term = md_tuple(&bonded->terms[kind], t);
            int atoms[MD_MAX_TERM_ATOMS] = {atom};
            for (int i = 1; i < arity; i++) {
                atoms[i] = md_id_find(table, table->id[atom] + term[i] - stored, -1);
                topology->lacks_atoms |= atoms[i] < 0;
            }
            md_tuples_add(&topology->terms[kind], atoms, term[arity]);
        }
    }
}

static void select_terms(md_local_topology *topology, const md_system *system, const md_atoms *home)
{
    int *ids = TC_NEW(int, topology->n_local);
    for (int atom = 0; atom < topology->n_local; atom++)
        ids[atom] = atom < home->count ? home->id[atom] : topology->imports[atom - home->count].id;
    md_id_table table = md_id_table_make(ids, topology->n_local);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        topology->terms[kind].arity = md_term_arity(kind);
    for (int atom = 0; atom < home->count; atom++)
        add_terms(topology, &system->bonded, &table, atom,
                  md_template_atom(&system->structure.blocks, ids[atom]));
    md_id_table_free(&table);
    free(ids);
}

/* The imports that are for pairs, and in a new array their places among all imports. */
static md_atoms paired_imports(const md_local_topology *topology, int **places)
{
    const int max_count = topology->n_imports;
    md_atoms paired = {0, TC_NEW(int, max_count), TC_NEW(md_vector, max_count)};
    *places = TC_NEW(int, max_count);
    for (int i = 0; i < max_count; i++)
        if (topology->imports[i].use == MD_FOR_PAIRS) {
            memcpy(paired.position[paired.count], topology->imports[i].position, sizeof(md_vector));
            paired.id[paired.count] = topology->imports[i].id;
            (*places)[paired.count++] = i;
        }
    return paired;
}

/* Fill a tree's slots from its `atoms`. `places` leads from those to the local atoms from
 * `first_atom` on, unless it is NULL. */
static void fill_slots(md_local_topology *topology, const md_tree *tree, int first_cluster,
                       const md_atoms *atoms, int first_atom, const int places[])
{
    const int size = topology->cluster_size;
    for (int cluster = 0; cluster < tree->n_clusters; cluster++)
        for (int member = 0; member < size; member++) {
            const int i = cluster * size + member, slot = first_cluster * size + i;
            const bool exists = i < tree->n_atoms;
            const int atom = exists ? tree->order[i] : 0;
            double *position = topology->position + 3 * (size_t)(slot - member) + member;
            topology->atom[slot] = exists ? first_atom + (places ? places[atom] : atom) : -1;
            topology->id[slot] = exists ? atoms->id[atom] : -1;
            for (int k = 0; k < 3; k++)
                position[k * size] = exists ? atoms->position[atom][k] : MD_FAR_AWAY;
        }
}

static void make_slots(md_local_topology *topology, const md_atoms *home)
{
    int *places;
    md_atoms paired = paired_imports(topology, &places);
    topology->home = md_tree_build(home, topology->cluster_size, topology->tile_size);
    topology->imported = md_tree_build(&paired, topology->cluster_size, topology->tile_size);
    topology->n_clusters = topology->home.n_clusters + topology->imported.n_clusters;
    topology->n_slots = topology->n_clusters * topology->cluster_size;
    topology->atom = TC_NEW(int, topology->n_slots);
    topology->id = TC_NEW(int, topology->n_slots);
    topology->position = TC_NEW(double, 3 * (size_t)topology->n_slots);
    fill_slots(topology, &topology->home, 0, home, 0, NULL);
    fill_slots(topology, &topology->imported, topology->home.n_clusters, &paired, home->count,
               places);
    md_atoms_free(&paired);
    free(places);
}

void md_local_topology_follow_cell(md_local_topology *topology, const md_cell *cell)
{
    const int *reach = topology->reach;
    for (int pair = 0; pair < topology->n_images / 2; pair++) {
        int steps[3];
        for (int axis = 0, rest = pair; axis < 3; rest /= 2 * reach[axis] + 1, axis++)
            steps[axis] = rest % (2 * reach[axis] + 1) - reach[axis];
        md_cell_translation(cell, steps, topology->image_shift[2 * pair + 1]);
        for (int k = 0; k < 3; k++)
            topology->image_shift[2 * pair + 2][k] = -topology->image_shift[2 * pair + 1][k];
    }
}

md_local_topology md_local_topology_make(const md_system *system, const md_domain *domain,
                                         md_halo *halo, double radius, int cluster_size,
                                         int tile_size)
{
    md_local_topology topology = {.has_halo = tc_rank_count() > 1,
                                  .cluster_size = cluster_size,
                                  .tile_size = tile_size,
                                  .n_images = 1};
    if (topology.has_halo)
        exchange_atoms(&topology, system, domain, halo, radius);
    topology.n_local = domain->home.count + topology.n_imports;
    select_terms(&topology, system, &domain->home);
    make_slots(&topology, &domain->home);

    md_image_reach(&system->cell, &domain->partition, radius, topology.reach);
    for (int axis = 0; axis < 3; axis++)
        topology.n_images *= 2 * topology.reach[axis] + 1;
    topology.image_shift = TC_NEW(md_vector, topology.n_images);
    md_local_topology_follow_cell(&topology, &system->cell);
    return topology;
}

void md_local_topology_free(md_local_topology *topology)
{
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        free(topology->terms[kind].items);
    md_tree_free(&topology->home);
    md_tree_free(&topology->imported);
    void *arrays[] = {topology->exports, topology->imports,  topology->atom,
                      topology->id,      topology->position, topology->image_shift};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        free(arrays[i]);
}
