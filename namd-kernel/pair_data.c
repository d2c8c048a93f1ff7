#include "namd-kernel/pair_data.h"

#include "common/memory.h"

static size_t n_table_pairs(const md_lennard_jones *lj)
{
    return 2 * (size_t)lj->n_types * lj->n_types;
}

size_t md_lj_table_bytes(const md_lennard_jones *lj, bool all_double)
{
    return 2 * n_table_pairs(lj) * (all_double ? sizeof(double) : sizeof(float));
}

void *md_lj_table(const md_lennard_jones *lj, bool all_double)
{
    void *table = tc_allocate(md_lj_table_bytes(lj, all_double), 1);
    for (size_t p = 0; p < n_table_pairs(lj); p++) {
        md_store_real(table, 2 * p, 12 * lj->pairs[p].a, all_double);
        md_store_real(table, 2 * p + 1, 6 * lj->pairs[p].b, all_double);
    }
    return table;
}

/* Counted in pair_terms.h, with a division or a root as 1 and comparisons as 0.
 * Every pair: separation and r^2 8, the inverses 2, qq 1, both forces 12; and the two
 * Lennard-Jones parts 8 if mixed, 5 if looked up. Then by form, Coulomb + Lennard-Jones: */
void md_count_pair_flops(md_form form, bool mixes, md_work *work)
{
    static const int force[] = {
        [MD_TRUNCATED] = 2 + 3, [MD_SWITCHED] = 5 + 15, [MD_FORCE_SWITCHED] = 5 + 12};
    static const int energy[] = {
        [MD_TRUNCATED] = 1 + 3, [MD_SWITCHED] = 5 + 3, [MD_FORCE_SWITCHED] = 5 + 15};
    work->flops_per_pair[0] = 23 + (mixes ? 8 : 5) + force[form];
    work->flops_per_pair[1] = work->flops_per_pair[0] + energy[form];
}
