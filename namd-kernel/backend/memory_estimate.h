/* memory_estimate.h: refuse a system that cannot fit in the host's memory, by lower bounds of what
 * it needs. All calls are collective. */
#ifndef MD_MEMORY_ESTIMATE_H
#define MD_MEMORY_ESTIMATE_H

#include "namd-kernel/backend/backend.h"

/* For the topology, which every rank holds. */
void md_require_memory_for_atoms(double n_atoms);

/* For that and this rank's part of the grid, if the system has one. */
void md_require_memory_for_pme(const md_system *system, bool all_double);

/* For those and the pair lists of a domain, in which a pair takes at least `pair_bytes`. */
void md_require_memory_for_lists(const md_problem *problem, const md_domain *domain,
                                 double pair_bytes);

#endif
