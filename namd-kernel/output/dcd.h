/* dcd.h: a trajectory in CHARMM's DCD format, as NAMD writes it. The header counts a frame only
 * once that is whole, so the file is valid whenever the run stops. */
#ifndef MD_DCD_H
#define MD_DCD_H

#include "namd-kernel/output/frame.h"
#include "namd-kernel/output/rewind.h"

/* Fill in the first four fields, and zero the rest. */
typedef struct {
    const char *path;
    md_quantity quantity;
    long interval;
    bool has_cell;

    int file; /* on rank 0, from the first frame on */
    long first_step, n_frames;
} md_dcd;

/* The first frame sets an older file aside as .BAK. Collective. */
void md_dcd_append(md_dcd *dcd, const md_frame *frame);

/* The part of the file that each frame rewrites. */
md_span md_dcd_header_span(void);

/* Open a file that holds `n_frames`, to append to it. Collective. */
void md_dcd_reopen(md_dcd *dcd);
void md_dcd_close(const md_dcd *dcd);

#endif
