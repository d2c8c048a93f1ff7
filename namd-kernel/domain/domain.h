/* domain.h: the atoms that a rank owns, and their passage between ranks. */
#ifndef MD_DOMAIN_H
#define MD_DOMAIN_H

#include "common/parallel/grid.h"
#include "namd-kernel/system/system.h"

/* Whole groups, in a spatial order. Each parent lay inside the cell when the atoms were last dealt,
 * with its hydrogens beside it. */
typedef struct {
    tc_grid grid;
    md_atoms home;
    md_vector *velocity;
    int (*image)[3]; /* the basis vectors that lead back to where an atom would be if never wrapped
                      */
    int n_groups;
    int *group_first; /* group g has the atoms from group_first[g] up to group_first[g + 1] */
} md_domain;

/* Deal all atoms to the ranks in equal numbers. `velocities` may be NULL for zeros. Collective. */
md_domain md_domain_make(const md_system *system, md_vector positions[], md_vector velocities[],
                         tc_grid grid);

/* For a plan: a new array with the rank to which that would deal each atom of the only domain. */
int *md_domain_owners(const md_domain *all, const md_system *system, const tc_grid *grid);

/* Wrap the atoms, move the boundaries so that `work`, this rank's cost as it was, evens out, and
 * pass on the atoms that now lie in other domains. Collective. */
void md_domain_repartition(md_domain *domain, const md_system *system, double work);

void md_domain_free(md_domain *domain);

#endif
