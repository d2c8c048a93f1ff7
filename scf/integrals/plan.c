#include "scf/integrals/plan.h"

#include "common/base/memory.h"
#include "common/io/report.h"
#include "scf/integrals/bisection.h"

#include <math.h>

/* The blocks even out what the bras have left uneven. Each part's bras count as one more task,
 * which is made costlier than any block so that no two share a part. Blocks that the model
 * finds free would all go to one part, but a full build reaches them, so they are dealt in turn. */
static void split_blocks(const scf_plan *plan)
{
    const size_t n_blocks = plan->n_tasks - plan->n_slots, count = n_blocks + plan->n_parts;
    double *costs = TC_NEW(double, count), head_start = 1;
    int *owner = TC_NEW(int, count), *part_of_owner = TC_NEW(int, plan->n_parts);
    for (size_t b = 0; b < n_blocks; b++)
        head_start = fmax(head_start, 1 + (costs[b] = plan->costs[plan->n_slots + b]));
    for (int part = 0; part < plan->n_parts; part++)
        costs[n_blocks + part] = head_start;
    for (size_t slot = 0; slot < plan->n_slots; slot++)
        if (plan->owner[slot] >= 0)
            costs[n_blocks + plan->owner[slot]] += plan->costs[slot];
    tc_split_by_cost(costs, count, plan->n_parts, owner);
    for (int part = 0; part < plan->n_parts; part++)
        part_of_owner[owner[n_blocks + part]] = part;
    for (size_t b = 0; b < n_blocks; b++)
        plan->owner[plan->n_slots + b] =
            costs[b] > 0 ? part_of_owner[owner[b]] : (int)(b % plan->n_parts);
    free(part_of_owner);
    free(owner);
    free(costs);
}

scf_plan scf_plan_create(const scf_j_engine *j_engine, double screening, int n_parts)
{
    const scf_shell_pairs *pairs = j_engine->pairs;
    const size_t n_slots = pairs->n_batches * pairs->width, n_tasks = n_slots + j_engine->n_blocks;
    const scf_plan plan = {n_slots, n_tasks, n_parts,
                           scf_predict_costs(j_engine, screening, n_parts > 1),
                           TC_NEW(int, n_tasks)};
    scf_bisect_bras(pairs, plan.costs, n_parts, plan.owner);
    split_blocks(&plan);
    return plan;
}

void scf_plan_free(scf_plan *plan)
{
    free(plan->costs);
    free(plan->owner);
}

void scf_plan_add_load(const scf_plan *plan, int part, double of_channel[2])
{
    for (size_t task = 0; task < plan->n_tasks; task++)
        if (plan->owner[task] == part) {
            of_channel[SCF_CHARGE] += plan->costs[task];
            of_channel[SCF_SPIN] += task < plan->n_slots ? plan->costs[task] : 0;
        }
}

void scf_plan_report(const scf_plan *plan, const char *name, const double costs[])
{
    double *loads = TC_NEW(double, plan->n_parts), total = 0;
    for (size_t task = 0; task < plan->n_tasks; task++)
        if (plan->owner[task] >= 0) {
            loads[plan->owner[task]] += costs[task];
            total += costs[task];
        }
    double minimum = INFINITY, maximum = 0;
    for (int part = 0; part < plan->n_parts; part++) {
        loads[part] *= plan->n_parts / total;
        minimum = fmin(minimum, loads[part]);
        maximum = fmax(maximum, loads[part]);
    }
    char *keys[] = {tc_format("%s.loads", name), tc_format("%s.fastest_over_mean", name),
                    tc_format("%s.slowest_over_mean", name)};
    tc_report_vector(keys[0], loads, plan->n_parts, NULL);
    tc_report_real(keys[1], minimum, NULL);
    tc_report_real(keys[2], maximum, NULL);
    for (size_t i = 0; i < TC_COUNT(keys); i++)
        free(keys[i]);
    free(loads);
}

/* ---- The rows and the pair blocks */

static int rank_of(const scf_plan *plan, const int rank_of_part[], size_t slot)
{
    return rank_of_part ? rank_of_part[plan->owner[slot]] : plan->owner[slot];
}

scf_row_split scf_plan_rows(const scf_plan *plan, const scf_shell_pairs *pairs, scf_grid *grid,
                            const int rank_of_part[])
{
    const size_t n_shells = pairs->n_kernel_shells;
    bool *needs = TC_NEW(bool, grid->n_ranks *n_shells);
    for (size_t slot = 0; slot < plan->n_slots; slot++)
        for (int side = 0; side < 2 && plan->owner[slot] >= 0; side++)
            needs[rank_of(plan, rank_of_part, slot) * n_shells +
                  pairs->slots.kernel_shell[side][slot]] = true;
    for (size_t g = 0; g < n_shells; g++) { /* a shell without pairs has one-electron terms */
        bool needed = false;
        for (int rank = 1; rank < grid->n_ranks; rank++)
            needed |= needs[rank * n_shells + g];
        needs[g] |= !needed;
    }

    scf_parts rows = {TC_NEW(scf_box, grid->n_ranks), .list = TC_NEW(int, 1)};
    size_t count = 0, capacity = 1;
    for (int rank = 0; rank < grid->n_ranks; rank++) {
        const size_t begin = count;
        for (size_t g = 0; g < n_shells; g++)
            for (int i = 0; needs[rank * n_shells + g] && i < pairs->kernel_shells[g].width; i++) {
                rows.list = tc_reserve(rows.list, &capacity, count + 1, sizeof(int));
                rows.list[count++] = pairs->kernel_shells[g].first + i;
            }
        rows.boxes[rank] = (scf_box){{begin, count}, {0, pairs->n_functions}};
    }
    free(needs);
    if (!grid->plan) {
        rows.list_on_grid = grid->algebra->allocate(TC_MAX(count, 1) * sizeof(int));
        grid->algebra->upload(rows.list_on_grid, rows.list, count * sizeof(int));
    }
    return (scf_row_split){grid, pairs->n_functions, .parts = rows};
}

void scf_plan_rows_free(scf_row_split *split)
{
    if (!split->grid->plan)
        split->grid->algebra->release(split->parts.list_on_grid);
    free(split->place_of_row);
    free(split->parts.places);
    free(split->parts.list);
    free(split->parts.boxes);
}

size_t *scf_plan_pair_blocks(const scf_plan *plan, scf_shell_pairs *pairs, int n_ranks,
                             const int rank_of_part[])
{
    size_t *bounds = TC_NEW(size_t, n_ranks + 2), *block = pairs->slots.block;
    int *ranks = TC_NEW(int, plan->n_slots);
    for (size_t slot = 0; slot < plan->n_slots; slot++) {
        const scf_pair_shape shape = scf_shape_of(pairs->batches[slot / pairs->width].type);
        ranks[slot] = plan->owner[slot] < 0 ? n_ranks : rank_of(plan, rank_of_part, slot);
        block[slot] = bounds[ranks[slot] + 1];
        bounds[ranks[slot] + 1] += (size_t)shape.n_a * shape.n_b;
    }
    for (int rank = 0; rank < n_ranks; rank++)
        bounds[rank + 1] += bounds[rank];
    for (size_t slot = 0; slot < plan->n_slots; slot++)
        block[slot] += bounds[ranks[slot]];
    free(ranks);
    return bounds;
}
