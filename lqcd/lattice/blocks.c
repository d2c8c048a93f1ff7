#include "lqcd/lattice/blocks.h"

#include "common/base/fail.h"

lq_blocks lq_blocks_make(const lq_lattice *lattice, const long count[LQ_DIMS])
{
    lq_blocks blocks = {0};
    const int *ranks = lattice->grid.shape;
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        blocks.count[mu] = count ? (int)count[mu] : ranks[mu];
        if (2 * blocks.count[mu] > lattice->extent[mu])
            tc_fail(TC_EXIT_BAD_INPUT,
                    "--blocks: a block needs 2 layers, so %d do not fit the %c extent %d",
                    blocks.count[mu], lq_axis_name(mu), lattice->extent[mu]);
        if (blocks.count[mu] % ranks[mu])
            tc_fail(TC_EXIT_BAD_INPUT,
                    "--blocks: a block cannot span ranks, but %c has %d blocks and %d ranks\n"
                    "  the rank grid is %d,%d,%d,%d; give multiples of it, or another --grid",
                    lq_axis_name(mu), blocks.count[mu], ranks[mu], ranks[0], ranks[1], ranks[2],
                    ranks[3]);
    }
    return blocks;
}

/* Along one axis, counted within the box; -1 outside it. */
static int block_at(const lq_lattice *box, const lq_blocks *blocks, int mu, int x)
{
    if (x < 0 || x >= box->local[mu])
        return -1;
    return x / 2 * (blocks->count[mu] / box->grid.shape[mu]) / (box->local[mu] / 2);
}

bool lq_leaves_block(const lq_lattice *lattice, const lq_blocks *blocks, lq_point point, lq_hop hop)
{
    const int mu = hop.mu, x = point.x[mu];
    return blocks->count[mu] > 1 &&
           block_at(lattice, blocks, mu, x) != block_at(lattice, blocks, mu, x + hop.distance);
}

lq_lattice lq_extended_box(const lq_lattice *lattice, const lq_blocks *blocks)
{
    lq_lattice box = *lattice;
    for (int mu = 0; mu < LQ_DIMS && box.n_sites; mu++)
        if (blocks->count[mu] > 1) {
            box.extent[mu] += 2 * blocks->overlap * blocks->count[mu];
            box.local[mu] += 2 * blocks->overlap * blocks->count[mu] / box.grid.shape[mu];
            box.n_sites = box.n_sites / (size_t)lattice->local[mu] * (size_t)box.local[mu];
        }
    return box;
}

lq_point lq_original_point(const lq_lattice *box, const lq_blocks *blocks, lq_point point,
                           bool *own)
{
    lq_point original = point;
    *own = true;
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        *own = *own && !lq_leaves_block(box, blocks, point, (lq_hop){mu, blocks->overlap}) &&
               !lq_leaves_block(box, blocks, point, (lq_hop){mu, -blocks->overlap});
        if (blocks->count[mu] > 1)
            original.x[mu] -= (2 * block_at(box, blocks, mu, point.x[mu]) + 1) * blocks->overlap;
    }
    return original;
}
