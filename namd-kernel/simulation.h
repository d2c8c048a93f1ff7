/* simulation.h: a system on a back end, whose lists are kept valid as its atoms move. All calls are
 * collective. A sample is the sums of an evaluation, with the tally of a move that measures. */
#ifndef MD_SIMULATION_H
#define MD_SIMULATION_H

#include "common/run.h"
#include "namd-kernel/backend.h"
#include "namd-kernel/settings.h"

/* The two pair kernels, as an index. */
enum { MD_FORCES_ONLY, MD_WITH_SUMS, MD_N_KERNELS };

typedef struct {
    const md_settings *settings;
    md_system system;
    md_problem problem;
    md_domain domain; /* as of the last load; the back end has the current vectors */
    const md_backend *backend;
    void *state;

    long step, n_steps_taken, n_lists;
    uint64_t seed;
    long n_draws;   /* of velocities */
    double work;    /* this rank's per step, as load() estimates it */
    long n_relists; /* by a GPU, since the last load */

    /* Of any atom since it was listed: the distance, a bound on the path, that bound when a GPU
     * last pruned its list, and the last step. */
    double farthest, travel, pruned_after, stride;

    double own_sums[MD_N_SUMS], own_tally[MD_N_TALLIES]; /* this rank's, on their way */
    bool awaits_sums, awaits_measures;

    double sums[MD_N_SUMS], tally[MD_N_TALLIES]; /* of all ranks, at the last sample */
    double kinetic_so_far;                       /* this rank's, added up over the steps */
    double pair_seconds[MD_N_KERNELS], n_evaluations[MD_N_KERNELS];
} md_simulation;

/* Read the input, apply the constraints and take the first sample. Atoms that lie so close that a
 * force overflows are bad input. With a checkpoint, take the atoms, cell, step and seed from that,
 * and leave the sample for the resumed command to end. */
md_simulation *md_simulation_create(const tc_run *run, const md_settings *settings,
                                    tc_store *checkpoint);
void md_simulation_destroy(md_simulation *simulation);

/* A move that leaves all as it is, for the caller to fill in. */
md_move md_idle_move(const md_simulation *simulation);

/* Make a move. One that changes positions renews the lists if it must, and one that measures ends
 * a sample. A system that has blown up ends the job by the end of the next such move. */
void md_simulation_move(md_simulation *simulation, const md_move *move);

/* The same for a move that keeps the positions, but with no wait: its sample is at hand only after
 * the next md_simulation_advance(). */
void md_simulation_queue_move(md_simulation *simulation, const md_move *move);

/* Compute the forces; the mesh's if they are due, or to begin a sample. */
void md_simulation_evaluate(md_simulation *simulation, bool mesh_is_due, bool samples);

/* Move the positions and compute the forces there. A GPU does not stop in between. */
void md_simulation_advance(md_simulation *simulation, const md_move *move, bool mesh_is_due,
                           bool samples);

/* Go on with another back end, and take a sample with it. */
void md_simulation_change_backend(md_simulation *simulation, const md_backend *backend);

/* Draw new velocities, or multiply them all. */
void md_simulation_heat(md_simulation *simulation, double temperature);
void md_simulation_scale_velocities(md_simulation *simulation, double factor);

/* What follows from the last sample, in kelvin and bar. Without a full cell the pressure is 0. */
long md_degrees_of_freedom(const md_simulation *simulation);
double md_temperature(const md_simulation *simulation, double kinetic_energy);
double md_pressure(const md_simulation *simulation, bool of_groups, bool is_minimizing);

#endif
