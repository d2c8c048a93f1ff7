/* nonbonded_tables.h: the Lennard-Jones table of the cpu and cuda pair kernels, and the flops of a
 * pair. */
#ifndef MD_NONBONDED_TABLES_H
#define MD_NONBONDED_TABLES_H

#include "namd-kernel/system/system.h"

/* The switch's denominator goes into the kernels' Lennard-Jones parameters as this factor. */
double md_lj_scale(const md_pair_model *model);

/* A new array of md_lennard_jones.pairs as 12 A and 6 B times that factor, in float or double. */
void *md_lj_table(const md_system *system, bool all_double);
size_t md_lj_table_bytes(const md_lennard_jones *lj, bool all_double);

static inline size_t md_real_bytes(bool all_double)
{
    return all_double ? sizeof(double) : sizeof(float);
}

/* Store element `index` of an array of floats or doubles. */
static inline void md_store_real(void *array, size_t index, double value, bool all_double)
{
    if (all_double)
        ((double *)array)[index] = value;
    else
        ((float *)array)[index] = (float)value;
}

typedef enum {
    MD_POLYNOMIALS,
    MD_RATIONAL_FORCE,
    MD_FORCE_IN_PIECES,
    MD_ALL_IN_PIECES
} md_correction_form;

/* For one computed pair, with Lennard-Jones parameters that are mixed or looked up. */
double md_pair_flops(const md_pair_model *model, bool mixes, md_correction_form form,
                     bool with_energies);

#endif
