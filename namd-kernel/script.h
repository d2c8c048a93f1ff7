/* script.h: what a config says, taken statement by statement. Its commands wait until the config
 * has been read, so that all its faults show before the first step. All calls are collective. */
#ifndef MD_SCRIPT_H
#define MD_SCRIPT_H

#include "namd-kernel/course.h"

typedef struct md_script md_script;

md_script *md_script_create(tc_run *run, md_settings *settings);

/* Take a keyword or command from a line of a file. Paths are relative to the main config. */
void md_script_take(md_script *script, const char *name, const char *value, const char *file,
                    long line);
void md_script_print(md_script *script, const char *text);

/* Carry out the commands so far, for a config that is about to look at their files. */
void md_script_catch_up(md_script *script);

/* Carry out the rest and write the final state. Frees the script, and hands over its course,
 * without the recorder. For --plan-ranks nothing is carried out, and there is no simulation. */
md_course md_script_finish(md_script *script);

#endif
