#include "namd-kernel/bodies.h"

#include "common/memory.h"
#include "common/pool.h"
#include "namd-kernel/move_terms.h"

#include <string.h>

md_bodies md_bodies_make(const md_system *system, const md_domain *domain, int n_local)
{
    const md_atoms *home = &domain->home;
    const md_bodies bodies = {.n_atoms = home->count,
                              .n_groups = domain->n_groups,
                              .group_first = domain->group_first,
                              .id = home->id,
                              .mass = TC_NEW(double, home->count),
                              .length = TC_NEW(double, home->count),
                              .charge = TC_NEW(double, home->count),
                              .velocity = domain->velocity,
                              .listed_at = home->position,
                              .mesh_force = TC_NEW(md_vector, home->count),
                              .position = TC_NEW(md_vector, n_local),
                              .force = TC_NEW(md_vector, n_local)};
    memcpy(bodies.position, home->position, home->count * sizeof(md_vector));
    for (int atom = 0; atom < home->count; atom++) {
        const double mass = system->structure.mass[home->id[atom]];
        bodies.mass[atom] = mass > 0 ? mass : 1; /* no step is taken with such an atom */
        bodies.length[atom] = system->groups.length[home->id[atom]];
        bodies.charge[atom] = system->structure.charge[home->id[atom]];
    }
    return bodies;
}

void md_bodies_free(md_bodies *bodies)
{
    void *arrays[] = {bodies->mass,       bodies->length,   bodies->charge,
                      bodies->mesh_force, bodies->position, bodies->force};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        free(arrays[i]);
}

enum { GROUPS_PER_BLOCK = 128 };

typedef struct {
    md_bodies bodies;
    md_move move;
    double (*tallies)[MD_N_TALLIES]; /* by block, so the sums do not depend on who takes it */
} mover;

static void move_block(void *context, tc_range groups, int thread)
{
    (void)thread;
    const mover m = *(const mover *)context;
    double tally[MD_N_TALLIES] = {0};
    for (size_t group = groups.begin; group < groups.end; group++)
        md_move_group(&m.bodies, &m.move, (int)group, tally);
    memcpy(m.tallies[groups.begin / GROUPS_PER_BLOCK], tally, sizeof tally);
}

void md_bodies_move(const md_bodies *bodies, const md_move *move, double running[MD_N_TALLIES],
                    double tally[MD_N_TALLIES])
{
    const int n_blocks = TC_CEIL_DIV(bodies->n_groups, GROUPS_PER_BLOCK);
    mover m = {*bodies, *move, tc_allocate(n_blocks, sizeof *m.tallies)};
    tc_pool_for_dynamic(bodies->n_groups, GROUPS_PER_BLOCK, move_block, &m);
    for (int block = 0; block < n_blocks; block++)
        for (int which = 0; which < MD_N_TALLIES; which++)
            md_tally_add(running, which, m.tallies[block][which]);
    free(m.tallies);
    if (tally) {
        memcpy(tally, running, MD_N_TALLIES * sizeof(double));
        memset(running, 0, MD_N_TALLIES * sizeof(double));
    }
}

void md_bodies_read(const md_bodies *bodies, md_vector position[], md_vector velocity[],
                    md_vector force[])
{
    if (position)
        memcpy(position, bodies->position, bodies->n_atoms * sizeof(md_vector));
    if (velocity && velocity != bodies->velocity)
        memcpy(velocity, bodies->velocity, bodies->n_atoms * sizeof(md_vector));
    for (int atom = 0; force && atom < bodies->n_atoms; atom++)
        for (int k = 0; k < 3; k++)
            force[atom][k] = bodies->force[atom][k] + bodies->mesh_force[atom][k];
}
