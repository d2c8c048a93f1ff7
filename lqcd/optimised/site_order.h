/* site_order.h: the order in which the tuned back ends keep the sites of each parity.
 *
 * A site's place is its slot. Slots come in groups of a SIMD vector's length. The sites of a group
 * differ by half-turns of the rank's box, and each bit of the lane number stands for one of those
 * translations. They commute with hops, so the neighbour of slot s ^ l is the neighbour of s, xor
 * l: a hop is a vector load and at most a shuffle. Even extents always allow three half-turns that
 * keep the parity, and four if an extent is a multiple of 4; further lanes stay empty. On a GPU a
 * group is one site.
 *
 * A turn along an axis that is cut between ranks would mix local and received sites in one vector.
 * Where the extents allow, bit b stands instead for a quarter-turn, which done twice is bit b - 2.
 */
#ifndef LQ_SITE_ORDER_H
#define LQ_SITE_ORDER_H

#include "lqcd/lattice/lattice.h"

enum { LQ_REACH = 3 /* the longest hop */, LQ_NO_SITE = -1 };

typedef struct {
    const lq_lattice *lattice;
    size_t n_slots;    /* per parity; a multiple of `tile` */
    size_t n_interior; /* so many slots come first and need nothing from other ranks; likewise */
    size_t tile;
    int reach;
    int quarters;     /* the bits of a lane's number that stand for quarter-turns */
    int32_t *site[2]; /* by parity and slot, or LQ_NO_SITE */
    int32_t *slot;    /* by site */
} lq_layout;

/* `group` and `tile` are powers of two, and group <= tile. No hop is longer than `reach`. */
lq_layout lq_layout_make(const lq_lattice *lattice, int group, int tile, int reach);
void lq_layout_free(lq_layout *layout);

#endif
