/* cost.h: what the kernels cost, and the split of a Fock build that follows from it.
 * A build has two kinds of task: each slot of the pair list, as a bra of the exchange matrix, and
 * after those each block of targets of the J engine. */
#ifndef SCF_INTEGRALS_COST_H
#define SCF_INTEGRALS_COST_H

#include "scf/integrals/j_engine.h"

TC_BEGIN_DECLARATIONS

/* The flops of one lane in kernel/eri.h. */
typedef struct {
    double per_primitive_quartet, per_bra_primitive, per_quartet;
} scf_cost;

scf_cost scf_class_cost(int bra_type, int ket_type);

/* The flops of one lane and one source in kernel/potential.h, if the Boys table is skipped. */
double scf_potential_flops(int target_order, int source_order);

typedef struct {
    size_t n_slots, n_tasks;
    int n_parts;
    double *costs; /* predicted; whole numbers, so that sums of them are exact */
    int *owner;    /* -1 for an empty slot */
} scf_plan;

/* Give each part, a rank or a GPU, an equal share of both kinds of task. Collective. */
scf_plan scf_plan_create(const scf_j_engine *j_engine, double screening, int n_parts);
void scf_plan_free(scf_plan *plan);

/* Add a part's cost in a build of each channel. */
void scf_plan_add_load(const scf_plan *plan, int part, double of_channel[2]);

/* Report the loads of the lightest and the heaviest part over the mean, under keys that start with
 * `name`, if the tasks had these costs. */
void scf_plan_report(const scf_plan *plan, const char *name, const double costs[]);

/* --plan-ranks: report the predicted balance of a back end with batches of this width, and what a
 * build would count on each rank. */
void scf_plan_ranks(const scf_basis *basis, int width, double screening, bool with_spin,
                    int n_ranks);

TC_END_DECLARATIONS

#endif
