/* xyz.h: molecules from XYZ and extended XYZ files. Every fault ends the job as bad input. */
#ifndef SCF_BASIS_XYZ_H
#define SCF_BASIS_XYZ_H

#include "common/io/options.h"
#include "scf/basis/molecule.h"

typedef enum { SCF_ANGSTROM, SCF_BOHR, SCF_NM, SCF_PM } scf_units;

/* The first frame of the file. `units` counts if that option was given. The file's own units,
 * charge and multiplicity become the values of the options that were not. */
scf_molecule scf_xyz_read(const char *path, scf_units units, tc_options *options);

#endif
