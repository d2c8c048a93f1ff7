/* halo.h: the atoms of other domains that a rank needs, and those that it lends.
 *
 * For pairs, a rank imports from half of the domains around it, so each pair of atoms in two
 * domains is computed on one rank. Copies arrive already moved to the periodic image that is
 * needed. Along an axis that is not cut nothing is copied: there the pair list names the image. For
 * its bonded terms, a rank also asks for atoms by name, wherever they are. */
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

/* For a plan: a new array, by lender and then borrower, of how many atoms the ranks with these
 * homes would lend for pairs. */
size_t *md_halo_count_exports(const md_cell *cell, const tc_grid *grid, const md_atoms homes[],
                              int n_ranks, double radius);

/* Positions go from the exports to the imports; forces go back. */
tc_exchange *md_halo_position_exchange(const md_halo *halo, tc_memory_space space);
tc_exchange *md_halo_force_exchange(const md_halo *halo, tc_memory_space space);

#endif
