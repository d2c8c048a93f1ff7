#include "namd-kernel/backend/memory_estimate.h"

#include "common/base/ranks.h"
#include "common/program/memory_limit.h"
#include "namd-kernel/domain/kd_tree.h"
#include "namd-kernel/system/nonbonded_tables.h"

/* Of the topology; and of the vectors and properties that the cpu back end keeps by home atom. */
enum { BYTES_PER_ATOM = 300, BYTES_PER_HOME_ATOM = 200 };

static void require(double n_atoms, double more_bytes, const char *what_more)
{
    tc_memory_require(BYTES_PER_ATOM * n_atoms + more_bytes, 0, "a system of %.3g atoms%s", n_atoms,
                      what_more);
}

/* Its values, their spectrum and the influence function. */
static double pme_grid_bytes(const md_system *system, bool all_double)
{
    const int *size = system->pme.size;
    return 2.5 * size[0] * size[1] * size[2] * (double)md_real_bytes(all_double) / tc_rank_count();
}

/* The atoms within `radius` of a home atom, if all are spread evenly, which gives about the fewest.
 * Without a full cell only the home atoms count, in a box grown to allow for its surface. */
static double min_neighbours(const md_system *system, const md_atoms *home, double radius)
{
    const double sphere = 4 * M_PI / 3 * pow(radius, 3);
    if (md_cell_is_periodic(&system->cell))
        return system->structure.n_atoms * fmin(sphere / md_cell_volume(&system->cell), 1);
    md_box box = md_box_empty();
    for (int atom = 0; atom < home->count; atom++)
        md_box_include(&box, home->position[atom], home->position[atom]);
    double volume = 1;
    for (int k = 0; k < 3; k++)
        volume *= fmax(box.high[k] - box.low[k], 0) + radius;
    return home->count * fmin(sphere / volume, 1);
}

void md_require_memory_for_atoms(double n_atoms)
{
    require(n_atoms, 0, "");
}

void md_require_memory_for_pme(const md_system *system, bool all_double)
{
    if (system->pme.order)
        require(system->structure.n_atoms, pme_grid_bytes(system, all_double),
                " with its PME grid");
}

void md_require_memory_for_lists(const md_problem *problem, const md_domain *domain,
                                 double pair_bytes)
{
    const md_system *system = problem->system;
    const double n_pairs = min_neighbours(system, &domain->home, problem->list_radius) / 2;
    require(system->structure.n_atoms,
            pme_grid_bytes(system, problem->all_double) +
                domain->home.count * (BYTES_PER_HOME_ATOM + n_pairs * pair_bytes),
            " with its pair lists");
}
