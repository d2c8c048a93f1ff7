/* The solver on sources that the program does not offer, and the check behind --verify. */
#include "common/memory.h"
#include "lqcd/quarks.h"
#include "lqcd/verify.h"
#include "validate/lqcd/fields.h"
#include "validate/testing.h"

static const int extent[LQ_DIMS] = {4, 2, 2, 6};
static const double masses[] = {0.4, 0.1, 0.2};
static const lq_problem problem = {TC_COUNT(masses), masses, 1e-11, 10000};

/* The columns of the source have the sizes 1, 1e-30 and 0. */
static void check_scaled_sources(tc_backend kind)
{
    static const lq_matrix sizes = {{{1, 0, 0}, {0, 1e-30, 0}, {0, 0, 0}}};
    static const lq_matrix undo = {{{1, 0, 0}, {0, 1e30, 0}, {0, 0, 1e300}}};
    lq_gauge *gauge = random_gauge(extent, 0.4);
    const lq_lattice *lattice = &gauge->lattice;
    const lq_action action = lq_hisq(0);
    lq_backend *backend = lq_backend_create(kind, TC_PRECISION_MIXED, gauge, &action);
    lq_matrix *source = random_field(lattice, 5), *g = TC_NEW(lq_matrix, lattice->n_sites);
    for (size_t site = 0; site < lattice->n_sites; site++)
        source[site] = lq_parity(lq_point_of(lattice, site)) == LQ_EVEN
                           ? lq_product(source[site], sizes)
                           : (lq_matrix){0};

    lq_quarks quarks = lq_quarks_solve(backend, &problem, source);
    assert_true((quarks.counts.in_single > 0) == backend->mixed);
    for (size_t site = 0; site < lattice->n_sites; site++)
        source[site] = lq_product(source[site], undo);
    for (int i = 0; i < problem.n_masses; i++) {
        assert_true(quarks.residuals[i] <= problem.tolerance);
        lq_quarks_propagator(&quarks, i, g);
        lq_matrix *back = apply_dirac(backend, g, LQ_DOUBLE);
        for (size_t site = 0; site < lattice->n_sites; site++) {
            lq_add(&back[site], 2 * masses[i], g[site]);
            back[site] = lq_product(back[site], undo);
        }
        assert_close(relative_distance(lattice, back, source), 0, problem.tolerance);
        free(back);
    }
    lq_quarks_free(&quarks);
    backend->ops->destroy(backend);
    free(source);
    free(g);
    lq_gauge_destroy(gauge);
}

TEST(solves_tiny_and_zero_sources)
{
    check_scaled_sources(TC_BACKEND_REFERENCE);
    check_scaled_sources(TC_BACKEND_CPU);
    check_scaled_sources(TC_BACKEND_CUDA);
}

typedef enum { NO_FAULT, PROPAGATOR, CORRELATOR, LINKS, NOT_A_NUMBER, N_FAULTS } fault;

static bool passes_verification(fault planted)
{
    lq_gauge *gauge = random_gauge(extent, 0.4);
    const lq_lattice *lattice = &gauge->lattice;
    const lq_action right = lq_hisq(0), used = lq_hisq(planted == LINKS ? 1e-8 : 0);
    lq_backend *backend = lq_backend_create(TC_BACKEND_CPU, TC_PRECISION_MIXED, gauge, &used);
    lq_matrix *source = lq_point_source(lattice), *g = TC_NEW(lq_matrix, lattice->n_sites);
    lq_quarks quarks = lq_quarks_solve(backend, &problem, source);
    double pion[6];
    lq_quarks_propagator(&quarks, 0, g);
    lq_pion(lattice, g, pion);
    if (tc_rank() == 0 && (planted == PROPAGATOR || planted == NOT_A_NUMBER))
        g[1].e[2][1] += planted == PROPAGATOR ? 1e-10 : NAN;
    if (planted == CORRELATOR)
        pion[3] += 1e-9;

    lq_verifier verifier = lq_verifier_open(gauge, &right, source);
    lq_verifier_add(&verifier, masses[0], g, quarks.residuals[0], pion);
    lq_verifier_close(&verifier);
    lq_quarks_free(&quarks);
    backend->ops->destroy(backend);
    free(source);
    free(g);
    lq_gauge_destroy(gauge);
    return verifier.residual_error <= LQ_VERIFY_TOLERANCE &&
           verifier.ward_error <= LQ_VERIFY_TOLERANCE;
}

TEST(verification_finds_planted_errors)
{
    for (fault planted = NO_FAULT; planted < N_FAULTS; planted++)
        assert_int_equal(passes_verification(planted), planted == NO_FAULT);
}

TEST_MAIN(cmocka_unit_test(solves_tiny_and_zero_sources),
          cmocka_unit_test(verification_finds_planted_errors))
