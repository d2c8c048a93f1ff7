#include "namd-kernel/dynamics.h"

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

static void count_step(md_simulation *s, long n_done, long n_steps)
{
    s->step++;
    s->n_steps_taken++;
    tc_progress((double)n_done / (double)n_steps, "step %ld of %ld", n_done, n_steps);
}

void md_run_dynamics(md_simulation *s, md_log *log, md_recorder *recorder, long n_steps)
{
    const md_settings *settings = s->settings;
    md_log_begin(log, s, n_steps, false);
    for (long done = 1; done <= n_steps; done++) {
        md_move move = opening_move(s);
        count_step(s, done, n_steps);
        md_simulation_move(s, &move);

        move = half_kick(s);
        move.measures = done == n_steps || md_recorder_is_due(recorder, s->step) ||
                        md_is_due(s->step, settings->energy_interval) ||
                        md_is_due(s->step, settings->sample_interval);
        md_simulation_evaluate(s, mesh_is_due(s), move.measures);
        md_simulation_move(s, &move);
        md_recorder_step(recorder, s, true);
        md_log_step(log, s, move.measures);
    }
}

/* FIRE, after Bitzek et al., Phys. Rev. Lett. 97, 170201 (2006): dynamics whose velocity is steered
 * towards the force, and that stops dead when it runs uphill. With masses of 1, bonds are stable up
 * to a step of about 0.03. */
typedef struct {
    double timestep, steering;
    int n_downhill;
} fire;

static const fire FIRST_FIRE = {0.005, 0.1, 0};
static const double LONGEST_FIRE_TIMESTEP = 0.025, SHORTEST_FIRE_TIMESTEP = 1e-4;
static const double LONGEST_MINIMIZER_STEP = 0.1; /* angstrom */

static md_move minimizer_move(const md_simulation *s)
{
    md_move move = md_idle_move(s);
    move.longest_step = LONGEST_MINIMIZER_STEP;
    move.speed_limit = INFINITY;
    return move;
}

static md_move steer(const md_simulation *s, fire *f)
{
    enum { PATIENCE = 5 };
    const double speed2 = 2 * s->tally[MD_TALLY_KINETIC], force2 = s->tally[MD_TALLY_FORCE2];
    md_move move = minimizer_move(s);
    if (s->tally[MD_TALLY_POWER] < 0) {
        *f = (fire){fmax(f->timestep / 2, SHORTEST_FIRE_TIMESTEP), FIRST_FIRE.steering, 0};
        move.keep = 0;
    } else {
        if (++f->n_downhill > PATIENCE)
            *f = (fire){fmin(1.1 * f->timestep, LONGEST_FIRE_TIMESTEP), 0.99 * f->steering,
                        f->n_downhill};
        move.keep = 1 - f->steering;
        move.kick = force2 > 0 ? f->steering * sqrt(speed2 / force2) : 0;
    }
    move.kick += move.drift = f->timestep;
    move.mesh_kick = move.has_mesh ? move.kick : 0;
    move.moves_positions = true;
    return move;
}

void md_minimize(md_simulation *s, md_log *log, md_recorder *recorder, long n_steps)
{
    fire f = FIRST_FIRE;
    md_move measure = minimizer_move(s);
    measure.measures = true;
    md_simulation_scale_velocities(s, 0);
    md_log_begin(log, s, n_steps, true);
    for (long done = 1; done <= n_steps; done++) {
        const md_move move = steer(s, &f);
        count_step(s, done, n_steps);
        md_simulation_move(s, &move);
        md_simulation_evaluate(s, true, true);
        md_simulation_move(s, &measure);
        md_recorder_step(recorder, s, false);
        md_log_step(log, s, true);
    }
    md_simulation_scale_velocities(s, 0);
}
