/* staging.h: move a cluster's vectors between the doubles that are kept and the lanes of a tile. */
#ifndef MD_CPU_STAGING_H
#define MD_CPU_STAGING_H

#include "common/simd/lanes.h"
#include "namd-kernel/cpu/lists.h"

/* The vectors that a cluster fills. */
enum { MD_PARTS = MD_CPU_CLUSTER / TC_LANES };

/* As many doubles as a lane has reals. */
typedef double md_wide_lane __attribute__((vector_size(8 * TC_LANES), aligned(8), may_alias));

/* Part of a cluster in one of its images, measured from a tile's centre. */
TC_INLINE void md_stage_position(const double by_slot[], const md_local_topology *topology,
                                 const md_tile_list *list, int cluster, int image, int part,
                                 lane position[3])
{
    const double *from = by_slot + (size_t)cluster * 3 * MD_CPU_CLUSTER + part * TC_LANES;
    for (int k = 0; k < 3; k++) {
        const double offset = topology->image_shift[image][k] - list->centre[k];
        position[k] = __builtin_convertvector(
            *(const md_wide_lane *)(from + k * MD_CPU_CLUSTER) + offset, lane);
    }
}

TC_INLINE void md_add_to_doubles(double *sum, lane x)
{
    *(md_wide_lane *)sum += __builtin_convertvector(x, md_wide_lane);
}

#endif
