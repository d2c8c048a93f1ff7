/* The rank grid, the work splits and the thread pool. */
#include "validate/testing.h"

#include "common/base/memory.h"
#include "common/parallel/grid.h"

#include <stdatomic.h>

static void assert_shape(const double extents[4], int granule, int n_ranks, const int want[4])
{
    int shape[4];
    assert_true(tc_grid_best_shape(4, extents, granule, n_ranks, shape));
    assert_memory_equal(shape, want, sizeof shape);
}

TEST(grid_has_the_least_surface)
{
    assert_shape((double[]){16, 16, 16, 16}, 2, 2, (int[]){1, 1, 1, 2});
    assert_shape((double[]){64, 8, 8, 8}, 2, 4, (int[]){4, 1, 1, 1});
    assert_shape((double[]){24, 24, 24, 64}, 2, 6, (int[]){1, 1, 3, 2});
    assert_shape((double[]){4, 4, 4, 4}, 2, 16, (int[]){2, 2, 2, 2});
    assert_shape((double[]){10.5, 99.1, 3, 1}, 0, 7, (int[]){1, 7, 1, 1});
    int shape[4];
    assert_false(tc_grid_best_shape(4, (double[]){4, 4, 4, 4}, 2, 3, shape));
    assert_false(tc_grid_best_shape(4, (double[]){4, 4, 4, 4}, 2, 32, shape));
}

TEST(neighbours_wrap_and_are_mutual)
{
    const int shape[] = {3, 1, 2};
    for (int rank = 0; rank < 6; rank++) {
        const tc_grid grid = tc_grid_make(3, shape, rank);
        assert_int_equal(grid.coordinates[0] + 3 * grid.coordinates[2], rank);
        assert_int_equal(tc_grid_neighbour(&grid, 0, -4), rank / 3 * 3 + (rank + 2) % 3);
        for (int axis = 0; axis < 3; axis++) {
            const tc_grid next = tc_grid_make(3, shape, tc_grid_neighbour(&grid, axis, 1));
            assert_int_equal(tc_grid_neighbour(&next, axis, -1), rank);
        }
    }
}

TEST(even_split_covers_everything)
{
    const size_t sizes[] = {0, 3, 7, ((size_t)1 << 62) + 5};
    for (size_t s = 0; s < TC_COUNT(sizes); s++) {
        size_t next = 0;
        for (int part = 0; part < 7; part++) {
            const tc_range range = tc_split_evenly(sizes[s], 7, part);
            assert_int_equal(range.begin, next);
            assert_in_range(range.end - range.begin, sizes[s] / 7, sizes[s] / 7 + 1);
            next = range.end;
        }
        assert_int_equal(next, sizes[s]);
    }
}

enum { N_ITEMS = 500, N_PARTS = 13, LARGEST_COST = 101 };

static double fill_costs(double costs[N_ITEMS])
{
    double total = 0;
    for (int i = 0; i < N_ITEMS; i++)
        total += costs[i] = 1 + i * i % LARGEST_COST;
    return total;
}

/* Greedy placement leaves the parts within one last, cheap item of each other. */
TEST(split_by_cost_is_balanced)
{
    double costs[N_ITEMS], loads[N_PARTS] = {0}, largest = 0;
    const double mean = fill_costs(costs) / N_PARTS;
    int owner[N_ITEMS];
    const double imbalance = tc_split_by_cost(costs, N_ITEMS, N_PARTS, owner);
    for (int i = 0; i < N_ITEMS; i++)
        largest = fmax(largest, loads[owner[i]] += costs[i]);
    assert_close(imbalance, largest / mean, 1e-14);
    assert_close(imbalance, 1, 0.002);
    assert_close(tc_split_by_cost((double[]){5, 1}, 2, 4, owner), 5 / 1.5, 1e-14);
    assert_int_not_equal(owner[0], owner[1]);
}

TEST(split_in_order_is_within_one_item_of_the_mean)
{
    double costs[N_ITEMS];
    const double mean = fill_costs(costs) / N_PARTS;
    size_t bounds[N_PARTS + 1];
    tc_split_in_order(costs, N_ITEMS, N_PARTS, bounds);
    assert_int_equal(bounds[0], 0);
    assert_int_equal(bounds[N_PARTS], N_ITEMS);
    for (int p = 0; p < N_PARTS; p++) {
        double load = 0;
        for (size_t i = bounds[p]; i < bounds[p + 1]; i++)
            load += costs[i];
        assert_close(load, mean, LARGEST_COST);
    }
}

static void visit(void *visits, tc_range items, int thread)
{
    (void)thread;
    for (size_t i = items.begin; i < items.end; i++)
        ((atomic_int *)visits)[i]++;
}

enum { ROUNDS = 200 };

/* Each round, every thread takes its neighbour's number and adds 1. */
static void pass_around(void *numbers, int thread)
{
    int *number = numbers;
    for (int round = 0; round < ROUNDS; round++) {
        const int taken = number[(thread + 1) % tc_pool_size()];
        tc_pool_barrier();
        number[thread] = taken + 1;
        tc_pool_barrier();
    }
}

TEST(pool_visits_each_item_once_and_keeps_step)
{
    for (int size = 1; size <= 7; size += 3) {
        tc_pool_stop();
        tc_pool_start(size, NULL, 0);
        atomic_int *visits = TC_NEW(atomic_int, N_ITEMS);
        tc_pool_for(N_ITEMS, visit, visits);
        tc_pool_for(2, visit, visits);
        tc_pool_for_dynamic(N_ITEMS, 7, visit, visits);
        for (int i = 0; i < N_ITEMS; i++)
            assert_int_equal(visits[i], 2 + (i < 2));
        free(visits);

        int numbers[7] = {0, 1000, 2000, 3000, 4000, 5000, 6000};
        tc_pool_run(pass_around, numbers);
        for (int t = 0; t < size; t++)
            assert_int_equal(numbers[t], (t + ROUNDS) % size * 1000 + ROUNDS);
    }
}

TEST_MAIN(cmocka_unit_test(grid_has_the_least_surface),
          cmocka_unit_test(neighbours_wrap_and_are_mutual),
          cmocka_unit_test(even_split_covers_everything),
          cmocka_unit_test(split_by_cost_is_balanced),
          cmocka_unit_test(split_in_order_is_within_one_item_of_the_mean),
          cmocka_unit_test(pool_visits_each_item_once_and_keeps_step))
