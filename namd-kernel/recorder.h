/* recorder.h: write the files that the settings ask for, when they are due. All calls but
 * md_recorder_is_due() are collective. */
#ifndef MD_RECORDER_H
#define MD_RECORDER_H

#include "namd-kernel/simulation.h"

typedef struct md_recorder md_recorder;

/* A file that cannot be written is bad input, unless no step is to be taken. The files are then
 * left out with a warning, so that a config from elsewhere can be evaluated as it is. */
md_recorder *md_recorder_create(const md_settings *settings, bool takes_steps);

bool md_recorder_is_due(const md_recorder *recorder, long step);

/* After each step. A minimizer's velocities are written as 0. */
void md_recorder_step(md_recorder *recorder, const md_simulation *simulation, bool has_velocities);

/* Mark the trajectories in a checkpoint; cut them back to it, so that frames are appended there.
 * One that is not as it was is begun anew, with a warning. */
void md_recorder_keep(md_recorder *recorder, tc_store *store);
void md_recorder_resume(md_recorder *recorder, tc_store *store);

/* Write STEM.coor, .vel and .xsc now. */
void md_record_state(const md_simulation *simulation, const char *stem);

/* Write the final state, and free the recorder. */
void md_recorder_close(md_recorder *recorder, const md_simulation *simulation);

#endif
