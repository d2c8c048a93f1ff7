/* ewald.h: the numbers that follow from PME's settings. */
#ifndef MD_EWALD_H
#define MD_EWALD_H

#include "namd-kernel/system/system.h"

/* The fewest terms that a screen has; the kernels unroll so many. */
#define MD_CORRECTION_TERMS(all_double) ((all_double) ? 20 : 14)

/* The energy has to cancel the self energy, which can be a hundred times the result. */
#define MD_MORE_ENERGY_TERMS(all_double) ((all_double) ? 0 : 2)

/* NAMD's: it solves erfc(beta cutoff) / cutoff = tolerance. */
double md_ewald_coefficient(double cutoff, double tolerance);

/* Polynomials that are exact to about the rounding of the kernel's precision. */
md_ewald_correction md_fit_ewald_correction(double beta, double cutoff, bool all_double);

enum { MD_MAX_CUBICS = 240 };

/* For a GPU in single precision: erf(beta r)/r as n cubics in r^2, lowest power first, of which the
 * nearest whole number to r^2 (n - 1)/cutoff^2 picks one. Their slopes are good to 2e-6 of that at
 * 0, where they are worst. Returns n. */
int md_ewald_cubics(double beta, double cutoff, float cubics[MD_MAX_CUBICS][4]);

/* The size that NAMD picks for a mesh of at least `min_size` points. */
int md_pme_grid_size(double min_size);

double md_ewald_self_energy(const md_structure *structure, const md_pair_model *model);

#endif
