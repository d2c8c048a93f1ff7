#include "validate/scf/boys_kernel.h"

#include "scf/kernel/boys.h"

/* The other lanes are near or far, and the shortcut on or off, as `place` says. */
void TC_REAL_NAME(kernel_boys)(int order, double t, int place, double f[])
{
    lane distance[3] = {lane_zero(), lane_zero(), lane_zero()}, seeds[SCF_MAX_ORDER + 1];
    for (int i = 0; i < TC_LANES; i++)
        distance[1][i] =
            i == place % TC_LANES ? (real)sqrt(t) : (real)(place % 4 < 2 ? i : 100 + i);
    const lane one = lane_broadcast(1);
    scf_coulomb_seeds(order, place % 2, TC_REAL_NAME(scf_boys_table)(), one, distance, one, seeds);
    for (int n = 0; n <= order; n++)
        f[n] = seeds[n][place % TC_LANES] / pow(-2, n);
}
