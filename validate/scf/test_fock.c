/* The Fock builds and gradients of the optimised back ends, against the reference path. */
#include "common/base/memory.h"
#include "scf/basis/cart2sph.h"
#include "scf/basis/recontract.h"
#include "scf/integrals/plan.h"
#include "scf/linalg/node_shared.h"
#include "scf/linalg/transfer.h"
#include "scf/reference/reference.h"
#include "scf/solver/fock.h"
#include "scf/solver/guess_sad.h"
#include "validate/testing.h"

#include <sys/mman.h>

/* It has no symmetry to hide behind, and lies far out, where a float cannot hold a position. */
static int32_t elements[] = {8, 7, 1, 1};
static double positions[][3] = {{2000.1, -900.2, 500.3},
                                {2002.0, -898.9, 501.4},
                                {1999.2, -899.0, 499.3},
                                {2003.1, -900.0, 502.5}};
static const scf_molecule molecule = {TC_COUNT(elements), elements, positions, elements};
static const tc_run mixed_run = {.precision = TC_PRECISION_MIXED, .n_gpus = 1};
static const double tight = 1e-16;

#ifdef __SANITIZE_ADDRESS__
static const bool is_sanitized = true;
#else
static const bool is_sanitized = false;
#endif

/* Every kind of shell lies on two atoms, so that all classes of quartet occur. */
static scf_basis place_all_kinds(void)
{
    static double exponents[][2] = {{1.3, 0.4}, {1.1, 0.35}, {0.9, 0.3}, {0.8}, {0.7}};
    static double coefficients[2] = {0.6, 0.5};
    static const struct {
        int atom, l, n_primitives, exponents;
    } shells[] = {{0, 3, 1, 4}, {0, 0, 2, 2}, {0, 1, 2, 2}, {0, 0, 2, 0},
                  {1, 2, 1, 3}, {1, 1, 2, 1}, {1, 3, 1, 3}, {2, 0, 2, 0},
                  {2, 2, 1, 4}, {3, 1, 1, 1}, {3, 0, 1, 2}, {3, 1, 1, 2}};
    static scf_shell placed[TC_COUNT(shells)];
    scf_basis basis = {.molecule = &molecule, .cartesian = true, .shells = placed};
    for (size_t s = 0; s < TC_COUNT(shells); s++)
        scf_basis_append(&basis, shells[s].atom, shells[s].l, shells[s].n_primitives,
                         exponents[shells[s].exponents], coefficients);
    return basis;
}

/* Symmetric and irregular, with elements of many sizes. */
static double some_element(const void *context, size_t row, size_t column)
{
    (void)context;
    const double i = (double)TC_MAX(row, column), j = (double)TC_MIN(row, column);
    return pow(sin(1.0 + 7.0 * i * i + 3.0 * j * j * j), 5);
}

static scf_matrix *some_density(int n)
{
    return scf_tabulate(scf_host_grid(), n, n, some_element, NULL);
}

static double component_of(const void *gradient, size_t atom, size_t axis)
{
    return ((const double *)gradient)[3 * atom + axis];
}

/* A new host matrix: the two-electron matrix, or the gradient. */
static scf_matrix *compute(const scf_backend *backend, const scf_basis *basis, bool gradient,
                           scf_channel channel, const scf_matrix *density, scf_accuracy accuracy)
{
    scf_matrix *d = scf_copy_to(scf_grid_of(backend->algebra), density), *result;
    void *engine = backend->create(
        basis, &mixed_run, (scf_engine_options){accuracy.screening_threshold, true, gradient});
    if (gradient) {
        double sums[TC_COUNT(elements)][3] = {{0}};
        backend->gradient(engine, channel, d, accuracy, sums);
        tc_allreduce_sum(sums[0], 3 * TC_COUNT(elements));
        result = scf_tabulate(d->grid, TC_COUNT(elements), 3, component_of, sums);
    } else {
        result = scf_two_electron_matrix(backend, engine, channel, d, accuracy);
    }
    backend->destroy(engine);
    scf_matrix_free(d);
    return scf_move_to(scf_host_grid(), result);
}

/* The largest difference over the largest element; frees `got`. */
static double error_of(scf_matrix *got, const scf_matrix *want)
{
    scf_add(-1, want, 1, got);
    const double error = scf_largest(got) / scf_largest(want);
    scf_matrix_free(got);
    return error;
}

static void check_both_back_ends(bool gradient, scf_channel channel)
{
    const scf_basis basis = place_all_kinds();
    const int n = basis.n_cartesian;
    scf_matrix *density = some_density(n);
    const scf_accuracy in_double = {tight, 0, 1}, in_single = {tight, 1e9, 1},
                       mixed = {1e-9, 1e-3, 0.1};
    scf_matrix *want =
        compute(&scf_reference_backend, &basis, gradient, channel, density, in_double);
    const scf_backend *backends[] = {&scf_cpu_backend, &scf_cuda_backend};
    for (size_t b = 0; b < TC_COUNT(backends); b++) {
        scf_matrix *got = compute(backends[b], &basis, gradient, channel, density, in_double);
        assert_close(error_of(got, want), 0, 1e-13);
        got = compute(backends[b], &basis, gradient, channel, density, in_single);
        const double single = error_of(got, want);
        assert_close(single, 0, 3e-6);
        assert_true(single > 1e-10);                          /* floats were really used */
        if (is_sanitized && backends[b] == &scf_cuda_backend) /* it has met all kernels by now */
            continue;
        got = compute(backends[b], &basis, gradient, channel, density, mixed);
        assert_close(error_of(got, want), 0, 1e-9);
    }
    scf_matrix_free(want);
    scf_matrix_free(density);
    scf_close_grids();
}

TEST(every_class_is_right_in_both_precisions_on_both_back_ends)
{
    check_both_back_ends(false, SCF_CHARGE);
}

TEST(so_is_the_gradient_of_every_class)
{
    check_both_back_ends(true, SCF_CHARGE);
}

TEST(so_are_the_one_electron_integrals)
{
    const scf_basis basis = place_all_kinds();
    const scf_backend *backends[] = {&scf_reference_backend, &scf_cpu_backend, &scf_cuda_backend};
    scf_matrix *operators[3][SCF_OPERATORS];
    for (int b = 0; b < 3; b++)
        scf_one_electron_matrices(backends[b], &basis, &basis, 0, SCF_OPERATORS - 1, operators[b]);
    for (int op = 0; op < SCF_OPERATORS; op++) {
        for (int b = 1; b < 3; b++)
            assert_close(error_of(scf_move_to(scf_host_grid(), operators[b][op]), operators[0][op]),
                         0, 1e-12);
        scf_matrix_free(operators[0][op]);
    }
    scf_close_grids();
}

TEST(a_sampled_block_equals_that_of_the_whole_matrix)
{
    const scf_basis basis = place_all_kinds();
    const int n = basis.n_cartesian;
    scf_matrix *density = some_density(n);
    void *engine =
        scf_reference_backend.create(&basis, &mixed_run, (scf_engine_options){.screening = tight});
    for (int channel = SCF_CHARGE; channel <= SCF_SPIN; channel++) {
        scf_matrix *matrix =
            compute(&scf_cpu_backend, &basis, false, channel, density, (scf_accuracy){tight, 0, 1});
        double *want = scf_whole(matrix), *whole_density = scf_whole(density);
        scf_reference_take_density(engine, channel, whole_density, tight);
        for (int a = 0; a < basis.n_shells; a++) {
            const scf_shell *rows = &basis.shells[a], *columns = &basis.shells[2];
            scf_block g;
            scf_reference_block(engine, a, 2, g);
            for (int i = 0; i < SCF_OF_DEGREE(rows->l); i++)
                for (int j = 0; j < SCF_OF_DEGREE(columns->l); j++)
                    assert_close(g[i][j], want[(rows->first + i) * n + columns->first + j], 1e-12);
        }
        scf_shared_free(whole_density);
        scf_shared_free(want);
        scf_matrix_free(matrix);
    }
    scf_reference_backend.destroy(engine);
    scf_matrix_free(density);
}

static double some_change(const void *step, size_t row, size_t column)
{
    return 1e-4 * sin(*(const int *)step + (double)(row * column));
}

/* The orbitals change by about 1e-4 in each step, so coarse screening spoils every increment. The
 * matrix must be that of a single build whenever it is rebuilt, and the energy stays close. From
 * step 8 on they count as virtual orbitals, and give nearly the same density. */
static void check_increments(const scf_basis *basis, int n_orbitals)
{
    const int n = basis->n_cartesian;
    const tc_run run = {.precision = TC_PRECISION_DOUBLE};
    const double screening = 1e-7;
    const scf_engine_options options = {.screening = screening};
    scf_matrix *core = some_density(n), *c = scf_rows_of(core, 0, n_orbitals);
    scf_add(0, c, 0.5, c);
    void *engine = scf_cpu_backend.create(basis, &run, options);
    scf_fock fock = scf_fock_create(&scf_cpu_backend, engine, scf_scaled(1, core), 1, options, 0);
    assert_true(scf_local_sends_orbitals(fock.split, n_orbitals) ==
                (tc_rank_count() > 1 && n_orbitals < n));
    scf_matrix *all = scf_scaled(M_SQRT2, c);
    double worst = 0;
    for (int step = 0; step <= 32; step++) {
        scf_matrix *density = scf_tabulate(core->grid, n_orbitals, n, some_change, &step);
        scf_add(1, density, 1, c);
        const bool virtuals = step >= 8;
        scf_fock_update(&fock, (scf_spins){{scf_scaled(1, c)}}, virtuals ? all : NULL, 0);
        scf_replace(&density, scf_multiply(SCF_AT_B, virtuals ? -2 : 2, c, c));
        scf_add_product(SCF_AT_B, virtuals ? 2 : 0, all, all, density);
        scf_matrix *want = scf_two_electron_matrix(&scf_cpu_backend, engine, SCF_CHARGE, density,
                                                   (scf_accuracy){screening / 10, 0, 1});
        const double energy = scf_dot(density, core) + scf_dot(density, want) / 2;
        assert_close(fock.energy, energy, n * n * screening);
        scf_add(1, core, 1, want);
        const double tolerance = step % 16 ? n * n * screening : 1e-13;
        const double error = error_of(scf_fock_matrices(&fock).of[SCF_CHARGE], want);
        assert_close(error, 0, tolerance);
        worst = fmax(worst, error);
        scf_replace(&want, scf_multiply(SCF_A_B, 1, c, want));
        assert_close(error_of(scf_local_multiply(&fock.orbitals, fock.terms).of[0], want), 0,
                     tolerance);
        scf_matrix_free(want);
        scf_matrix_free(density);
    }
    assert_true(worst > 1e-9); /* there were errors to remove */
    scf_fock_free(&fock);
    scf_cpu_backend.destroy(engine);
    scf_matrix_free(all);
    scf_matrix_free(c);
    scf_matrix_free(core);
}

/* Several ranks send the few orbitals, and for the many the rows. */
TEST(many_increments_pile_up_no_error)
{
    scf_basis_set *set = scf_basis_set_read("STO-3G", NULL);
    scf_basis basis = scf_basis_place(set, &molecule, false);
    check_increments(&basis, 3);
    check_increments(&basis, basis.n_cartesian);
    scf_basis_free(&basis);
    scf_basis_set_destroy(set);
}

static void move_pair_blocks(const scf_j_engine *engine, bool to_blocks, double *matrix)
{
    const scf_shell_pairs *pairs = engine->pairs;
    for (size_t slot = 0; slot < pairs->n_batches * pairs->width; slot++)
        scf_move_pair_block(pairs, slot, to_blocks, 1,
                            matrix + (size_t)pairs->slots.first[0][slot] * pairs->n_functions,
                            engine->pair_blocks);
}

/* Two functions are numbered from 47,000 on, and the matrix is never touched elsewhere. With a
 * potential of 1, the engine must put back each pair's charge where it found its density. */
TEST(the_coulomb_engine_addresses_more_than_2_to_the_31_elements)
{
    const size_t first = 47000, n = first + 2, corner = first * n + first;
    double exponent = 0.5, coefficient = 1;
    scf_shell shells[2];
    scf_basis basis = {.molecule = &molecule, .n_cartesian = (int)first, .shells = shells};
    for (int atom = 0; atom < 2; atom++)
        scf_basis_append(&basis, atom, 0, 1, &exponent, &coefficient);
    double *matrix = mmap(NULL, n * n * sizeof(double), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(matrix != MAP_FAILED && corner > INT32_MAX);
    scf_shell_pairs *pairs =
        scf_shell_pairs_create(&basis, 4, (scf_engine_options){.screening = tight});
    scf_j_engine *engine = scf_j_engine_create(pairs);
    scf_plan plan = scf_plan_create(engine, tight, 1);
    free(scf_plan_pair_blocks(&plan, pairs, 1, NULL));
    scf_plan_free(&plan);

    matrix[corner] = 1;
    move_pair_blocks(engine, true, matrix);
    scf_j_engine_make_sources(engine);
    assert_int_equal(engine->lists[0].reaching[0], 1);
    for (size_t i = 0; i < engine->n_potentials; i++)
        engine->potentials[i] = 1;
    scf_j_engine_make_blocks(engine);
    move_pair_blocks(engine, false, matrix);
    assert_close(matrix[corner + n + 1], engine->sources_f64[SCF_SOURCE_DENSITY] / 2, 1e-14);
    scf_j_engine_destroy(engine);
    scf_shell_pairs_destroy(pairs);
    munmap(matrix, n * n * sizeof(double));
}

static double largest_self_repulsion(const scf_shell *a, const scf_shell *b)
{
    scf_quartet_block v;
    scf_reference_eri(a, b, a, b, 0, v);
    double largest = 0;
    for (int i = 0; i < SCF_OF_DEGREE(a->l); i++)
        for (int j = 0; j < SCF_OF_DEGREE(b->l); j++)
            largest = fmax(largest, v[i][j][i][j]);
    return largest;
}

TEST(each_pair_is_listed_once_and_its_bound_holds)
{
    const scf_basis basis = place_all_kinds();
    scf_shell_pairs *pairs =
        scf_shell_pairs_create(&basis, 8, (scf_engine_options){.screening = 1e-30});
    for (int type = 0; type < SCF_PAIR_TYPES; type++)
        assert_true(pairs->first_batch[type + 1] > pairs->first_batch[type]);
    int *listed = TC_NEW(int, (size_t)pairs->n_kernel_shells * pairs->n_kernel_shells);
    for (size_t slot = 0; slot < pairs->n_batches * pairs->width; slot++) {
        const uint32_t a = pairs->slots.kernel_shell[0][slot],
                       b = pairs->slots.kernel_shell[1][slot];
        if (pairs->slots.n_primitives[slot] == 0)
            continue;
        listed[TC_MAX(a, b) * pairs->n_kernel_shells + TC_MIN(a, b)]++;
        for (int l = 0; l < (SCF_MAX_L + 1) * (SCF_MAX_L + 1); l++) {
            const scf_shell *first = pairs->kernel_shells[a].of_degree[l / (SCF_MAX_L + 1)];
            const scf_shell *second = pairs->kernel_shells[b].of_degree[l % (SCF_MAX_L + 1)];
            if (first && second)
                assert_true(sqrt(largest_self_repulsion(first, second)) <=
                            pairs->slots.bound[slot] * (1 + 1e-6));
        }
    }
    for (int a = 0; a < pairs->n_kernel_shells; a++)
        for (int b = 0; b <= a; b++)
            assert_int_equal(listed[a * pairs->n_kernel_shells + b], 1);
    free(listed);
    scf_shell_pairs_destroy(pairs);
}

static scf_matrix *density_of_guess(const scf_basis *basis)
{
    scf_matrix *c = scf_sad_guess(scf_host_grid(), basis, &mixed_run);
    scf_replace(&c, scf_multiply(SCF_AT_B, 2, c, c));
    return c;
}

/* A full build is stricter than the model, so these blocks have work after all. */
TEST(coulomb_blocks_that_the_model_finds_free_are_shared_out)
{
    enum { PARTS = 3 };
    const scf_basis basis = place_all_kinds();
    scf_shell_pairs *pairs = scf_shell_pairs_create(&basis, scf_cpu_backend.batch_width,
                                                    (scf_engine_options){.screening = tight});
    scf_j_engine *j_engine = scf_j_engine_create(pairs);
    scf_plan plan = scf_plan_create(j_engine, 1e3, PARTS);
    size_t n_free[PARTS] = {0};
    for (size_t task = plan.n_slots; task < plan.n_tasks; task++)
        n_free[plan.owner[task]] += plan.costs[task] == 0;
    for (int part = 0; part < PARTS; part++)
        assert_true(n_free[part] > j_engine->n_blocks / (PARTS + 1));
    scf_plan_free(&plan);
    scf_j_engine_destroy(j_engine);
    scf_shell_pairs_destroy(pairs);
}

TEST(the_guess_holds_the_electrons_of_the_neutral_atoms)
{
    scf_basis_set *set = scf_basis_set_read("3-21G", NULL);
    for (int32_t element = 1; element <= 36; element += 5) {
        const scf_molecule atom = {1, &element, positions, &element};
        scf_basis basis = scf_basis_place(set, &atom, element % 2);
        scf_matrix *operators[SCF_OPERATORS];
        scf_matrix *density = density_of_guess(&basis);
        scf_one_electron_matrices(&scf_reference_backend, &basis, &basis, SCF_OVERLAP, SCF_OVERLAP,
                                  operators);
        assert_close(scf_dot(density, operators[SCF_OVERLAP]), element, 1e-10);
        scf_matrix_free(operators[SCF_OVERLAP]);
        scf_matrix_free(density);
        scf_basis_free(&basis);
    }
    scf_basis_set_destroy(set);
}

/* Oxygen's shells in cc-pVDZ have 9, 9, 1, 4, 1 and 1 primitives. */
TEST(recontraction_drops_primitives_and_keeps_the_atoms_density)
{
    scf_basis_set *set = scf_basis_set_read("cc-pVDZ", NULL);
    const scf_molecule atom = {1, elements, positions, elements};
    scf_basis basis = scf_basis_place(set, &atom, false);
    scf_matrix *densities[2];
    for (int after = 0; after < 2; after++) {
        if (after)
            scf_recontract(&basis);
        densities[after] = density_of_guess(&basis);
        scf_replace(&densities[after], scf_density_to_ao(&basis, densities[after]));
    }
    for (int s = 0; s < basis.n_shells; s++)
        assert_int_equal(basis.shells[s].n_primitives, ((int[]){7, 7, 1, 3, 1, 1})[s]);
    assert_close(error_of(densities[1], densities[0]), 0, 1e-3); /* the atoms converge no further */
    scf_matrix_free(densities[0]);
    scf_basis_free(&basis);
    scf_basis_set_destroy(set);
}

TEST_MAIN(cmocka_unit_test(every_class_is_right_in_both_precisions_on_both_back_ends),
          cmocka_unit_test(so_is_the_gradient_of_every_class),
          cmocka_unit_test(so_are_the_one_electron_integrals),
          cmocka_unit_test(recontraction_drops_primitives_and_keeps_the_atoms_density),
          cmocka_unit_test(many_increments_pile_up_no_error),
          cmocka_unit_test(the_coulomb_engine_addresses_more_than_2_to_the_31_elements),
          cmocka_unit_test(a_sampled_block_equals_that_of_the_whole_matrix),
          cmocka_unit_test(each_pair_is_listed_once_and_its_bound_holds),
          cmocka_unit_test(coulomb_blocks_that_the_model_finds_free_are_shared_out),
          cmocka_unit_test(the_guess_holds_the_electrons_of_the_neutral_atoms))
