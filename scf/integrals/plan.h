/* plan.h: the split of a Fock build among ranks or GPUs, which it calls parts. A build has two
 * kinds of task: each slot of the pair list, as a bra of the exchange matrix, and after those each
 * block of targets of the J engine.
 * The bras are split by bisection.h, and the blocks even out the rest. */
#ifndef SCF_INTEGRALS_PLAN_H
#define SCF_INTEGRALS_PLAN_H

#include "scf/integrals/cost.h"
#include "scf/linalg/local_rows.h"

TC_BEGIN_DECLARATIONS

typedef struct {
    size_t n_slots, n_tasks;
    int n_parts;
    double *costs; /* predicted; whole numbers, so that sums of them are exact */
    int *owner;    /* -1 for an empty slot */
} scf_plan;

/* Give each part an equal share of the cost. Collective. */
scf_plan scf_plan_create(const scf_j_engine *j_engine, double screening, int n_parts);
void scf_plan_free(scf_plan *plan);

/* Add a part's cost in a build of each channel. */
void scf_plan_add_load(const scf_plan *plan, int part, double of_channel[2]);

/* Report the loads of the lightest and the heaviest part over the mean, under keys that start with
 * `name`, if the tasks had these costs. */
void scf_plan_report(const scf_plan *plan, const char *name, const double costs[]);

/* The rows that each rank of a grid needs. Without `rank_of_part`, each rank is one part. */
scf_row_split scf_plan_rows(const scf_plan *plan, const scf_shell_pairs *pairs, scf_grid *grid,
                            const int rank_of_part[]);
void scf_plan_rows_free(scf_row_split *split);

/* Lay out the pair blocks rank after rank, each rank with those of its bras, and the empty slots
 * last. Returns a new array of the n_ranks + 1 bounds. */
size_t *scf_plan_pair_blocks(const scf_plan *plan, scf_shell_pairs *pairs, int n_ranks,
                             const int rank_of_part[]);

TC_END_DECLARATIONS

#endif
