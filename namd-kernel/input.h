/* input.h: make the system that the settings describe, from their files or the built-in water. */
#ifndef MD_INPUT_H
#define MD_INPUT_H

#include "namd-kernel/domain.h"
#include "namd-kernel/settings.h"

md_system md_input_system(const md_settings *settings, bool all_double);

/* Read the positions and any velocities, and keep this rank's part. Collective. */
md_domain md_input_domain(const md_settings *settings, const md_system *system);

#endif
