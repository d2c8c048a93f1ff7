#include "namd-kernel/domain/local_topology.h"

#include "common/base/memory.h"

#include <string.h>

/* Copy the terms that begin with a home atom, and return a new array with the ids of the other
 * ranks' atoms that they need. For now those atoms are numbered right after the home atoms. */
static int *select_terms(md_local_topology *topology, const md_system *system, const md_atoms *home,
                         size_t *n_wanted)
{
    int *place = TC_NEW(int, system->structure.n_atoms), *wanted = NULL; /* places count from 1 */
    size_t capacity = 0;
    for (int atom = 0; atom < home->count; atom++)
        place[home->id[atom]] = atom + 1;
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        const int *first = system->bonded.first[kind], arity = md_term_arity(kind);
        topology->terms[kind].arity = arity;
        for (const int *id = home->id; first && id < home->id + home->count; id++)
            for (int t = first[*id]; t < first[*id + 1]; t++) {
                const int *ids = md_tuple(&system->bonded.terms[kind], t);
                int atoms[MD_MAX_TERM_ATOMS];
                for (int i = 0; i < arity; i++) {
                    if (!place[ids[i]]) {
                        wanted = tc_reserve(wanted, &capacity, *n_wanted + 1, sizeof(int));
                        wanted[(*n_wanted)++] = ids[i];
                        place[ids[i]] = home->count + (int)*n_wanted;
                    }
                    atoms[i] = place[ids[i]] - 1;
                }
                md_tuples_add(&topology->terms[kind], atoms, ids[arity]);
            }
    }
    free(place);
    return wanted;
}

static void point_terms_at_imports(md_local_topology *topology, int n_home, size_t n_wanted)
{
    int *local = TC_NEW(int, n_wanted);
    for (int i = 0; i < topology->halo.imports.count; i++)
        if (topology->halo.request[i] >= 0)
            local[topology->halo.request[i]] = n_home + i;
    for (const md_tuples *list = topology->terms;
         n_wanted && list < topology->terms + MD_N_TERM_KINDS; list++)
        for (size_t t = 0; t < list->count; t++)
            for (int *atom = md_tuple(list, t); atom < md_tuple(list, t) + list->arity; atom++)
                if (*atom >= n_home)
                    *atom = local[*atom - n_home];
    free(local);
}

/* The imports that are for pairs. Each `id` here is the atom's place among all imports. */
static md_atoms paired_imports(const md_halo *halo)
{
    const int max_count = halo->imports.count;
    md_atoms paired = {0, TC_NEW(int, max_count), TC_NEW(md_vector, max_count)};
    for (int i = 0; i < max_count; i++)
        if (halo->request[i] < 0) {
            memcpy(paired.position[paired.count], halo->imports.position[i], sizeof(md_vector));
            paired.id[paired.count++] = i;
        }
    return paired;
}

/* Fill a tree's slots from `atoms`, which are the local ones from `first_atom` on. `places` leads
 * from the tree's atoms to those, unless it is NULL. */
static void fill_slots(md_local_topology *topology, const md_tree *tree, int first_cluster,
                       const md_atoms *atoms, int first_atom, const int places[])
{
    const int size = topology->cluster_size;
    for (int cluster = 0; cluster < tree->n_clusters; cluster++)
        for (int member = 0; member < size; member++) {
            const int i = cluster * size + member, slot = first_cluster * size + i;
            const bool exists = i < tree->n_atoms;
            const int in_tree = exists ? tree->order[i] : 0;
            const int atom = places ? places[in_tree] : in_tree;
            double *position = topology->position + 3 * (size_t)(slot - member) + member;
            topology->atom[slot] = exists ? first_atom + atom : -1;
            topology->id[slot] = exists ? atoms->id[atom] : -1;
            for (int k = 0; k < 3; k++)
                position[k * size] = exists ? atoms->position[atom][k] : MD_FAR_AWAY;
        }
}

static void list_images(md_local_topology *topology, const md_cell *cell, const tc_grid *grid)
{
    int reach[3];
    topology->n_images = 1;
    for (int axis = 0; axis < 3; axis++) {
        reach[axis] = grid->shape[axis] == 1 ? topology->halo.reach[axis] : 0;
        topology->n_images *= 2 * reach[axis] + 1;
    }
    topology->image_shift = TC_NEW(md_vector, topology->n_images);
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
                                         double radius)
{
    const md_atoms *home = &domain->home;
    md_local_topology topology = {0};
    size_t n_wanted = 0;
    int *wanted = select_terms(&topology, system, home, &n_wanted);
    topology.halo = md_halo_plan(&system->cell, domain, radius, wanted, n_wanted);
    topology.n_local = home->count + topology.halo.imports.count;
    point_terms_at_imports(&topology, home->count, n_wanted);
    free(wanted);
    return topology;
}

void md_local_topology_add_slots(md_local_topology *topology, const md_system *system,
                                 const md_domain *domain, int cluster_size, int tile_size)
{
    const md_atoms *home = &domain->home;
    topology->cluster_size = cluster_size;
    topology->tile_size = tile_size;
    md_atoms paired = paired_imports(&topology->halo);
    topology->home = md_tree_build(home, cluster_size, tile_size);
    topology->imported = md_tree_build(&paired, cluster_size, tile_size);
    topology->n_clusters = topology->home.n_clusters + topology->imported.n_clusters;
    topology->n_slots = topology->n_clusters * cluster_size;
    topology->atom = TC_NEW(int, topology->n_slots);
    topology->id = TC_NEW(int, topology->n_slots);
    topology->position = TC_NEW(double, 3 * (size_t)topology->n_slots);
    fill_slots(topology, &topology->home, 0, home, 0, NULL);
    fill_slots(topology, &topology->imported, topology->home.n_clusters, &topology->halo.imports,
               home->count, paired.id);
    md_atoms_free(&paired);
    list_images(topology, &system->cell, &domain->grid);
}

void md_local_topology_free(md_local_topology *topology)
{
    md_halo_free(&topology->halo);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        free(topology->terms[kind].items);
    md_tree_free(&topology->home);
    md_tree_free(&topology->imported);
    free(topology->atom);
    free(topology->id);
    free(topology->position);
    free(topology->image_shift);
}

double md_local_topology_work(const md_local_topology *topology)
{
    enum { PER_ATOM = 100, PER_ATOM_OF_A_TERM = 10 };
    double work = (double)PER_ATOM * (topology->n_local - topology->halo.imports.count);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        work +=
            (double)topology->terms[kind].count * topology->terms[kind].arity * PER_ATOM_OF_A_TERM;
    return work;
}
