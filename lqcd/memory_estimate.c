/* Sizes are counted in matrices of doubles, as the allocations of each stage have them. */
#include "lqcd/memory_estimate.h"

#include "common/base/ranks.h"
#include "common/gpu/device.h"
#include "common/program/memory_limit.h"
#include "common/simd/simd.h"
#include "lqcd/kernel/kernels.h"
#include "lqcd/optimised/site_order.h"
#include "lqcd/solvers/multishift_cg.h"

#include <math.h>

/* What a matrix takes in single precision, and in half. */
#define SINGLE 0.5
#define HALF 0.25

/* The share of the memory that batches are sized to; the libraries and the system need the rest. */
#define USABLE 0.8

typedef struct {
    const lq_settings *settings;
    const lq_lattice *lattice;
    bool wilson, mixed;
    double sites, spins, pieces;
    double operators; /* whose links are there at once */
} plan;

static double gauge_cells(const lq_lattice *lattice)
{
    double cells = 1;
    for (int mu = 0; mu < LQ_DIMS; mu++)
        cells *= lattice->local[mu] + 2;
    return cells;
}

/* Sites on the faces towards other ranks, for one layer. */
static double surface(const lq_lattice *lattice)
{
    double sites = 0;
    for (int mu = 0; mu < LQ_DIMS && lattice->n_sites; mu++)
        if (lattice->grid.shape[mu] > 1)
            sites += 2.0 * (double)lattice->n_sites / lattice->local[mu];
    return sites;
}

/* Slots per site: with 16 lanes, half of them may stay empty; see site_order.h. */
static double slot_excess(const lq_lattice *lattice)
{
    for (int mu = 0; mu < LQ_DIMS; mu++)
        if (lattice->local[mu] % 4 == 0)
            return 1;
    return TC_SIMD_BYTES == 64 ? 2 : 1;
}

/* A matrix in the lowest precision, and one in each precision. */
static double in_lowest(const plan *p)
{
    return p->mixed ? HALF : 1;
}

static double in_each(const plan *p)
{
    return p->mixed ? 1 + SINGLE + HALF : 1;
}

/* Links of one kind in all formats up to this one, if precisions are mixed. */
static double links_down_to(const plan *p, lq_link_format last)
{
    size_t bytes = 0;
    for (lq_link_format format = LQ_LINKS_64; format <= (p->mixed ? last : LQ_LINKS_64); format++)
        bytes += lq_link_bytes(format);
    return (double)bytes / sizeof(lq_matrix);
}

/* Per site and spin, for so many masses at once. Defect correction has the true residual, a
 * correction and its own residual. BiCGstab may always have to go on in double. */
static double solver_work(const plan *p, int n_masses)
{
    const double in_gcr = p->mixed ? SINGLE : 1;
    if (p->settings->solver == LQ_GCR_DD)
        return 1 + (2 + 2 * (double)p->settings->gcr_basis) * in_gcr + 2 * in_lowest(p);
    if (p->wilson)
        return 3 + 5 / 2.0; /* f, u, y, s and t lie on the even sites */
    return ceil((LQ_CG_VECTORS + n_masses - 1) / 2.0);
}

/* Per site: a batch's sources and propagators, those that wait for later ones, and the solver's own
 * fields. Block CG has Q, D P, A P and an X and a P for each mass, on one parity. */
static double solver_fields(const plan *p)
{
    const lq_settings *settings = p->settings;
    const int n_masses = TC_MAX(settings->masses.count, 1), batch = settings->batch_size;
    const double of_slices =
        2 + solver_work(p, 1); /* a residual and its correction; see slices.h */
    const double of_block = lq_uses_block_cg(settings) ? batch * (3 + 2 * n_masses) / 2.0 : 0;
    const double kept = settings->splitting ? p->pieces
                        : settings->mesons  ? p->pieces - n_masses
                                            : 0;
    return p->spins * (batch * (n_masses + 1 + kept) +
                       fmax(fmax(solver_work(p, n_masses), of_slices), of_block));
}

/* The fat and long links of overlapping blocks, and the two fields of their solver. */
static double extended_blocks(const plan *p)
{
    const lq_blocks *blocks = &p->settings->blocks;
    if (!blocks->overlap)
        return 0;
    const double links = (double)(p->mixed ? lq_link_bytes(LQ_LINKS_16) + lq_link_bytes(LQ_LINKS_10)
                                           : 2 * lq_link_bytes(LQ_LINKS_64)) /
                         sizeof(lq_matrix);
    return (links + 2 * in_lowest(p)) * (double)lq_extended_box(p->lattice, blocks).n_sites;
}

/* The links, and the larger of the builder's fields and the solver's. */
static double optimised_backend(const plan *p, double excess, double solver)
{
    const double clover_and_inverse = 2 * LQ_SPINS * in_each(p);
    const double links = links_down_to(p, LQ_LINKS_16) +
                         (p->wilson ? clover_and_inverse : links_down_to(p, LQ_LINKS_10));
    const double scratch = p->wilson ? LQ_PLANES + 1 : 11; /* of clover.c and smearing.c */
    const double builder = 2 * LQ_DIMS + scratch;
    const double halo = (p->wilson ? 2 : LQ_REACH) * surface(p->lattice) / 2;
    const double buffers = 2 * (1 + 2) * in_each(p); /* out and in, for one parity and for both */
    const double tables =
        (p->wilson ? 1 : 2) * LQ_KIND_HOPS * sizeof(int32_t) / (double)sizeof(lq_matrix);
    const int batch = p->settings->batch_size;
    return excess * p->sites * fmax(builder, solver) +
           p->operators * (excess * p->sites * (links + tables) + extended_blocks(p) +
                           (buffers + (lq_uses_block_cg(p->settings) ? 2 * batch : 0)) * halo);
}

/* The links and the operand of a dslash have ghosts along the cut axes. */
static double reference_backend(const plan *p, double solver)
{
    double cells = 1;
    for (int mu = 0; mu < LQ_DIMS; mu++)
        cells *= p->lattice->local[mu] + (p->lattice->grid.shape[mu] == 1 ? 0
                                          : p->wilson                     ? 2
                                                                          : 2 * LQ_REACH);
    const double clover_and_inverse = 2 * LQ_SPINS * LQ_SPINS;
    if (p->wilson)
        return p->operators * ((LQ_DIMS + LQ_SPINS) * cells + clover_and_inverse * p->sites) +
               solver * p->sites;
    const double smearing = 3 * LQ_DIMS + 2; /* its peak, at the last fat link */
    const double links = (2 * LQ_DIMS + 1) * cells;
    return (p->operators - 1) * links + fmax(smearing * cells, links + solver * p->sites);
}

/* A field on its way to or from the host, and the propagators that wait for a checkpoint. */
static double host_quarks(const plan *p, const tc_run *run)
{
    const bool stored = run->checkpoint && p->settings->propagators;
    const bool passing = run->verify || run->checkpoint || p->settings->propagators;
    return p->sites * p->spins * (passing + stored * lq_count_sources(p->settings) * p->pieces);
}

lq_memory lq_memory_estimate(const tc_run *run, const lq_settings *settings,
                             const lq_lattice *lattice)
{
    const bool wilson = settings->action == LQ_WILSON_CLOVER;
    const plan p = {.settings = settings,
                    .lattice = lattice,
                    .wilson = wilson,
                    .mixed = run->precision == TC_PRECISION_MIXED,
                    .sites = (double)lattice->n_sites,
                    .spins = wilson ? LQ_SPINS : 1,
                    .pieces = (wilson ? LQ_SPINS : 1) * lq_count_rows(settings),
                    .operators = lq_count_sources(settings) > settings->batch_size
                                     ? lq_count_operators(settings)
                                     : 1};
    const bool has_chain = settings->generates && (run->checkpoint || settings->n_generated > 1);
    const double n_gauges =
        1 + has_chain + (settings->u1 || settings->generate_u1 ? p.operators : 0);
    double host = n_gauges * LQ_DIMS * gauge_cells(lattice), device = 0;
    if (settings->has_action) {
        host += host_quarks(&p, run);
        if (run->verify) /* the operands and outcomes of verify_kernels.c */
            host += reference_backend(&p, fmax(8, settings->mesons * p.pieces + 1) * p.spins);
        plan in_double = p;
        in_double.mixed = false;
        if (run->backend == TC_BACKEND_REFERENCE)
            host += reference_backend(&p, solver_fields(&in_double));
        else if (run->backend == TC_BACKEND_CPU)
            host += optimised_backend(&p, slot_excess(lattice), solver_fields(&p));
        device = optimised_backend(&p, 1, solver_fields(&p));
    }
    return (lq_memory){host * sizeof(lq_matrix), device * sizeof(lq_matrix)};
}

void lq_memory_size_batches(const tc_run *run, lq_settings *settings, const lq_lattice *lattice)
{
    bool together = false;
    for (int row = 0; row < lq_count_rows(settings); row++)
        together |= lq_solves_together(settings, row);
    const int n_sources = lq_count_sources(settings);
    settings->batch_size = 1;
    if (!together || n_sources == 1)
        return;
    const bool on_gpu = run->backend == TC_BACKEND_CUDA;
    const double room =
        settings->memory_mib ? settings->memory_mib * 0x1p20 : USABLE * tc_memory_available(on_gpu);
    const lq_lattice largest = lq_lattice_of_rank(lattice, 0);
    for (int n_batches =
             TC_CEIL_DIV(n_sources, settings->batch ? (int)settings->batch : LQ_MAX_BATCH);
         ; n_batches++) {
        settings->batch_size = TC_CEIL_DIV(n_sources, n_batches);
        const lq_memory memory = lq_memory_estimate(run, settings, &largest);
        if (settings->batch_size == 1 || (on_gpu ? memory.device : memory.host) <= room)
            return;
    }
}

void lq_memory_require(const tc_run *run, const lq_settings *settings, const lq_lattice *lattice)
{
    /* The estimate may be a fifth too high, more so for clover quarks that never need double, and
     * for a benchmark, which solves nothing; and a rank's neighbours may have smaller boxes. */
    const double certain = settings->benchmark                    ? 0.4
                           : settings->action == LQ_WILSON_CLOVER ? 0.6
                                                                  : 0.8;
    const double mean_sites = (double)lq_global_volume(lattice) / tc_rank_count();
    const double share = mean_sites / fmax(mean_sites, (double)lattice->n_sites);
    const lq_memory memory = lq_memory_estimate(run, settings, lattice);
    tc_memory_require(certain * share * memory.host, 0, "the %s lattice",
                      lq_size_of(lattice->extent).text);
    if (run->backend == TC_BACKEND_CUDA)
        tc_device_require(memory.device, 0);
}
