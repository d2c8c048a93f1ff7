/* checkpoint.h: runs that can be stopped and continued. The app says what its state is; this module
 * says when to write it, keeps the file whole, and ends the run when its time is up.
 *
 *     tc_hdf5 *restart = tc_checkpoint_resume();      once, after the inputs are read
 *     if (restart) { ... read the state ...; tc_hdf5_close(restart); }
 *     while (...) {
 *         ... one iteration ...
 *         if (tc_checkpoint_due()) {
 *             tc_hdf5 *store = tc_checkpoint_create();
 *             ... write the state, in global order ...
 *             tc_checkpoint_commit(store);
 *         }
 *     }
 *
 * All calls are collective, and belong after tc_run_start(). */
#ifndef TC_CHECKPOINT_H
#define TC_CHECKPOINT_H

#include "common/program/run.h"

TC_BEGIN_DECLARATIONS

/* A restart must have the same inputs: the values that the options without `same_results` had in
 * tc_run_start(), with a file's checksum in place of its path. Call this before
 * tc_checkpoint_resume() to add rank 0's `data` to them. If `name` is an option, the data replace
 * its value, so empty data exempt it. The name appears in the error message. */
void tc_checkpoint_input(const char *name, const void *data, size_t bytes);

/* Before tc_checkpoint_resume(): this input is kept in the checkpoint, but not compared. */
void tc_checkpoint_ignore(const char *name);

/* Likewise: this option acts only when another one turns on its feature. So it may have any value
 * beside a checkpoint from before both existed. Other options that are newer than a checkpoint must
 * have their defaults. */
void tc_checkpoint_detail(const char *name);

/* The file of --restart, open for reading, or NULL. One from other inputs is bad input. */
tc_hdf5 *tc_checkpoint_resume(void);

/* The same file without that check, for an app that needs it while it reads its inputs. */
tc_hdf5 *tc_checkpoint_open(void);

/* Whether to write now: the interval has passed, a signal has come, or the next call might be too
 * late for the time limit. Call it after work that a checkpoint would keep, at least every few
 * seconds if possible. It costs one small reduction, and nothing without --checkpoint. */
bool tc_checkpoint_due(void);

tc_hdf5 *tc_checkpoint_create(void);

/* Close the file, which replaces the older checkpoint. If the run is to stop, this does not
 * return: it writes the report, drops unfinished outputs and exits with status 75. So flush the
 * app's own streams first. */
void tc_checkpoint_commit(tc_hdf5 *store);

/* For run.c. tc_checkpoint_catch_signals() may come first and is not collective. Starting refuses
 * to overwrite the checkpoint of an unfinished run; `began` is tc_now() at the program's start.
 * Stopping adds `checkpoint` to the report. The last call marks the checkpoint as a finished run's,
 * once all outputs are safe. */
void tc_checkpoint_catch_signals(void);
void tc_checkpoint_start(tc_run *run, double began);
void tc_checkpoint_stop(void);
void tc_checkpoint_mark_finished(void);

TC_END_DECLARATIONS

#endif
