#include "namd-kernel/domain.h"

#include "common/memory.h"
#include "common/ranks.h"

#include <math.h>
#include <string.h>

/* The cell fractions that the domains cover: the cell, or along an open axis the atoms. */
static void find_span(const md_system *system, const md_vector positions[], int axis, double *low,
                      double *span)
{
    *low = 0;
    *span = 1;
    if (system->cell.periodic[axis])
        return;
    double least = INFINITY, most = -INFINITY;
    for (int atom = 0; atom < system->structure.n_atoms; atom++) {
        const double fraction = md_cell_fraction(&system->cell, positions[atom], axis);
        least = TC_MIN(least, fraction);
        most = TC_MAX(most, fraction);
    }
    *span = most - least + 1; /* a flat molecule still needs domains of some width */
    *low = least - 0.5;
}

static bool is_mine(const md_domain *domain, const md_cell *cell, const double position[3])
{
    for (int axis = 0; axis < 3; axis++) {
        const double place =
            (md_cell_fraction(cell, position, axis) - domain->low[axis]) / domain->step[axis];
        const int owner = TC_MIN(TC_MAX((int)place, 0), domain->grid.shape[axis] - 1);
        if (owner != domain->grid.coordinates[axis])
            return false;
    }
    return true;
}

static void keep_my_atoms(md_domain *domain, const md_system *system, const md_vector positions[])
{
    md_atoms *home = &domain->home;
    size_t id_capacity = 0, position_capacity = 0;
    for (int atom = 0; atom < system->structure.n_atoms; atom++) {
        const size_t needed = (size_t)home->count + 1;
        home->id = tc_reserve(home->id, &id_capacity, needed, sizeof(int));
        home->position = tc_reserve(home->position, &position_capacity, needed, sizeof(md_vector));
        double *position = home->position[home->count];
        memcpy(position, positions[atom], sizeof(md_vector));
        md_cell_wrap(&system->cell, position);
        if (is_mine(domain, &system->cell, position))
            home->id[home->count++] = atom;
    }
}

md_domain md_decompose(const md_system *system, const md_vector positions[], const int shape[3])
{
    md_domain domain = {0};
    double span[3], extents[3];
    for (int axis = 0; axis < 3; axis++) {
        find_span(system, positions, axis, &domain.low[axis], &span[axis]);
        extents[axis] = span[axis] * system->cell.width[axis];
    }
    int best[3] = {1, 1, tc_rank_count()};
    if (!shape)
        tc_grid_best_shape(3, extents, 0, tc_rank_count(), best);
    domain.grid = tc_grid_make(3, shape ? shape : best, tc_rank());
    for (int axis = 0; axis < 3; axis++)
        domain.step[axis] = span[axis] / domain.grid.shape[axis];
    keep_my_atoms(&domain, system, positions);
    return domain;
}
