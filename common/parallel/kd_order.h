/* kd_order.h: put points that are near each other side by side, by the cuts of a k-d tree, so that
 * the lanes of a vector or a warp get similar work. Define TC_KD_AXES before including it. */
#ifndef TC_KD_ORDER_H
#define TC_KD_ORDER_H

#include "common/base/compiler.h"

#include <math.h>

typedef struct {
    float position[TC_KD_AXES];
    int item; /* the caller's number for it */
} tc_kd_point;

/* Move the points below `limit` to the front and count them. Which side a point falls on cannot be
 * predicted, so every point is swapped and nothing branches. */
static inline int tc_kd_partition(tc_kd_point points[], int count, int axis, float limit)
{
    int n_below = 0;
    for (int i = 0; i < count; i++) {
        const tc_kd_point moved = points[i];
        const bool below = points[i].position[axis] < limit;
        points[i] = points[n_below];
        points[n_below] = moved;
        n_below += below;
    }
    return n_below;
}

/* Quickselect: bring the `n_lowest` lowest points along an axis to the front. */
static inline void tc_kd_select(tc_kd_point points[], int count, int axis, int n_lowest)
{
    while (n_lowest > 0 && n_lowest < count) {
        const float a = points[count / 4].position[axis], b = points[count / 2].position[axis];
        const float c = points[count - 1 - count / 4].position[axis];
        const float pivot = TC_MAX(TC_MIN(a, b), TC_MIN(TC_MAX(a, b), c));
        int n_below = tc_kd_partition(points, count, axis, pivot);
        if (n_below == 0) { /* the pivot is the lowest: set it and its equals aside */
            n_below = tc_kd_partition(points, count, axis, nextafterf(pivot, INFINITY));
            if (n_below >= n_lowest)
                return;
        }
        if (n_below > n_lowest) {
            count = n_below;
        } else {
            points += n_below;
            count -= n_below;
            n_lowest -= n_below;
        }
    }
}

/* The size of the bounding box of one or more points. Returns its longest axis. */
static inline int tc_kd_extent(const tc_kd_point points[], int count, float extent[TC_KD_AXES])
{
    int longest = 0;
    float low[TC_KD_AXES], high[TC_KD_AXES];
    for (int k = 0; k < TC_KD_AXES; k++)
        low[k] = high[k] = points[0].position[k];
    for (int i = 0; i < count; i++)
        for (int k = 0; k < TC_KD_AXES; k++) {
            low[k] = TC_MIN(low[k], points[i].position[k]);
            high[k] = TC_MAX(high[k], points[i].position[k]);
        }
    for (int k = 0; k < TC_KD_AXES; k++) {
        extent[k] = high[k] - low[k];
        if (extent[k] > extent[longest])
            longest = k;
    }
    return longest;
}

/* Reorder the points as the leaves of a k-d tree, by cutting the longest axis near its median: each
 * run of `leaf_size`, and each run of such runs, is compact. The result depends only on the input.
 */
static inline void tc_kd_order(tc_kd_point points[], int count, int leaf_size)
{
    if (count <= leaf_size)
        return;
    float extent[TC_KD_AXES];
    const int n_lowest = (TC_CEIL_DIV(count, leaf_size) + 1) / 2 * leaf_size;
    tc_kd_select(points, count, tc_kd_extent(points, count, extent), n_lowest);
    tc_kd_order(points, n_lowest, leaf_size);
    tc_kd_order(points + n_lowest, count - n_lowest, leaf_size);
}

#endif
