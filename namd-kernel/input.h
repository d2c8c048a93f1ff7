/* input.h: make the system that the settings describe, from their files or the built-in water. */
#ifndef MD_INPUT_H
#define MD_INPUT_H

#include "namd-kernel/domain.h"
#include "namd-kernel/settings.h"

md_structure md_input_structure(const md_settings *settings);

/* Takes over the structure. */
md_system md_input_system(const md_settings *settings, md_structure structure);

/* Read the positions and keep those of this rank's domain. */
md_domain md_input_domain(const md_settings *settings, const md_system *system);

#endif
