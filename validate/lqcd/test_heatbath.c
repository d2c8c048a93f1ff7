/* The mean plaquette of the chain against known values. */
#include "lqcd/gauge/heatbath.h"
#include "validate/lqcd/fields.h"
#include "validate/testing.h"

static double mean_plaquette(int extent, double beta, int n_settling, int n_measured)
{
    const lq_lattice lattice = split_lattice((int[]){extent, extent, extent, extent});
    lq_gauge *gauge = lq_gauge_create(&lattice);
    lq_heatbath_run(gauge, &(lq_heatbath){beta, 0, n_settling, .overrelaxations = 1});
    double sum = 0;
    for (int i = 1; i <= n_measured; i++) {
        lq_gauge_reunitarise(gauge);
        lq_heatbath_run(gauge, &(lq_heatbath){beta, i, 1, .overrelaxations = 1});
        sum += lq_gauge_measure(gauge).plaquette;
    }
    lq_gauge_destroy(gauge);
    return sum / n_measured;
}

/* 0.5936846(39) on 32^4: Boyd et al., Nucl. Phys. B 469 (1996) 419. The tolerance is about three
 * standard errors of this short chain. */
TEST(has_the_published_plaquette_at_beta_6)
{
    assert_close(mean_plaquette(12, 6.0, 40, 30), 0.5936846, 8e-4);
}

/* The strong-coupling series beta/18 + beta^2/216 - 5 beta^4/93312, within three standard errors.
 * Here the draws are by plain rejection. */
TEST(follows_the_strong_coupling_series)
{
    assert_close(mean_plaquette(6, 1.0, 5, 60), 1. / 18 + 1. / 216 - 5. / 93312, 1.1e-3);
    assert_close(mean_plaquette(6, 0.0, 2, 20), 0, 1.8e-3);
}

TEST_MAIN(cmocka_unit_test(has_the_published_plaquette_at_beta_6),
          cmocka_unit_test(follows_the_strong_coupling_series))
