/* These are the gathers that face.c and schwarz_overlap.c would find, counted by layers instead
 * of listed by sites. */
#include "lqcd/plan.h"

#include "common/base/counts.h"
#include "common/base/memory.h"
#include "common/io/report.h"
#include "lqcd/backend/steps.h"
#include "lqcd/optimised/optimised.h"
#include "lqcd/optimised/workspace.h"

typedef struct {
    tc_counts *sent;   /* by rank, with bytes counted in sites */
    int *last_request; /* by rank: all that one request asks of it is one message */
    int request;       /* from 1; the asker has one for each direction, or one for its overlaps */
    int asker;
    double overlap; /* the least of any asker */
    lq_lattice box; /* the asker's */
    size_t tile;
} census;

/* The asker wants so many sites, in whole tiles, from the rank that holds this point. */
static void ask(census *c, lq_point point, size_t n_sites)
{
    const int owner = lq_owner(&c->box, lq_global_number(&c->box, point));
    if (owner == c->asker)
        return;
    const size_t n_tiles = TC_CEIL_DIV(n_sites, c->tile);
    c->sent[owner].exchanges = 1;
    c->sent[owner].messages += c->last_request[owner] != c->request;
    c->sent[owner].bytes += (double)(n_tiles * c->tile);
    c->last_request[owner] = c->request;
}

/* Of the hops by `distance` along one row of the box, those that end on another rank. */
static int count_remote_hops(const lq_lattice *box, int mu, int distance)
{
    int count = 0;
    for (int x = 0; x < box->local[mu]; x++)
        count += lq_wrap(x + distance, box->extent[mu]) >= box->local[mu];
    return count;
}

static void ask_for_halo(census *c, bool wilson)
{
    const size_t n_half = c->box.n_sites / 2;
    double n_remote_hops = 0;
    for (int direction = 0; direction < 2 * LQ_DIMS; direction++) {
        const int mu = direction / 2, sense = direction % 2 ? -1 : 1;
        const size_t layer_sites = n_half / (size_t)c->box.local[mu];
        c->request++;
        for (int depth = 1; depth <= (wilson ? 1 : LQ_REACH); depth++) {
            lq_point point = {{0}};
            point.x[mu] = sense < 0 ? -depth : c->box.local[mu] - 1 + depth;
            ask(c, point, layer_sites);
            if (depth % 2)
                n_remote_hops +=
                    (double)layer_sites * count_remote_hops(&c->box, mu, sense * depth);
        }
    }
    c->sent[c->asker].work = (double)n_half;
    c->overlap = fmin(c->overlap, lq_overlap_share(wilson, (double)n_half, n_remote_hops));
}

/* The layers of the extended box along one axis that belong to one rank. */
typedef struct {
    int owner, x, count;
} slab;

static int find_slabs(const lq_lattice *box, const lq_blocks *blocks, int mu, slab slabs[])
{
    const lq_lattice extended = lq_extended_box(box, blocks);
    int n_slabs = 0;
    for (lq_point at = {{0}}, layer = {{0}}; at.x[mu] < extended.local[mu]; at.x[mu]++) {
        bool own;
        layer.x[mu] = lq_original_point(&extended, blocks, at, &own).x[mu];
        const int owner = lq_owner(box, lq_global_number(box, layer));
        int s = 0;
        while (s < n_slabs && slabs[s].owner != owner)
            s++;
        if (s == n_slabs)
            slabs[n_slabs++] = (slab){owner, layer.x[mu], 0};
        slabs[s].count++;
    }
    return n_slabs;
}

static void ask_for_overlaps(census *c, const lq_blocks *blocks)
{
    slab *slabs[LQ_DIMS];
    int n_slabs[LQ_DIMS], n_owners = 1;
    c->request++;
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        slabs[mu] = TC_NEW(slab, c->box.grid.shape[mu]);
        n_owners *= n_slabs[mu] = find_slabs(&c->box, blocks, mu, slabs[mu]);
    }
    for (int owner = 0; owner < n_owners; owner++) {
        const tc_grid which = tc_grid_make(LQ_DIMS, n_slabs, owner);
        lq_point point;
        size_t n_sites = 1;
        for (int mu = 0; mu < LQ_DIMS; mu++) {
            point.x[mu] = slabs[mu][which.coordinates[mu]].x;
            n_sites *= (size_t)slabs[mu][which.coordinates[mu]].count;
        }
        ask(c, point, n_sites);
    }
    for (int mu = 0; mu < LQ_DIMS; mu++)
        free(slabs[mu]);
}

static void plan_step(const lq_settings *settings, const lq_lattice *lattice, size_t tile,
                      lq_step_kind kind)
{
    const bool wilson = settings->action == LQ_WILSON_CLOVER;
    const int n_ranks = lq_ranks_used(lattice), n_fields = kind == LQ_DSLASH_BOTH_PARITIES ? 2
                                                           : kind == LQ_DSLASH_MULTI
                                                               ? settings->batch_size
                                                               : 1;
    census c = {TC_NEW(tc_counts, n_ranks), TC_NEW(int, n_ranks), .overlap = 1, .tile = tile};
    for (; c.asker < n_ranks; c.asker++) {
        c.box = lq_lattice_of_rank(lattice, c.asker);
        if (kind == LQ_EXTEND_BLOCKS)
            ask_for_overlaps(&c, &settings->blocks);
        else
            ask_for_halo(&c, wilson);
    }
    tc_counts *counts = TC_NEW(tc_counts, n_ranks);
    for (lq_precision p = LQ_DOUBLE; p < LQ_N_PRECISIONS && lq_step_name(kind, p); p++) {
        const size_t site_bytes = (wilson ? 2 : 1) * lq_matrix_bytes(p);
        for (int rank = 0; rank < n_ranks; rank++) {
            counts[rank] = c.sent[rank];
            counts[rank].bytes *= n_fields * (double)site_bytes;
            counts[rank].work *= n_fields;
        }
        tc_plan_step(lq_step_name(kind, p), counts, n_ranks);
        char *key = tc_format("plan.steps.%s.overlap", lq_step_name(kind, p));
        if (kind != LQ_EXTEND_BLOCKS)
            tc_report_real(key, c.overlap, NULL);
        free(key);
    }
    free(counts);
    free(c.sent);
    free(c.last_request);
}

/* The bytes of memory that a step of CG moves for a site of one parity, with one mass in half
 * precision: two dslashes, 11 fields, and its share of a batch's update of the solution. */
static double cg_bytes(const lq_kernels *kernels)
{
    const size_t of_step =
        2 * lq_stencil_bytes(kernels, false, LQ_HALF, true) + (11 + 1) * lq_matrix_bytes(LQ_HALF);
    return (double)of_step + 2.0 * (double)lq_matrix_bytes(LQ_DOUBLE) / LQ_BATCH_STEPS;
}

void lq_plan_report(const tc_run *run, const lq_settings *settings, const lq_lattice *lattice)
{
    if (!settings->plan_ranks || !settings->has_action || run->backend == TC_BACKEND_REFERENCE)
        return;
    const lq_kernels *kernels = lq_optimised_kernels(run->backend);
    const size_t tile = (size_t)kernels->real[LQ_SINGLE]->tile;
    tc_report_integer("plan.ranks", settings->plan_ranks);
    if (lq_ranks_used(lattice) < settings->plan_ranks)
        tc_report_integer("plan.working_ranks", lq_ranks_used(lattice));
    if (settings->action != LQ_WILSON_CLOVER)
        tc_report_real("plan.cg_bytes_per_site", cg_bytes(kernels), NULL);
    for (lq_step_kind kind = LQ_DSLASH_ONE_PARITY; kind < LQ_N_STEPS; kind++)
        if (kind == LQ_DSLASH_MULTI ? lq_uses_block_cg(settings)
                                    : kind != LQ_EXTEND_BLOCKS || settings->blocks.overlap)
            plan_step(settings, lattice, tile, kind);
}
