/* course.h: how far a config's commands have got, and the checkpoints that keep this. All calls are
 * collective. */
#ifndef MD_COURSE_H
#define MD_COURSE_H

#include "namd-kernel/log.h"
#include "namd-kernel/recorder.h"

/* The state of the minimizer. */
typedef struct {
    double timestep, steering;
    long n_downhill;
} md_fire;

typedef struct {
    md_simulation *simulation;
    md_recorder *recorder;
    md_log log;
    long n_commands, history; /* those with steps that have begun; a checksum of all so far */
    long n_done;              /* steps of the last; not 0 before it only if it is resumed */
    md_fire fire;
} md_course;

/* Write a checkpoint, between two steps. It may end the job. */
void md_course_keep(md_course *course);

/* Whether the command just begun is the one within which the checkpoint was written. If so, all but
 * the atoms, which md_simulation_create() has read, is set back to that moment. */
bool md_course_resume(md_course *course, tc_store *checkpoint, const char *path);

#endif
