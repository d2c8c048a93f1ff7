/* config.h: run a NAMD config, which is a Tcl program. It may compute, print and `source` other
 * files, for a limited time; it cannot start programs, use the network or open files. */
#ifndef MD_CONFIG_H
#define MD_CONFIG_H

#include "namd-kernel/keywords.h"

/* Each keyword goes to `options` or else to `keywords`. As in NAMD, paths are relative to the main
 * config even in the files that it sources. A NULL path reads nothing. */
void md_config_run(const char *path, double time_limit, tc_options *options, md_keywords *keywords);

#endif
