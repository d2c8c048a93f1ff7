/* The Boys function of the reference path and of the kernels, against high precision. */
#include "scf/integrals/boys_table.h"
#include "scf/reference/reference.h"
#include "validate/scf/boys_kernel.h"
#include "validate/testing.h"

#include <float.h>

/* F_0, F_4 and F_8, from 1F1(n + 1/2; n + 3/2; -t) / (2n + 1) in mpmath 1.4.1 at 40 digits. */
static const struct {
    double t, f[3];
} known[] = {
    {0, {1.0, 0.11111111111111111, 0.058823529411764706}},
    {0.001, {0.99966676664286177, 0.11102024047063182, 0.058770921635096437}},
    {0.515625, {0.85174942216013751, 0.073097067885205029, 0.037129595213934609}},
    {3.3, {0.48287681308381284, 0.00867424064704284, 0.0032516713249392302}},
    {9.5, {0.28752622403511488, 0.00022582744407537984, 2.3042980356124663e-5}},
    {16.984375, {0.21504044653766854, 1.695711265486218e-5, 2.4380726717029199e-7}},
    {24.9, {0.1776009428901006, 3.0319158552364791e-6, 9.5159012469835325e-9}},
    {33, {0.15427230582764102, 8.5369262109415306e-7, 8.6855144316351477e-10}},
    {35.96875, {0.14776863719306625, 5.7936226214771013e-7, 4.1763668601071431e-10}},
    {59.9, {0.11450686628904123, 5.8370519201526618e-8, 5.4706142208722193e-12}},
    {200, {0.062665706865775013, 2.5702731331665532e-10, 1.9382469857726684e-16}},
};

/* Kummer's series in extended precision; where exp(-t) is nothing, the asymptotic form. */
static double exact(int n, long double t)
{
    if (t > 300)
        return (double)(tgammal(n + 0.5L) / (2 * powl(t, n + 0.5L)));
    long double sum = 0, term = 1.0L / (2 * n + 1);
    for (int k = 1; term > 1e-21L * sum; k++) {
        sum += term;
        term *= t / (n + k + 0.5L);
    }
    return (double)(expl(-t) * sum);
}

TEST(the_series_agrees_with_mpmath)
{
    for (size_t i = 0; i < TC_COUNT(known); i++)
        for (int k = 0; k < 3; k++)
            assert_close(exact(4 * k, known[i].t) / known[i].f[k], 1, 2e-15);
}

/* An error in t itself grows n + 1/2 times in F_n, so the tolerances rise with n. */
static void check_all_orders(double t, int place)
{
    double want[SCF_MAX_ORDER + 1], plain[SCF_MAX_ORDER + 1];
    double in_double[SCF_MAX_ORDER + 1], in_single[SCF_MAX_ORDER + 1];
    for (int order = 0; order <= SCF_MAX_ORDER; order++) {
        want[order] = exact(order, t);
        scf_reference_boys(order, t, plain);
        kernel_boys_f64(order, t, place, in_double);
        kernel_boys_f32(order, t, place, in_single);
        for (int n = 0; n <= order; n++) {
            assert_close(plain[n] / want[n], 1, 2e-15 * (n + 1));
            assert_close(in_double[n] / want[n], 1, 2e-15 * (n + 1));
            if (ldexp(want[n], n) > FLT_MIN) /* the kernels hold 2^n F_n */
                assert_close(in_single[n] / want[n], 1, 1e-6 * (n + 1));
        }
    }
}

TEST(every_order_is_right_at_and_between_all_grid_points)
{
    for (int i = 0; i < 64 * (SCF_BOYS_LIMIT(64, SCF_MAX_ORDER) + 5); i++)
        check_all_orders(i / 64.0, i);
}

TEST(every_order_is_right_on_both_sides_of_each_switch)
{
    for (int order = 0; order <= SCF_MAX_ORDER; order++) {
        const double switches[] = {order + 1, SCF_BOYS_LIMIT(32, order), SCF_BOYS_LIMIT(64, order),
                                   100};
        for (size_t i = 0; i < TC_COUNT(switches); i++)
            for (int k = 0; k < 8; k++) {
                const int side = k < 4 ? -1 : 1;
                check_all_orders(switches[i] * (1 + side * 1e-6), 4 * order + k);
                check_all_orders(switches[i] * (1 + side * 1e-15), 4 * order + k);
            }
    }
}

TEST(every_order_is_right_at_the_extremes)
{
    for (int power = -20; power <= 4; power++)
        for (int place = 0; place < 4; place++)
            check_all_orders(pow(10, power), place);
}

TEST_MAIN(cmocka_unit_test(the_series_agrees_with_mpmath),
          cmocka_unit_test(every_order_is_right_at_and_between_all_grid_points),
          cmocka_unit_test(every_order_is_right_on_both_sides_of_each_switch),
          cmocka_unit_test(every_order_is_right_at_the_extremes))
