#include "scf/integrals/boys_table.h"

#include "common/simd/real.h"

#include <math.h>
#include <pthread.h>

enum {
    COLUMNS = SCF_BOYS_COLUMNS(TC_REAL_BITS),
    ROWS = SCF_BOYS_ROWS(TC_REAL_BITS),
    STEPS = SCF_BOYS_STEPS(TC_REAL_BITS),
    TERMS = COLUMNS - 1,
    TOP_ORDER = SCF_MAX_ORDER + TERMS,
};

static _Alignas(64) real table[SCF_MAX_ORDER + 1][ROWS][COLUMNS];

/* The highest order by its series of positive terms, the others by the stable downward recurrence.
 */
static void boys_values(long double t, long double decay, long double f[TOP_ORDER + 1])
{
    long double sum = 0, term = 1.0L / (2 * TOP_ORDER + 1);
    for (int k = TOP_ORDER + 1; term > 1e-20L * sum; k++) {
        sum += term;
        term *= 2 * t / (2 * k + 1);
    }
    f[TOP_ORDER] = decay * sum;
    for (int n = TOP_ORDER; n > 0; n--)
        f[n - 1] = (2 * t * f[n] + decay) / (2 * n - 1);
}

/* x^TERMS is nearest, over half a step either way, to the polynomial sum of lower[k] x^k that
 * differs from it by a Chebyshev polynomial. */
static void economise_top_power(long double lower[TERMS])
{
    const long double quarter_step = 0.25L / STEPS;
    long double coefficient = -1;
    for (int k = 0, power = TERMS; power >= 2; k++, power -= 2) {
        coefficient *= -quarter_step * quarter_step * power * (power - 1);
        coefficient /= (k + 1) * (TERMS - k - 1);
        lower[power - 2] = coefficient;
    }
}

/* Taylor's series, F_n(T0 - x) = sum of F_(n+k)(T0) x^k / k!, with its last term economised. */
static void fill_table(void)
{
    long double lower[TERMS] = {0}, inverse_factorial[TERMS + 1] = {1};
    economise_top_power(lower);
    for (int k = 1; k <= TERMS; k++)
        inverse_factorial[k] = inverse_factorial[k - 1] / k;
    for (int row = 0; row < ROWS; row++) {
        const long double t = (long double)row / STEPS, decay = expl(-t);
        long double f[TOP_ORDER + 1];
        boys_values(t, decay, f);
        for (int n = 0; n <= SCF_MAX_ORDER; n++) {
            const long double top = f[n + TERMS] * inverse_factorial[TERMS];
            for (int k = 0; k < TERMS; k++)
                table[n][row][k] = (real)(f[n + k] * inverse_factorial[k] + top * lower[k]);
            table[n][row][TERMS] = (real)decay;
        }
    }
}

const real *TC_REAL_NAME(scf_boys_table)(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    return (const real *)table;
}
