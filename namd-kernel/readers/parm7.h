/* parm7.h: read an Amber topology, as NAMD does. Beside the distinct molecules and the
 * parameters, that takes two integers for each atom. */
#ifndef MD_PARM7_H
#define MD_PARM7_H

#include "namd-kernel/system/system.h"

/* What the config says of the 1-4 pairs. */
typedef struct {
    bool exist;            /* else they are excluded */
    double coulomb_factor; /* only compared with the file's */
    double lj_divisor;
    bool are_listed; /* else they and the exclusions are left to the bonds */
} md_one_four_rule;

/* md_find_templates() must follow. All terms have their tags in the tables. */
md_topology md_read_parm7(const char *path, md_one_four_rule rule, bool keeps_labels);

#endif
