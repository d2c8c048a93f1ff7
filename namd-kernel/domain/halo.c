#include "namd-kernel/domain/halo.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "namd-kernel/domain/kd_tree.h"
#include "namd-kernel/domain/round_trip.h"

#include <string.h>

/* A copy of a home atom for another rank. */
typedef struct {
    int rank, atom, request;
    md_vector shift;
} export_record;

typedef struct {
    const md_cell *cell;
    const md_atoms *home;
    tc_grid grid;
    int rank, n_ranks;
    double radius;
    bool is_rectangular;
    md_vector *places; /* the home atoms' cell fractions */
    md_box *boxes;     /* by rank: around its places */
    export_record *exports;
    size_t n_exports, capacity;
} planner;

static void add_export(planner *p, export_record copy)
{
    if (p->n_exports == p->capacity)
        p->exports = tc_reserve(p->exports, &p->capacity, p->n_exports + 1, sizeof copy);
    p->exports[p->n_exports++] = copy;
}

static bool is_rectangular(const md_cell *cell)
{
    for (int axis = 0; axis < 3; axis++)
        if (md_dot(cell->basis[axis], cell->basis[(axis + 1) % 3]) != 0)
            return false;
    return true;
}

/* Find the places, and this rank's box. */
static void find_places(planner *p)
{
    md_box mine = md_box_empty();
    p->places = TC_NEW(md_vector, p->home->count);
    for (int atom = 0; atom < p->home->count; atom++) {
        for (int axis = 0; axis < 3; axis++)
            p->places[atom][axis] = md_cell_fraction(p->cell, p->home->position[atom], axis);
        md_box_include(&mine, p->places[atom], p->places[atom]);
    }
    p->boxes[p->rank] = mine;
}

static void find_reach(const planner *p, int reach[3])
{
    md_box all = md_box_empty();
    for (int rank = 0; rank < p->n_ranks; rank++)
        md_box_include(&all, p->boxes[rank].low, p->boxes[rank].high);
    for (int axis = 0; axis < 3; axis++)
        reach[axis] = p->cell->periodic[axis]
                          ? (int)(all.high[axis] - all.low[axis] + p->radius / p->cell->width[axis])
                          : 0;
}

/* False only if no point from `low` to `high` can be within the radius of the box. */
static bool may_reach(const planner *p, const md_box *box, const double low[3],
                      const double high[3])
{
    double bound = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (p->grid.shape[axis] == 1)
            continue;
        const double outside = TC_MAX(low[axis] - box->high[axis], box->low[axis] - high[axis]);
        const double gap = TC_MAX(outside, 0) * p->cell->width[axis];
        bound = p->is_rectangular ? bound + gap * gap : TC_MAX(bound, gap * gap);
    }
    return bound <= p->radius * p->radius;
}

/* The half-shell rule: of two domains, the one that imports is the first in lexicographic order, on
 * the infinite grid of all periodic images. */
static bool comes_first(const tc_grid *mine, int rank, const int steps[3])
{
    const tc_grid other = tc_grid_make(3, mine->shape, rank);
    int offset = 0;
    for (int axis = 0; axis < 3 && !offset; axis++)
        offset =
            other.coordinates[axis] + steps[axis] * mine->shape[axis] - mine->coordinates[axis];
    return offset < 0;
}

/* Export the atoms near the image of a rank's domain that lies `steps` cells away. */
static void export_to_image(planner *p, int rank, const int steps[3])
{
    md_box box = p->boxes[rank];
    for (int axis = 0; axis < 3; axis++) {
        box.low[axis] += steps[axis];
        box.high[axis] += steps[axis];
    }
    const md_box *mine = &p->boxes[p->rank];
    if (!may_reach(p, &box, mine->low, mine->high) || !comes_first(&p->grid, rank, steps))
        return;
    export_record copy = {.rank = rank, .request = -1};
    md_cell_translation(p->cell, (int[]){-steps[0], -steps[1], -steps[2]}, copy.shift);
    for (; copy.atom < p->home->count; copy.atom++)
        if (may_reach(p, &box, p->places[copy.atom], p->places[copy.atom]))
            add_export(p, copy);
}

static void export_for_pairs(planner *p, const int reach[3])
{
    int max_steps[3], at[3];
    for (int axis = 0; axis < 3; axis++)
        max_steps[axis] = p->grid.shape[axis] > 1 ? reach[axis] : 0;
    for (int rank = 0; rank < p->n_ranks; rank++)
        for (at[0] = -max_steps[0]; at[0] <= max_steps[0]; at[0]++)
            for (at[1] = -max_steps[1]; at[1] <= max_steps[1]; at[1]++)
                for (at[2] = -max_steps[2]; at[2] <= max_steps[2]; at[2]++)
                    export_to_image(p, rank, at);
}

/* An id that is held or wanted, and its place in that rank's list. */
typedef struct {
    int id, rank, place;
} notice;

/* Send each id to the rank that keeps its part of the directory; returns what came here. */
static notice *notify_directory(const int ids[], size_t *count)
{
    notice *notices = TC_NEW(notice, *count);
    int *keepers = TC_NEW(int, *count);
    for (size_t i = 0; i < *count; i++) {
        notices[i] = (notice){ids[i], tc_rank(), (int)i};
        keepers[i] = ids[i] % tc_rank_count();
    }
    notice *received = tc_exchange_items(notices, *count, sizeof(notice), keepers, count);
    free(keepers);
    free(notices);
    return received;
}

/* Export the atoms that other ranks' bonded terms need. No rank knows where all atoms are, so the
 * requests go through a distributed directory, in which rank id % n_ranks knows an id's owner. */
static void export_on_request(planner *p, const int wanted[], size_t n_requests)
{
    size_t n_held = p->home->count;
    notice *held = notify_directory(p->home->id, &n_held);
    notice *requests = notify_directory(wanted, &n_requests), *by_id = TC_NEW(notice, n_held);
    for (size_t i = 0; i < n_held; i++)
        by_id[held[i].id / tc_rank_count()] = held[i];

    export_record *orders = TC_NEW(export_record, n_requests);
    int *holders = TC_NEW(int, n_requests);
    for (size_t i = 0; i < n_requests; i++) {
        const notice *holder = &by_id[requests[i].id / tc_rank_count()];
        holders[i] = holder->rank;
        orders[i] = (export_record){requests[i].rank, holder->place, requests[i].place, {0}};
    }
    size_t n_mine;
    export_record *mine =
        tc_exchange_items(orders, n_requests, sizeof(export_record), holders, &n_mine);
    for (size_t i = 0; i < n_mine; i++)
        add_export(p, mine[i]);
    void *arrays[] = {held, requests, by_id, orders, holders, mine};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        free(arrays[i]);
}

/* Returns where each rank's part of the exports ends, in a new array. */
static size_t *plan_channels(md_halo *halo, const planner *p)
{
    size_t *bytes = TC_NEW(size_t, tc_rank_count()), *ends = TC_NEW(size_t, tc_rank_count());
    for (size_t e = 0; e < p->n_exports; e++)
        bytes[p->exports[e].rank] += sizeof(md_vector);
    halo->channels = TC_NEW(tc_channel, tc_rank_count());
    tc_exchange_plan(bytes, halo->channels);
    for (int rank = 0; rank < tc_rank_count(); rank++) {
        ends[rank] = (rank ? ends[rank - 1] : 0) + bytes[rank] / sizeof(md_vector);
        if (halo->channels[rank].send_bytes || halo->channels[rank].receive_bytes)
            halo->channels[halo->n_channels++] = halo->channels[rank];
    }
    free(bytes);
    return ends;
}

typedef struct {
    md_vector position;
    int id, request;
} atom_copy;

static void send_copies(md_halo *halo, const planner *p)
{
    const md_atoms *home = p->home;
    size_t *ends = plan_channels(halo, p), count;
    atom_copy *sent = TC_NEW(atom_copy, p->n_exports);
    int *ranks = TC_NEW(int, p->n_exports);
    halo->n_exports = (int)p->n_exports;
    halo->export_atom = TC_NEW(int, p->n_exports);
    halo->export_shift = TC_NEW(md_vector, p->n_exports);
    for (size_t i = p->n_exports; i-- > 0;) {
        const export_record *copy = &p->exports[i];
        const size_t e = --ends[copy->rank];
        ranks[e] = copy->rank;
        halo->export_atom[e] = copy->atom;
        sent[e] = (atom_copy){.id = home->id[copy->atom], .request = copy->request};
        for (int k = 0; k < 3; k++) {
            halo->export_shift[e][k] = copy->shift[k];
            sent[e].position[k] = home->position[copy->atom][k] + copy->shift[k];
        }
    }
    atom_copy *received = tc_exchange_items(sent, p->n_exports, sizeof *sent, ranks, &count);
    halo->imports = (md_atoms){(int)count, TC_NEW(int, count), TC_NEW(md_vector, count)};
    halo->request = TC_NEW(int, count);
    for (size_t i = 0; i < count; i++) {
        halo->imports.id[i] = received[i].id;
        halo->request[i] = received[i].request;
        memcpy(halo->imports.position[i], received[i].position, sizeof(md_vector));
    }
    free(received);
    free(ranks);
    free(sent);
    free(ends);
}

md_halo md_halo_plan(const md_cell *cell, const md_domain *domain, double radius,
                     const int wanted[], size_t n_wanted)
{
    md_halo halo = {0};
    planner p = {cell,
                 &domain->home,
                 domain->grid,
                 tc_rank(),
                 tc_rank_count(),
                 radius,
                 is_rectangular(cell),
                 .boxes = TC_NEW(md_box, tc_rank_count())};
    find_places(&p);
    tc_allreduce_sum((double *)p.boxes, 6 * (size_t)tc_rank_count());
    find_reach(&p, halo.reach);
    export_for_pairs(&p, halo.reach);
    if (tc_ranks_first(n_wanted > 0) >= 0)
        export_on_request(&p, wanted, n_wanted);
    send_copies(&halo, &p);
    free(p.places);
    free(p.boxes);
    free(p.exports);
    return halo;
}

size_t *md_halo_count_exports(const md_cell *cell, const tc_grid *grid, const md_atoms homes[],
                              int n_ranks, double radius)
{
    size_t *n_exported = TC_NEW(size_t, (size_t)n_ranks * n_ranks);
    md_box *boxes = TC_NEW(md_box, n_ranks);
    planner *planners = TC_NEW(planner, n_ranks);
    for (int rank = 0; rank < n_ranks; rank++) {
        planners[rank] = (planner){cell,
                                   &homes[rank],
                                   tc_grid_make(3, grid->shape, rank),
                                   rank,
                                   n_ranks,
                                   radius,
                                   is_rectangular(cell),
                                   .boxes = boxes};
        find_places(&planners[rank]);
    }
    int reach[3];
    find_reach(planners, reach);
    for (planner *p = planners; p < planners + n_ranks; p++) {
        export_for_pairs(p, reach);
        for (size_t i = 0; i < p->n_exports; i++)
            n_exported[p->rank * n_ranks + p->exports[i].rank]++;
        free(p->exports);
        free(p->places);
    }
    free(planners);
    free(boxes);
    return n_exported;
}

void md_halo_free(md_halo *halo)
{
    free(halo->export_atom);
    free(halo->export_shift);
    free(halo->request);
    free(halo->channels);
    md_atoms_free(&halo->imports);
}

tc_exchange *md_halo_position_exchange(const md_halo *halo, tc_memory_space space)
{
    return tc_exchange_create(halo->channels, halo->n_channels, space);
}

tc_exchange *md_halo_force_exchange(const md_halo *halo, tc_memory_space space)
{
    return md_return_exchange(halo->channels, halo->n_channels, space);
}
