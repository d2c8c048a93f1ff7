/* How the reference path gets the atoms of other ranks: by where they are, or by their ids. */
#include "namd-kernel/reference/reference.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

#include <string.h>

typedef struct {
    md_vector vector;
    int id, rank, place;
} record;

static record record_of(const md_atoms *atoms, int i)
{
    const double *vector = atoms->position[i];
    return (record){{vector[0], vector[1], vector[2]}, .id = atoms->id[i]};
}

/* In cell fractions. Without atoms its half widths are minus infinity. */
typedef struct {
    md_vector centre, half;
} region;

static region region_around(const md_cell *cell, md_vector positions[], int count)
{
    region r;
    for (int axis = 0; axis < 3; axis++) {
        double low = INFINITY, high = -INFINITY;
        for (int i = 0; i < count; i++) {
            const double fraction = md_cell_fraction(cell, positions[i], axis);
            low = fmin(low, fraction);
            high = fmax(high, fraction);
        }
        r.centre[axis] = count ? (low + high) / 2 : 0;
        r.half[axis] = (high - low) / 2;
    }
    return r;
}

static bool may_interact(const md_system *system, const region *a, const region *b)
{
    for (int axis = 0; axis < 3; axis++) {
        double apart = a->centre[axis] - b->centre[axis];
        apart -= system->cell.periodic[axis] ? rint(apart) : 0;
        if (fabs(apart) - a->half[axis] - b->half[axis] >
            1.001 * system->model.cutoff / system->cell.width[axis])
            return false;
    }
    return true;
}

md_atoms md_reference_neighbours(const md_system *system, const md_atoms *home,
                                 const md_atoms *targets)
{
    const md_cell *cell = &system->cell;
    region *wanted = TC_NEW(region, tc_rank_count());
    wanted[tc_rank()] = region_around(cell, targets->position, targets->count);
    tc_allreduce_sum((double *)wanted, 6 * (size_t)tc_rank_count());

    const region mine = region_around(cell, home->position, home->count);
    record *sent = NULL;
    int *ranks = NULL;
    size_t count = 0, capacities[2] = {0};
    for (int rank = 0; rank < tc_rank_count(); rank++) {
        if (!may_interact(system, &mine, &wanted[rank]))
            continue;
        sent = tc_reserve(sent, &capacities[0], count + home->count, sizeof *sent);
        ranks = tc_reserve(ranks, &capacities[1], count + home->count, sizeof *ranks);
        for (int i = 0; i < home->count; i++) {
            const region point = region_around(cell, &home->position[i], 1);
            sent[count] = record_of(home, i);
            ranks[count] = rank;
            count += may_interact(system, &point, &wanted[rank]);
        }
    }
    record *received = tc_alltoall_items(sent, count, sizeof *sent, ranks, &count);
    const md_atoms atoms = {(int)count, TC_NEW(int, count), TC_NEW(md_vector, count)};
    for (size_t i = 0; i < count; i++) {
        atoms.id[i] = received[i].id;
        memcpy(atoms.position[i], received[i].vector, sizeof(md_vector));
    }
    free(received);
    free(ranks);
    free(sent);
    free(wanted);
    return atoms;
}

/* Send each record to the rank that keeps its id, or back to its own. Frees them. */
static record *deliver(record records[], size_t *count, bool to_keeper)
{
    int *ranks = TC_NEW(int, *count);
    for (size_t i = 0; i < *count; i++)
        ranks[i] = to_keeper ? records[i].id % tc_rank_count() : records[i].rank;
    record *received = tc_alltoall_items(records, *count, sizeof(record), ranks, count);
    free(ranks);
    free(records);
    return received;
}

md_vector *md_reference_look_up(const md_atoms *home, const int wanted[], size_t n_wanted)
{
    size_t n_kept = home->count, count = n_wanted;
    record *kept = TC_NEW(record, n_kept), *requests = TC_NEW(record, count);
    for (int i = 0; i < home->count; i++)
        kept[i] = record_of(home, i);
    for (size_t i = 0; i < count; i++)
        requests[i] = (record){.id = wanted[i], .rank = tc_rank(), .place = (int)i};
    kept = deliver(kept, &n_kept, true);
    requests = deliver(requests, &count, true);

    size_t *place = TC_NEW(size_t, n_kept);
    for (size_t i = 0; i < n_kept; i++)
        place[kept[i].id / tc_rank_count()] = i;
    for (size_t i = 0; i < count; i++)
        memcpy(requests[i].vector, kept[place[requests[i].id / tc_rank_count()]].vector,
               sizeof(md_vector));
    record *answers = deliver(requests, &count, false);
    md_vector *vectors = TC_NEW(md_vector, n_wanted);
    for (size_t i = 0; i < count; i++)
        memcpy(vectors[answers[i].place], answers[i].vector, sizeof(md_vector));
    free(answers);
    free(place);
    free(kept);
    return vectors;
}
