#include "namd-kernel/output/frame.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/parallel/exchange.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A new array with the lowest atom of each atom's molecule, by union-find over the bonds. */
static int *find_molecules(const md_structure *structure)
{
    const md_tuples *bonds = &structure->terms[MD_BOND];
    int *root = TC_NEW(int, structure->n_atoms);
    for (int atom = 0; atom < structure->n_atoms; atom++)
        root[atom] = atom;
    for (size_t b = 0; b < bonds->count; b++) {
        int ends[2] = {md_tuple(bonds, b)[0], md_tuple(bonds, b)[1]};
        for (int *end = ends; end < ends + 2; end++)
            while (root[*end] != *end)
                *end = root[*end] = root[root[*end]];
        root[TC_MAX(ends[0], ends[1])] = TC_MIN(ends[0], ends[1]);
    }
    for (int atom = 0; atom < structure->n_atoms; atom++)
        root[atom] = root[root[atom]];
    return root;
}

/* A new array with the first atom of each rank's range. No molecule is split between two ranges,
 * unless `molecule` is NULL. */
static int *cut_ranges(int n_atoms, const int molecule[])
{
    int *bounds = TC_NEW(int, tc_rank_count() + 1), rank = tc_rank_count();
    bounds[rank--] = n_atoms;
    for (int atom = n_atoms - 1, lowest = n_atoms; rank > 0; atom--) {
        lowest = TC_MIN(lowest, molecule ? molecule[atom] : atom);
        while (rank > 0 && lowest == atom && atom <= (int64_t)n_atoms * rank / tc_rank_count())
            bounds[rank--] = atom;
    }
    return bounds;
}

static int holder_of(const int bounds[], int atom)
{
    int low = 0, high = tc_rank_count();
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (bounds[middle] <= atom)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* The translation that takes a point into the cell, or to its image nearest the origin. */
static void find_wrapping_shift(const md_cell *cell, const double point[3], bool to_nearest,
                                double way[3])
{
    int steps[3];
    md_cell_image(cell, point, steps);
    double least = INFINITY;
    for (int around = 0; around < 27; around++) {
        int tried[3];
        bool is_allowed = true;
        for (int axis = 0, rest = around; axis < 3; axis++, rest /= 3) {
            tried[axis] = rest % 3 - 1 - steps[axis];
            is_allowed &= rest % 3 == 1 || (to_nearest && cell->periodic[axis]);
        }
        if (!is_allowed)
            continue;
        md_vector translation, from_origin;
        md_cell_translation(cell, tried, translation);
        for (int k = 0; k < 3; k++)
            from_origin[k] = point[k] + translation[k] - cell->origin[k];
        if (md_dot(from_origin, from_origin) < least) {
            least = md_dot(from_origin, from_origin);
            memcpy(way, translation, sizeof translation);
        }
    }
}

typedef struct {
    md_vector sum, way;
    int n_atoms, n_hydrogens, n_oxygens;
} molecule_summary;

static void wrap_molecules(md_frame *frame, const md_settings *settings, const int molecule[])
{
    md_vector *position = frame->vectors[MD_POSITIONS];
    molecule_summary *summaries = TC_NEW(molecule_summary, frame->count);
    for (int i = 0; i < frame->count; i++) {
        molecule_summary *m = &summaries[molecule[frame->first + i] - frame->first];
        const double mass = frame->system->structure.mass[frame->first + i];
        for (int k = 0; k < 3; k++)
            m->sum[k] += position[i][k];
        m->n_atoms++;
        m->n_hydrogens += mass <= MD_HEAVIEST_HYDROGEN;
        m->n_oxygens += md_may_be_oxygen(mass);
    }
    for (int i = 0; i < frame->count; i++) {
        molecule_summary *m = &summaries[molecule[frame->first + i] - frame->first];
        const bool is_water = m->n_atoms == 3 && m->n_hydrogens == 2 && m->n_oxygens == 1;
        if (m == &summaries[i] && (settings->wrap_all || is_water))
            find_wrapping_shift(
                &frame->system->cell,
                (md_vector){m->sum[0] / m->n_atoms, m->sum[1] / m->n_atoms, m->sum[2] / m->n_atoms},
                settings->wrap_nearest, m->way);
        for (int k = 0; k < 3; k++)
            position[i][k] += m->way[k];
    }
    free(summaries);
}

md_frame md_frame_take(const md_simulation *s, bool with_velocities, bool may_wrap)
{
    const md_settings *settings = s->settings;
    const md_atoms *home = &s->domain.home;
    md_vector *mine[2] = {TC_NEW(md_vector, home->count), TC_NEW(md_vector, home->count)};
    s->backend->read(s->state, mine[MD_POSITIONS], with_velocities ? mine[MD_VELOCITIES] : NULL,
                     NULL);
    int *molecule = may_wrap && (settings->wrap_all || settings->wrap_water)
                        ? find_molecules(&s->system.structure)
                        : NULL;
    int *bounds = cut_ranges(s->system.structure.n_atoms, molecule),
        *holders = TC_NEW(int, home->count);
    for (int i = 0; i < home->count; i++) {
        md_vector back;
        md_cell_translation(&s->system.cell, s->domain.image[i], back);
        for (int k = 0; k < 3; k++)
            mine[MD_POSITIONS][i][k] += back[k];
        holders[i] = holder_of(bounds, home->id[i]);
    }

    size_t count;
    int *ids = tc_exchange_items(home->id, home->count, sizeof(int), holders, &count);
    md_frame frame = {&s->system, s->step, settings->timestep_fs, bounds[tc_rank()],
                      .count = (int)count};
    for (int quantity = 0; quantity < 2; quantity++) {
        md_vector *received =
            tc_exchange_items(mine[quantity], home->count, sizeof(md_vector), holders, &count);
        frame.vectors[quantity] = TC_NEW(md_vector, count);
        for (size_t i = 0; i < count; i++)
            memcpy(frame.vectors[quantity][ids[i] - frame.first], received[i], sizeof(md_vector));
        free(received);
        free(mine[quantity]);
    }
    if (molecule)
        wrap_molecules(&frame, settings, molecule);
    free(ids);
    free(holders);
    free(bounds);
    free(molecule);
    return frame;
}

void md_frame_free(md_frame *frame)
{
    free(frame->vectors[MD_POSITIONS]);
    free(frame->vectors[MD_VELOCITIES]);
}

void md_frame_gather(const md_frame *frame, md_quantity quantity, md_frame_sink *sink,
                     void *context)
{
    for (int rank = 0, first = 0, count; rank < tc_rank_count(); rank++, first += count) {
        count = frame->count;
        tc_broadcast(&count, sizeof count, rank);
        md_vector *run = rank == tc_rank() ? frame->vectors[quantity] : TC_NEW(md_vector, count);
        tc_broadcast(run, count * sizeof(md_vector), rank);
        if (tc_rank() == 0 && count)
            sink(context, first, count, run);
        if (rank != tc_rank())
            free(run);
    }
}

void md_cell_shape(const md_cell *cell, double lengths[3], double cosines[3])
{
    for (int axis = 0; axis < 3; axis++)
        lengths[axis] = sqrt(md_dot(cell->basis[axis], cell->basis[axis]));
    for (int axis = 0; axis < 3; axis++) {
        const int next = (axis + 1) % 3, last = (axis + 2) % 3;
        cosines[axis] =
            md_dot(cell->basis[next], cell->basis[last]) / (lengths[next] * lengths[last]);
    }
}

bool md_set_aside(const char *path, const char *suffix)
{
    struct stat file;
    char *aside = tc_format("%s%s", path, suffix);
    const bool is_clear =
        stat(path, &file) != 0 || !S_ISREG(file.st_mode) || rename(path, aside) == 0;
    free(aside);
    return is_clear;
}

bool md_back_up(const char *path)
{
    char *backup = tc_format("%s.BAK", path), *older = tc_format("%s", backup);
    for (int number = 1; access(older, F_OK) == 0; number++) {
        free(older);
        older = tc_format("%s.%d", backup, number);
    }
    const bool is_clear =
        access(path, F_OK) != 0 ||
        (md_set_aside(backup, older + strlen(backup)) && md_set_aside(path, ".BAK"));
    free(older);
    free(backup);
    return is_clear;
}
