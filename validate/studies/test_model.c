/* The probe's fit, on times that a known model made. */
#include "validate/testing.h"

#include "common/base/random.h"
#include "run/probe/model.h"

enum { COUNT = 60 };

static void invent(probe_sample samples[COUNT], double byte_seconds)
{
    for (int i = 0; i < COUNT; i++) {
        probe_sample *s = &samples[i];
        *s = (probe_sample){.n_messages = 1 + i % 7, .n_items = 10 * (i % 11)};
        s->seconds = 2e-6 + 3e-9 * s->n_items;
        double handshake = 0;
        for (int m = 0; m < s->n_messages; m++) {
            double uniform[2];
            tc_random_pair(1, (uint64_t)i, (uint32_t)m, 0, uniform);
            const double bytes = s->bytes[m] = pow(1e5, uniform[0]);
            s->seconds += bytes < 4096 ? 1e-6 + byte_seconds * bytes : 5e-6 + 1e-10 * bytes;
            handshake = bytes < 4096 ? handshake : 7e-6;
        }
        s->seconds += handshake;
    }
}

TEST(the_fit_finds_the_costs_and_the_change_of_protocol)
{
    probe_sample samples[COUNT];
    invent(samples, 4e-10);
    const probe_model model = probe_model_fit(samples, COUNT);
    const double costs[PROBE_N_COSTS] = {2e-6, 7e-6, 3e-9, 1e-6, 4e-10, 5e-6, 1e-10};
    assert_close(model.long_from, 4096, 0);
    for (int c = 0; c < PROBE_N_COSTS; c++)
        assert_close(model.seconds[c], costs[c], 1e-9 * costs[c]);
}

TEST(no_cost_is_negative)
{
    probe_sample samples[COUNT];
    invent(samples, -1e-10);
    const probe_model model = probe_model_fit(samples, COUNT);
    for (int c = 0; c < PROBE_N_COSTS; c++)
        assert_true(model.seconds[c] >= 0);
}

/* Predictions 1, 2, 3 for times 1, 4, 4: squares of 5 unexplained, and 6 around the mean. */
TEST(the_score_follows_its_definition)
{
    const probe_model model = {.seconds[PROBE_ITEM] = 1};
    const probe_sample samples[] = {
        {.n_items = 1, .seconds = 1}, {.n_items = 2, .seconds = 4}, {.n_items = 3, .seconds = 4}};
    const probe_score score = probe_model_score(&model, samples, 3);
    assert_close(score.r_squared, 1 - 5.0 / 6, 1e-15);
    assert_close(score.median_relative_error, 0.25, 1e-15);
}

/* The usual latency is 3. The last pattern never met it. */
TEST(times_come_from_the_usual_state_of_the_machine)
{
    const probe_timing timings[][5] = {{{1, 1, 1}, {1, 1, 3}, {90, 3, 3}, {4, 3, 3}, {4.1, 3.2, 3}},
                                       {{8.1, 3, 3}, {8, 3, 3}, {7, 3, 3}, {2, 3, 1}, {2, 1, 1}},
                                       {{5, 9, 9}, {6, 9, 9}, {7, 9, 9}, {8, 9, 9}, {9, 9, 9}}};
    double seconds[3];
    probe_finalise_times((const probe_timing *)timings, 3, 5, seconds);
    assert_close(seconds[0], 4.1, 0);
    assert_close(seconds[1], 8, 0);
    assert_close(seconds[2], 6, 0);
}

TEST_MAIN(cmocka_unit_test(times_come_from_the_usual_state_of_the_machine),
          cmocka_unit_test(the_fit_finds_the_costs_and_the_change_of_protocol),
          cmocka_unit_test(no_cost_is_negative), cmocka_unit_test(the_score_follows_its_definition))
