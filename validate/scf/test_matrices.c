/* Distributed matrices, against sums and spectra that are known. */
#include "common/base/memory.h"
#include "scf/backend/backend.h"
#include "scf/linalg/node_shared.h"
#include "scf/linalg/spectrum.h"
#include "validate/testing.h"

TEST(a_large_array_exists_once_on_a_node)
{
    double *array = SCF_SHARED_NEW(double, 100000);
    array[tc_node_rank()] = 1;
    scf_node_barrier(array);
    for (int rank = 0; rank < tc_node_rank_count(); rank++)
        assert_close(array[rank], 1, 0);
    scf_shared_free(array);
}

/* The parts are uneven, and long enough for MPI to change its algorithm. */
TEST(the_two_halves_of_a_sum_make_the_whole)
{
    const int n_ranks = tc_rank_count();
    size_t *bounds = TC_NEW(size_t, n_ranks + 1);
    for (size_t rank = 0; rank <= (size_t)n_ranks; rank++)
        bounds[rank] = 20000 * rank * rank;
    double *values = TC_NEW(double, bounds[n_ranks]);
    for (size_t i = 0; i < bounds[n_ranks]; i++)
        values[i] = (double)i * (2 * tc_rank() + 1);
    scf_grid_reduce_scatter(scf_host_grid(), values, bounds);
    scf_grid_allgather(scf_host_grid(), values, bounds);
    for (size_t i = 0; i < bounds[n_ranks]; i++)
        assert_close(values[i], (double)i * n_ranks * n_ranks, 0);
    free(values);
    free(bounds);
}

/* With `transposed`, the element i, j is that of j, i. */
static double irregular(const void *transposed, size_t i, size_t j)
{
    return transposed ? irregular(NULL, j, i) : sin((double)(1 + 3 * i + j * j));
}

static double sum_of_products(const void *inner, size_t i, size_t j)
{
    double sum = 0;
    for (int k = 0; k < *(const int *)inner; k++)
        sum += 2 * irregular(NULL, i, k) * irregular(NULL, k, j);
    return sum;
}

static scf_matrix *factor(scf_grid *grid, int rows, int columns, bool transposed)
{
    return transposed ? scf_tabulate(grid, columns, rows, irregular, "")
                      : scf_tabulate(grid, rows, columns, irregular, NULL);
}

/* Each of the three matrices stays in one of the shapes. The first three take two panels, and in
 * the others some ranks have no block. */
TEST(products_equal_their_sums)
{
    static const int shapes[][3] = {{70, 67, 65}, {65, 70, 67}, {67, 65, 70},
                                    {1, 5, 2},    {4, 3, 0},    {0, 3, 4}};
    for (size_t k = 0; k < TC_COUNT(shapes); k++) {
        const int *size = shapes[k];
        scf_matrix *want =
            scf_tabulate(scf_host_grid(), size[0], size[1], sum_of_products, &size[2]);
        for (int way = 0; way < 6; way++) {
            scf_grid *grid = scf_grid_of(way < 3 ? &scf_host_algebra : scf_cuda_backend.algebra);
            const scf_product_form form = way % 3;
            scf_matrix *a = factor(grid, size[0], size[2], form == SCF_AT_B);
            scf_matrix *b = factor(grid, size[2], size[1], form == SCF_A_BT);
            scf_replace(&a, scf_move_to(want->grid, scf_multiply(form, 2, a, b)));
            scf_add(-1, want, 1, a);
            assert_close(scf_largest(a), 0, 1e-12);
            scf_matrix_free(a);
            scf_matrix_free(b);
        }
        scf_matrix_free(want);
    }
    scf_close_grids();
}

static double lesser_index(const void *context, size_t i, size_t j)
{
    (void)context;
    return 1 + (double)TC_MIN(i, j);
}

static double eigenvalue_of(const void *order, size_t i, size_t j)
{
    const double n = *(const int *)order;
    return i == j ? 0.25 / pow(sin((2 * (n - (double)i) - 1) * M_PI / (4 * n + 2)), 2) : 0;
}

/* The matrix min(i, j), from 1, has the eigenvalues 1 / (4 sin^2((2k - 1) pi / (4n + 2))). The last
 * size goes to ScaLAPACK, which takes two of three ranks or all of four, and does not fill its last
 * block. */
TEST(diagonalisation_gives_the_known_spectrum)
{
    for (int n = 1; n <= 135; n += 67) {
        double *mo_energy = TC_NEW(double, n);
        scf_matrix *matrix = scf_tabulate(scf_host_grid(), n, n, lesser_index, NULL);
        scf_matrix *vectors = scf_scaled(1, matrix);
        scf_diagonalise(vectors, mo_energy);
        for (int i = 0; i < n; i++)
            assert_close(mo_energy[i], eigenvalue_of(&n, i, i), 1e-9);
        scf_replace(&vectors, scf_transform(vectors, matrix));
        scf_replace(&matrix, scf_tabulate(scf_host_grid(), n, n, eigenvalue_of, &n));
        scf_add(-1, vectors, 1, matrix);
        assert_close(scf_largest(matrix), 0, 1e-9);
        scf_matrix_free(vectors);
        scf_matrix_free(matrix);
        free(mo_energy);
    }
}

TEST(products_alone_give_its_largest_eigenvalue)
{
    const int n = 6;
    scf_matrix *matrix = scf_tabulate(scf_host_grid(), n, n, lesser_index, NULL);
    assert_close(sqrt(scf_largest_squared_singular_value(matrix)), eigenvalue_of(&n, n - 1, n - 1),
                 1e-9);
    scf_matrix_free(matrix);
}

static double mixed_with_transpose(const void *context, size_t i, size_t j)
{
    (void)context;
    return 2 * irregular(NULL, j, i) - 3 * irregular(NULL, i, j);
}

/* One rank takes the first in three panels. The second is large enough to travel in slices. */
TEST(a_transpose_is_added_in_place_and_bfloats_keep_eight_bits)
{
    for (int way = 0; way < 3; way++) {
        scf_grid *grid = scf_grid_of(way ? &scf_host_algebra : scf_cuda_backend.algebra);
        const int n = way < 2 ? 37 : 730;
        scf_matrix *x = factor(grid, n, n, false);
        scf_matrix *want = scf_tabulate(grid, n, n, mixed_with_transpose, NULL);
        scf_add_transposed(2, x, -3, x);
        scf_buffer *floats = scf_bfloats_for(grid, x);
        scf_round(0.5, x, floats);
        scf_add(-1, want, 1, x);
        assert_close(scf_largest(x), 0, 1e-14);
        scf_add_bfloats(2, floats, -1, want);
        assert_close(scf_largest(want), 0.012, 0.004); /* above 4, half a last place is 1 / 64 */
        scf_grid_give_back(grid, floats);
        scf_matrix_free(want);
        scf_matrix_free(x);
    }
    scf_close_grids();
}

TEST_MAIN(cmocka_unit_test(a_large_array_exists_once_on_a_node),
          cmocka_unit_test(the_two_halves_of_a_sum_make_the_whole),
          cmocka_unit_test(products_equal_their_sums),
          cmocka_unit_test(diagonalisation_gives_the_known_spectrum),
          cmocka_unit_test(products_alone_give_its_largest_eigenvalue),
          cmocka_unit_test(a_transpose_is_added_in_place_and_bfloats_keep_eight_bits))
