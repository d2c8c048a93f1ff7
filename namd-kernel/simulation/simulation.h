/* simulation.h: a system on a back end, and the operations that a step is made of. They keep the
 * pair list valid as the atoms move. All calls are collective.
 *
 * A sample is what an ENERGY line needs: the energies of the forces at one step, and the statistics
 * of an update that measures there. */
#ifndef MD_SIMULATION_H
#define MD_SIMULATION_H

#include "common/program/run.h"
#include "namd-kernel/backend/list_validity.h"
#include "namd-kernel/input/settings.h"

/* The two pair kernels, as an index. */
enum { MD_FORCES_ONLY, MD_WITH_ENERGIES, MD_N_KERNELS };

/* The numbers that a sample sums over the ranks. The last counts those with a fault. */
enum { MD_SAMPLE_SIZE = MD_ENERGIES_SIZE + MD_N_STAT_SUMS + 1 };

/* What steers the thermostats and the barostat: sums over all atoms at one step. The forces count
 * with the weights of their impulses. */
typedef struct {
    double kinetic;
    md_vector momentum;        /* half a step later */
    md_vector pressure_volume; /* the diagonal, of the atoms or the groups as the settings say */
} md_motion;

typedef struct {
    double temperature_sum; /* since rescaleFreq last acted */
    long n_temperatures;
    md_vector mean_velocity; /* that zeroMomentum is to remove */
} md_thermostat_state;

typedef struct {
    const md_settings *settings;
    md_system system;
    md_problem problem;
    md_domain domain; /* see md_current_domain(); the back end has the current vectors */
    const md_backend *backend;
    void *state; /* the back end's */

    long step, n_steps_taken, n_lists;
    long n_steps_reset; /* what firsttimestep has taken from `step` between runs */
    uint64_t seed;
    long n_draws; /* how often velocities have been drawn */
    md_load load;
    double *work; /* by rank: that of its load */
    md_list_validity validity;

    /* What has been started since the statistics were last collected. */
    struct {
        bool has_update, has_energies, measures, sums_motion;
        bool has_piston; /* this step of it waits for the motion */
        md_piston_step piston;
        double energies[MD_ENERGIES_SIZE]; /* this rank's */
        double speed_limit, pme_weight;
    } pending;

    double energies[MD_ENERGIES_SIZE], stats[MD_N_STATS]; /* of all ranks, at the last sample */
    double sample_volume;                                 /* of the cell then */
    double kinetic_so_far;                                /* this rank's, summed over the steps */
    md_pair_timing pair_timing[MD_N_KERNELS];

    md_force_request last_request; /* that gave the present forces */
    md_motion motion;
    md_piston_outcome piston; /* at the start of the last step */
    md_thermostat_state thermostats;
} md_simulation;

/* Read the input, apply the constraints and take the first sample. Atoms that lie so close that a
 * force overflows are bad input. The inputs must match the checkpoint, if that is not NULL. The
 * atoms, cell, step and seed then come from it, and the resumed command must call md_measure() to
 * complete the sample. */
md_simulation *md_simulation_create(const tc_run *run, const md_settings *settings,
                                    tc_hdf5 *checkpoint);
void md_simulation_destroy(md_simulation *simulation);

/* The domain, with the ids, images and groups of the atoms in the order of the back end's read().
 */
const md_domain *md_current_domain(const md_simulation *simulation);

/* No two steps of a job have the same noise. */
static inline uint64_t md_noise_step(const md_simulation *s)
{
    return (uint64_t)(s->step + s->n_steps_reset);
}

/* A force that is due every n steps acts as an impulse, n times as strong: r-RESPA, Tuckerman,
 * Berne and Martyna, J. Chem. Phys. 97, 1990 (1992). These are the factors at a step. */
static inline double md_pair_weight(const md_simulation *s, long step)
{
    return md_is_due(step, s->settings->pair_interval) ? (double)s->settings->pair_interval : 0;
}

static inline double md_pme_weight(const md_simulation *s, long step)
{
    const long interval = s->system.pme.order ? s->settings->pme_interval : 0;
    return md_is_due(step, interval) ? (double)interval : 0;
}

/* Take the restraints' scaling and the fixed atoms as the settings now have them. If that changes
 * the system, its sample is taken anew. A resumed run has its atoms constrained already. */
void md_follow_settings(md_simulation *simulation, bool is_resumed);

/* An update that changes nothing, for the caller to fill in. */
md_update md_idle_update(const md_simulation *simulation);

/* PME is computed if it is due, and always with the energies, so that they are whole. The pairs
 * have a weight of 1. */
md_force_request md_request_forces(md_simulation *simulation, bool pme_is_due, bool with_energies);
void md_compute_forces(md_simulation *simulation, const md_force_request *request);

/* Scale the cell, before the update that scales the atoms by the same factors. */
void md_scale_cell(md_simulation *simulation, const double scale[3]);

/* Apply an update that moves the positions, and rebuild the pair list if it
 * has expired. What `next` names must follow. This also
 * collects the statistics that are pending. Nothing moves if a pending piston finds a fault. */
void md_kick_and_drift(md_simulation *simulation, const md_update *update, md_next_work next);

/* Apply an update that changes only the velocities. Its statistics are then pending. */
void md_kick(md_simulation *simulation, const md_update *update);

/* Wait for the pending statistics and energies, and sum them over the ranks. If the system has
 * blown up, the job ends here. */
void md_collect_stats(md_simulation *simulation);

/* Complete a sample: apply `update` as one that measures, and collect its statistics. */
void md_measure(md_simulation *simulation, md_update update);

/* The same at a step whose kinetic energy has been counted already. */
void md_measure_again(md_simulation *simulation, md_update update);

/* Take that sample anew, from whole forces. */
void md_resample(md_simulation *simulation);

/* Go on with another back end, and take a sample with it. */
void md_simulation_change_backend(md_simulation *simulation, const md_backend *backend);

/* NAMD's reinitvels and rescalevels. Both end with a sample. */
void md_reinit_velocities(md_simulation *simulation, double temperature);
void md_rescale_velocities(md_simulation *simulation, double factor);

#endif
