/* rewind.h: rewind a trajectory file to its state at a checkpoint, whatever a killed run has left
 * of it. The file is rank 0's; all calls are collective. */
#ifndef MD_REWIND_H
#define MD_REWIND_H

#include "common/io/hdf5_file.h"

typedef struct {
    int64_t begin, end;
} md_span;

/* The parts of a file that appending may overwrite, in rising order. */
typedef struct {
    size_t count, capacity;
    md_span *spans;
} md_spans;

void md_spans_add(md_spans *list, md_span span);

/* Bring the file onto the disk, and store its length, a checksum of its end and those parts as the
 * list `name`. The writer must have flushed it. */
void md_save_rewind_point(tc_hdf5 *store, const char *name, const char *path,
                          const md_spans *changing);

/* Rewind the file, and read the spans into an empty list. If the file is missing, or is not the one
 * that was saved, this changes nothing and returns false. */
bool md_rewind_file(tc_hdf5 *store, const char *name, const char *path, md_spans *changing);

/* Bring a closed file onto the disk. */
void md_sync_file(const char *path);

/* From its first checkpoint to the end of its run, a file has a note beside it, PATH.unfinished,
 * that names the checkpoint. While both exist, a run that would begin it anew is bad input. */
void md_note_unfinished(const char *path, const char *checkpoint);
void md_note_finished(const char *path);
void md_refuse_unfinished(const char *path);

#endif
