/* balance.h: domain decomposition with staggered cuts of equal weight. The first axis is cut into
 * slabs, each slab along the second into columns, and each column along the third. */
#ifndef MD_BALANCE_H
#define MD_BALANCE_H

#include "common/parallel/grid.h"
#include "namd-kernel/system/cell.h"

/* A new array of the rank that each of this rank's points falls to. `places` are cell fractions,
 * and every point of this rank has the same `weight`. Equal places get equal ranks. Collective. */
int *md_balance(const tc_grid *grid, md_vector places[], size_t count, double weight);

#endif
