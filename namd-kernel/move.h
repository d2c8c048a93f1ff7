/* move.h: one pass of the integrator or minimizer over a rank's groups, and what it adds up. */
#ifndef MD_MOVE_H
#define MD_MOVE_H

#include "namd-kernel/system.h"

/* In this order: friction and noise; v = keep v + (kick F + mesh_kick F_mesh) / m; then either the
 * positions drift and are constrained, or the velocities are constrained. */
typedef struct {
    double damping; /* v = (1 - damping) v plus the noise that fits; 0 for neither */
    double thermal_energy;
    uint64_t seed, step;

    double keep, kick, mesh_kick;
    double drift; /* may be 0, which only constrains the positions */

    double longest_step; /* if not 0, a minimizer's: all masses are 1, and no atom goes farther */
    double speed_limit;  /* beyond which the system has blown up */
    double rigid_tolerance;
    int rigid_iterations;

    bool spares_hydrogens, moves_positions, uses_settle;
    bool measures; /* fill in the whole tally; only without `moves_positions` */
    bool has_mesh; /* its forces are then part of F */
} md_move;

/* Sums, and from MD_TALLY_FARTHEST2 on maxima. Virials are traces. */
enum {
    MD_TALLY_KINETIC,           /* after the velocities are constrained */
    MD_TALLY_GROUP_KINETIC,     /* these seven only if the move measures: of the groups' centres */
    MD_TALLY_INNER_VIRIAL,      /* of F, about each group's centre */
    MD_TALLY_CONSTRAINT_VIRIAL, /* of the forces that hold the lengths */
    MD_TALLY_FORCE2,            /* F^2 / m, with those forces */
    MD_TALLY_POWER,             /* F . v */
    MD_TALLY_GROUP_FORCE2,      /* F^2 / m of the groups' centres */
    MD_TALLY_HALF_STEP_VIRIAL, /* what the constraints' virial gains at half steps, over (dt/2)^2 */
    MD_TALLY_FARTHEST2,        /* the squared distance of an atom from where it was listed */
    MD_TALLY_STEP2,            /* and from where it was before the move */
    MD_TALLY_FAULT,            /* 1 if an atom is too fast, or its velocity not finite */
    MD_N_TALLIES
};

/* The arrays that a move works on, by local atom, in host or in device memory. */
typedef struct {
    int n_atoms, n_groups; /* at home */
    int *group_first, *id;
    double *mass, *length, *charge;
    md_vector *velocity, *listed_at, *mesh_force;
    md_vector *position, *force; /* these two have room for the imports */
} md_bodies;

#endif
