#include "validate/common/lane_checks.h"

#include "common/simd/lanes.h"
#include "validate/testing.h"

#include <float.h>

void TC_REAL_NAME(check_lanes)(void)
{
    const double epsilon = sizeof(real) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
    real table[TC_LANES + 1];
    for (int i = 0; i <= TC_LANES; i++)
        table[i] = (real)(i % 2 ? i + 0.75 : -i - 0.25);
    const real *numbers = table + 1; /* not aligned */
    const lane x = lane_load(numbers), size = lane_abs(x), two = lane_broadcast(2);
    const lane_mask positive = x > 0;
    real stored[TC_LANES];
    lane_store(stored, x);

    double sum = 0;
    for (int i = 0; i < TC_LANES; i++) {
        const double value = numbers[i];
        sum += value;
        assert_close(stored[i], value, 0);
        assert_close(size[i], fabs(value), 0);
        assert_close(lane_min(x, two)[i], fmin(value, 2), 0);
        assert_close(lane_max(x, two)[i], fmax(value, 2), 0);
        assert_close(lane_keep(positive, lane_sqrt(x))[i], (real)sqrt(fmax(value, 0)), 0);
        assert_close(lane_from_int(lane_truncate(x))[i], trunc(value), 0);
        assert_close(lane_gather(table, TC_LANES - lane_truncate(size))[i], table[TC_LANES - i - 1],
                     0);
        assert_int_equal(lane_mask_bits(positive) >> i & 1, value > 0);
    }
    assert_close(lane_sum(x), sum, 0);
    assert_true(lane_any(x == numbers[TC_LANES - 1]));
    assert_false(lane_any(x == 0));

    for (int step = -5000; step < 5000; step++) {
        const lane y = size * (real)pow(1.01, step), root = lane_rsqrt(y);
        for (int i = 0; i < TC_LANES; i++)
            assert_close((double)(root[i] * sqrtl(y[i])), 1, 4 * epsilon);
    }
}
