/* The solvers on sources and faults that the program does not offer; the check behind --verify. */
#include "common/base/memory.h"
#include "lqcd/choose_backend.h"
#include "lqcd/measure/correlator.h"
#include "lqcd/measure/source.h"
#include "lqcd/measure/verify.h"
#include "lqcd/solvers/invert.h"
#include "validate/lqcd/fields.h"
#include "validate/testing.h"

enum { NT = 6 };
static const int extent[LQ_DIMS] = {4, 2, 2, NT};
static const double masses[] = {0.4, 0.1, 0.2}, no_mass = 0;
static const double tolerance = 1e-11;

static lq_problem problem_of(const lq_backend *backend)
{
    if (backend->action.wilson)
        return (lq_problem){1, &no_mass, .tolerance = tolerance, .max_iterations = 10000};
    return (lq_problem){TC_COUNT(masses), masses, .tolerance = tolerance, .max_iterations = 10000};
}

/* The state of a solve at its fourth chance of a checkpoint. */
typedef struct {
    const lq_propagators *quarks;
    int n_saves;
    lq_matrix *fields[TC_COUNT(masses)];
} snapshot;

static void keep_fourth(void *context)
{
    snapshot *kept = context;
    const lq_propagators *quarks = kept->quarks;
    if (++kept->n_saves != 4)
        return;
    for (int i = 0; i < quarks->n_masses; i++) {
        kept->fields[i] = TC_NEW(lq_matrix, field_size(quarks->backend));
        quarks->backend->ops->get(quarks->backend, quarks->propagators[i], kept->fields[i]);
    }
}

/* The context of the problem's hook, if it has one, is a snapshot. */
static lq_propagators invert(lq_backend *backend, const lq_problem *problem,
                             const lq_matrix source[])
{
    const lq_field b = field_of(backend, source);
    lq_propagators quarks = lq_propagators_make(backend, problem->n_masses);
    snapshot *kept = problem->save_hook.context;
    if (kept)
        kept->quarks = &quarks;
    for (int i = 0; i < quarks.n_masses && kept && problem->save_hook.resumed; i++) {
        backend->ops->put(backend, quarks.propagators[i], kept->fields[i]);
        free(kept->fields[i]);
    }
    lq_invert(problem, b, &quarks);
    if (kept)
        kept->quarks = NULL;
    backend->ops->free_field(backend, b);
    return quarks;
}

static void multiply_columns(size_t size, lq_matrix field[], lq_matrix factors)
{
    for (size_t i = 0; i < size; i++)
        field[i] = lq_product(field[i], factors);
}

/* Solve for random columns of the given sizes, and check M G = b with each scaled back to 1. */
static void check_solution(lq_backend *backend, const lq_problem *problem,
                           const double sizes[LQ_N_RHS])
{
    const size_t size = field_size(backend);
    lq_matrix scale = {0}, undo = {0};
    for (int c = 0; c < LQ_N_RHS; c++) {
        scale.e[c][c] = sizes[c];
        undo.e[c][c] = sizes[c] > 0 ? 1 / sizes[c] : 1e300;
    }
    lq_matrix *source = random_field(backend->lattice, lq_spins(&backend->action), 5),
              *g = TC_NEW(lq_matrix, size);
    multiply_columns(size, source, scale);
    lq_propagators quarks = invert(backend, problem, source);
    multiply_columns(size, source, undo);
    for (int i = 0; i < problem->n_masses; i++) {
        assert_true(quarks.residuals[i] <= tolerance);
        backend->ops->get(backend, quarks.propagators[i], g);
        lq_matrix *back = apply_dirac(backend, g, DOUBLE);
        for (size_t k = 0; k < size; k++)
            lq_add(&back[k], 2 * problem->masses[i], g[k]);
        multiply_columns(size, back, undo);
        if (sizes[0] > 0)
            assert_close(relative_distance(size, back, source), 0, tolerance);
        else
            assert_close(creal(inner_product(size, g, g)), 0, 0);
        free(back);
    }
    lq_propagators_free(&quarks);
    free(source);
    free(g);
}

static void check_scaled_sources(tc_backend kind, const lq_gauge *gauge, lq_action action,
                                 bool by_gcr)
{
    const lq_blocks blocks = lq_blocks_make(&gauge->lattice, NULL);
    lq_backend *backend =
        lq_backend_create(kind, TC_PRECISION_MIXED, gauge, &action, by_gcr ? &blocks : NULL);
    lq_problem problem = problem_of(backend);
    if (by_gcr)
        problem =
            (lq_problem){1, problem.masses, tolerance, 10000, .gcr_basis = 8, .block_sweeps = 3};
    check_solution(backend, &problem, (double[]){0, 0, 0});
    assert_int_equal(backend->counts.iterations, 0);
    check_solution(backend, &problem, (double[]){1, 1e-30, 0});
    assert_true((backend->counts.in_single > 0) == lq_is_mixed(backend));
    assert_true(!by_gcr || backend->counts.polishing == 0);
    backend->ops->destroy(backend);
}

TEST(solves_tiny_and_zero_sources)
{
    static const tc_backend kinds[] = {TC_BACKEND_REFERENCE, TC_BACKEND_CPU, TC_BACKEND_CUDA};
    lq_gauge *gauge = random_gauge(extent, 0.4);
    for (size_t i = 0; i < TC_COUNT(kinds); i++) {
        check_scaled_sources(kinds[i], gauge, lq_hisq(0), false);
        check_scaled_sources(kinds[i], gauge, lq_clover(0.11, 1, 1), false);
    }
    check_scaled_sources(TC_BACKEND_CPU, gauge, lq_hisq(0), true);
    check_scaled_sources(TC_BACKEND_CPU, gauge, lq_clover(0.11, 1, 1), true);
    lq_gauge_destroy(gauge);
}

static bool always(void)
{
    return true;
}

TEST(goes_on_from_an_unfinished_solve)
{
    lq_gauge *gauge = random_gauge(extent, 0.4);
    const lq_action actions[] = {lq_hisq(0), lq_clover(0.11, 1, 1)};
    for (size_t i = 0; i < TC_COUNT(actions); i++) {
        lq_backend *backend =
            lq_backend_create(TC_BACKEND_CPU, TC_PRECISION_MIXED, gauge, &actions[i], NULL);
        lq_problem problem = problem_of(backend);
        snapshot kept = {0};
        problem.save_hook = (lq_save_hook){always, keep_fourth, &kept, false};
        check_solution(backend, &problem, (double[]){1, 1, 1});
        const long whole = backend->counts.iterations;
        problem.save_hook = (lq_save_hook){NULL, NULL, &kept, true};
        check_solution(backend, &problem, (double[]){1, 1, 1});
        assert_true(!actions[i].wilson || backend->counts.iterations - whole < whole / 2);
        backend->ops->destroy(backend);
    }
    lq_gauge_destroy(gauge);
}

static const lq_operations *sound_operations;
static int n_breakdowns;

/* Now and then the product that gives omega is 0, or that which gives the first alpha. */
static void breaking_collect(lq_backend *self, int n_pairs, double complex products[][LQ_N_RHS])
{
    static int n_calls;
    sound_operations->collect(self, n_pairs, products);
    if (n_pairs > 1 && ++n_calls % 7 == 0) {
        products[1][n_calls % LQ_N_RHS] = 0;
        n_breakdowns++;
    }
}

TEST(bicgstab_restarts_after_a_breakdown)
{
    lq_gauge *gauge = random_gauge(extent, 0.4);
    const lq_action action = lq_clover(0.11, 1, 1);
    lq_backend *backend =
        lq_backend_create(TC_BACKEND_CPU, TC_PRECISION_MIXED, gauge, &action, NULL);
    lq_operations breaking = *(sound_operations = backend->ops);
    breaking.collect = breaking_collect;
    backend->ops = &breaking;
    const lq_problem problem = problem_of(backend);
    check_solution(backend, &problem, (double[]){1, 1, 1});
    assert_true(n_breakdowns > 2 && backend->counts.reliable_updates >= n_breakdowns);
    backend->ops->destroy(backend);
    lq_gauge_destroy(gauge);
}

typedef enum { NO_FAULT, PROPAGATOR, LINKS, NOT_A_NUMBER, CORRELATOR, N_FAULTS } fault;

static bool passes_verification(const lq_gauge *gauge, bool wilson, fault planted)
{
    const double slip = planted == LINKS ? 1e-8 : 0;
    const lq_action right = wilson ? lq_clover(0.11, 1, 1) : lq_hisq(0);
    const lq_action used = wilson ? lq_clover(0.11, 1 + slip, 1) : lq_hisq(slip);
    lq_backend *backend = lq_backend_create(TC_BACKEND_CPU, TC_PRECISION_MIXED, gauge, &used, NULL);
    lq_matrix *source =
        lq_source_make(backend->lattice, &(lq_source){.kind = LQ_POINT}, lq_spins(&used), 0);
    lq_matrix *g = TC_NEW(lq_matrix, field_size(backend));
    const lq_problem problem = problem_of(backend);
    lq_propagators quarks = invert(backend, &problem, source);
    double pion[NT];
    backend->ops->get(backend, quarks.propagators[0], g);
    lq_correlate(backend, 0, quarks.propagators[0], quarks.propagators[0], pion);
    if (tc_rank() == 0 && (planted == PROPAGATOR || planted == NOT_A_NUMBER))
        g[1].e[2][1] += planted == PROPAGATOR ? 1e-10 : NAN;
    if (planted == CORRELATOR)
        pion[3] += 1e-9;

    lq_backend *reference =
        lq_backend_create(TC_BACKEND_REFERENCE, TC_PRECISION_DOUBLE, gauge, &right, NULL);
    lq_errors errors = {0};
    lq_verify(reference,
              &(lq_solution){source, g, 0, problem.masses[0], quarks.residuals[0], .pion = pion},
              &errors, quarks.slice_errors);
    lq_propagators_free(&quarks);
    backend->ops->destroy(backend);
    reference->ops->destroy(reference);
    free(source);
    free(g);
    return lq_errors_pass(&errors);
}

TEST(verification_finds_planted_errors)
{
    lq_gauge *gauge = random_gauge(extent, 0.4);
    for (fault planted = NO_FAULT; planted < N_FAULTS; planted++)
        for (int wilson = 0; wilson < 2; wilson++)
            assert_int_equal(passes_verification(gauge, wilson, planted), planted == NO_FAULT);
    lq_gauge_destroy(gauge);
}

TEST_MAIN(cmocka_unit_test(solves_tiny_and_zero_sources),
          cmocka_unit_test(goes_on_from_an_unfinished_solve),
          cmocka_unit_test(bicgstab_restarts_after_a_breakdown),
          cmocka_unit_test(verification_finds_planted_errors))
