/* Tune a kernel whose second variant of three does a thousandth of the others' work, for the size
 * in SIZE, and print how many trials that took. test_tuning.py varies the cache. */
#include "validate/testing.h"

#include "common/gpu/device.cuh"
#include "common/gpu/tuning.h"

#include <stdio.h>

static __global__ void idle(double *x, int steps)
{
    for (int i = 0; i < steps; i++)
        *x = *x * 0.5 + 1;
}

TEST(a_variant_is_chosen_once)
{
    const char *size = getenv("SIZE");
    tc_stream *stream = tc_stream_create();
    double *x = TC_DEVICE_NEW(double, 1);
    tc_device_zero(x, sizeof *x, stream);
    int n_trials = 0;
    const auto choose = [&] {
        return tc_tune("idle", size ? atoi(size) : 1, 3, stream, [&](int variant) {
            TC_LAUNCH(idle, 1, 1, 0, stream, x, variant == 1 ? 500 : 500000);
            n_trials++;
        });
    };

    const int variant = choose(), first_trials = n_trials;
    assert_int_equal(choose(), variant);
    assert_int_equal(n_trials, first_trials);
    printf("variant %d, %s\n", variant, n_trials ? "timed" : "known");
    tc_device_free(x);
    tc_stream_destroy(stream);
}

TEST_MAIN(cmocka_unit_test(a_variant_is_chosen_once))
