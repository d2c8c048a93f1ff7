/* run_state.h: how far a config's commands have got, and the checkpoints that keep this. All calls
 * are collective. */
#ifndef MD_RUN_STATE_H
#define MD_RUN_STATE_H

#include "namd-kernel/output/log.h"
#include "namd-kernel/output/recorder.h"
#include "namd-kernel/simulation/verify_steps.h"

/* The state of the minimizer. */
typedef struct {
    double timestep, alpha;
    long n_downhill;
} md_fire;

typedef struct {
    md_simulation *simulation;
    md_recorder *recorder;
    md_log log;
    md_step_check *step_check; /* NULL without --verify */
    long n_commands,
        history;          /* those with steps that have begun; a checksum of all up to the last */
    long n_steps, n_done; /* of that one; some are done before it only if it is resumed */
    md_fire fire;
} md_run_state;

/* Write a checkpoint, between two steps. It may end the job. */
void md_checkpoint_write(md_run_state *state);

/* The command within which a checkpoint was written. `n_steps` is 0 if the file does not say. */
typedef struct {
    long number, history, n_steps;
} md_stored_command;

md_stored_command md_checkpoint_command(tc_hdf5 *checkpoint);

/* Set all but the atoms, which md_simulation_create() has read, back to the checkpoint. */
void md_checkpoint_resume(md_run_state *state, tc_hdf5 *checkpoint);

#endif
