/* frame.h: the positions and velocities of one step, sorted for writing. Each rank holds a range of
 * consecutive atoms, and rank 0 gathers one range at a time. All calls are collective. */
#ifndef MD_FRAME_H
#define MD_FRAME_H

#include "namd-kernel/simulation/simulation.h"

typedef enum { MD_POSITIONS, MD_VELOCITIES } md_quantity;

typedef struct {
    const md_system *system;
    long step;
    double timestep_fs;
    int first, count; /* this rank's atoms */
    md_vector *vectors[2];
} md_frame;

/* Positions are unwrapped. If `may_wrap`, the molecules that the wrap keywords name are then moved
 * into the cell. */
md_frame md_frame_take(const md_simulation *simulation, bool with_velocities, bool may_wrap);
void md_frame_free(md_frame *frame);

/* Call `sink` on rank 0 with each rank's range in turn. */
typedef void md_frame_sink(void *context, int first, int count, md_vector vectors[]);
void md_frame_gather(const md_frame *frame, md_quantity quantity, md_frame_sink *sink,
                     void *context);

/* The lengths of the cell's vectors, and the cosines of alpha, beta and gamma. */
void md_cell_shape(const md_cell *cell, double lengths[3], double cosines[3]);

/* On rank 0: rename the file, if there is one, so that it ends in `suffix`. False if that fails. */
bool md_set_aside(const char *path, const char *suffix);

/* The same with .BAK, for a trajectory. An older .BAK takes the first free name of .BAK.1, .BAK.2
 * and so on. */
bool md_back_up(const char *path);

#endif
