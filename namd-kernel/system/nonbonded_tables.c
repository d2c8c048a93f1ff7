#include "namd-kernel/system/nonbonded_tables.h"

#include "common/base/memory.h"

static size_t n_table_pairs(const md_lennard_jones *lj)
{
    return 2 * (size_t)lj->n_types * lj->n_types;
}

size_t md_lj_table_bytes(const md_lennard_jones *lj, bool all_double)
{
    return 2 * n_table_pairs(lj) * md_real_bytes(all_double);
}

double md_lj_scale(const md_pair_model *model)
{
    const double c = model->cutoff, s = model->switch_distance;
    return model->form == MD_SWITCHED ? pow(c * c - s * s, -3) : 1;
}

void *md_lj_table(const md_system *system, bool all_double)
{
    const md_lennard_jones *lj = &system->lj;
    const double scale = md_lj_scale(&system->model);
    void *table = tc_allocate(md_lj_table_bytes(lj, all_double), 1);
    for (size_t p = 0; p < n_table_pairs(lj); p++) {
        md_store_real(table, 2 * p, 12 * scale * lj->pairs[p].a, all_double);
        md_store_real(table, 2 * p + 1, 6 * scale * lj->pairs[p].b, all_double);
    }
    return table;
}

/* Counted in kernel/nonbonded.h, with a division or a root as 1 and comparisons as 0.
 * Every pair: separation and r^2 8, the inverses 2, qq 1, both forces 12; and the two
 * Lennard-Jones parts 8 if mixed, 5 if looked up. An Ewald correction of n terms takes 2 n + 1, or
 * 8 in pieces, or 20 as a rational function. */
double md_pair_flops(const md_pair_model *model, bool mixes, md_correction_form form,
                     bool with_energies)
{
    static const int lj_force[] = {
        [MD_TRUNCATED] = 3, [MD_SWITCHED] = 13, [MD_FORCE_SWITCHED] = 12};
    static const int lj_energy[] = {
        [MD_TRUNCATED] = 3, [MD_SWITCHED] = 3, [MD_FORCE_SWITCHED] = 15};
    const int correction = form == MD_POLYNOMIALS      ? 2 * model->correction.n_terms + 1
                           : form == MD_RATIONAL_FORCE ? 4 * MD_RATIONAL_DEGREE
                                                       : 2 * MD_PIECE_TERMS;
    const int unscreened = model->form == MD_TRUNCATED ? 2 : 5;
    const int force = lj_force[model->form] + (model->beta > 0 ? correction + 3 : unscreened);
    const int correction_energy =
        form == MD_ALL_IN_PIECES ? 4 : 2 * model->correction.n_energy_terms + 1;
    const int energy = lj_energy[model->form] + (model->beta > 0 ? correction_energy : unscreened);
    return 23 + (mixes ? 8 : 5) + force + with_energies * energy;
}
