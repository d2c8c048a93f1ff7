#include "namd-kernel/simulation.h"

#include "common/counts.h"
#include "common/fail.h"
#include "common/memory.h"
#include "common/ranks.h"
#include "common/timers.h"
#include "namd-kernel/comparison.h"
#include "namd-kernel/input.h"
#include "namd-kernel/noise.h"
#include "namd-kernel/plan.h"
#include "namd-kernel/units.h"

#include <float.h>
#include <string.h>
#include <time.h>

/* A hydrogen this fast has 1,200 kcal/mol. */
static const double SPEED_LIMIT_PER_PS = 1000;

static const md_backend *const BACKENDS[] = {[TC_BACKEND_CUDA] = &md_cuda_backend,
                                             [TC_BACKEND_CPU] = &md_cpu_backend,
                                             [TC_BACKEND_REFERENCE] = &md_reference_backend};

/* After so many lists that a GPU made alone, the host puts the atoms back into spatial order. */
enum { MOST_RELISTS = 500 };

/* No atom is expected to go farther in a step than this times the longest way in the last. */
static const double STRIDE_GROWTH = 1.15;

static void count_list(md_simulation *s)
{
    s->farthest = s->travel = 0;
    s->pruned_after = -INFINITY;
    s->n_lists++;
}

static void load(md_simulation *s)
{
    s->work = s->backend->load(s->state, &s->domain);
    s->n_relists = 0;
    count_list(s);
}

/* `edit`, unless NULL, may change the domain's velocities on the way. */
static void renew_lists(md_simulation *s, void (*edit)(md_simulation *, double), double argument)
{
    tc_timer_start("pairlist");
    if (!edit && s->backend->relist && tc_rank_count() == 1 && s->n_relists++ < MOST_RELISTS) {
        s->backend->relist(s->state);
        count_list(s);
    } else {
        s->backend->read(s->state, s->domain.home.position, s->domain.velocity, NULL);
        if (edit)
            edit(s, argument);
        md_domain_redeal(&s->domain, &s->system, s->work);
        load(s);
    }
    tc_timer_stop("pairlist");
}

/* The lowest id above `last` whose vector is not shorter than `limit`, on any rank; or -1. */
static int next_beyond(const md_atoms *home, md_vector vectors[], double limit, int last)
{
    double minus_lowest = -INFINITY;
    for (int i = 0; i < home->count; i++)
        if (home->id[i] > last && !(sqrt(md_dot(vectors[i], vectors[i])) < limit))
            minus_lowest = fmax(minus_lowest, -home->id[i]);
    tc_ranks_max(&minus_lowest, 1);
    return isfinite(minus_lowest) ? (int)-minus_lowest : -1;
}

/* A new string with the first few of those atoms; or NULL. */
static char *name_atoms(const md_atoms *home, md_vector vectors[], double limit)
{
    enum { MOST_NAMED = 6 };
    int id = next_beyond(home, vectors, limit, -1);
    if (id < 0)
        return NULL;
    char *names = tc_format("%d", id + 1);
    for (int n = 1; n <= MOST_NAMED && (id = next_beyond(home, vectors, limit, id)) >= 0; n++) {
        char *longer =
            n < MOST_NAMED ? tc_format("%s, %d", names, id + 1) : tc_format("%s and more", names);
        free(names);
        names = longer;
    }
    return names;
}

static TC_NORETURN void fail_blown_up(md_simulation *s, double speed_limit)
{
    s->backend->read(s->state, NULL, s->domain.velocity, NULL);
    const char *names = name_atoms(&s->domain.home, s->domain.velocity, speed_limit);
    if (!s->n_evaluations[MD_WITH_SUMS])
        tc_fail(TC_EXIT_BAD_INPUT,
                "rigidBonds cannot give atoms %s their lengths; check the coordinates", names);
    tc_fail(TC_EXIT_FAILED,
            "the system blew up at step %ld: atoms %s are faster than %g angstrom/ps, or their "
            "rigid bonds cannot be held\n  no file was written from this state; minimize first, or "
            "take a shorter timestep",
            s->step, names, SPEED_LIMIT_PER_PS);
}

md_move md_idle_move(const md_simulation *s)
{
    return (md_move){.seed = s->seed,
                     .step = (uint64_t)s->step,
                     .keep = 1,
                     .speed_limit = SPEED_LIMIT_PER_PS / MD_VELOCITY_UNIT_PER_PS,
                     .has_mesh = s->system.mesh.order > 0,
                     .rigid_tolerance = s->settings->rigid_tolerance,
                     .rigid_iterations = (int)s->settings->rigid_iterations,
                     .uses_settle = s->settings->use_settle};
}

/* Take in the tally of `move`, and the sums if they were awaited before it. */
static void take_tally(md_simulation *s, const md_move *move, const double own_sums[MD_N_SUMS])
{
    double *tally = s->own_tally;
    tc_ranks_max(&tally[MD_TALLY_FARTHEST2], MD_N_TALLIES - MD_TALLY_FARTHEST2);
    if (tally[MD_TALLY_FAULT] >= 1)
        fail_blown_up(s, move->speed_limit);
    s->kinetic_so_far += tally[MD_TALLY_KINETIC];
    if (move->moves_positions) {
        s->farthest = sqrt(tally[MD_TALLY_FARTHEST2]);
        s->travel += s->stride = sqrt(tally[MD_TALLY_STEP2]);
    }
    if (move->measures || s->awaits_measures) {
        tc_ranks_sum(tally, MD_TALLY_FARTHEST2);
        memcpy(s->tally, tally, sizeof s->tally);
    }
    s->awaits_measures = false;
    if (own_sums) {
        memcpy(s->sums, own_sums, sizeof s->sums);
        tc_ranks_sum(s->sums, MD_N_SUMS);
        s->sums[MD_SUM_ELEC] += s->system.mesh.self_energy;
    }
}

/* Returns where the sums that come with its tally will be, or NULL. */
static const double *begin_move(md_simulation *s, const md_move *move)
{
    const double *own_sums = s->awaits_sums ? s->own_sums : NULL;
    s->awaits_sums = false;
    s->backend->move(s->state, move, s->own_tally);
    return own_sums;
}

/* Returns whether the lists had to be renewed. */
static bool end_move(md_simulation *s, const md_move *move, const double own_sums[MD_N_SUMS])
{
    if (s->backend->await_tally)
        s->backend->await_tally(s->state);
    take_tally(s, move, own_sums);
    const bool is_too_far = s->farthest > md_free_path(&s->problem);
    if (is_too_far)
        renew_lists(s, NULL, 0);
    return is_too_far;
}

void md_simulation_move(md_simulation *s, const md_move *move)
{
    end_move(s, move, begin_move(s, move));
}

void md_simulation_queue_move(md_simulation *s, const md_move *move)
{
    s->backend->move(s->state, move, NULL);
    s->awaits_measures = move->measures;
}

static bool must_prune(const md_simulation *s, double travel)
{
    return md_problem_prunes(&s->problem) &&
           2 * (travel - s->pruned_after) > s->problem.pruned_radius - s->system.model.cutoff;
}

static void request_forces(md_simulation *s, bool mesh_is_due, bool samples, bool prunes)
{
    const md_request request = {s->system.mesh.order && (mesh_is_due || samples), samples, prunes,
                                &s->pair_seconds[samples]};
    tc_step_begin();
    s->backend->evaluate(s->state, &request, s->own_sums);
    tc_step_end(md_step_kind(request.with_mesh), s->domain.home.count);
    s->n_evaluations[samples]++;
    s->awaits_sums = samples;
}

void md_simulation_evaluate(md_simulation *s, bool mesh_is_due, bool samples)
{
    const bool prunes = must_prune(s, s->travel);
    request_forces(s, mesh_is_due, samples, prunes);
    if (prunes)
        s->pruned_after = s->travel;
}

/* A GPU starts on the forces before the host knows how far the atoms went, if the lists are likely
 * to hold. If they turn out not to, it computes the forces again. */
void md_simulation_advance(md_simulation *s, const md_move *move, bool mesh_is_due, bool samples)
{
    const double guess = STRIDE_GROWTH * s->stride;
    const bool runs_ahead =
        s->backend->await_tally && s->farthest + guess <= md_free_path(&s->problem);
    const bool prunes = runs_ahead && must_prune(s, s->travel + guess);
    const double *own_sums = begin_move(s, move);
    if (runs_ahead)
        request_forces(s, mesh_is_due, samples, prunes);
    const bool has_new_lists = end_move(s, move, own_sums);
    if (prunes && !has_new_lists)
        s->pruned_after = s->travel;
    if (!runs_ahead || has_new_lists || must_prune(s, s->travel))
        md_simulation_evaluate(s, mesh_is_due, samples);
}

static void measure(md_simulation *s)
{
    md_move move = md_idle_move(s);
    move.measures = true;
    md_simulation_move(s, &move);
}

static void remove_net_momentum(md_simulation *s)
{
    const md_atoms *home = &s->domain.home;
    md_vector *velocity = s->domain.velocity;
    double totals[4] = {0}; /* the momentum and the mass */
    for (int i = 0; i < home->count; i++) {
        const double mass = s->system.structure.mass[home->id[i]];
        for (int k = 0; k < 3; k++)
            totals[k] += mass * velocity[i][k];
        totals[3] += mass;
    }
    tc_ranks_sum(totals, 4);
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
        const double mass = s->system.structure.mass[home->id[i]];
        md_noise(s->seed, home->id[i], (uint64_t)s->step, (uint32_t)s->n_draws, velocity[i]);
        for (int k = 0; k < 3; k++)
            velocity[i][k] *= mass > 0 ? sqrt(MD_BOLTZMANN * temperature / mass) : 0;
    }
    if (!s->settings->com_motion)
        remove_net_momentum(s);
}

void md_simulation_heat(md_simulation *s, double temperature)
{
    renew_lists(s, draw_velocities, temperature);
    md_simulation_evaluate(s, true, true);
    measure(s);
}

void md_simulation_change_backend(md_simulation *s, const md_backend *backend)
{
    s->backend->read(s->state, s->domain.home.position, s->domain.velocity, NULL);
    s->backend->destroy(s->state);
    s->backend = backend;
    s->state = backend->create(&s->problem);
    md_domain_redeal(&s->domain, &s->system, s->work);
    load(s);
    md_simulation_evaluate(s, true, true);
    measure(s);
}

void md_simulation_scale_velocities(md_simulation *s, double factor)
{
    md_move move = md_idle_move(s);
    move.keep = factor;
    move.measures = true;
    md_simulation_move(s, &move);
}

/* Forces that are not finite are the input's fault only if the reference path finds huge ones. */
static void refuse_overflow(const md_simulation *s)
{
    const double huge = 1e10;
    md_atoms home = s->domain.home;
    md_vector *forces = TC_NEW(md_vector, home.count);
    s->backend->read(s->state, NULL, NULL, forces);
    const char *names = name_atoms(&home, forces, DBL_MAX);
    free(forces);
    if (!names)
        return;
    s->backend->read(s->state, home.position, NULL, NULL);
    const double rms_force =
        md_want_forces(&s->problem, &home, &home, false, (double[MD_REFERENCE_N_SUMS]){0})
            .rms_scale;
    if (rms_force * sqrt(s->system.structure.n_atoms) < huge)
        tc_fail(TC_EXIT_FAILED,
                "the forces on atoms %s are not finite, though the reference path's are; this "
                "machine or its libraries may be faulty",
                names);
    tc_fail(TC_EXIT_BAD_INPUT,
            "atoms overlap: the forces on atoms %s are not finite; check the coordinates and the "
            "cell",
            names);
}

static uint64_t choose_seed(const tc_run *run, const md_settings *settings)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t seed = tc_options_given(run->options, "seed") ? (uint64_t)settings->seed
                                                           : (uint64_t)(now.tv_sec ^ now.tv_nsec);
    tc_ranks_broadcast(&seed, sizeof seed, 0);
    return seed;
}

md_simulation *md_simulation_create(const tc_run *run, const md_settings *settings,
                                    tc_store *checkpoint)
{
    md_simulation *s = TC_NEW(md_simulation, 1);
    s->settings = settings;
    s->backend = BACKENDS[run->backend];
    s->step = settings->first_step;
    s->seed = choose_seed(run, settings);
    if (checkpoint) {
        tc_store_read_list(checkpoint, "step", TC_INT64, 1, &s->step);
        tc_store_read_list(checkpoint, "seed", TC_INT64, 1, &s->seed);
    }
    s->problem = md_input_problem(run, settings, &s->system, tc_rank_count());
    tc_timer_start("read");
    s->system = md_input_system(settings, s->problem.all_double, checkpoint);
    s->domain = md_input_domain(settings, &s->system, checkpoint);
    const bool reads_velocities = settings->velocities || settings->binary_velocities;
    if (!checkpoint && reads_velocities && !settings->com_motion)
        remove_net_momentum(s);
    if (!checkpoint && !reads_velocities && settings->temperature > 0)
        draw_velocities(s, settings->temperature);
    s->state = s->backend->create(&s->problem);
    tc_timer_stop("read");

    tc_timer_start("pairlist");
    load(s);
    tc_timer_stop("pairlist");
    md_move constrain = md_idle_move(s);
    constrain.moves_positions = true;
    constrain.speed_limit = INFINITY;
    if (!checkpoint && s->system.groups.n_constraints)
        md_simulation_move(s, &constrain);
    md_simulation_evaluate(s, true, true);
    refuse_overflow(s);
    if (!checkpoint)
        measure(s);
    return s;
}

void md_simulation_destroy(md_simulation *s)
{
    s->backend->destroy(s->state);
    md_domain_free(&s->domain);
    md_system_free(&s->system);
    free(s);
}

long md_degrees_of_freedom(const md_simulation *s)
{
    const bool drifts = s->settings->langevin || s->settings->com_motion;
    return 3L * s->system.structure.n_atoms - s->system.groups.n_constraints - (drifts ? 0 : 3);
}

double md_temperature(const md_simulation *s, double kinetic_energy)
{
    return 2 * kinetic_energy / (MD_BOLTZMANN * (double)TC_MAX(md_degrees_of_freedom(s), 1));
}

/* As in NAMD, the kinetic part is the mean over the velocities half a step before and after,
 * v -+ a dt/2. The virial theorem of Verlet's method holds for those, so both pressures agree on
 * average. */
double md_pressure(const md_simulation *s, bool of_groups, bool is_minimizing)
{
    const double *virial = &s->sums[MD_SUM_VIRIAL], *tally = s->tally;
    const double half_step2 = pow(s->settings->timestep_fs / MD_TIME_UNIT_FS / 2, 2);
    const double motion =
        of_groups ? 2 * tally[MD_TALLY_GROUP_KINETIC] + half_step2 * tally[MD_TALLY_GROUP_FORCE2]
                  : 2 * tally[MD_TALLY_KINETIC] +
                        half_step2 * (tally[MD_TALLY_FORCE2] + tally[MD_TALLY_HALF_STEP_VIRIAL]);
    const double push =
        virial[0] + virial[2] + virial[5] + (is_minimizing ? 0 : motion) +
        (of_groups ? -tally[MD_TALLY_INNER_VIRIAL] : tally[MD_TALLY_CONSTRAINT_VIRIAL]);
    const md_cell *cell = &s->system.cell;
    return md_cell_is_periodic(cell) ? MD_PRESSURE_UNIT_BAR * push / (3 * md_cell_volume(cell)) : 0;
}
