/* domain.h: the atoms that a rank owns, called its home atoms, and their migration between
 * ranks. */
#ifndef MD_DOMAIN_H
#define MD_DOMAIN_H

#include "common/parallel/grid.h"
#include "namd-kernel/system/system.h"

/* Whole hydrogen groups, in a spatial order. At the last partition each parent atom lay inside the
 * cell, with its hydrogens beside it. */
typedef struct {
    tc_grid grid;
    md_atoms home;
    md_vector *velocity;
    int (*image)[3]; /* by how many cells each atom has been wrapped */
    int n_groups;
    int *group_first; /* group g has the atoms from group_first[g] up to group_first[g + 1] */
} md_domain;

/* Partition all atoms over the ranks in equal numbers. `velocities` may be NULL for zeros.
 * Collective. */
md_domain md_domain_make(const md_system *system, md_vector positions[], md_vector velocities[],
                         tc_grid grid);

/* For --plan-ranks: a new array with the rank that md_domain_make() would give each atom of
 * `all`. */
int *md_domain_owners(const md_domain *all, const md_system *system, const tc_grid *grid);

/* Wrap the atoms into the cell, shift the boundaries to even out `work`, which is this rank's cost
 * so far, and send away the atoms that now lie in other domains. Collective. */
void md_domain_repartition(md_domain *domain, const md_system *system, double work);

void md_domain_free(md_domain *domain);

#endif
