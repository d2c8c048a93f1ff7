/* units.h: NAMD's constants. Lengths are in angstrom, energies in kcal/mol, charges in e and masses
 * in amu; the unit of time follows from those. */
#ifndef MD_UNITS_H
#define MD_UNITS_H

#define MD_COULOMB 332.0636
#define MD_BOLTZMANN 0.001987191
#define MD_TIME_UNIT_FS 48.88821
#define MD_VELOCITY_UNIT_PER_PS 20.45482706
#define MD_PRESSURE_UNIT_BAR 69500.0 /* rounded as in NAMD */

#endif
