#include "namd-kernel/layout.h"

#include "common/memory.h"

/* Returns a new array of each atom's slot. */
static int *place_atoms(md_layout *layout, const md_atoms *atoms, const md_tree *tree,
                        int first_slot)
{
    int *slots = TC_NEW(int, atoms->count);
    for (int i = 0; i < tree->n_clusters * layout->cluster_size; i++) {
        const int slot = first_slot + i, atom = i < atoms->count ? tree->order[i] : -1;
        layout->id[slot] = atom < 0 ? -1 : atoms->id[atom];
        for (int k = 0; k < 3; k++)
            layout->position[md_slot_index(slot, k, layout->cluster_size)] =
                atom < 0 ? MD_FAR_AWAY : atoms->position[atom][k];
        if (atom >= 0)
            slots[atom] = slot;
    }
    return slots;
}

static void list_images(md_layout *layout, const md_cell *cell, const tc_grid *grid, double radius)
{
    int reach[3];
    layout->n_images = 1;
    for (int axis = 0; axis < 3; axis++) {
        const bool wraps = cell->periodic[axis] && grid->shape[axis] == 1;
        reach[axis] = wraps ? (int)ceil(radius / cell->width[axis]) : 0;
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

md_layout md_layout_make(const md_cell *cell, const md_domain *domain, double radius,
                         int cluster_size, int tile_size)
{
    md_layout layout = {.cluster_size = cluster_size, .tile_size = tile_size};
    const md_halo *halo = &layout.halo;
    layout.halo = md_halo_plan(cell, domain, radius);
    layout.home = md_tree_build(&domain->home, cluster_size, tile_size);
    layout.imported = md_tree_build(&halo->imports, cluster_size, tile_size);
    layout.n_clusters = layout.home.n_clusters + layout.imported.n_clusters;
    layout.n_slots = layout.n_clusters * cluster_size;

    layout.id = TC_NEW(int, layout.n_slots);
    layout.position = TC_NEW(double, 3 * (size_t)layout.n_slots);
    layout.home_slot = place_atoms(&layout, &domain->home, &layout.home, 0);
    layout.import_slot = place_atoms(&layout, &halo->imports, &layout.imported,
                                     layout.home.n_clusters * cluster_size);
    layout.export_slot = TC_NEW(int, halo->n_exports);
    for (int e = 0; e < halo->n_exports; e++)
        layout.export_slot[e] = layout.home_slot[halo->export_atom[e]];
    list_images(&layout, cell, &domain->grid, radius);
    return layout;
}

void md_layout_free(md_layout *layout)
{
    md_halo_free(&layout->halo);
    md_tree_free(&layout->home);
    md_tree_free(&layout->imported);
    free(layout->id);
    free(layout->position);
    free(layout->home_slot);
    free(layout->import_slot);
    free(layout->export_slot);
    free(layout->image_shift);
}

void md_layout_unsort(const md_layout *layout, const double by_slot[], md_vector by_atom[])
{
    for (int atom = 0; atom < layout->home.n_atoms; atom++)
        for (int k = 0; k < 3; k++)
            by_atom[atom][k] =
                by_slot[md_slot_index(layout->home_slot[atom], k, layout->cluster_size)];
}
