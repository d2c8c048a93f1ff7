/* peak_real.c: what a thread can do, for the profile to compare with. */
#include "scf/cpu/engine.h"

#include "common/base/timers.h"
#include "common/simd/lanes.h"

enum { CHAINS = 12, STEPS = 100000, TRIALS = 20 }; /* enough chains to hide the latency */

double TC_REAL_NAME(scf_cpu_peak)(void)
{
    static volatile real unknown = (real)0.5; /* so that the compiler keeps the work */
    double fastest = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        const double start = tc_now();
        const lane factor = lane_broadcast(unknown);
        lane x[CHAINS];
        for (int k = 0; k < CHAINS; k++)
            x[k] = factor + (real)k;
        for (int step = 0; step < STEPS; step++) {
            TC_UNROLL
            for (int k = 0; k < CHAINS; k++)
                x[k] = x[k] * factor + factor;
        }
        for (int k = 1; k < CHAINS; k++)
            x[0] += x[k];
        unknown = lane_sum(x[0]) > 0 ? (real)0.5 : 0;
        fastest = fmin(fastest, tc_now() - start);
    }
    const int n_lanes = TC_LANES;
    return 2.0 * n_lanes * CHAINS * STEPS / fastest;
}
