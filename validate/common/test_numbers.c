/* SIMD lanes, random numbers and the reading of numbers. */
#include "validate/testing.h"

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/io/report.h"
#include "validate/common/lane_checks.h"

TEST(lanes_agree_with_the_c_library)
{
    check_lanes_f32();
    check_lanes_f64();
}

/* Philox 4x32-10 of a zero counter and key is 6627e8d5 e169c58d bc57ac4c 9b00dbd8 (the known-answer
 * vectors of Random123). Stored fields depend on this mapping. */
TEST(random_numbers_are_philox_and_keyed)
{
    double first[2], other[2];
    tc_random_pair(0, 0, 0, 0, first);
    assert_close(first[0], 0x0.6627e8d5bc57a8p0, 0);
    assert_close(first[1], 0x0.e169c58d9b00d8p0, 0);
    const uint64_t high = (uint64_t)1 << 40;
    const uint64_t keys[][4] = {{1, 0, 0, 0},    {high, 0, 0, 0}, {0, 1, 0, 0},
                                {0, high, 0, 0}, {0, 0, 1, 0},    {0, 0, 0, 1}};
    for (size_t k = 0; k < TC_COUNT(keys); k++) {
        tc_random_pair(keys[k][0], keys[k][1], keys[k][2], keys[k][3], other);
        assert_true(other[0] != first[0] && other[1] != first[1]);
    }
}

TEST(numbers_are_read_whole_or_not_at_all)
{
    double real;
    long integer;
    const char *const good[] = {"-.25", " -0.25\t", "-2.5D-01", "-25d-2", "-2.5E-1"};
    for (size_t i = 0; i < TC_COUNT(good); i++)
        assert_true(tc_parse_real(good[i], &real) && real == -0.25);
    const char *const bad[] = {"",    " ",     "1,5",  "1.5x", "1 2", "nan",
                               "inf", "1e999", "0x10", "-",    "1e"};
    for (size_t i = 0; i < TC_COUNT(bad); i++)
        assert_false(tc_parse_real(bad[i], &real) || tc_parse_integer(bad[i], &integer));
    assert_true(tc_parse_integer(" +010 ", &integer) && integer == 10);
    assert_false(tc_parse_integer("99999999999999999999", &integer));
}

TEST(a_nan_is_never_a_small_error)
{
    const double want[] = {2, 0, 4};
    assert_close(tc_largest_error((double[]){3, 0, 5}, want, 3, true), 0.5, 0);
    assert_true(isnan(tc_largest_error((double[]){NAN, 0, 4}, want, 3, false)));
    assert_false(tc_report_check("nan", NAN, 1));
}

TEST_MAIN(cmocka_unit_test(lanes_agree_with_the_c_library),
          cmocka_unit_test(random_numbers_are_philox_and_keyed),
          cmocka_unit_test(numbers_are_read_whole_or_not_at_all),
          cmocka_unit_test(a_nan_is_never_a_small_error))
