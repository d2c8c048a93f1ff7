#include "namd-kernel/output.h"

#include "common/memory.h"
#include "common/paths.h"
#include "common/ranks.h"
#include "common/report.h"

#include <string.h>

void md_report_problem(const md_problem *problem)
{
    const md_system *system = problem->system;
    const int n_atoms = system->structure.n_atoms, *shape = problem->domain->grid.shape;
    int64_t n_of_kind[MD_EXCLUDED + 1] = {0};
    for (size_t p = 0; p < system->exclusions.first[n_atoms]; p++)
        n_of_kind[system->exclusions.partners[p].kind]++;
    tc_report_integer("atoms", n_atoms);
    tc_report_integer("atom_types", system->structure.n_types);
    tc_report_integer("excluded_pairs", n_of_kind[MD_EXCLUDED] / 2);
    tc_report_integer("one_four_pairs", n_of_kind[MD_ONE_FOUR] / 2);
    tc_report_vector("grid", (double[]){shape[0], shape[1], shape[2]}, 3, NULL);
    tc_report_real("list_radius", problem->list_radius, "angstrom");
    tc_report_real("pruned_radius", problem->pruned_radius, "angstrom");
}

void md_report_evaluation(const md_evaluation *evaluation, md_terms terms)
{
    static const char *const BONDED[] = {"energies.bond",         "energies.angle",
                                         "energies.urey_bradley", "energies.dihedral",
                                         "energies.improper",     "energies.cmap"};
    const double *sums = evaluation->sums, *seconds = evaluation->seconds;
    tc_report_real("energies.vdw", sums[MD_SUM_VDW], "kcal/mol");
    tc_report_real("energies.elec", sums[MD_SUM_ELEC], "kcal/mol");
    for (size_t i = 0; i < TC_COUNT(BONDED) && terms == MD_TERMS_ALL; i++)
        tc_report_real(BONDED[i], 0, "kcal/mol"); /* a system that has any was refused */
    double virial[3][3];
    md_virial_tensor(sums, virial);
    tc_report_matrix("virial", (const double *)virial, 3, 3, "kcal/mol");

    tc_report_integer("pairs_within_cutoff", (int64_t)sums[MD_SUM_PAIRS]);
    if (evaluation->listed_pairs > 0)
        tc_report_integer("pairs_computed", (int64_t)evaluation->listed_pairs);
    tc_report_real("ms_per_step", 1e3 * seconds[MD_FORCES_ONLY], "ms");
    tc_report_real("ms_per_step_with_energies", 1e3 * seconds[MD_WITH_SUMS], "ms");
    tc_report_real("useful_pairs_per_second", sums[MD_SUM_PAIRS] / seconds[MD_FORCES_ONLY], NULL);
    tc_report_real("useful_pairs_per_second_with_energies",
                   sums[MD_SUM_PAIRS] / seconds[MD_WITH_SUMS], NULL);
}

/* The ranks pool one block of atoms at a time, so that none holds them all. */
void md_write_forces(const char *path, const md_problem *problem, const md_evaluation *evaluation)
{
    enum { BLOCK = 1 << 14 };
    const md_atoms *home = &problem->domain->home;
    const int n_atoms = problem->system->structure.n_atoms;
    md_vector *block = TC_NEW(md_vector, BLOCK);
    FILE *file = tc_output_open(path);
    for (int first = 0, mine = 0; first < n_atoms; first += BLOCK) {
        const int count = TC_MIN(BLOCK, n_atoms - first);
        memset(block, 0, count * sizeof(md_vector));
        for (; mine < home->count && home->id[mine] < first + count; mine++)
            memcpy(block[home->id[mine] - first], evaluation->forces[MD_WITH_SUMS][mine],
                   sizeof(md_vector));
        tc_ranks_sum((double *)block, 3 * (size_t)count);
        for (int i = 0; i < count && file; i++)
            fprintf(file, "%d %.17g %.17g %.17g\n", first + i + 1, block[i][0], block[i][1],
                    block[i][2]);
    }
    tc_output_close(file);
    free(block);
}

static void write_cell(tc_store *store, const md_cell *cell)
{
    double vectors[3][3] = {0};
    for (int axis = 0; axis < 3; axis++)
        if (cell->periodic[axis])
            memcpy(vectors[axis], cell->basis[axis], sizeof(md_vector));
    tc_store_write_whole(store, "cell/vectors", "angstrom", TC_FLOAT64, 2, (size_t[]){3, 3},
                         vectors);
    tc_store_write_whole(store, "cell/origin", "angstrom", TC_FLOAT64, 1, (size_t[]){3},
                         cell->origin);
}

void md_write_output(const tc_run *run, const md_problem *problem, const md_evaluation *evaluation)
{
    const md_atoms *home = &problem->domain->home;
    const size_t n_atoms = problem->system->structure.n_atoms, one[] = {1};
    int64_t *rows = TC_NEW(int64_t, home->count);
    for (int i = 0; i < home->count; i++)
        rows[i] = home->id[i];
    double virial[3][3];
    md_virial_tensor(evaluation->sums, virial);

    tc_store *store = tc_run_create_output(run);
    tc_store_write_rows(store, "positions", "angstrom", n_atoms, 3, home->count, rows,
                        (const double *)home->position);
    tc_store_write_rows(store, "forces", "kcal/mol/angstrom", n_atoms, 3, home->count, rows,
                        (const double *)evaluation->forces[MD_WITH_SUMS]);
    tc_store_write_whole(store, "energies/vdw", "kcal/mol", TC_FLOAT64, 1, one,
                         &evaluation->sums[MD_SUM_VDW]);
    tc_store_write_whole(store, "energies/elec", "kcal/mol", TC_FLOAT64, 1, one,
                         &evaluation->sums[MD_SUM_ELEC]);
    tc_store_write_whole(store, "virial", "kcal/mol", TC_FLOAT64, 2, (size_t[]){3, 3}, virial);
    write_cell(store, &problem->system->cell);
    tc_store_close(store);
    free(rows);
}
