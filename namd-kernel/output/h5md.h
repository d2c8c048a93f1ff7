/* h5md.h: a trajectory in H5MD 1.1, flushed after each frame. Rank 0 writes it. */
#ifndef MD_H5MD_H
#define MD_H5MD_H

#include "namd-kernel/output/frame.h"
#include "namd-kernel/output/rewind.h"

/* Fill in the path, and zero the rest. */
typedef struct {
    const char *path;
    int64_t file;
    long n_frames, last_step;
    double time_ps;
} md_h5md;

/* The first frame sets an older file aside as .BAK. Collective. */
void md_h5md_append(md_h5md *h5md, const md_frame *frame);

/* HDF5 may rewrite any part of the file but the frames' vectors. Add those parts to `changing`,
 * which already covers the frames before `first_frame`. On rank 0. */
void md_h5md_add_spans(const md_h5md *h5md, long first_frame, md_spans *changing);

/* Open a file that holds `n_frames`, to append to it. Collective. */
void md_h5md_reopen(md_h5md *h5md);
void md_h5md_close(const md_h5md *h5md);

#endif
