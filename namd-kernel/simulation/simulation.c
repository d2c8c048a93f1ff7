#include "namd-kernel/simulation/simulation.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/program/checkpoint.h"
#include "namd-kernel/backend/work.h"
#include "namd-kernel/input/input.h"
#include "namd-kernel/integrator/noise.h"
#include "namd-kernel/integrator/piston.h"
#include "namd-kernel/simulation/blow_up.h"
#include "namd-kernel/simulation/piston.h"
#include "namd-kernel/system/mobility.h"
#include "namd-kernel/system/tail_correction.h"
#include "namd-kernel/system/units.h"

#include <string.h>
#include <time.h>

static const md_backend *const BACKENDS[] = {[TC_BACKEND_CUDA] = &md_cuda_backend,
                                             [TC_BACKEND_CPU] = &md_cpu_backend,
                                             [TC_BACKEND_REFERENCE] = &md_reference_backend};

const md_domain *md_current_domain(const md_simulation *s)
{
    if (s->backend->identify)
        s->backend->identify(s->state);
    return &s->domain;
}

static void read_back(md_simulation *s)
{
    const md_domain *domain = md_current_domain(s);
    s->backend->read(s->state, domain->home.position, domain->velocity, NULL);
}

static md_load migrate_and_load(md_simulation *s)
{
    md_domain_migrate(&s->domain, &s->system);
    return s->backend->load(s->state, &s->domain);
}

static md_load renew(md_simulation *s)
{
    if (s->backend->renew)
        return s->backend->renew(s->state);
    read_back(s);
    return migrate_and_load(s);
}

/* Tell all ranks of this one's work, and return whether any lacks atoms. */
static bool share_load(md_simulation *s)
{
    const size_t n_ranks = tc_rank_count();
    memset(s->work, 0, n_ranks * sizeof(double));
    s->work[tc_rank()] = s->load.work;
    s->work[n_ranks] = s->load.lacks_atoms;
    tc_allreduce_sum(s->work, n_ranks + 1);
    return s->work[n_ranks] > 0;
}

/* Accept new lists, once the halo reaches as far as the longest bonded term. */
static void accept(md_simulation *s, md_load load)
{
    for (s->load = load; share_load(s); s->load = renew(s))
        md_partition_widen(&s->domain.partition);
    md_list_rebuilt(&s->validity);
    s->n_lists++;
}

static void renew_if_expired(md_simulation *s)
{
    if (!md_list_expires(&s->validity, 0))
        return;
    tc_timer_start("pairlist");
    tc_step_begin();
    md_partition_balance(&s->domain.partition, s->work);
    accept(s, renew(s));
    tc_step_end(MD_STEP_RENEWAL, md_renewal_work(&s->load));
    tc_timer_stop("pairlist");
}

static void scale_cell(md_simulation *s, const double scale[3])
{
    md_cell_scale(&s->system.cell, scale);
    md_list_scaled(&s->validity, scale);
}

void md_scale_cell(md_simulation *s, const double scale[3])
{
    if (scale[0] == 1 && scale[1] == 1 && scale[2] == 1)
        return;
    scale_cell(s, scale);
    if (s->backend->follow_cell)
        s->backend->follow_cell(s->state);
}

md_update md_idle_update(const md_simulation *s)
{
    return (md_update){.seed = s->seed,
                       .step = md_noise_step(s),
                       .velocity_scale = 1,
                       .cell = s->system.cell,
                       .scaling.now = {1, 1, 1},
                       .by_groups = md_uses_group_pressure(s->settings),
                       .speed_limit = MD_SPEED_LIMIT_PER_PS / MD_VELOCITY_UNIT_PER_PS,
                       .has_pme = s->system.pme.order > 0,
                       .rigid_tolerance = s->settings->rigid_tolerance,
                       .rigid_iterations = (int)s->settings->rigid_iterations,
                       .uses_settle = s->settings->use_settle};
}

md_force_request md_request_forces(md_simulation *s, bool pme_is_due, bool with_energies)
{
    return (md_force_request){.with_pme = s->system.pme.order && (pme_is_due || with_energies),
                              .with_energies = with_energies,
                              .with_virial = with_energies,
                              .pair_weight = 1,
                              .energies = s->pending.energies,
                              .validity = &s->validity,
                              .timing = &s->pair_timing[with_energies]};
}

void md_compute_forces(md_simulation *s, const md_force_request *request)
{
    s->backend->compute_forces(s->state, request);
    s->pending.has_energies = request->with_energies;
    s->last_request = *request;
}

static void apply(md_simulation *s, const md_update *update)
{
    s->backend->update(s->state, update);
    s->pending.has_update = true;
    s->pending.measures |= update->measures;
    s->pending.sums_motion |= update->sums_motion;
    if (update->sums_motion)
        s->pending.pme_weight = update->pme_weight;
    s->pending.speed_limit = update->speed_limit;
}

static void take_motion(md_simulation *s, const double energies[], const double stats[])
{
    s->motion.kinetic = stats[MD_STAT_KINETIC];
    for (int k = 0; k < 3; k++) {
        s->motion.momentum[k] = stats[MD_STAT_MOMENTUM + k];
        s->motion.pressure_volume[k] = md_pressure_volume(
            energies, stats, k, s->last_request.pair_weight, s->pending.pme_weight);
    }
}

static void sum_sample(md_simulation *s, const double stats[MD_N_STATS])
{
    double sums[MD_SAMPLE_SIZE];
    memcpy(sums, s->pending.energies, sizeof s->energies);
    memcpy(sums + MD_ENERGIES_SIZE, stats, MD_N_STAT_SUMS * sizeof(double));
    sums[MD_SAMPLE_SIZE - 1] = stats[MD_STAT_FAULT] >= 1;
    tc_step_begin();
    tc_allreduce_sum(sums, MD_SAMPLE_SIZE);
    tc_step_end(MD_STEP_SAMPLE, 0);
    if (sums[MD_SAMPLE_SIZE - 1] >= 1)
        md_fail_blown_up(s, s->pending.speed_limit);
    md_add_tail_correction(&s->system, sums);
    if (s->pending.sums_motion)
        take_motion(s, sums, sums + MD_ENERGIES_SIZE);
    for (int i = 0; i < MD_N_STATS && s->pending.measures; i++)
        s->stats[i] = i < MD_N_STAT_SUMS ? sums[MD_ENERGIES_SIZE + i] : stats[i];
    if (s->pending.has_energies) {
        memcpy(s->energies, sums, sizeof s->energies);
        s->sample_volume = md_cell_volume(&s->system.cell);
        s->energies[MD_ENERGY_ELEC] += s->system.pme.self_energy;
    }
}

/* After a drift the maxima in `stats` become those of all ranks. Otherwise only a fault matters,
 * and the sums that the next step waits for bring that along. */
static void collect(md_simulation *s, double stats[MD_N_STATS], bool has_drifted, md_next_work next)
{
    const bool needs_maxima = has_drifted || !s->pending.sums_motion;
    s->backend->collect_stats(s->state, stats, next);
    tc_step_begin();
    if (needs_maxima)
        tc_allreduce_max(&stats[MD_N_STAT_SUMS], MD_N_STATS - MD_N_STAT_SUMS);
    tc_step_end(MD_STEP_UPDATE, md_update_work(&s->load));
    if (needs_maxima && stats[MD_STAT_FAULT] >= 1)
        md_fail_blown_up(s, s->pending.speed_limit);
    s->kinetic_so_far += stats[MD_STAT_KINETIC];
    if (s->pending.measures || s->pending.has_energies || s->pending.sums_motion)
        sum_sample(s, stats);
    s->pending.has_update = s->pending.measures = s->pending.has_energies = s->pending.sums_motion =
        false;
}

void md_kick_and_drift(md_simulation *s, const md_update *update, md_next_work next)
{
    double stats[MD_N_STATS];
    md_update drift = *update;
    memcpy(drift.scaling.since_listed, s->validity.scale, sizeof s->validity.scale);
    apply(s, &drift);
    collect(s, stats, true, next);
    if (s->pending.has_piston) {
        s->pending.has_piston = false;
        if (!md_piston_is_on_device(s))
            s->piston =
                md_piston_move(&s->pending.piston, s->motion.pressure_volume, &(md_cell){0});
        memcpy(s->system.cell.strain_rate, s->piston.rate, sizeof s->piston.rate);
        if (s->piston.fault)
            return;
        scale_cell(s, s->piston.scale);
    }
    md_list_drifted(&s->validity, stats);
    renew_if_expired(s);
}

void md_kick(md_simulation *s, const md_update *update)
{
    apply(s, update);
}

void md_collect_stats(md_simulation *s)
{
    double stats[MD_N_STATS];
    collect(s, stats, false, (md_next_work){0});
}

void md_measure(md_simulation *s, md_update update)
{
    update.measures = true;
    md_kick(s, &update);
    md_collect_stats(s);
}

static void compute_forces_and_energies(md_simulation *s)
{
    const md_force_request request = md_request_forces(s, true, true);
    md_compute_forces(s, &request);
}

void md_measure_again(md_simulation *s, md_update update)
{
    const double kinetic_so_far = s->kinetic_so_far;
    md_measure(s, update);
    s->kinetic_so_far = kinetic_so_far;
}

void md_resample(md_simulation *s)
{
    compute_forces_and_energies(s);
    md_measure_again(s, md_idle_update(s));
}

static void constrain_positions(md_simulation *s)
{
    md_update constrain = md_idle_update(s);
    constrain.moves_positions = true;
    constrain.speed_limit = INFINITY;
    if (s->system.groups.n_constraints)
        md_kick_and_drift(s, &constrain, (md_next_work){0});
}

static void remove_net_momentum(md_simulation *s)
{
    const md_atoms *home = &s->domain.home;
    md_vector *velocity = s->domain.velocity;
    double totals[4] = {0}; /* the momentum and the mass */
    for (int i = 0; i < home->count; i++) {
        const double mass = md_mass_of(&s->system, home->id[i]);
        for (int k = 0; k < 3; k++)
            totals[k] += mass * velocity[i][k];
        totals[3] += mass;
    }
    tc_allreduce_sum(totals, 4);
    for (int i = 0; i < home->count && totals[3] > 0; i++)
        for (int k = 0; k < 3; k++)
            velocity[i][k] -= totals[k] / totals[3];
}

static void draw_velocities(md_simulation *s, double temperature)
{
    const md_atoms *home = &s->domain.home;
    md_vector *velocity = s->domain.velocity;
    s->n_draws++;
    for (int i = 0; i < home->count; i++) {
        const double mass = md_mass_of(&s->system, home->id[i]);
        md_noise(s->seed, home->id[i], md_noise_step(s), (uint32_t)s->n_draws, velocity[i]);
        for (int k = 0; k < 3; k++)
            velocity[i][k] *= mass > 0 ? sqrt(MD_BOLTZMANN * temperature / mass) : 0;
    }
    if (!s->settings->com_motion)
        remove_net_momentum(s);
}

void md_reinit_velocities(md_simulation *s, double temperature)
{
    tc_timer_start("pairlist");
    read_back(s);
    draw_velocities(s, temperature);
    accept(s, migrate_and_load(s));
    tc_timer_stop("pairlist");
    compute_forces_and_energies(s);
    md_measure(s, md_idle_update(s));
}

void md_rescale_velocities(md_simulation *s, double factor)
{
    md_update update = md_idle_update(s);
    update.velocity_scale = factor;
    md_measure(s, update);
}

static void reload(md_simulation *s, const md_backend *backend)
{
    read_back(s);
    s->backend->destroy(s->state);
    s->backend = backend;
    s->state = backend->create(&s->problem);
    accept(s, migrate_and_load(s));
}

void md_simulation_change_backend(md_simulation *s, const md_backend *backend)
{
    reload(s, backend);
    md_resample(s);
}

void md_follow_settings(md_simulation *s, bool is_resumed)
{
    const md_settings *settings = s->settings;
    md_system *system = &s->system;
    double *scaling = &system->bonded.tables.restraint_form.scaling;
    const bool rescales =
        system->bonded.tables.n_restraints && *scaling != settings->restraints.scaling;
    const bool refixes =
        system->structure.is_fixed && settings->fixed.is_on != (system->mobility.n_fixed > 0);
    *scaling = settings->restraints.scaling;
    if (refixes) {
        md_find_mobility(system, settings->fixed.is_on);
        reload(s, s->backend);
    }
    if (refixes && !is_resumed)
        constrain_positions(s);
    if (rescales || refixes)
        md_resample(s);
}

static uint64_t choose_seed(const tc_run *run, const md_settings *settings)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t seed = tc_options_given(run->options, "seed") ? (uint64_t)settings->seed
                                                           : (uint64_t)(now.tv_sec ^ now.tv_nsec);
    tc_broadcast(&seed, sizeof seed, 0);
    return seed;
}

md_simulation *md_simulation_create(const tc_run *run, const md_settings *settings,
                                    tc_hdf5 *checkpoint)
{
    md_simulation *s = TC_NEW(md_simulation, 1);
    s->settings = settings;
    s->backend = BACKENDS[run->backend];
    s->step = settings->first_step;
    s->seed = choose_seed(run, settings);
    if (checkpoint) {
        tc_hdf5_read_list(checkpoint, "step", TC_INT64, 1, &s->step);
        tc_hdf5_read_list(checkpoint, "seed", TC_INT64, 1, &s->seed);
    }
    s->work = TC_NEW(double, tc_rank_count() + 1);
    s->validity.problem = &s->problem;
    tc_timer_start("read");
    md_start start;
    s->system =
        md_input_system(settings, run->precision == TC_PRECISION_DOUBLE, checkpoint, &start);
    tc_checkpoint_resume(); /* now that the readers have taken the files' checksums */
    s->domain = md_input_domain(settings, &s->system, start, checkpoint);
    s->problem = md_input_problem(run, settings, &s->system, &s->domain.partition);
    const bool reads_velocities = settings->velocities || settings->binary_velocities;
    if (!checkpoint && reads_velocities && !settings->com_motion)
        remove_net_momentum(s);
    if (!checkpoint && !reads_velocities && settings->temperature > 0)
        draw_velocities(s, settings->temperature);
    s->state = s->backend->create(&s->problem);
    tc_timer_stop("read");

    tc_timer_start("pairlist");
    accept(s, s->backend->load(s->state, &s->domain));
    tc_timer_stop("pairlist");
    if (!checkpoint)
        constrain_positions(s);
    compute_forces_and_energies(s);
    md_refuse_overflow(s);
    if (!checkpoint)
        md_measure(s, md_idle_update(s));
    return s;
}

void md_simulation_destroy(md_simulation *s)
{
    s->backend->destroy(s->state);
    md_domain_free(&s->domain);
    md_system_free(&s->system);
    free(s->work);
    free(s);
}
