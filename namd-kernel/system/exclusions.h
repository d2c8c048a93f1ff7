/* exclusions.h: find the excluded and the 1-4 pairs from the bond graph, by shortest path. */
#ifndef MD_EXCLUSIONS_H
#define MD_EXCLUSIONS_H

#include "namd-kernel/system/system.h"

/* NAMD's `exclude`. The first four are the number of bonds within which pairs vanish. */
typedef enum {
    MD_EXCLUDE_NONE,
    MD_EXCLUDE_1_2,
    MD_EXCLUDE_1_3,
    MD_EXCLUDE_1_4,
    MD_EXCLUDE_SCALED_1_4
} md_exclude_rule;

/* The structure's explicit exclusions hold under every rule. */
md_exclusions md_find_exclusions(const md_structure *structure, md_exclude_rule rule);

#endif
