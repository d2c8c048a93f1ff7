/* move_terms.h: the arithmetic of a move, for cpu and cuda. Each lane of doubles has one group.
 * Bytes: 160 to 200 per atom. Flops: about 25 per atom, and 300 for SETTLE. */
#ifndef MD_MOVE_TERMS_H
#define MD_MOVE_TERMS_H

#include "namd-kernel/constraints.h"
#include "namd-kernel/move.h"
#include "namd-kernel/noise.h"

/* Groups of one kind take the same path. Below MD_SHAKEN_WATER a kind is twice the number of
 * hydrogens, plus 1 if their bonds are rigid. */
enum { MD_SHAKEN_WATER = 2 * MD_LARGEST_GROUP, MD_SETTLED_WATER, MD_N_GROUP_KINDS };

TC_INLINE int md_group_kind(const md_bodies *b, const md_move *move, int group)
{
    const int first = b->group_first[group], last = b->group_first[group + 1] - 1;
    if (b->length[first] == 0)
        return 2 * (last - first) + (b->length[last] > 0);
    const bool is_even =
        b->mass[last - 1] == b->mass[last] && b->length[last - 1] == b->length[last];
    return move->uses_settle && is_even ? MD_SETTLED_WATER : MD_SHAKEN_WATER;
}

/* The groups in the lanes. One may fill several, and then counts in only the first. */
typedef struct {
    int first[TC_LANES]; /* atom */
    lane_mask counts;
} md_batch;

TC_INLINE void md_kick(const md_bodies *b, const md_move *move, const md_shape *shape,
                       const md_batch *batch, md_lane_vector v[])
{
    for (int i = 0; i < shape->n_atoms; i++) {
        md_lane_vector pull;
        md_load_vector(b->velocity + i, batch->first, v[i]);
        for (int k = 0; k < 3; k++)
            v[i][k] *= move->keep;
        if (move->damping > 0) {
            const double spared_mass = move->spares_hydrogens ? MD_HEAVIEST_HYDROGEN : 0;
            const lane damping =
                lane_keep(shape->mass[i] > spared_mass, lane_broadcast(move->damping));
            const lane spread =
                lane_sqrt(damping * (2 - damping) * move->thermal_energy * shape->over_mass[i]);
            for (int l = 0; l < TC_LANES; l++) {
                md_vector normal;
                md_noise(move->seed, b->id[batch->first[l] + i], move->step, 0, normal);
                for (int k = 0; k < 3; k++)
                    MD_IN_LANE(pull[k], l) = normal[k];
            }
            for (int k = 0; k < 3; k++)
                v[i][k] += spread * pull[k] - damping * v[i][k];
        }
        TC_UNROLL
        for (int of_mesh = 0; of_mesh < 2; of_mesh++) {
            const double kick = of_mesh ? move->mesh_kick : move->kick;
            if (kick == 0)
                continue;
            md_load_vector((of_mesh ? b->mesh_force : b->force) + i, batch->first, pull);
            for (int k = 0; k < 3; k++)
                v[i][k] += kick * shape->over_mass[i] * pull[k];
        }
    }
}

TC_INLINE void md_limit_step(const md_move *move, const md_shape *shape, md_lane_vector v[])
{
    lane fastest2 = lane_zero();
    for (int i = 0; i < shape->n_atoms; i++)
        fastest2 = lane_max(fastest2, md_lane_dot(v[i], v[i]));
    const lane factor =
        lane_min(move->longest_step / (move->drift * lane_sqrt(fastest2)), lane_broadcast(1));
    for (int i = 0; i < shape->n_atoms; i++)
        for (int k = 0; k < 3; k++)
            v[i][k] *= factor;
}

TC_INLINE void md_drift(const md_bodies *b, const md_move *move, const md_shape *shape,
                        bool settles, const md_batch *batch, md_lane_vector from[],
                        md_lane_vector v[], lane tally[MD_N_TALLIES])
{
    md_lane_vector to[MD_LARGEST_GROUP];
    if (move->longest_step > 0)
        md_limit_step(move, shape, v);
    for (int i = 0; i < shape->n_atoms; i++)
        for (int k = 0; k < 3; k++)
            to[i][k] = from[i][k] + move->drift * v[i][k];
    if (settles)
        md_settle(shape, from, to);
    else if (shape->n_constraints)
        md_shake(shape, from, to, move->rigid_tolerance, move->rigid_iterations);

    const double over_drift = 1 / move->drift;
    for (int i = 0; i < shape->n_atoms; i++) {
        md_lane_vector step, away;
        md_load_vector(b->listed_at + i, batch->first, away);
        md_store_vector(b->position + i, batch->first, to[i]);
        for (int k = 0; k < 3; k++) {
            step[k] = to[i][k] - from[i][k];
            away[k] -= to[i][k];
            if (shape->n_constraints) /* either way a NaN reaches the velocity */
                v[i][k] = move->drift > 0 ? step[k] * over_drift : v[i][k] + 0 * step[k];
        }
        tally[MD_TALLY_STEP2] = lane_max(md_lane_dot(step, step), tally[MD_TALLY_STEP2]);
        tally[MD_TALLY_FARTHEST2] = lane_max(md_lane_dot(away, away), tally[MD_TALLY_FARTHEST2]);
    }
}

/* It spoils `v`. */
TC_INLINE void md_measure(const md_bodies *b, const md_move *move, const md_shape *shape,
                          const md_batch *batch, md_lane_vector x[], md_lane_vector v[],
                          lane tally[MD_N_TALLIES])
{
    const lane zero = lane_zero();
    md_lane_vector acceleration[MD_LARGEST_GROUP];
    md_lane_vector momentum = {zero, zero, zero}, moment = {zero, zero, zero},
                   total = {zero, zero, zero};
    lane mass = zero, inner_virial = zero, power = zero, force2 = zero;
    for (int i = 0; i < shape->n_atoms; i++) {
        md_lane_vector force, mesh_force = {zero, zero, zero};
        md_load_vector(b->force + i, batch->first, force);
        if (move->has_mesh)
            md_load_vector(b->mesh_force + i, batch->first, mesh_force);
        mass += shape->mass[i];
        for (int k = 0; k < 3; k++) {
            force[k] += mesh_force[k];
            acceleration[i][k] = force[k] * shape->over_mass[i];
            momentum[k] += shape->mass[i] * v[i][k];
            moment[k] += shape->mass[i] * (x[i][k] - x[0][k]);
            total[k] += force[k];
            inner_virial += (x[i][k] - x[0][k]) * force[k];
            power += force[k] * v[i][k];
        }
    }
    const lane constraint_virial =
        md_rattle(shape, x, move->longest_step > 0 ? NULL : v, acceleration);
    for (int i = 0; i < shape->n_atoms; i++) {
        force2 += shape->mass[i] * md_lane_dot(acceleration[i], acceleration[i]);
        for (int k = 0; k < 3; k++)
            v[i][k] = zero;
    }
    tally[MD_TALLY_HALF_STEP_VIRIAL] +=
        lane_keep(batch->counts, md_rattle(shape, x, acceleration, v));
    tally[MD_TALLY_GROUP_FORCE2] += lane_keep(batch->counts, md_lane_dot(total, total) / mass);
    tally[MD_TALLY_GROUP_KINETIC] +=
        lane_keep(batch->counts, md_lane_dot(momentum, momentum) / (2 * mass));
    tally[MD_TALLY_INNER_VIRIAL] +=
        lane_keep(batch->counts, inner_virial - md_lane_dot(moment, total) / mass);
    tally[MD_TALLY_CONSTRAINT_VIRIAL] += lane_keep(batch->counts, constraint_virial);
    tally[MD_TALLY_FORCE2] += lane_keep(batch->counts, force2);
    tally[MD_TALLY_POWER] += lane_keep(batch->counts, power);
}

TC_INLINE void md_move_kind(const md_bodies *b, const md_move *move, int kind,
                            const md_batch *batch, lane tally[MD_N_TALLIES])
{
    md_shape shape;
    md_lane_vector x[MD_LARGEST_GROUP], v[MD_LARGEST_GROUP];
    shape.n_atoms = kind >= MD_SHAKEN_WATER ? 3 : kind / 2 + 1;
    shape.n_constraints = kind >= MD_SHAKEN_WATER ? 3 : kind % 2 * (kind / 2);
    for (int i = 0; i < shape.n_atoms; i++) {
        shape.mass[i] =
            move->longest_step > 0 ? lane_broadcast(1) : md_lanes_of(b->mass + i, 1, batch->first);
        shape.over_mass[i] = 1 / shape.mass[i];
        shape.length[i] = md_lanes_of(b->length + i, 1, batch->first);
        md_load_vector(b->position + i, batch->first, x[i]);
    }
    md_kick(b, move, &shape, batch, v);
    if (move->moves_positions)
        md_drift(b, move, &shape, kind == MD_SETTLED_WATER, batch, x, v, tally);
    else
        md_rattle(&shape, x, NULL, v);
    for (int i = 0; i < shape.n_atoms; i++) {
        const lane speed2 = md_lane_dot(v[i], v[i]);
        tally[MD_TALLY_FAULT] = lane_select(speed2 < move->speed_limit * move->speed_limit,
                                            tally[MD_TALLY_FAULT], lane_broadcast(1));
        if (!move->moves_positions)
            tally[MD_TALLY_KINETIC] += lane_keep(batch->counts, shape.mass[i] * speed2 / 2);
        md_store_vector(b->velocity + i, batch->first, v[i]);
    }
    if (move->measures)
        md_measure(b, move, &shape, batch, x, v, tally);
}

/* Most groups are rigid water, which gets code of its own size. */
TC_INLINE void md_move_batch(const md_bodies *b, const md_move *move, int kind,
                             const md_batch *batch, lane tally[MD_N_TALLIES])
{
    if (kind == MD_SETTLED_WATER)
        md_move_kind(b, move, MD_SETTLED_WATER, batch, tally);
    else
        md_move_kind(b, move, TC_MIN(kind, (int)MD_SHAKEN_WATER), batch, tally);
}

#endif
