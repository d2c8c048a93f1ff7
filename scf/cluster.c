#include "scf/cluster.h"

static int widest_axis(const scf_point points[], size_t count)
{
    scf_point low = points[0], high = points[0];
    for (size_t i = 1; i < count; i++)
        for (int axis = 0; axis < SCF_CLUSTER_AXES; axis++) {
            low.at[axis] = TC_MIN(low.at[axis], points[i].at[axis]);
            high.at[axis] = TC_MAX(high.at[axis], points[i].at[axis]);
        }
    int widest = 0;
    for (int axis = 1; axis < SCF_CLUSTER_AXES; axis++)
        if (high.at[axis] - low.at[axis] > high.at[widest] - low.at[widest])
            widest = axis;
    return widest;
}

/* Hoare's selection: afterwards no point before `middle` lies beyond one after it. */
static void partition(scf_point points[], ptrdiff_t count, ptrdiff_t middle, int axis)
{
    for (ptrdiff_t first = 0, last = count - 1; first < last;) {
        const float pivot = points[middle].at[axis];
        ptrdiff_t i = first, j = last;
        while (i <= j) {
            while (points[i].at[axis] < pivot)
                i++;
            while (points[j].at[axis] > pivot)
                j--;
            if (i <= j) {
                const scf_point kept = points[i];
                points[i++] = points[j];
                points[j--] = kept;
            }
        }
        first = j < middle ? i : first;
        last = middle < i ? j : last;
    }
}

void scf_cluster(scf_point points[], size_t count, size_t width)
{
    if (count <= width)
        return;
    const size_t middle = TC_CEIL_DIV(count, 2 * width) * width;
    partition(points, (ptrdiff_t)count, (ptrdiff_t)middle, widest_axis(points, count));
    scf_cluster(points, middle, width);
    scf_cluster(points + middle, count - middle, width);
}
