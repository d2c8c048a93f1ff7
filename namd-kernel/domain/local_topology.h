/* local_topology.h: what a rank computes between two partitions: its halo and bonded terms, and the
 * order of its atoms for the pair kernel. Its local atoms are the home atoms followed by the halo's
 * imports. The pair kernel sees them in slots: first the home atoms, then from a new cluster on the
 * imports. */
#ifndef MD_LOCAL_TOPOLOGY_H
#define MD_LOCAL_TOPOLOGY_H

#include "namd-kernel/domain/halo.h"
#include "namd-kernel/domain/kd_tree.h"
#include "namd-kernel/domain/slots.h"

typedef struct {
    md_halo halo;
    int n_local;
    md_tuples terms[MD_N_TERM_KINDS]; /* the bonded terms that begin with a home atom */

    int cluster_size, tile_size;
    md_tree home, imported;
    int n_clusters, n_slots;
    int *atom, *id;   /* the local atom in each slot and its id; both -1 for none */
    double *position; /* when the topology was made; see md_slot_index() */

    /* The periodic images along the axes that are not cut. Image 0 is the cell itself; each odd one
     * is followed by its opposite. */
    int n_images;
    md_vector *image_shift;
} md_local_topology;

/* Import the atoms within `radius` of the domain, and select the terms. Collective. */
md_local_topology md_local_topology_make(const md_system *system, const md_domain *domain,
                                         double radius);

/* Fill in the slots and images. A GPU makes its own. */
void md_local_topology_add_slots(md_local_topology *topology, const md_system *system,
                                 const md_domain *domain, int cluster_size, int tile_size);
void md_local_topology_free(md_local_topology *topology);

/* The cost of all but the pairs, in units of one computed pair. */
double md_local_topology_work(const md_local_topology *topology);

#endif
