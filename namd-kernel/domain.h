/* domain.h: cut space into one domain per rank, along the axes of the cell. */
#ifndef MD_DOMAIN_H
#define MD_DOMAIN_H

#include "common/grid.h"
#include "namd-kernel/system.h"

typedef struct {
    tc_grid grid;
    double low[3], step[3]; /* domain k of an axis begins at the cell fraction low + k step */
    md_atoms home;          /* this rank's atoms, wrapped into the cell, in ascending order */
} md_domain;

/* Pick this rank's atoms from the positions of all. `shape` is the number of ranks along each axis,
 * or NULL for the least surface. Release it with md_atoms_free(&domain.home). */
md_domain md_decompose(const md_system *system, const md_vector positions[], const int shape[3]);

#endif
