/* config.h: read a NAMD config. Rank 0 runs its Tcl, and broadcasts each keyword and command. */
#ifndef MD_CONFIG_H
#define MD_CONFIG_H

#include "namd-kernel/script.h"

/* Fill in the settings from the run's config, if it has one, and return its commands as a new
 * script. Collective. */
md_script *md_read_config(tc_run *run, md_settings *settings);

#endif
