/* inputs.h: the files that a run has read, for its report and its checkpoints. Main thread only. */
#ifndef TC_INPUTS_H
#define TC_INPUTS_H

#include "common/base/compiler.h"

#include <jansson.h>

TC_BEGIN_DECLARATIONS

/* text.c and run.c note what they know of. A path that names no regular file is left out. */
void tc_input_note(const char *path);

/* An object whose keys are the absolute paths, in the order of their first mention; or NULL. */
json_t *tc_inputs(void);

/* A file's length and CRC-32. Readers note them as they go, so that a checkpoint need not read the
 * file again; they may skip that work until tc_inputs_want_checksums() has been called. */
typedef struct {
    size_t bytes;
    unsigned long crc;
} tc_checksum;

void tc_inputs_want_checksums(void);
bool tc_input_needs_checksum(const char *path);
void tc_checksum_add(tc_checksum *sum, const void *data, size_t bytes);
void tc_input_note_checksum(const char *path, tc_checksum sum);

/* The same for a file of which the ranks have read consecutive parts. Collective. */
void tc_input_note_parts(const char *path, tc_checksum part);

/* False if this rank has noted none. */
bool tc_input_checksum(const char *path, tc_checksum *sum);

TC_END_DECLARATIONS

#endif
