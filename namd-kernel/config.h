/* config.h: run a NAMD config. Rank 0 interprets it, and all ranks take what it says. */
#ifndef MD_CONFIG_H
#define MD_CONFIG_H

#include "namd-kernel/script.h"

/* A NULL path reads nothing. Collective. */
void md_config_run(const char *path, const md_settings *settings, md_script *script);

#endif
