#include "namd-kernel/layout.h"

#include "common/memory.h"

#include <string.h>

/* Copy the terms that begin with a home atom. An atom of another rank is numbered as if the wanted
 * atoms, whose ids are returned in a new array, came right after the home atoms. */
static int *select_terms(md_layout *layout, const md_system *system, const md_atoms *home,
                         size_t *n_wanted)
{
    int *place = TC_NEW(int, system->structure.n_atoms), *wanted = NULL; /* places count from 1 */
    size_t capacity = 0;
    for (int atom = 0; atom < home->count; atom++)
        place[home->id[atom]] = atom + 1;
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        const int *first = system->bonded.first[kind], arity = md_term_arity(kind);
        layout->terms[kind].arity = arity;
        for (const int *id = home->id; first && id < home->id + home->count; id++)
            for (int t = first[*id]; t < first[*id + 1]; t++) {
                const int *ids = md_tuple(&system->bonded.terms[kind], t);
                int atoms[MD_MOST_TERM_ATOMS];
                for (int i = 0; i < arity; i++) {
                    if (!place[ids[i]]) {
                        wanted = tc_reserve(wanted, &capacity, *n_wanted + 1, sizeof(int));
                        wanted[(*n_wanted)++] = ids[i];
                        place[ids[i]] = home->count + (int)*n_wanted;
                    }
                    atoms[i] = place[ids[i]] - 1;
                }
                md_tuples_add(&layout->terms[kind], atoms, ids[arity]);
            }
    }
    free(place);
    return wanted;
}

static void point_terms_at_imports(md_layout *layout, int n_home, size_t n_wanted)
{
    int *local = TC_NEW(int, n_wanted);
    for (int i = 0; i < layout->halo.imports.count; i++)
        if (layout->halo.request[i] >= 0)
            local[layout->halo.request[i]] = n_home + i;
    for (const md_tuples *list = layout->terms; n_wanted && list < layout->terms + MD_N_TERM_KINDS;
         list++)
        for (size_t t = 0; t < list->count; t++)
            for (int *atom = md_tuple(list, t); atom < md_tuple(list, t) + list->arity; atom++)
                if (*atom >= n_home)
                    *atom = local[*atom - n_home];
    free(local);
}

/* The imports that are for pairs. Each `id` here is the atom's place among all imports. */
static md_atoms paired_imports(const md_halo *halo)
{
    const int most = halo->imports.count;
    md_atoms paired = {0, TC_NEW(int, most), TC_NEW(md_vector, most)};
    for (int i = 0; i < most; i++)
        if (halo->request[i] < 0) {
            memcpy(paired.position[paired.count], halo->imports.position[i], sizeof(md_vector));
            paired.id[paired.count++] = i;
        }
    return paired;
}

/* Fill a tree's slots from `atoms`, which are the local ones from `first_atom` on. `places` leads
 * from the tree's atoms to those, unless it is NULL. */
static void fill_slots(md_layout *layout, const md_tree *tree, int first_cluster,
                       const md_atoms *atoms, int first_atom, const int places[])
{
    const int size = layout->cluster_size;
    for (int cluster = 0; cluster < tree->n_clusters; cluster++)
        for (int member = 0; member < size; member++) {
            const int i = cluster * size + member, slot = first_cluster * size + i;
            const bool exists = i < tree->n_atoms;
            const int in_tree = exists ? tree->order[i] : 0;
            const int atom = places ? places[in_tree] : in_tree;
            double *position = layout->position + 3 * (size_t)(slot - member) + member;
            layout->atom[slot] = exists ? first_atom + atom : -1;
            layout->id[slot] = exists ? atoms->id[atom] : -1;
            for (int k = 0; k < 3; k++)
                position[k * size] = exists ? atoms->position[atom][k] : MD_FAR_AWAY;
        }
}

static void list_images(md_layout *layout, const md_cell *cell, const tc_grid *grid)
{
    int reach[3];
    layout->n_images = 1;
    for (int axis = 0; axis < 3; axis++) {
        reach[axis] = grid->shape[axis] == 1 ? layout->halo.reach[axis] : 0;
        layout->n_images *= 2 * reach[axis] + 1;
    }
    layout->image_shift = TC_NEW(md_vector, layout->n_images);
    for (int pair = 0; pair < layout->n_images / 2; pair++) {
        int steps[3];
        for (int axis = 0, rest = pair; axis < 3; rest /= 2 * reach[axis] + 1, axis++)
            steps[axis] = rest % (2 * reach[axis] + 1) - reach[axis];
        md_cell_translation(cell, steps, layout->image_shift[2 * pair + 1]);
        for (int k = 0; k < 3; k++)
            layout->image_shift[2 * pair + 2][k] = -layout->image_shift[2 * pair + 1][k];
    }
}

md_layout md_layout_make(const md_system *system, const md_domain *domain, double radius)
{
    const md_atoms *home = &domain->home;
    md_layout layout = {0};
    size_t n_wanted = 0;
    int *wanted = select_terms(&layout, system, home, &n_wanted);
    layout.halo = md_halo_plan(&system->cell, domain, radius, wanted, n_wanted);
    layout.n_local = home->count + layout.halo.imports.count;
    point_terms_at_imports(&layout, home->count, n_wanted);
    free(wanted);
    return layout;
}

void md_layout_add_slots(md_layout *layout, const md_system *system, const md_domain *domain,
                         int cluster_size, int tile_size)
{
    const md_atoms *home = &domain->home;
    layout->cluster_size = cluster_size;
    layout->tile_size = tile_size;
    md_atoms paired = paired_imports(&layout->halo);
    layout->home = md_tree_build(home, cluster_size, tile_size);
    layout->imported = md_tree_build(&paired, cluster_size, tile_size);
    layout->n_clusters = layout->home.n_clusters + layout->imported.n_clusters;
    layout->n_slots = layout->n_clusters * cluster_size;
    layout->atom = TC_NEW(int, layout->n_slots);
    layout->id = TC_NEW(int, layout->n_slots);
    layout->position = TC_NEW(double, 3 * (size_t)layout->n_slots);
    fill_slots(layout, &layout->home, 0, home, 0, NULL);
    fill_slots(layout, &layout->imported, layout->home.n_clusters, &layout->halo.imports,
               home->count, paired.id);
    md_atoms_free(&paired);
    list_images(layout, &system->cell, &domain->grid);
}

void md_layout_free(md_layout *layout)
{
    md_halo_free(&layout->halo);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        free(layout->terms[kind].items);
    md_tree_free(&layout->home);
    md_tree_free(&layout->imported);
    free(layout->atom);
    free(layout->id);
    free(layout->position);
    free(layout->image_shift);
}

double md_layout_work(const md_layout *layout)
{
    enum { PER_ATOM = 100, PER_ATOM_OF_A_TERM = 10 };
    double work = (double)PER_ATOM * (layout->n_local - layout->halo.imports.count);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        work += (double)layout->terms[kind].count * layout->terms[kind].arity * PER_ATOM_OF_A_TERM;
    return work;
}
