#include "namd-kernel/backend/list_validity.h"

void md_list_rebuilt(md_list_validity *validity)
{
    validity->displacement = validity->path = 0;
}

void md_list_drifted(md_list_validity *validity, const double stats[MD_N_STATS])
{
    validity->displacement = sqrt(stats[MD_STAT_DISPLACEMENT2]);
    validity->last_step = sqrt(stats[MD_STAT_STEP2]);
    validity->path += validity->last_step;
}

bool md_list_expires(const md_list_validity *validity, double further)
{
    return validity->displacement + further > md_half_skin(validity->problem);
}

/* The positions at the pruning are not kept, so the path bounds the displacement from them. */
bool md_pruned_list_expires(const md_list_validity *validity, double pruned_at, double further)
{
    const md_problem *problem = validity->problem;
    const double skin = problem->pruned_radius - problem->system->model.cutoff;
    return md_problem_prunes(problem) && 2 * (validity->path + further - pruned_at) > skin;
}
