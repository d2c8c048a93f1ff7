/* layout.h: a rank's atoms in slots: first its own, then from a new cluster on the imported ones.
 */
#ifndef MD_LAYOUT_H
#define MD_LAYOUT_H

#include "namd-kernel/halo.h"
#include "namd-kernel/slots.h"
#include "namd-kernel/tree.h"

typedef struct {
    int cluster_size, tile_size;
    md_halo halo;
    md_tree home, imported;
    int n_clusters, n_slots;
    int *id;          /* of the atom in each slot, or -1 */
    double *position; /* see md_slot_index() */
    int *home_slot, *import_slot, *export_slot;

    /* The periodic images along the axes that are not cut. Image 0 is the cell itself; each odd one
     * is followed by its opposite. */
    int n_images;
    md_vector *image_shift;
} md_layout;

/* Import the atoms within `radius` of the domain and lay all out. Collective. */
md_layout md_layout_make(const md_cell *cell, const md_domain *domain, double radius,
                         int cluster_size, int tile_size);
void md_layout_free(md_layout *layout);

/* Copy the home atoms' vectors from their slots into the domain's order. */
void md_layout_unsort(const md_layout *layout, const double by_slot[], md_vector by_atom[]);

#endif
