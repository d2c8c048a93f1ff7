/* lane_vectors.h: vectors in space over lanes, and their way from and to arrays by atom. */
#ifndef MD_LANE_VECTORS_H
#define MD_LANE_VECTORS_H

#include "common/simd/lanes.h"
#include "namd-kernel/system/cell.h"

#if TC_LANES == 1
#define MD_IN_LANE(x, l) (x)
#else
#define MD_IN_LANE(x, l) ((x)[l])
#endif

typedef lane md_lane_vector[3];

TC_INLINE lane md_lane_dot(const lane a[3], const lane b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

TC_INLINE void md_lane_cross(const lane a[3], const lane b[3], lane product[3])
{
    product[0] = a[1] * b[2] - a[2] * b[1];
    product[1] = a[2] * b[0] - a[0] * b[2];
    product[2] = a[0] * b[1] - a[1] * b[0];
}

/* Lane l is values[stride * atoms[l]]. Single loads are faster here than a gather instruction. */
TC_INLINE lane md_lanes_of(const double *values, size_t stride, const int atoms[TC_LANES])
{
    lane x = lane_zero();
    TC_UNROLL
    for (int l = 0; l < TC_LANES; l++)
        MD_IN_LANE(x, l) = (real)values[stride * atoms[l]];
    return x;
}

TC_INLINE void md_load_vector(md_vector vectors[], const int atoms[TC_LANES], lane to[3])
{
    TC_UNROLL
    for (int k = 0; k < 3; k++)
        to[k] = md_lanes_of((const double *)vectors + k, 3, atoms);
}

TC_INLINE void md_store_vector(md_vector vectors[], const int atoms[TC_LANES], const lane from[3])
{
    TC_UNROLL
    for (int l = 0; l < TC_LANES; l++) {
        TC_UNROLL
        for (int k = 0; k < 3; k++)
            vectors[atoms[l]][k] = MD_IN_LANE(from[k], l);
    }
}

#endif
