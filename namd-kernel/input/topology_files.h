/* topology_files.h: rank 0 reads the structure and the parameters, and broadcasts them. All calls
 * are collective. */
#ifndef MD_TOPOLOGY_FILES_H
#define MD_TOPOLOGY_FILES_H

#include "namd-kernel/input/settings.h"

/* With the restraints, fixed atoms and extra bonds. The labels stay on rank 0, and only if the
 * settings ask for PDB files. Unless `positions` is NULL, it gets a new array with this rank's
 * share of `coordinates` or `ambercoor`, or NULL without those. */
md_topology md_input_topology(const md_settings *settings, md_vector **positions);

md_parameters md_input_parameters(const md_settings *settings);

#endif
