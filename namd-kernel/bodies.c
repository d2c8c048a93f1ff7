#define TC_REAL_BITS 64

#include "namd-kernel/bodies.h"

#include "common/memory.h"
#include "common/pool.h"
#include "common/timers.h"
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

enum { GROUPS_PER_BLOCK = 512 };

typedef struct {
    md_bodies bodies;
    md_move move;
    double (*tallies)[MD_N_TALLIES]; /* by block, so the sums do not depend on who takes it */
} mover;

static void add_to_tally(double tally[MD_N_TALLIES], int which, double value)
{
    tally[which] = which < MD_TALLY_FARTHEST2 ? tally[which] + value : TC_MAX(value, tally[which]);
}

static void move_batch(const mover *m, int kind, md_batch *batch, int count,
                       lane tally[MD_N_TALLIES])
{
    for (int l = 0; l < TC_LANES; l++) {
        batch->first[l] = batch->first[TC_MIN(l, count - 1)];
        batch->counts[l] = -(l < count);
    }
    const mover own = *m;
    const md_batch filled = *batch;
    md_move_batch(&own.bodies, &own.move, kind, &filled, tally);
}

static void move_block(void *context, tc_range groups, int thread)
{
    (void)thread;
    const mover *m = context;
    md_batch batches[MD_N_GROUP_KINDS] = {0};
    int n_waiting[MD_N_GROUP_KINDS] = {0};
    lane tally[MD_N_TALLIES] = {0};
    for (size_t group = groups.begin; group < groups.end; group++) {
        const int kind = md_group_kind(&m->bodies, &m->move, (int)group);
        batches[kind].first[n_waiting[kind]++] = m->bodies.group_first[group];
        if (n_waiting[kind] == TC_LANES)
            move_batch(m, kind, &batches[kind], TC_LANES, tally);
        n_waiting[kind] %= TC_LANES;
    }
    for (int kind = 0; kind < MD_N_GROUP_KINDS; kind++)
        if (n_waiting[kind])
            move_batch(m, kind, &batches[kind], n_waiting[kind], tally);
    for (int which = 0; which < MD_N_TALLIES; which++)
        for (int l = 0; l < TC_LANES; l++)
            add_to_tally(m->tallies[groups.begin / GROUPS_PER_BLOCK], which, tally[which][l]);
}

void md_bodies_move(const md_bodies *bodies, const md_move *move, double running[MD_N_TALLIES],
                    double tally[MD_N_TALLIES])
{
    tc_timer_start("integrate");
    const int n_blocks = TC_CEIL_DIV(bodies->n_groups, GROUPS_PER_BLOCK);
    mover m = {*bodies, *move, tc_allocate(n_blocks, sizeof *m.tallies)};
    tc_pool_for_dynamic(bodies->n_groups, GROUPS_PER_BLOCK, move_block, &m);
    for (int block = 0; block < n_blocks; block++)
        for (int which = 0; which < MD_N_TALLIES; which++)
            add_to_tally(running, which, m.tallies[block][which]);
    free(m.tallies);
    tc_timer_stop("integrate");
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
