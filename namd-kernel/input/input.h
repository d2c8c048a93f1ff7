/* input.h: make the system that the settings describe, from their files or the built-in water. */
#ifndef MD_INPUT_H
#define MD_INPUT_H

#include "common/program/run.h"
#include "namd-kernel/backend/backend.h"
#include "namd-kernel/input/settings.h"

/* New arrays for this rank's md_share_of_ids(). */
typedef struct {
    md_vector *positions, *velocities; /* the second is NULL if no file has them */
} md_start;

/* Read every input file, once. The cell is that of `checkpoint`, unless that is NULL or has none;
 * with one, `start` stays empty. A plan gets no velocities. Collective, as is all else here. */
md_system md_input_system(const md_settings *settings, bool all_double, tc_hdf5 *checkpoint,
                          md_start *start);

md_problem md_input_problem(const tc_run *run, const md_settings *settings, const md_system *system,
                            const md_partition *partition);

/* That of the settings, or else the one with the least surface. */
tc_grid md_input_grid(const md_settings *settings, const md_system *system, md_vector positions[],
                      int n_ranks);

/* Partition the atoms of `start`, which is freed, or those of `checkpoint` unless that is NULL. */
md_domain md_input_domain(const md_settings *settings, const md_system *system, md_start start,
                          tc_hdf5 *checkpoint);

#endif
