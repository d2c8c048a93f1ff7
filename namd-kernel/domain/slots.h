/* slots.h: how the cpu and cuda pair kernels store a vector per atom. Each atom has a slot,
 * consecutive slots form clusters, and a cluster holds all its x, then all its y, then all its
 * z. */
#ifndef MD_SLOTS_H
#define MD_SLOTS_H

#include "common/base/compiler.h"

/* Each coordinate of a slot that holds no atom: out of any atom's reach. */
#define MD_FAR_AWAY 1e8

TC_INLINE size_t md_slot_index(int slot, int axis, int cluster_size)
{
    return ((size_t)(slot / cluster_size) * 3 + axis) * cluster_size + slot % cluster_size;
}

/* Whether slot `other`, moved by `shift`, lies within `radius` of `slot`. */
TC_INLINE bool md_slots_within(const double position[], int cluster_size, int slot, int other,
                               const double shift[3], double radius)
{
    double distance2 = 0;
    for (int k = 0; k < 3; k++) {
        const double apart = position[md_slot_index(slot, k, cluster_size)] -
                             position[md_slot_index(other, k, cluster_size)] - shift[k];
        distance2 += apart * apart;
    }
    return distance2 < radius * radius;
}

#endif
