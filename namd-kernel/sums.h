/* sums.h: what an evaluation of the forces adds up, as places in an array of doubles. */
#ifndef MD_SUMS_H
#define MD_SUMS_H

#include "namd-kernel/system.h"

enum {
    MD_SUM_VDW,
    MD_SUM_ELEC,
    MD_SUM_BONDED,                                  /* an energy for each md_term_kind */
    MD_SUM_PAIRS = MD_SUM_BONDED + MD_N_TERM_KINDS, /* within the cutoff, the excluded ones too */
    MD_SUM_COMPUTED_PAIRS,                          /* by the kernel, within the cutoff or not */
    MD_SUM_VIRIAL, /* minus the energy's derivative by a strain: xx, yx, yy, zx, zy, zz */
    MD_N_VIRIAL = 6,
    MD_N_SUMS = MD_SUM_VIRIAL + MD_N_VIRIAL,
    MD_N_ENERGIES = MD_SUM_PAIRS
};

/* As the report names them. */
static const char *const MD_ENERGY_NAMES[MD_N_ENERGIES] = {
    "vdw", "elec", "bond", "angle", "urey_bradley", "dihedral", "improper", "cmap"};

static inline double md_potential_energy(const double sums[MD_N_SUMS])
{
    double total = 0;
    for (int s = 0; s < MD_N_ENERGIES; s++)
        total += sums[s];
    return total;
}

#endif
