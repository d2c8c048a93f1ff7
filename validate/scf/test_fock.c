/* The integrals and Fock builds of the tuned back ends, against the reference path. */
#include "common/memory.h"
#include "scf/guess.h"
#include "scf/pairs.h"
#include "scf/reference/reference.h"
#include "validate/testing.h"

/* In 6-31G** this has s, p, sp and d shells on different atoms, so all classes of quartet occur
 * with no symmetry to hide behind. It lies far out, where a float cannot hold a position. */
static int32_t elements[] = {8, 7, 1, 1};
static double positions[][3] = {{2000.1, -900.2, 500.3},
                                {2002.0, -898.9, 501.4},
                                {1999.2, -899.0, 499.3},
                                {2003.1, -900.0, 502.5}};
static const scf_molecule molecule = {TC_COUNT(elements), elements, positions};
static const tc_run mixed_run = {.precision = TC_PRECISION_MIXED, .n_gpus = 1};
static const double tight = 1e-16;

static scf_basis place(const char *name)
{
    return scf_basis_place(scf_basis_set_read(name, NULL), &molecule, true);
}

static void release(scf_basis *basis)
{
    scf_basis_set_destroy((scf_basis_set *)basis->set);
    scf_basis_free(basis);
}

/* Symmetric and irregular, with elements of many sizes. */
static double *some_density(size_t n)
{
    double *density = TC_NEW(double, n *n);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++)
            density[i * n + j] = density[j * n + i] =
                pow(sin(1.0 + 7.0 * i * i + 3.0 * j * j * j), 5);
    return density;
}

static double *build(const scf_backend *backend, const scf_basis *basis, const double *density,
                     scf_accuracy accuracy)
{
    const scf_algebra *algebra = backend->algebra;
    const size_t size = (size_t)basis->n_cartesian * basis->n_cartesian;
    void *engine = backend->create(basis, &mixed_run, accuracy.neglect);
    double *d = algebra->allocate(size), *g = algebra->allocate(size),
           *result = TC_NEW(double, size);
    algebra->upload(d, density, size);
    backend->two_electron(engine, d, accuracy, g);
    algebra->download(result, g, size);
    algebra->release(d);
    algebra->release(g);
    backend->destroy(engine);
    return result;
}

/* The largest difference; frees `got`. */
static double error_of(int n, double *got, const double *want)
{
    scf_host_algebra.combine(n, 1, got, -1, want, got);
    const double error = scf_host_algebra.largest(n, got);
    free(got);
    return error;
}

TEST(every_class_is_right_in_both_precisions_on_both_back_ends)
{
    scf_basis basis = place("6-31G**");
    const int n = basis.n_cartesian;
    scf_pairs *pairs = scf_pairs_create(&basis, 4, tight, false);
    for (int type = 0; type < SCF_PAIR_TYPES; type++)
        assert_true(pairs->first_batch[type + 1] > pairs->first_batch[type]);
    scf_pairs_destroy(pairs);

    double *density = some_density(n);
    double *want = build(&scf_reference_backend, &basis, density, (scf_accuracy){tight, 0});
    const scf_backend *backends[] = {&scf_cpu_backend, &scf_cuda_backend};
    for (size_t b = 0; b < TC_COUNT(backends); b++) {
        assert_close(
            error_of(n, build(backends[b], &basis, density, (scf_accuracy){tight, 0}), want), 0,
            1e-12);
        const double single =
            error_of(n, build(backends[b], &basis, density, (scf_accuracy){tight, 1e9}), want);
        assert_close(single, 0, 2e-5);
        assert_true(single > 1e-9); /* floats were really used */
        assert_close(
            error_of(n, build(backends[b], &basis, density, (scf_accuracy){1e-10, 1e-4}), want), 0,
            1e-8);
    }
    free(want);
    free(density);
    release(&basis);
}

TEST(a_sampled_block_equals_that_of_the_whole_matrix)
{
    scf_basis basis = place("STO-3G");
    const int n = basis.n_cartesian;
    double *density = some_density(n);
    double *want = build(&scf_cpu_backend, &basis, density, (scf_accuracy){tight, 0});
    void *engine = scf_reference_backend.create(&basis, &mixed_run, tight);
    for (int a = 0; a < basis.n_shells; a++) {
        const scf_shell *rows = &basis.shells[a], *columns = &basis.shells[2];
        scf_block g;
        scf_reference_block(engine, density, tight, a, 2, g);
        for (int i = 0; i < SCF_OF_DEGREE(rows->l); i++)
            for (int j = 0; j < SCF_OF_DEGREE(columns->l); j++)
                assert_close(g[i][j], want[(rows->first + i) * n + columns->first + j], 1e-12);
    }
    scf_reference_backend.destroy(engine);
    free(want);
    free(density);
    release(&basis);
}

static double largest_self_repulsion(const scf_shell *a, const scf_shell *b)
{
    scf_quartet_block v;
    scf_reference_repulsion(a, b, a, b, 0, v);
    double largest = 0;
    for (int i = 0; i < SCF_OF_DEGREE(a->l); i++)
        for (int j = 0; j < SCF_OF_DEGREE(b->l); j++)
            largest = fmax(largest, v[i][j][i][j]);
    return largest;
}

TEST(each_pair_is_listed_once_and_its_bound_holds)
{
    scf_basis basis = place("6-31G**");
    scf_pairs *pairs = scf_pairs_create(&basis, 8, 1e-30, false);
    int *listed = TC_NEW(int, (size_t)pairs->n_groups * pairs->n_groups);
    for (size_t slot = 0; slot < pairs->n_batches * pairs->width; slot++) {
        const uint32_t a = pairs->slots.group[0][slot], b = pairs->slots.group[1][slot];
        if (pairs->slots.n_primitives[slot] == 0)
            continue;
        listed[TC_MAX(a, b) * pairs->n_groups + TC_MIN(a, b)]++;
        for (int l = 0; l < (SCF_MAX_L + 1) * (SCF_MAX_L + 1); l++) {
            const scf_shell *first = pairs->groups[a].of_degree[l / (SCF_MAX_L + 1)];
            const scf_shell *second = pairs->groups[b].of_degree[l % (SCF_MAX_L + 1)];
            if (first && second)
                assert_true(sqrt(largest_self_repulsion(first, second)) <=
                            pairs->slots.bound[slot] * (1 + 1e-6));
        }
    }
    for (int a = 0; a < pairs->n_groups; a++)
        for (int b = 0; b <= a; b++)
            assert_int_equal(listed[a * pairs->n_groups + b], 1);
    free(listed);
    scf_pairs_destroy(pairs);
    release(&basis);
}

TEST(the_guess_holds_the_electrons_of_the_neutral_atoms)
{
    scf_basis_set *set = scf_basis_set_read("3-21G", NULL);
    for (int32_t element = 1; element <= 36; element += 5) {
        const scf_molecule atom = {1, &element, positions};
        scf_basis basis = scf_basis_place(set, &atom, element % 2);
        double *operators[SCF_OPERATORS], *density = scf_atomic_guess(&basis, &mixed_run);
        scf_one_electron_matrices(&scf_reference_backend, &basis, operators);
        assert_close(scf_host_algebra.dot(basis.n_cartesian, density, operators[SCF_OVERLAP]),
                     element, 1e-10);
        for (int op = 0; op < SCF_OPERATORS; op++)
            free(operators[op]);
        free(density);
        scf_basis_free(&basis);
    }
    scf_basis_set_destroy(set);
}

TEST_MAIN(cmocka_unit_test(every_class_is_right_in_both_precisions_on_both_back_ends),
          cmocka_unit_test(a_sampled_block_equals_that_of_the_whole_matrix),
          cmocka_unit_test(each_pair_is_listed_once_and_its_bound_holds),
          cmocka_unit_test(the_guess_holds_the_electrons_of_the_neutral_atoms))
