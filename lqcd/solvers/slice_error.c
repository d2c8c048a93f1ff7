#include "lqcd/solvers/slice_error.h"

#include "lqcd/backend/backend.h"

#define SAFETY 2
enum { LONGEST_HOP = 3 };
/* Below this the squares of a residual's numbers underflow. */
#define SMALLEST_CORRELATOR 1e-280
/* A correlator this far below both its neighbours is a zero. */
#define CANCELLED 1e-18

/* K times |b|. */
static double carried(int nt, const double g[], double peak, int t, int u)
{
    const double along = g[t] == g[u] ? peak : peak * (fmin(g[t], g[u]) / fmax(g[t], g[u]));
    const int ahead = lq_wrap(t - u, nt), behind = lq_wrap(u - t, nt);
    return TC_MIN(ahead, behind) > LONGEST_HOP ? along : fmax(along, fmax(g[ahead], g[behind]));
}

void lq_slice_errors(int nt, double source, const double g[], const double r[], double error[])
{
    double peak = 0;
    for (int t = 0; t < nt; t++)
        peak = lq_worse(peak, g[t]);
    for (int t = 0; t < nt; t++) {
        double sum = 0;
        for (int u = 0; u < nt; u++)
            sum += carried(nt, g, peak, t, u) * r[u];
        error[t] = SAFETY * sum / source;
    }
}

double lq_relative_error(int nt, const double correlator[], const double error[], int t)
{
    const double here = fabs(correlator[t]);
    const double beside =
        fmin(fabs(correlator[lq_wrap(t - 1, nt)]), fabs(correlator[lq_wrap(t + 1, nt)]));
    const double scale = here < CANCELLED * beside ? beside : here;
    return scale < SMALLEST_CORRELATOR ? INFINITY : error[t] / scale;
}

double lq_worst_relative_error(int nt, const double correlator[], const double error[])
{
    double worst = 0;
    for (int t = 0; t < nt; t++)
        worst = lq_worse(worst, lq_relative_error(nt, correlator, error, t));
    return worst;
}
