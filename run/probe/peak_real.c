#include "common/simd/lanes.h"
#include "run/probe/probe.h"

enum { CHAINS = 12, STEPS = 1000 }; /* enough chains to hide the latency */

double TC_REAL_NAME(probe_multiply_add)(long repeats)
{
    volatile real unknown = (real)0.5; /* so that the compiler keeps the work */
    const lane factor = lane_broadcast(unknown);
    lane x[CHAINS];
    for (int k = 0; k < CHAINS; k++)
        x[k] = factor * (real)k;
    for (long step = 0; step < repeats * STEPS; step++) {
        TC_UNROLL
        for (int k = 0; k < CHAINS; k++)
            x[k] = x[k] * factor + factor;
    }
    for (int k = 0; k < CHAINS; k++)
        unknown += lane_sum(x[k]);
    const int n_lanes = TC_LANES;
    return 2.0 * n_lanes * CHAINS * STEPS * (double)repeats;
}
