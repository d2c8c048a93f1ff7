#include "namd-kernel/simulation/plan.h"

#include "common/base/counts.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/io/report.h"
#include "common/parallel/split.h"
#include "namd-kernel/backend/backend.h"
#include "namd-kernel/domain/halo.h"
#include "namd-kernel/input/input.h"
#include "namd-kernel/pme/decomposition.h"
#include "namd-kernel/system/nonbonded_tables.h"

#include <string.h>

typedef struct {
    md_problem problem;
    int n_ranks;
    md_atoms *homes;
    int *owner_of_id;
    tc_counts *counts;
    bool (*sends)[2]; /* by rank: in the present exchange, and on its way back */
} planner;

/* A message, and the one of the same size that comes back. */
static void add_message(planner *p, int from, int to, double bytes)
{
    for (int back = 0; back < 2 && from != to && bytes > 0; back++) {
        const int sender = back ? to : from;
        p->counts[sender].messages++;
        p->counts[sender].bytes += bytes;
        p->counts[sender].exchanges += !p->sends[sender][back];
        p->sends[sender][back] = true;
    }
}

static void end_exchange(planner *p)
{
    memset(p->sends, 0, p->n_ranks * sizeof *p->sends);
}

static void partition(planner *p, const md_domain *all, const tc_grid *grid)
{
    const md_atoms *atoms = &all->home;
    int *owners = md_domain_owners(all, p->problem.system, grid);
    for (int i = 0; i < atoms->count; i++)
        p->counts[owners[i]].work++;
    for (int rank = 0; rank < p->n_ranks; rank++) {
        const size_t count = (size_t)p->counts[rank].work;
        p->homes[rank] = (md_atoms){0, TC_NEW(int, count), TC_NEW(md_vector, count)};
    }
    for (int i = 0; i < atoms->count; i++) {
        md_atoms *home = &p->homes[owners[i]];
        p->owner_of_id[atoms->id[i]] = owners[i];
        memcpy(home->position[home->count], atoms->position[i], sizeof(md_vector));
        home->id[home->count++] = atoms->id[i];
    }
    free(owners);
}

/* Add the atoms that ranks request for their bonded terms to n_exported[from][to]. */
static void count_requests(const planner *p, size_t n_exported[])
{
    const md_bonded *bonded = &p->problem.system->bonded;
    int *last_asker = TC_NEW(int, p->problem.system->structure.n_atoms); /* from 1 */
    for (int rank = 0; rank < p->n_ranks; rank++)
        for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
            const md_atoms *home = &p->homes[rank];
            const int *first = bonded->first[kind];
            for (const int *id = home->id; first && id < home->id + home->count; id++)
                for (int t = first[*id]; t < first[*id + 1]; t++)
                    for (int i = 0; i < md_term_arity(kind); i++) {
                        const int atom = md_tuple(&bonded->terms[kind], t)[i];
                        n_exported[p->owner_of_id[atom] * p->n_ranks + rank] +=
                            last_asker[atom] != rank + 1;
                        last_asker[atom] = rank + 1;
                    }
        }
    free(last_asker);
}

static void plan_halo(planner *p, const tc_grid *grid)
{
    size_t *n_exported = md_halo_count_exports(&p->problem.system->cell, grid, p->homes, p->n_ranks,
                                               p->problem.list_radius * MD_LIST_SLACK);
    count_requests(p, n_exported);
    for (int from = 0; from < p->n_ranks; from++)
        for (int to = 0; to < p->n_ranks; to++)
            add_message(p, from, to,
                        (double)(n_exported[from * p->n_ranks + to] * sizeof(md_vector)));
    end_exchange(p);
    free(n_exported);
}

static double share_of(const planner *p, int size, int rank)
{
    const tc_range part = tc_split_evenly(size, p->n_ranks, rank);
    return (double)(part.end - part.begin);
}

static void plan_pme(planner *p)
{
    const int *size = p->problem.system->pme.size, row_length = size[2] / 2 + 1;
    const double real_bytes = (double)md_real_bytes(p->problem.all_double);
    int *owner = md_plane_owners(size[0], p->n_ranks);
    for (int rank = 0; rank < p->n_ranks; rank++) {
        const md_brick brick =
            md_brick_around(p->problem.system, &p->homes[rank], md_half_skin(&p->problem));
        const double sheet_bytes = real_bytes * brick.extent[1] * brick.extent[2];
        for (int i = 1, n_sheets = 1; i <= brick.extent[0]; i++, n_sheets++) {
            const int x = md_brick_corner(&brick, 0) + i, to = owner[(x - 1) % size[0]];
            if (i == brick.extent[0] || owner[x % size[0]] != to) {
                add_message(p, rank, to, n_sheets * sheet_bytes);
                n_sheets = 0;
            }
        }
    }
    end_exchange(p);
    for (int from = 0; from < p->n_ranks; from++)
        for (int to = 0; to < p->n_ranks; to++)
            add_message(p, from, to,
                        share_of(p, size[0], from) * share_of(p, size[1], to) * row_length * 2 *
                            real_bytes);
    free(owner);
}

void md_plan(const tc_run *run, const md_settings *settings)
{
    if (tc_rank_count() > 1)
        tc_options_fail(run->options, "plan-ranks", "a plan is worked out on one rank");
    const int n_ranks = (int)settings->plan_ranks;
    md_system system = md_input_system(settings, run->precision == TC_PRECISION_DOUBLE, NULL);
    md_vector *positions = md_input_positions(settings, system.structure.n_atoms);
    const tc_grid grid = md_input_grid(settings, &system, positions, n_ranks);
    md_domain all = md_domain_make(&system, positions, NULL, tc_grid_make(3, (int[]){1, 1, 1}, 0));
    free(positions);

    planner p = {md_input_problem(run, settings, &system, n_ranks),
                 n_ranks,
                 TC_NEW(md_atoms, n_ranks),
                 TC_NEW(int, system.structure.n_atoms),
                 TC_NEW(tc_counts, n_ranks),
                 tc_allocate(n_ranks, sizeof *p.sends)};
    partition(&p, &all, &grid);
    tc_report_integer("atoms", system.structure.n_atoms);
    tc_report_integer("plan.ranks", n_ranks);
    tc_report_vector("plan.grid", (double[]){grid.shape[0], grid.shape[1], grid.shape[2]}, 3, NULL);
    plan_halo(&p, &grid);
    tc_plan_step(md_step_kind(false), p.counts, n_ranks);
    if (system.pme.order) {
        plan_pme(&p);
        tc_plan_step(md_step_kind(true), p.counts, n_ranks);
    }

    for (int rank = 0; rank < n_ranks; rank++)
        md_atoms_free(&p.homes[rank]);
    void *arrays[] = {p.homes, p.owner_of_id, p.counts, p.sends};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        free(arrays[i]);
    md_domain_free(&all);
    md_system_free(&system);
}
