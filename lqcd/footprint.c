/* Sizes are counted in matrices of doubles, as the allocations of each stage have them. */
#include "lqcd/footprint.h"

#include "common/simd.h"
#include "lqcd/layout.h"
#include "lqcd/shifts.h"

typedef struct {
    const lq_settings *settings;
    const lq_lattice *lattice;
    bool wilson, mixed;
    double sites, spins;
} plan;

static double padded_cells(const lq_lattice *lattice, int depth)
{
    double cells = 1;
    for (int mu = 0; mu < LQ_DIMS; mu++)
        cells *= lattice->local[mu] + 2 * depth;
    return cells;
}

/* Sites on the faces towards other ranks, for one layer. */
static double surface(const lq_lattice *lattice)
{
    double sites = 0;
    for (int mu = 0; mu < LQ_DIMS && lattice->n_sites; mu++)
        sites +=
            lattice->grid.shape[mu] > 1 ? 2.0 * (double)lattice->n_sites / lattice->local[mu] : 0;
    return sites;
}

/* Slots per site: with 16 lanes, half of them may stay empty; see layout.h. */
static double slot_excess(const lq_lattice *lattice)
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        if (lattice->local[mu] % 4 == 0)
            return 1;
    return TC_SIMD_BYTES == 64 ? 2 : 1;
}

/* Per site. A solver that falls back on double precision needs more. */
static double solver_fields(const plan *p)
{
    const lq_settings *settings = p->settings;
    const double n = TC_MAX(settings->masses.count, 1), low = p->mixed ? 0.5 : 1;
    double work = (n + (LQ_BATCH_STEPS + 3) * (p->mixed ? 1.5 : 1)) / 2;
    if (settings->solver == LQ_GCR_DD)
        work = 1 + low * (2 + 2 * (double)settings->gcr_basis);
    else if (p->wilson)
        work = 1 + low * 4;
    return p->spins * (n + 1 + work);
}

/* The links of overlapping blocks, and the fields of their solver. */
static double wide_blocks(const plan *p)
{
    const lq_blocks *blocks = &p->settings->blocks;
    if (!blocks->overlap)
        return 0;
    return (p->mixed ? 7 : 18) * (double)lq_widened_box(p->lattice, blocks).n_sites;
}

/* The links, and the larger of the builder's fields and the solver's. */
static double tuned_backend(const plan *p, double excess, double solver)
{
    const double links = p->mixed ? (p->wilson ? 26 : 28) : 16, builder = p->wilson ? 15 : 19;
    const double halos =
        3 * (p->mixed ? 1.5 : 1) * p->spins * (p->wilson ? 1 : LQ_REACH) * surface(p->lattice);
    return excess * p->sites * (links + fmax(builder, solver)) + wide_blocks(p) + halos;
}

static double reference_backend(const plan *p, double solver)
{
    const double cells = padded_cells(p->lattice, p->wilson ? 1 : LQ_REACH);
    if (p->wilson)
        return 8 * cells + (32 + solver) * p->sites;
    return fmax(14 * cells, 9 * cells + solver * p->sites);
}

lq_footprint lq_footprint_of(const tc_run *run, const lq_settings *settings,
                             const lq_lattice *lattice)
{
    const bool wilson = settings->action == LQ_WILSON_CLOVER,
               charged = settings->u1 || settings->generate_u1;
    const plan p = {settings,
                    lattice,
                    wilson,
                    run->precision == TC_PRECISION_MIXED && run->backend != TC_BACKEND_REFERENCE,
                    (double)lattice->n_sites,
                    wilson ? LQ_SPINS : 1};
    double host = (charged ? 2 : 1) * LQ_DIMS * padded_cells(lattice, 1), device = 0;
    if (run->checkpoint && !settings->gauge)
        host += LQ_DIMS / 2.0 * p.sites;
    if (settings->has_action) {
        const double pieces = wilson ? LQ_SPINS : settings->masses.count;
        host += p.sites * p.spins * (1 + (settings->splitting ? pieces : 0));
        if (run->checkpoint && settings->propagators)
            host += p.sites * p.spins * pieces;
        if (run->verify)
            host += reference_backend(&p, 4 * p.spins);
        if (run->backend == TC_BACKEND_REFERENCE)
            host += reference_backend(&p, solver_fields(&p));
        else if (run->backend == TC_BACKEND_CPU)
            host += tuned_backend(&p, slot_excess(lattice), solver_fields(&p));
        device = tuned_backend(&p, 1, solver_fields(&p));
    }
    return (lq_footprint){host * sizeof(lq_matrix), device * sizeof(lq_matrix)};
}
