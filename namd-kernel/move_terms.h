/* move_terms.h: the arithmetic of a move for one group, in double, for all back ends.
 * Bytes: 160 to 200 per atom. Flops: about 25 per atom, and 300 for SETTLE. */
#ifndef MD_MOVE_TERMS_H
#define MD_MOVE_TERMS_H

#include "namd-kernel/constraints.h"
#include "namd-kernel/move.h"
#include "namd-kernel/noise.h"

/* Combine one more value with a tally's. */
TC_INLINE void md_tally_add(double tally[MD_N_TALLIES], int which, double value)
{
    tally[which] = which < MD_TALLY_FARTHEST2 ? tally[which] + value : TC_MAX(value, tally[which]);
}

TC_INLINE void md_kick(const md_bodies *b, const md_move *move, const md_shape *shape, int first,
                       md_vector v[])
{
    for (int i = 0; i < shape->n_atoms; i++) {
        const int atom = first + i;
        for (int k = 0; k < 3; k++)
            v[i][k] = move->keep * b->velocity[atom][k];
        if (move->damping > 0 &&
            !(move->spares_hydrogens && shape->mass[i] <= MD_HEAVIEST_HYDROGEN)) {
            const double spread = sqrt(move->damping * (2 - move->damping) * move->thermal_energy *
                                       shape->over_mass[i]);
            md_vector normal;
            md_noise(move->seed, b->id[atom], move->step, 0, normal);
            for (int k = 0; k < 3; k++)
                v[i][k] += spread * normal[k] - move->damping * v[i][k];
        }
        if (move->kick != 0)
            for (int k = 0; k < 3; k++)
                v[i][k] += move->kick * shape->over_mass[i] * b->force[atom][k];
        if (move->mesh_kick != 0)
            for (int k = 0; k < 3; k++)
                v[i][k] += move->mesh_kick * shape->over_mass[i] * b->mesh_force[atom][k];
    }
}

TC_INLINE void md_limit_step(const md_move *move, const md_shape *shape, md_vector v[])
{
    double fastest2 = 0;
    for (int i = 0; i < shape->n_atoms; i++)
        fastest2 = fmax(fastest2, md_dot(v[i], v[i]));
    const double step = move->drift * sqrt(fastest2);
    for (int i = 0; i < shape->n_atoms && step > move->longest_step; i++)
        for (int k = 0; k < 3; k++)
            v[i][k] *= move->longest_step / step;
}

TC_INLINE void md_drift(const md_bodies *b, const md_move *move, const md_shape *shape, int first,
                        md_vector v[], double tally[MD_N_TALLIES])
{
    md_vector *from = b->position + first, to[MD_LARGEST_GROUP];
    if (move->longest_step > 0)
        md_limit_step(move, shape, v);
    for (int i = 0; i < shape->n_atoms; i++)
        for (int k = 0; k < 3; k++)
            to[i][k] = from[i][k] + move->drift * v[i][k];
    if (shape->n_constraints == shape->n_atoms && move->uses_settle &&
        shape->mass[1] == shape->mass[2] && shape->length[1] == shape->length[2])
        md_settle(shape, from, to);
    else if (shape->n_constraints)
        md_shake(shape, from, to, move->rigid_tolerance, move->rigid_iterations);

    const double over_drift = 1 / move->drift;
    for (int i = 0; i < shape->n_atoms; i++) {
        md_vector step, away;
        for (int k = 0; k < 3; k++) {
            step[k] = to[i][k] - from[i][k];
            away[k] = to[i][k] - b->listed_at[first + i][k];
            from[i][k] = to[i][k];
            if (shape->n_constraints && (move->drift > 0 || step[k] != step[k]))
                v[i][k] = step[k] * over_drift;
        }
        md_tally_add(tally, MD_TALLY_STEP2, md_dot(step, step));
        md_tally_add(tally, MD_TALLY_FARTHEST2, md_dot(away, away));
    }
}

TC_INLINE void md_measure(const md_bodies *b, const md_move *move, const md_shape *shape, int first,
                          md_vector v[], double tally[MD_N_TALLIES])
{
    md_vector *x = b->position + first, acceleration[MD_LARGEST_GROUP];
    md_vector momentum = {0, 0, 0}, moment = {0, 0, 0}, total = {0, 0, 0};
    double mass = 0;
    for (int i = 0; i < shape->n_atoms; i++) {
        mass += shape->mass[i];
        for (int k = 0; k < 3; k++) {
            const double force =
                b->force[first + i][k] + (move->has_mesh ? b->mesh_force[first + i][k] : 0);
            acceleration[i][k] = force * shape->over_mass[i];
            momentum[k] += shape->mass[i] * v[i][k];
            moment[k] += shape->mass[i] * (x[i][k] - x[0][k]);
            total[k] += force;
            tally[MD_TALLY_INNER_VIRIAL] += (x[i][k] - x[0][k]) * force;
            tally[MD_TALLY_POWER] += force * v[i][k];
        }
    }
    tally[MD_TALLY_INNER_VIRIAL] -= md_dot(moment, total) / mass;
    tally[MD_TALLY_GROUP_KINETIC] += md_dot(momentum, momentum) / (2 * mass);
    tally[MD_TALLY_CONSTRAINT_VIRIAL] +=
        md_rattle(shape, x, move->longest_step > 0 ? NULL : v, acceleration);
    for (int i = 0; i < shape->n_atoms; i++)
        tally[MD_TALLY_FORCE2] += shape->mass[i] * md_dot(acceleration[i], acceleration[i]);
}

TC_INLINE void md_move_atoms(const md_bodies *b, const md_move *move, int first, int n_atoms,
                             int n_constraints, double tally[MD_N_TALLIES])
{
    md_shape shape = {n_atoms, n_constraints, {0}, {0}, b->length + first};
    for (int i = 0; i < n_atoms; i++) {
        shape.mass[i] = move->longest_step > 0 ? 1 : b->mass[first + i];
        shape.over_mass[i] = 1 / shape.mass[i];
    }
    md_vector v[MD_LARGEST_GROUP];
    md_kick(b, move, &shape, first, v);
    if (move->moves_positions)
        md_drift(b, move, &shape, first, v, tally);
    else
        md_rattle(&shape, b->position + first, NULL, v);
    for (int i = 0; i < n_atoms; i++) {
        const double speed2 = md_dot(v[i], v[i]);
        if (!(speed2 < move->speed_limit * move->speed_limit))
            tally[MD_TALLY_FAULT] = 1;
        if (!move->moves_positions)
            tally[MD_TALLY_KINETIC] += shape.mass[i] * speed2 / 2;
        for (int k = 0; k < 3; k++)
            b->velocity[first + i][k] = v[i][k];
    }
    if (move->measures)
        md_measure(b, move, &shape, first, v, tally);
}

/* Most groups are rigid water, which gets code of its own size. */
TC_INLINE void md_move_group(const md_bodies *b, const md_move *move, int group,
                             double tally[MD_N_TALLIES])
{
    const int first = b->group_first[group];
    const int n_atoms = TC_MIN(b->group_first[group + 1] - first, (int)MD_LARGEST_GROUP);
    if (b->length[first] > 0)
        md_move_atoms(b, move, first, 3, 3, tally);
    else if (n_atoms > 0)
        md_move_atoms(b, move, first, n_atoms, b->length[first + n_atoms - 1] > 0 ? n_atoms - 1 : 0,
                      tally);
}

#endif
