#include "namd-kernel/halo.h"

#include "common/memory.h"
#include "common/ranks.h"

#include <math.h>
#include <string.h>

/* A domain that imports from this one. Its coordinates run on into the periodic images. */
typedef struct {
    int rank, coordinates[3];
} importer;

static int compare_importers(const void *a, const void *b)
{
    const importer *first = a, *second = b;
    if (first->rank != second->rank)
        return first->rank - second->rank;
    return memcmp(first->coordinates, second->coordinates, sizeof first->coordinates);
}

/* The domains within reach that come before this one in lexical order, sorted by rank. */
static importer *find_importers(const md_cell *cell, const md_domain *domain, double radius,
                                int *count)
{
    const tc_grid *grid = &domain->grid;
    int reach[3], n_offsets = 1;
    for (int axis = 0; axis < 3; axis++) {
        const double domains = ceil(radius / (domain->step[axis] * cell->width[axis]));
        const bool wraps = cell->periodic[axis] && grid->shape[axis] > 1;
        reach[axis] = (int)(wraps ? domains : fmin(domains, grid->shape[axis] - 1));
        n_offsets *= 2 * reach[axis] + 1;
    }
    importer *importers = TC_NEW(importer, n_offsets);
    *count = 0;
    for (int offset = 0; offset < n_offsets / 2; offset++) {
        importer *next = &importers[*count];
        bool exists = true;
        for (int axis = 0, rest = offset; axis < 3; rest /= 2 * reach[axis] + 1, axis++) {
            const int at = grid->coordinates[axis] + rest % (2 * reach[axis] + 1) - reach[axis];
            next->coordinates[axis] = at;
            exists &= cell->periodic[axis] || (at >= 0 && at < grid->shape[axis]);
        }
        next->rank = tc_grid_rank_at(grid, next->coordinates);
        *count += exists;
    }
    qsort(importers, *count, sizeof(importer), compare_importers);
    return importers;
}

static bool is_rectangular(const md_cell *cell)
{
    for (int axis = 0; axis < 3; axis++)
        if (md_dot(cell->basis[axis], cell->basis[(axis + 1) % 3]) != 0)
            return false;
    return true;
}

/* A lower bound on the squared distance from a position to a domain. */
static double distance2_to(const md_cell *cell, const md_domain *domain, const importer *to,
                           bool rectangular, const double position[3])
{
    double bound = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (to->coordinates[axis] == domain->grid.coordinates[axis])
            continue;
        const double step = domain->step[axis];
        const double middle = domain->low[axis] + (to->coordinates[axis] + 0.5) * step;
        const double outside = fabs(md_cell_fraction(cell, position, axis) - middle) - step / 2;
        const double gap = TC_MAX(outside, 0) * cell->width[axis];
        bound = rectangular ? bound + gap * gap : TC_MAX(bound, gap * gap);
    }
    return bound;
}

/* The translation from the importer's periodic image back to the cell itself. */
static void shift_towards(const md_cell *cell, const tc_grid *grid, const importer *to,
                          double shift[3])
{
    int steps[3];
    for (int axis = 0; axis < 3; axis++)
        steps[axis] = -(int)floor((double)to->coordinates[axis] / grid->shape[axis]);
    md_cell_translation(cell, steps, shift);
}

typedef struct {
    md_vector position;
    int64_t id;
} atom_copy;

/* Fills the exports, and returns a new array of the rank that each goes to. */
static int *find_exports(md_halo *halo, const md_cell *cell, const md_domain *domain, double radius)
{
    int n_importers, *ranks = NULL;
    importer *importers = find_importers(cell, domain, radius, &n_importers);
    const bool rectangular = is_rectangular(cell);
    size_t capacities[3] = {0};
    for (const importer *to = importers; to < importers + n_importers; to++) {
        md_vector shift;
        shift_towards(cell, &domain->grid, to, shift);
        for (int atom = 0; atom < domain->home.count; atom++) {
            const double *position = domain->home.position[atom];
            if (distance2_to(cell, domain, to, rectangular, position) > radius * radius)
                continue;
            const size_t e = (size_t)halo->n_exports++;
            ranks = tc_reserve(ranks, &capacities[0], e + 1, sizeof(int));
            halo->export_atom = tc_reserve(halo->export_atom, &capacities[1], e + 1, sizeof(int));
            halo->export_shift =
                tc_reserve(halo->export_shift, &capacities[2], e + 1, sizeof(md_vector));
            ranks[e] = to->rank;
            halo->export_atom[e] = atom;
            memcpy(halo->export_shift[e], shift, sizeof shift);
        }
    }
    free(importers);
    return ranks;
}

static void receive_imports(md_halo *halo, const md_atoms *home, const int ranks[])
{
    atom_copy *sent = TC_NEW(atom_copy, halo->n_exports);
    for (int e = 0; e < halo->n_exports; e++) {
        sent[e].id = home->id[halo->export_atom[e]];
        for (int k = 0; k < 3; k++)
            sent[e].position[k] =
                home->position[halo->export_atom[e]][k] + halo->export_shift[e][k];
    }
    size_t count;
    atom_copy *received = tc_exchange_items(sent, halo->n_exports, sizeof *sent, ranks, &count);
    halo->imports = (md_atoms){(int)count, TC_NEW(int, count), TC_NEW(md_vector, count)};
    for (size_t i = 0; i < count; i++) {
        halo->imports.id[i] = (int)received[i].id;
        memcpy(halo->imports.position[i], received[i].position, sizeof(md_vector));
    }
    free(received);
    free(sent);
}

static void plan_channels(md_halo *halo, const int ranks[])
{
    size_t *bytes = TC_NEW(size_t, tc_rank_count());
    for (int e = 0; e < halo->n_exports; e++)
        bytes[ranks[e]] += sizeof(md_vector);
    halo->channels = TC_NEW(tc_channel, tc_rank_count());
    tc_exchange_plan(bytes, halo->channels);
    for (int rank = 0; rank < tc_rank_count(); rank++)
        if (halo->channels[rank].send_bytes || halo->channels[rank].receive_bytes)
            halo->channels[halo->n_channels++] = halo->channels[rank];
    free(bytes);
}

md_halo md_halo_plan(const md_cell *cell, const md_domain *domain, double radius)
{
    md_halo halo = {0};
    int *ranks = find_exports(&halo, cell, domain, radius);
    receive_imports(&halo, &domain->home, ranks);
    plan_channels(&halo, ranks);
    free(ranks);
    return halo;
}

void md_halo_free(md_halo *halo)
{
    free(halo->export_atom);
    free(halo->export_shift);
    free(halo->channels);
    md_atoms_free(&halo->imports);
}

tc_exchange *md_halo_position_exchange(const md_halo *halo, tc_memory_space space)
{
    return tc_exchange_create(halo->channels, halo->n_channels, space);
}

tc_exchange *md_halo_force_exchange(const md_halo *halo, tc_memory_space space)
{
    tc_channel *back = TC_NEW(tc_channel, halo->n_channels);
    for (int c = 0; c < halo->n_channels; c++) {
        const tc_channel *out = &halo->channels[c];
        back[c] = (tc_channel){.send_to = out->receive_from,
                               .receive_from = out->send_to,
                               .tag = out->tag + 1,
                               .send_bytes = out->receive_bytes,
                               .receive_bytes = out->send_bytes};
    }
    tc_exchange *exchange = tc_exchange_create(back, halo->n_channels, space);
    free(back);
    return exchange;
}
