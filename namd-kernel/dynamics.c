#include "namd-kernel/dynamics.h"

#include "common/checkpoint.h"
#include "common/progress.h"
#include "namd-kernel/units.h"

static bool mesh_is_due(const md_simulation *s)
{
    return s->system.mesh.order && md_is_due(s->step, s->settings->mesh_interval);
}

static md_move half_kick(const md_simulation *s)
{
    md_move move = md_idle_move(s);
    move.kick = s->settings->timestep_fs / MD_TIME_UNIT_FS / 2;
    move.mesh_kick = mesh_is_due(s) ? (double)s->settings->mesh_interval * move.kick : 0;
    return move;
}

/* Friction and noise act for a whole step at once, on the velocities at the step. Those then have
 * the right distribution in a harmonic well, whatever the timestep. */
static md_move opening_move(const md_simulation *s)
{
    const md_settings *settings = s->settings;
    md_move move = half_kick(s);
    move.moves_positions = true;
    move.drift = 2 * move.kick;
    if (settings->langevin) {
        move.damping = -expm1(-settings->langevin_damping_per_ps * settings->timestep_fs / 1000);
        move.thermal_energy = MD_BOLTZMANN * settings->langevin_temperature;
        move.spares_hydrogens = !settings->langevin_hydrogen;
    }
    return move;
}

static void count_step(md_course *c, long n_steps)
{
    c->n_done++;
    c->simulation->step++;
    c->simulation->n_steps_taken++;
    tc_progress((double)c->n_done / (double)n_steps, "step %ld of %ld", c->n_done, n_steps);
}

/* A resumed command ends the sample that md_simulation_create() began; the log has counted it. */
static void begin(md_course *c, long n_steps, md_move measure, bool is_minimizing)
{
    md_simulation *s = c->simulation;
    if (c->n_done) {
        const double kinetic_so_far = s->kinetic_so_far;
        measure.measures = true;
        md_simulation_move(s, &measure);
        s->kinetic_so_far = kinetic_so_far;
    }
    if (c->n_done < n_steps)
        md_step_check_begin(c->step_check, s, is_minimizing);
    md_log_begin(&c->log, s, c->n_done, n_steps, is_minimizing);
}

static void verify_step(md_course *c, const md_move *move, bool is_last)
{
    if (!md_step_check_is_due(c->step_check, c->simulation, is_last))
        return;
    const double paused = md_log_pause(&c->log, c->simulation);
    md_step_check_advance(c->step_check, c->simulation, move, is_last);
    md_log_resume(&c->log, paused);
}

/* A GPU's step is logged only when the next is under way, unless something needs its state. */
void md_run_dynamics(md_course *c, long n_steps)
{
    md_simulation *s = c->simulation;
    const md_settings *settings = s->settings;
    begin(c, n_steps, md_idle_move(s), false);
    for (bool log_lags = false, had_sample = false; c->n_done < n_steps;) {
        const md_move opening = opening_move(s);
        count_step(c, n_steps);
        const bool pauses = c->n_done == n_steps || md_recorder_is_due(c->recorder, s->step);
        md_move closing = half_kick(s);
        closing.measures = pauses || md_is_due(s->step, settings->energy_interval) ||
                           md_is_due(s->step, settings->sample_interval);
        md_simulation_advance(s, &opening, mesh_is_due(s), closing.measures);
        if (log_lags)
            md_log_step(&c->log, s, s->step - 1, had_sample);
        verify_step(c, &opening, c->n_done == n_steps);

        const bool keeps = tc_checkpoint_due();
        had_sample = closing.measures;
        log_lags = s->backend->await_tally && !pauses && !keeps;
        if (!log_lags && (had_sample || keeps))
            md_simulation_move(s, &closing);
        else
            md_simulation_queue_move(s, &closing);
        if (log_lags)
            continue;
        md_recorder_step(c->recorder, s, true);
        md_log_step(&c->log, s, s->step, had_sample);
        if (keeps)
            md_course_keep(c);
    }
    md_step_check_end(c->step_check, s);
}

/* FIRE, after Bitzek et al., Phys. Rev. Lett. 97, 170201 (2006): dynamics whose velocity is steered
 * towards the force, and that stops dead when it runs uphill. With masses of 1, bonds are stable up
 * to a step of about 0.03. */
static const md_fire FIRST_FIRE = {0.005, 0.1, 0};
static const double LONGEST_FIRE_TIMESTEP = 0.025, SHORTEST_FIRE_TIMESTEP = 1e-4;
static const double LONGEST_MINIMIZER_STEP = 0.1; /* angstrom */

static md_move minimizer_move(const md_simulation *s)
{
    md_move move = md_idle_move(s);
    move.longest_step = LONGEST_MINIMIZER_STEP;
    move.speed_limit = INFINITY;
    return move;
}

static md_move steer(const md_simulation *s, md_fire *f)
{
    enum { PATIENCE = 5 };
    const double growth = 1.1, fading = 0.99;
    const double speed2 = 2 * s->tally[MD_TALLY_KINETIC], force2 = s->tally[MD_TALLY_FORCE2];
    md_move move = minimizer_move(s);
    if (s->tally[MD_TALLY_POWER] < 0) {
        *f = (md_fire){fmax(f->timestep / 2, SHORTEST_FIRE_TIMESTEP), FIRST_FIRE.steering, 0};
        move.keep = 0;
    } else {
        if (++f->n_downhill > PATIENCE)
            *f = (md_fire){fmin(growth * f->timestep, LONGEST_FIRE_TIMESTEP), fading * f->steering,
                           f->n_downhill};
        move.keep = 1 - f->steering;
        move.kick = force2 > 0 ? f->steering * sqrt(speed2 / force2) : 0;
    }
    move.kick += move.drift = f->timestep;
    move.mesh_kick = move.has_mesh ? move.kick : 0;
    move.moves_positions = true;
    return move;
}

void md_minimize(md_course *c, long n_steps)
{
    md_simulation *s = c->simulation;
    md_move measure = minimizer_move(s);
    measure.measures = true;
    if (!c->n_done) {
        c->fire = FIRST_FIRE;
        md_simulation_scale_velocities(s, 0);
    }
    begin(c, n_steps, measure, true);
    while (c->n_done < n_steps) {
        const md_move move = steer(s, &c->fire);
        count_step(c, n_steps);
        md_simulation_advance(s, &move, true, true);
        verify_step(c, &move, c->n_done == n_steps);
        md_simulation_move(s, &measure);
        md_recorder_step(c->recorder, s, false);
        md_log_step(&c->log, s, s->step, true);
        if (tc_checkpoint_due())
            md_course_keep(c);
    }
    md_step_check_end(c->step_check, s);
    md_simulation_scale_velocities(s, 0);
}
