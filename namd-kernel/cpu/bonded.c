#include "namd-kernel/cpu/bonded.h"

#include "common/memory.h"
#include "common/pool.h"
#include "common/timers.h"
#include "namd-kernel/bonded_terms.h"

#include <string.h>

typedef struct {
    _Alignas(64) double sums[MD_N_SUMS];
    md_tuples terms[MD_N_TERM_KINDS];
} thread_share;

struct md_cpu_bonded {
    const md_system *system;
    const md_layout *layout;
    size_t *bounds; /* of the threads' ranges of atoms */
    thread_share *shares;
    double flops;
    const md_bodies *bodies;
    bool with_sums;
};

static bool owns(tc_range mine, int atom)
{
    return (size_t)atom - mine.begin < mine.end - mine.begin;
}

static void pick_terms(void *context, int thread)
{
    const md_cpu_bonded *bonded = context;
    const tc_range mine = {bonded->bounds[thread], bonded->bounds[thread + 1]};
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        const md_tuples *all = &bonded->layout->terms[kind];
        md_tuples *picked = &bonded->shares[thread].terms[kind];
        picked->arity = all->arity;
        for (size_t t = 0; t < all->count; t++) {
            const int *tuple = md_tuple(all, t);
            bool touches = false;
            for (int i = 0; i < all->arity; i++)
                touches |= owns(mine, tuple[i]);
            if (touches)
                md_tuples_add(picked, tuple, tuple[all->arity]);
        }
    }
}

md_cpu_bonded *md_cpu_bonded_make(const md_system *system, const md_layout *layout)
{
    md_cpu_bonded *bonded = TC_NEW(md_cpu_bonded, 1);
    *bonded = (md_cpu_bonded){system, layout, TC_NEW(size_t, tc_pool_size() + 1),
                              .shares = TC_NEW(thread_share, tc_pool_size())};
    double *costs = TC_NEW(double, layout->n_local);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        for (size_t t = 0; t < layout->terms[kind].count; t++)
            costs[*md_tuple(&layout->terms[kind], t)] += md_term_flops(kind);
        bonded->flops += (double)layout->terms[kind].count * md_term_flops(kind);
    }
    tc_split_in_order(costs, layout->n_local, tc_pool_size(), bonded->bounds);
    free(costs);
    tc_pool_run(pick_terms, bonded);
    return bonded;
}

void md_cpu_bonded_free(md_cpu_bonded *bonded)
{
    for (int thread = 0; thread < tc_pool_size(); thread++)
        for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
            free(bonded->shares[thread].terms[kind].items);
    free(bonded->shares);
    free(bonded->bounds);
    free(bonded);
}

TC_INLINE void run_kind(md_term_kind kind, const md_cpu_bonded *bonded, int thread)
{
    const tc_range mine = {bonded->bounds[thread], bonded->bounds[thread + 1]};
    const md_system *system = bonded->system;
    thread_share *share = &bonded->shares[thread];
    md_vector *force = bonded->bodies->force;
    for (size_t t = 0; t < share->terms[kind].count; t++) {
        const int *tuple = md_tuple(&share->terms[kind], t);
        md_term term;
        const double energy = md_term_evaluate(kind, &system->bonded.tables, &system->cell, tuple,
                                               bonded->bodies->position, &term);
        for (int i = 0; i < md_term_arity(kind); i++)
            if (owns(mine, tuple[i]))
                for (int k = 0; k < 3; k++)
                    force[tuple[i]][k] += term.force[i][k];
        if (bonded->with_sums && owns(mine, tuple[0])) {
            share->sums[MD_SUM_BONDED + kind] += energy;
            md_term_add_virial(kind, &term, &share->sums[MD_SUM_VIRIAL]);
        }
    }
}

static void run_share(void *context, int thread)
{
    const md_cpu_bonded *bonded = context;
    memset(bonded->shares[thread].sums, 0, sizeof bonded->shares->sums);
    TC_UNROLL
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        run_kind(kind, bonded, thread);
}

void md_cpu_bonded_run(md_cpu_bonded *bonded, const md_bodies *bodies, double sums[MD_N_SUMS])
{
    tc_timer_start("bonded");
    bonded->bodies = bodies;
    bonded->with_sums = sums;
    tc_pool_run(run_share, bonded);
    for (int thread = 0; sums && thread < tc_pool_size(); thread++)
        for (int s = 0; s < MD_N_SUMS; s++)
            sums[s] += bonded->shares[thread].sums[s];
    tc_timer_stop("bonded");
    tc_timer_count("bonded", bonded->flops, 0);
}
