/* site_order.h: the order in which the optimised back ends keep the sites of each parity.
 *
 * This is the virtual-node layout for SIMD. The rank's box is thought of as cut in half along
 * several axes, and the lanes of a vector hold the same site of each part. So they differ by shifts
 * of half the box, and each bit of the lane number stands for one such shift.
 *
 * A site's place in memory is its slot, and the slots of one vector are a group. The shifts commute
 * with hops, so the neighbour of slot s ^ l is the neighbour of s, xor l. A hop is then a vector
 * load and at most a shuffle. Even extents always allow three half-box shifts that keep the parity,
 * and four if an extent is a multiple of 4; further lanes stay empty. On a GPU a group is one site.
 *
 * A shift along an axis that is cut between ranks would mix local and received sites in one vector.
 * Where the extents allow, bit b stands instead for a quarter-box shift along an uncut axis, which
 * done twice is the shift of bit b - 2. For staggered quarks, bit 2 also does so along a long x.
 *
 * On a GPU, if x is cut, each pair of layers at the two faces across x has a stretch of slots to
 * itself. Otherwise a pass over such a face would use one word of each line that it touches. */
#ifndef LQ_SITE_ORDER_H
#define LQ_SITE_ORDER_H

#include "lqcd/kernel/kernels.h"
#include "lqcd/lattice/lattice.h"

enum { LQ_REACH = 3 /* the longest hop */ };

typedef struct {
    const lq_lattice *lattice;
    size_t n_slots; /* per parity; a multiple of `tile` */
    size_t tile;
    int reach;
    int quarters;     /* the bits of a lane's number that stand for quarter-box shifts */
    int32_t *site[2]; /* by parity and slot, or LQ_NO_SITE; one allocation */
    int32_t *slot;    /* by site */
} lq_site_order;

/* `group` and `tile` are powers of two, and group <= tile. No hop is longer than `reach`. */
lq_site_order lq_site_order_make(const lq_lattice *lattice, int group, int tile, int reach);
void lq_site_order_free(lq_site_order *layout);

#endif
