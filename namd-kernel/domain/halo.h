/* halo.h: the atoms that a rank imports from other domains, and those that it exports to them.
 *
 * For pairs this is the half-shell method: a rank imports from half of the domains around it, so
 * each pair that spans two domains is computed once. Imports arrive already shifted to the periodic
 * image that is needed. Along an axis that is not cut nothing is copied, and the pair list names
 * the image instead. For its bonded terms, a rank also requests atoms by id, wherever they are. */
#ifndef MD_HALO_H
#define MD_HALO_H

#include "common/parallel/exchange.h"
#include "namd-kernel/domain/domain.h"

typedef struct {
    int n_exports;           /* in the order of the messages; an atom may go to several places */
    int *export_atom;        /* its place among the home atoms */
    md_vector *export_shift; /* added to its position on the way */
    md_atoms imports;        /* in the order of the messages */
    int *request; /* by import: its place among the wanted atoms, or -1 if it is for pairs */
    int reach[3]; /* how many cells apart two atoms within the radius can be stored */
    int n_channels;
    tc_channel *channels; /* for positions, as one md_vector per atom */
} md_halo;

/* Find the atoms within `radius` of each domain, and those with the ids `wanted`. Collective. */
md_halo md_halo_plan(const md_cell *cell, const md_domain *domain, double radius,
                     const int wanted[], size_t n_wanted);
void md_halo_free(md_halo *halo);

/* For --plan-ranks: a new array, by sender and then receiver, of how many atoms the ranks with
 * these home atoms would export for pairs. */
size_t *md_halo_count_exports(const md_cell *cell, const tc_grid *grid, const md_atoms homes[],
                              int n_ranks, double radius);

/* Positions go from the exports to the imports; forces go back. */
tc_exchange *md_halo_position_exchange(const md_halo *halo, tc_memory_space space);
tc_exchange *md_halo_force_exchange(const md_halo *halo, tc_memory_space space);

#endif
