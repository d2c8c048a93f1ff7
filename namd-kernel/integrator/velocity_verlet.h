/* velocity_verlet.h: the arithmetic of an update (thermostat, kick, drift and constraints), for cpu
 * and cuda. Each lane of doubles has one hydrogen group.
 * Bytes: 160 to 200 per atom. Flops: about 25 per atom, and 300 for SETTLE. */
#ifndef MD_VELOCITY_VERLET_H
#define MD_VELOCITY_VERLET_H

#include "namd-kernel/backend/update.h"
#include "namd-kernel/integrator/constraints.h"
#include "namd-kernel/integrator/noise.h"

/* Groups of one kind run the same instructions, and so can share a vector. Below MD_SHAKEN_WATER a
 * kind is twice the number of hydrogens, plus 1 if their bonds are rigid. */
enum { MD_SHAKEN_WATER = 2 * MD_LARGEST_GROUP, MD_SETTLED_WATER, MD_N_GROUP_KINDS };

TC_INLINE int md_group_kind(const md_local_atoms *b, const md_update *update, int group)
{
    const int first = b->group_first[group], last = b->group_first[group + 1] - 1;
    if (b->length[first] == 0)
        return 2 * (last - first) + (b->length[last] > 0);
    const bool is_even =
        b->mass[last - 1] == b->mass[last] && b->length[last - 1] == b->length[last];
    return update->uses_settle && is_even ? MD_SETTLED_WATER : MD_SHAKEN_WATER;
}

/* The groups in the lanes. Spare lanes repeat the last group, and `counts` leaves them out of the
 * sums. */
typedef struct {
    int first[TC_LANES]; /* atom */
    lane_mask counts;
} md_batch;

TC_INLINE void md_kick_batch(const md_local_atoms *b, const md_update *update,
                             const md_constraint_group *group, const md_batch *batch,
                             md_lane_vector v[])
{
    for (int i = 0; i < group->n_atoms; i++) {
        md_lane_vector pull;
        md_load_vector(b->velocity + i, batch->first, v[i]);
        for (int k = 0; k < 3; k++)
            v[i][k] *= update->velocity_scale;
        if (update->damping > 0) {
            const double spared_mass = update->spares_hydrogens ? MD_HEAVIEST_HYDROGEN : 0;
            const lane damping =
                lane_keep(group->mass[i] > spared_mass, lane_broadcast(update->damping));
            const lane sigma =
                lane_sqrt(damping * (2 - damping) * update->thermal_energy * group->over_mass[i]);
            for (int l = 0; l < TC_LANES; l++) {
                md_vector normal;
                md_noise(update->seed, b->id[batch->first[l] + i], update->step, 0, normal);
                for (int k = 0; k < 3; k++)
                    MD_IN_LANE(pull[k], l) = normal[k];
            }
            for (int k = 0; k < 3; k++)
                v[i][k] += sigma * pull[k] - damping * v[i][k];
        }
        TC_UNROLL
        for (int of_pme = 0; of_pme < 2; of_pme++) {
            const double kick = of_pme ? update->pme_kick : update->kick;
            if (kick == 0)
                continue;
            md_load_vector((of_pme ? b->pme_force : b->force) + i, batch->first, pull);
            for (int k = 0; k < 3; k++)
                v[i][k] += kick * group->over_mass[i] * pull[k];
        }
    }
}

TC_INLINE void md_limit_step(const md_update *update, const md_constraint_group *group,
                             md_lane_vector v[])
{
    lane fastest2 = lane_zero();
    for (int i = 0; i < group->n_atoms; i++)
        fastest2 = lane_max(fastest2, md_lane_dot(v[i], v[i]));
    const lane factor =
        lane_min(update->longest_step / (update->drift * lane_sqrt(fastest2)), lane_broadcast(1));
    for (int i = 0; i < group->n_atoms; i++)
        for (int k = 0; k < 3; k++)
            v[i][k] *= factor;
}

TC_INLINE void md_drift_batch(const md_local_atoms *b, const md_update *update,
                              const md_constraint_group *group, bool uses_settle,
                              const md_batch *batch, md_lane_vector from[], md_lane_vector v[],
                              lane stats[MD_N_STATS])
{
    md_lane_vector to[MD_LARGEST_GROUP];
    if (update->longest_step > 0)
        md_limit_step(update, group, v);
    for (int i = 0; i < group->n_atoms; i++)
        for (int k = 0; k < 3; k++)
            to[i][k] = from[i][k] + update->drift * v[i][k];
    if (uses_settle)
        md_settle(group, from, to);
    else if (group->n_constraints)
        md_shake(group, from, to, update->rigid_tolerance, update->rigid_iterations);

    const double over_drift = 1 / update->drift;
    for (int i = 0; i < group->n_atoms; i++) {
        md_lane_vector step, away;
        md_load_vector(b->listed_at + i, batch->first, away);
        md_store_vector(b->position + i, batch->first, to[i]);
        for (int k = 0; k < 3; k++) {
            step[k] = to[i][k] - from[i][k];
            away[k] -= to[i][k];
            if (group->n_constraints) /* either way a NaN reaches the velocity */
                v[i][k] = update->drift > 0 ? step[k] * over_drift : v[i][k] + 0 * step[k];
        }
        stats[MD_STAT_STEP2] = lane_max(md_lane_dot(step, step), stats[MD_STAT_STEP2]);
        stats[MD_STAT_DISPLACEMENT2] =
            lane_max(md_lane_dot(away, away), stats[MD_STAT_DISPLACEMENT2]);
    }
}

/* Add the statistics behind the pressures and the minimizer. This overwrites `v`. */
TC_INLINE void md_measure_batch(const md_local_atoms *b, const md_update *update,
                                const md_constraint_group *group, const md_batch *batch,
                                md_lane_vector x[], md_lane_vector v[], lane stats[MD_N_STATS])
{
    const lane zero = lane_zero();
    md_lane_vector acceleration[MD_LARGEST_GROUP];
    md_lane_vector momentum = {zero, zero, zero}, moment = {zero, zero, zero},
                   total = {zero, zero, zero};
    lane mass = zero, inner_virial = zero, power = zero, force2 = zero;
    for (int i = 0; i < group->n_atoms; i++) {
        md_lane_vector force, pme_force = {zero, zero, zero};
        md_load_vector(b->force + i, batch->first, force);
        if (update->has_pme)
            md_load_vector(b->pme_force + i, batch->first, pme_force);
        mass += group->mass[i];
        for (int k = 0; k < 3; k++) {
            force[k] += pme_force[k];
            acceleration[i][k] = force[k] * group->over_mass[i];
            momentum[k] += group->mass[i] * v[i][k];
            moment[k] += group->mass[i] * (x[i][k] - x[0][k]);
            total[k] += force[k];
            inner_virial += (x[i][k] - x[0][k]) * force[k];
            power += force[k] * v[i][k];
        }
    }
    const lane constraint_virial =
        md_rattle(group, x, update->longest_step > 0 ? NULL : v, acceleration);
    for (int i = 0; i < group->n_atoms; i++) {
        force2 += group->mass[i] * md_lane_dot(acceleration[i], acceleration[i]);
        for (int k = 0; k < 3; k++)
            v[i][k] = zero;
    }
    stats[MD_STAT_HALF_STEP_VIRIAL] +=
        lane_keep(batch->counts, md_rattle(group, x, acceleration, v));
    stats[MD_STAT_GROUP_FORCE2] += lane_keep(batch->counts, md_lane_dot(total, total) / mass);
    stats[MD_STAT_GROUP_KINETIC] +=
        lane_keep(batch->counts, md_lane_dot(momentum, momentum) / (2 * mass));
    stats[MD_STAT_INNER_VIRIAL] +=
        lane_keep(batch->counts, inner_virial - md_lane_dot(moment, total) / mass);
    stats[MD_STAT_CONSTRAINT_VIRIAL] += lane_keep(batch->counts, constraint_virial);
    stats[MD_STAT_FORCE2] += lane_keep(batch->counts, force2);
    stats[MD_STAT_POWER] += lane_keep(batch->counts, power);
}

TC_INLINE void md_update_kind(const md_local_atoms *b, const md_update *update, int kind,
                              const md_batch *batch, lane stats[MD_N_STATS])
{
    md_constraint_group group;
    md_lane_vector x[MD_LARGEST_GROUP], v[MD_LARGEST_GROUP];
    group.n_atoms = kind >= MD_SHAKEN_WATER ? 3 : kind / 2 + 1;
    group.n_constraints = kind >= MD_SHAKEN_WATER ? 3 : kind % 2 * (kind / 2);
    for (int i = 0; i < group.n_atoms; i++) {
        group.mass[i] = update->longest_step > 0 ? lane_broadcast(1)
                                                 : md_lanes_of(b->mass + i, 1, batch->first);
        group.over_mass[i] = 1 / group.mass[i];
        group.length[i] = md_lanes_of(b->length + i, 1, batch->first);
        md_load_vector(b->position + i, batch->first, x[i]);
    }
    md_kick_batch(b, update, &group, batch, v);
    if (update->moves_positions)
        md_drift_batch(b, update, &group, kind == MD_SETTLED_WATER, batch, x, v, stats);
    else
        md_rattle(&group, x, NULL, v);
    for (int i = 0; i < group.n_atoms; i++) {
        const lane speed2 = md_lane_dot(v[i], v[i]);
        stats[MD_STAT_FAULT] = lane_select(speed2 < update->speed_limit * update->speed_limit,
                                           stats[MD_STAT_FAULT], lane_broadcast(1));
        if (!update->moves_positions)
            stats[MD_STAT_KINETIC] += lane_keep(batch->counts, group.mass[i] * speed2 / 2);
        md_store_vector(b->velocity + i, batch->first, v[i]);
    }
    if (update->measures)
        md_measure_batch(b, update, &group, batch, x, v, stats);
}

/* Most groups are rigid water, so that case is compiled with a constant size. */
TC_INLINE void md_update_batch(const md_local_atoms *b, const md_update *update, int kind,
                               const md_batch *batch, lane stats[MD_N_STATS])
{
    if (kind == MD_SETTLED_WATER)
        md_update_kind(b, update, MD_SETTLED_WATER, batch, stats);
    else
        md_update_kind(b, update, TC_MIN(kind, (int)MD_SHAKEN_WATER), batch, stats);
}

#endif
