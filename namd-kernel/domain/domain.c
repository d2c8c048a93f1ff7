#include "namd-kernel/domain/domain.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/parallel/exchange.h"
#include "common/parallel/split.h"
#include "namd-kernel/domain/balance.h"
#include "namd-kernel/domain/kd_tree.h"

#include <string.h>

/* An atom that migrates between ranks. A group's atoms follow one another, its parent first. */
typedef struct {
    md_vector position, velocity;
    int id, image[3];
} migrant;

static bool is_parent(const md_system *system, const migrant *atom)
{
    return system->groups.parent[atom->id] == atom->id;
}

static void move_back(const md_cell *cell, const int steps[3], migrant *atom)
{
    if (!(steps[0] | steps[1] | steps[2]))
        return;
    md_vector translation;
    md_cell_translation(cell, steps, translation);
    for (int k = 0; k < 3; k++) {
        atom->position[k] -= translation[k];
        atom->image[k] += steps[k];
    }
}

static void wrap_groups(const md_system *system, migrant atoms[], size_t count)
{
    int steps[3] = {0};
    for (size_t i = 0; i < count; i++) {
        if (is_parent(system, &atoms[i]))
            md_cell_image(&system->cell, atoms[i].position, steps);
        move_back(&system->cell, steps, &atoms[i]);
    }
}

static int *find_owners(const md_system *system, const tc_grid *grid, const migrant atoms[],
                        size_t count, double weight)
{
    md_vector *places = TC_NEW(md_vector, count);
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; axis < 3; axis++)
            places[i][axis] = is_parent(system, &atoms[i])
                                  ? md_cell_fraction(&system->cell, atoms[i].position, axis)
                                  : places[i - 1][axis];
    int *owners = md_balance(grid, places, count, weight);
    free(places);
    return owners;
}

/* Frees `atoms`, and returns those that belong here. Each weighs `weight`. */
static migrant *migrate(const md_system *system, const tc_grid *grid, migrant atoms[],
                        size_t *count, double weight)
{
    int *owners = find_owners(system, grid, atoms, *count, weight);
    migrant *arrived = tc_exchange_items(atoms, *count, sizeof *atoms, owners, count);
    free(owners);
    free(atoms);
    return arrived;
}

/* A new array with a bin for each atom: that of its parent, in a box cut `per_axis` times. */
static int *find_bins(const md_system *system, const migrant atoms[], size_t count, int per_axis)
{
    md_box box = md_box_empty();
    for (size_t i = 0; i < count; i++)
        md_box_include(&box, atoms[i].position, atoms[i].position);
    md_vector scale;
    for (int k = 0; k < 3; k++)
        scale[k] = per_axis / (box.high[k] - box.low[k] + 1);
    int *bins = TC_NEW(int, count);
    for (size_t i = 0; i < count; i++)
        if (is_parent(system, &atoms[i]))
            for (int k = 0; k < 3; k++)
                bins[i] =
                    bins[i] * per_axis + (int)((atoms[i].position[k] - box.low[k]) * scale[k]);
        else
            bins[i] = bins[i - 1];
    return bins;
}

/* Make these atoms the domain's, in spatial order by a counting sort. Neighbours in space are then
 * neighbours in memory, which helps PME and the bonded terms. */
static void sort_into_domain(md_domain *domain, const md_system *system, const migrant atoms[],
                             size_t count)
{
    enum { ATOMS_PER_BIN = 24 };
    const int per_axis = 1 + (int)cbrt((double)count / ATOMS_PER_BIN);
    const int n_bins = per_axis * per_axis * per_axis;
    int *bins = find_bins(system, atoms, count, per_axis), *next = TC_NEW(int, n_bins + 1);
    for (size_t i = 0; i < count; i++)
        next[bins[i] + 1]++;
    for (int bin = 0; bin < n_bins; bin++)
        next[bin + 1] += next[bin];

    md_atoms *home = &domain->home;
    *home = (md_atoms){(int)count, TC_NEW(int, count), TC_NEW(md_vector, count)};
    domain->velocity = TC_NEW(md_vector, count);
    domain->image = tc_allocate(count, sizeof *domain->image);
    for (size_t i = 0; i < count; i++) {
        const int place = next[bins[i]]++;
        home->id[place] = atoms[i].id;
        memcpy(home->position[place], atoms[i].position, sizeof(md_vector));
        memcpy(domain->velocity[place], atoms[i].velocity, sizeof(md_vector));
        memcpy(domain->image[place], atoms[i].image, sizeof atoms[i].image);
    }
    domain->group_first = TC_NEW(int, count + 1);
    domain->n_groups = 0;
    for (int i = 0; i < home->count; i++) {
        domain->group_first[domain->n_groups] = i;
        domain->n_groups += system->groups.parent[home->id[i]] == home->id[i];
    }
    domain->group_first[domain->n_groups] = home->count;
    free(next);
    free(bins);
}

/* Frees `atoms`. */
static void partition(md_domain *domain, const md_system *system, migrant atoms[], size_t count,
                      double weight)
{
    wrap_groups(system, atoms, count);
    if (tc_rank_count() > 1)
        atoms = migrate(system, &domain->grid, atoms, &count, weight);
    sort_into_domain(domain, system, atoms, count);
    free(atoms);
}

/* A file may have a hydrogen in another image than its parent. */
static migrant beside_parent(const md_system *system, md_vector positions[], md_vector velocities[],
                             int id)
{
    const md_cell *cell = &system->cell;
    migrant atom = {.id = id};
    md_vector from_centre;
    for (int k = 0; k < 3; k++) {
        atom.position[k] = positions[id][k];
        atom.velocity[k] = velocities ? velocities[id][k] : 0;
        from_centre[k] =
            cell->origin[k] + positions[id][k] - positions[system->groups.parent[id]][k];
    }
    int steps[3];
    md_cell_image(cell, from_centre, steps);
    move_back(cell, steps, &atom);
    return atom;
}

md_domain md_domain_make(const md_system *system, md_vector positions[], md_vector velocities[],
                         tc_grid grid)
{
    const int n_atoms = system->structure.n_atoms, *parent = system->groups.parent;
    const tc_range parents = tc_split_evenly(n_atoms, tc_rank_count(), tc_rank());
    int *next = TC_NEW(int, (size_t)n_atoms + 1); /* by parent: where its next atom goes */
    for (int id = 0; id < n_atoms; id++)
        next[parent[id] + 1] +=
            (size_t)parent[id] >= parents.begin && (size_t)parent[id] < parents.end;
    for (int id = 0; id < n_atoms; id++)
        next[id + 1] += next[id];
    const size_t count = next[n_atoms];
    migrant *atoms = TC_NEW(migrant, count);
    for (int children = 0; children < 2; children++)
        for (int id = 0; id < n_atoms; id++)
            if ((parent[id] != id) == children && (size_t)parent[id] >= parents.begin &&
                (size_t)parent[id] < parents.end)
                atoms[next[parent[id]]++] = beside_parent(system, positions, velocities, id);
    free(next);

    md_domain domain = {.grid = grid};
    partition(&domain, system, atoms, count, 1);
    return domain;
}

static migrant *pack(const md_domain *domain)
{
    const int count = domain->home.count;
    migrant *atoms = TC_NEW(migrant, count);
    for (int i = 0; i < count; i++) {
        atoms[i].id = domain->home.id[i];
        memcpy(atoms[i].position, domain->home.position[i], sizeof(md_vector));
        memcpy(atoms[i].velocity, domain->velocity[i], sizeof(md_vector));
        memcpy(atoms[i].image, domain->image[i], sizeof atoms[i].image);
    }
    return atoms;
}

int *md_domain_owners(const md_domain *all, const md_system *system, const tc_grid *grid)
{
    migrant *atoms = pack(all);
    int *owners = find_owners(system, grid, atoms, all->home.count, 1);
    free(atoms);
    return owners;
}

/* Dynamic load balancing. Weighting a rank's atoms by its full work would overshoot, so they are
 * weighted by sqrt(work), which halves each correction. The fixed point is still equal work. */
void md_domain_repartition(md_domain *domain, const md_system *system, double work)
{
    const int count = domain->home.count;
    migrant *atoms = pack(domain);
    md_domain_free(domain);
    partition(domain, system, atoms, count, sqrt(work + 1) / TC_MAX(count, 1));
}

void md_domain_free(md_domain *domain)
{
    md_atoms_free(&domain->home);
    free(domain->velocity);
    free(domain->image);
    free(domain->group_first);
}
