#include "namd-kernel/dynamics.h"

#include "common/base/fail.h"
#include "common/base/progress.h"
#include "common/program/checkpoint.h"
#include "namd-kernel/simulation/piston.h"
#include "namd-kernel/simulation/thermostats.h"
#include "namd-kernel/simulation/verlet.h"

static void move_counters(md_run_state *state, int by)
{
    state->n_done += by;
    state->simulation->step += by;
    state->simulation->n_steps_taken += by;
}

static void count_step(md_run_state *state, long n_steps)
{
    move_counters(state, 1);
    tc_progress((double)state->n_done / (double)n_steps, "step %ld of %ld", state->n_done, n_steps);
}

/* A resumed command completes the sample that md_simulation_create() began. */
static void begin(md_run_state *state, long n_steps, md_update idle, bool is_minimizing)
{
    md_simulation *s = state->simulation;
    if (state->n_done || (!is_minimizing && md_add_reassignment(s, &idle)))
        md_measure_again(s, idle);
    if (state->n_done < n_steps) {
        if (!is_minimizing && md_has_feedback(s->settings))
            md_measure_motion(s);
        if (!state->n_done)
            md_recorder_begin(state->recorder, s);
        md_step_check_begin(state->step_check, s, is_minimizing);
    }
    md_log_begin(&state->log, s, state->n_done, n_steps, is_minimizing);
}

/* Under --verify, repeat some of the steps with the reference path, outside the timing. */
static void verify_step(md_run_state *state, const md_update *update, bool is_last)
{
    if (!md_step_check_is_due(state->step_check, state->simulation, is_last))
        return;
    const double paused = md_log_pause(&state->log, state->simulation);
    md_step_check_advance(state->step_check, state->simulation, update, is_last);
    md_log_resume(&state->log, paused);
}

/* What is wanted of a step, beside its new positions and velocities. */
typedef struct {
    bool is_last;
    bool is_written; /* to a file, or as what may be the end of the run */
    bool is_sampled;
} step_output;

static step_output output_of_next_step(const md_run_state *state, long n_steps)
{
    const md_settings *settings = state->simulation->settings;
    const long step = state->simulation->step + 1;
    step_output output = {.is_last = state->n_done + 1 == n_steps};
    output.is_written =
        output.is_last || md_recorder_is_due(state->recorder, step) ||
        (settings->benchmark_seconds > 0 && md_is_due(step, settings->timing_interval));
    output.is_sampled = output.is_written || md_is_due(step, settings->energy_interval) ||
                        md_is_due(step, settings->sample_interval);
    return output;
}

static TC_NORETURN void stop_before_step(md_run_state *state)
{
    md_simulation *s = state->simulation;
    md_log_catch_up(&state->log, s);
    const bool has_checkpoint = state->run->checkpoint;
    if (has_checkpoint)
        md_checkpoint_write(state);
    md_recorder_close(state->recorder, s);
    tc_fail(TC_EXIT_FAILED, "at step %ld %s\n  the state of step %ld %s", s->step + 1,
            md_piston_describe_fault(s), s->step,
            s->settings->output_name ? "is in the files of outputName"
            : has_checkpoint         ? "is in the checkpoint"
                                     : "would have been kept with outputName or --checkpoint");
}

/* Wait for the statistics of a step, and let the piston close it. */
static void collect_step(md_simulation *s)
{
    md_collect_stats(s);
    if (s->settings->piston.is_on)
        md_piston_close_step(s);
}

/* The pairs' forces are kept only with their weight. So with nonbondedFreq a sample needs an
 * evaluation of its own, and the next step yet another. */
static bool resamples(const md_simulation *s, step_output output)
{
    return output.is_sampled && s->settings->pair_interval > 1;
}

/* Whether the host waits for the statistics at the end of some steps, whatever the output. */
static bool steps_wait(const md_simulation *s)
{
    return (s->settings->piston.is_on && !md_piston_is_on_device(s)) ||
           md_has_velocity_feedback(s->settings) || s->settings->pair_interval > 1;
}

static bool this_step_waits(const md_simulation *s, step_output output)
{
    return (s->settings->piston.is_on && md_piston_needs_motion(s)) ||
           md_thermostats_need_motion(s) || (output.is_sampled && steps_wait(s));
}

static md_update closing_update(const md_simulation *s, step_output output)
{
    md_update update = md_closing_update(s);
    update.measures = output.is_sampled && !resamples(s, output);
    md_add_reassignment(s, &update);
    return update;
}

static void close_step(md_simulation *s, step_output output)
{
    const md_update second_half = closing_update(s, output);
    md_kick(s, &second_half);
    if (this_step_waits(s, output))
        collect_step(s);
    if (resamples(s, output))
        md_resample(s);
}

static void verlet_step(md_run_state *state, long n_steps, step_output output)
{
    md_simulation *s = state->simulation;
    md_ensure_step_forces(s);
    md_update first_half = md_opening_update(s);
    if (s->settings->piston.is_on)
        md_piston_open_step(s, &first_half);
    if (s->piston.fault)
        stop_before_step(state);
    md_add_thermostats(s, &first_half);
    count_step(state, n_steps);
    const md_force_request forces =
        md_request_step_forces(s, output.is_sampled && s->settings->pair_interval == 1);
    md_scale_cell(s, first_half.scaling.now);

    /* A piston on the device may yet change the cell, which the second half needs. */
    const md_update second_half = closing_update(s, output);
    const bool kicks_early =
        this_step_waits(s, output) && !(s->pending.has_piston && md_piston_is_on_device(s));
    md_kick_and_drift(s, &first_half, (md_next_work){&forces, kicks_early ? &second_half : NULL});
    if (s->piston.fault) { /* found by the device, which has not taken the step */
        move_counters(state, -1);
        stop_before_step(state);
    }
    md_compute_forces(s, &forces);
    verify_step(state, &first_half, output.is_last);
    close_step(s, output);
}

/* Log a step, and write the files and the checkpoint that are due. Waiting for its statistics would
 * leave an asynchronous back end idle. So unless a file needs them now, or steps may wait for them
 * anyway, its log is put off until the next step has collected them. */
static void write_step(md_run_state *state, step_output output)
{
    md_simulation *s = state->simulation;
    md_log_catch_up(&state->log, s);
    const bool checkpoint_is_due = tc_checkpoint_due();
    if (s->backend->is_asynchronous && !steps_wait(s) && !output.is_written && !checkpoint_is_due) {
        md_log_defer(&state->log, s->step, output.is_sampled);
        return;
    }
    if (s->pending.has_update && (output.is_sampled || checkpoint_is_due))
        collect_step(s);
    md_recorder_step(state->recorder, s, true);
    md_log_step(&state->log, s, s->step, output.is_sampled);
    if (checkpoint_is_due)
        md_checkpoint_write(state);
}

void md_run_dynamics(md_run_state *state, long n_steps)
{
    begin(state, n_steps, md_idle_update(state->simulation), false);
    while (state->n_done < n_steps && !state->log.is_over) {
        const step_output output = output_of_next_step(state, n_steps);
        verlet_step(state, n_steps, output);
        write_step(state, output);
    }
    md_step_check_end(state->step_check, state->simulation);
}

/* FIRE, the fast inertial relaxation engine: Bitzek et al., Phys. Rev. Lett. 97, 170201 (2006). It
 * is dynamics in which a share alpha of the velocity is turned towards the force, and which stops
 * all atoms when they run uphill. With masses of 1, bonds are stable up to a timestep of about
 * 0.03. */
static const md_fire FIRST_FIRE = {0.005, 0.1, 0};
static const double LONGEST_FIRE_TIMESTEP = 0.025, SHORTEST_FIRE_TIMESTEP = 1e-4;
static const double LONGEST_MINIMIZER_STEP = 0.1; /* angstrom */

static md_update minimizer_update(const md_simulation *s)
{
    md_update update = md_idle_update(s);
    update.longest_step = LONGEST_MINIMIZER_STEP;
    update.speed_limit = INFINITY;
    return update;
}

static md_update fire_update(const md_simulation *s, md_fire *f)
{
    enum { PATIENCE = 5 };
    const double growth = 1.1, fading = 0.99;
    const double speed2 = 2 * s->stats[MD_STAT_KINETIC], force2 = s->stats[MD_STAT_FORCE2];
    md_update update = minimizer_update(s);
    if (s->stats[MD_STAT_POWER] < 0) {
        *f = (md_fire){fmax(f->timestep / 2, SHORTEST_FIRE_TIMESTEP), FIRST_FIRE.alpha, 0};
        update.velocity_scale = 0;
    } else {
        if (++f->n_downhill > PATIENCE)
            *f = (md_fire){fmin(growth * f->timestep, LONGEST_FIRE_TIMESTEP), fading * f->alpha,
                           f->n_downhill};
        update.velocity_scale = 1 - f->alpha;
        update.kick = force2 > 0 ? f->alpha * sqrt(speed2 / force2) : 0;
    }
    update.kick += update.drift = f->timestep;
    update.pme_kick = update.has_pme ? update.kick : 0;
    update.moves_positions = true;
    return update;
}

void md_minimize(md_run_state *state, long n_steps)
{
    md_simulation *s = state->simulation;
    const md_update idle = minimizer_update(s);
    if (!state->n_done) {
        state->fire = FIRST_FIRE;
        md_rescale_velocities(s, 0);
    }
    begin(state, n_steps, idle, true);
    while (state->n_done < n_steps && !state->log.is_over) {
        const md_update update = fire_update(s, &state->fire);
        count_step(state, n_steps);
        const md_force_request forces = md_request_forces(s, true, true);
        md_kick_and_drift(s, &update, (md_next_work){.forces = &forces});
        md_compute_forces(s, &forces);
        verify_step(state, &update, state->n_done == n_steps);
        md_measure(s, idle);
        md_recorder_step(state->recorder, s, false);
        md_log_step(&state->log, s, s->step, true);
        if (tc_checkpoint_due())
            md_checkpoint_write(state);
    }
    md_step_check_end(state->step_check, s);
    md_rescale_velocities(s, 0);
}
