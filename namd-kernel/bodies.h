/* bodies.h: a domain's atoms as md_bodies in host memory. */
#ifndef MD_BODIES_H
#define MD_BODIES_H

#include "namd-kernel/domain.h"
#include "namd-kernel/move.h"

/* Forces start at zero. `id`, `group_first` and `velocity` are the domain's own arrays, and
 * `listed_at` its positions, so the domain must outlast the result. */
md_bodies md_bodies_make(const md_system *system, const md_domain *domain, int n_local);
void md_bodies_free(md_bodies *bodies);

/* Make a move on the pool's threads, and add to `running`. Unless `tally` is NULL, it then gets
 * what that holds, and `running` starts again from 0. */
void md_bodies_move(const md_bodies *bodies, const md_move *move, double running[MD_N_TALLIES],
                    double tally[MD_N_TALLIES]);

/* As md_backend's read(). */
void md_bodies_read(const md_bodies *bodies, md_vector position[], md_vector velocity[],
                    md_vector force[]);

#endif
