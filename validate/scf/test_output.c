/* Reads the file that TERCET_TEST_FILE names, each rank its own rows, whoever wrote it. */
#include "common/base/memory.h"
#include "common/io/hdf5_file.h"
#include "validate/testing.h"

static double *read_my_rows(tc_hdf5 *store, const char *name, size_t *count)
{
    tc_hyperslab box = tc_hdf5_shape(store, name);
    const tc_range rows = tc_split_evenly(box.shape[0], tc_rank_count(), tc_rank());
    box.start[0] = rows.begin;
    box.count[0] = rows.end - rows.begin;
    *count = box.count[0] * box.count[1];
    double *values = TC_NEW(double, *count);
    tc_hdf5_read(store, name, TC_FLOAT64, &box, values);
    return values;
}

TEST(the_stored_density_holds_the_ten_electrons_of_water)
{
    tc_hdf5 *store = tc_hdf5_open(getenv("TERCET_TEST_FILE"), "tercet-scf");
    size_t count;
    double *density = read_my_rows(store, "density", &count);
    double *overlap = read_my_rows(store, "overlap", &count), electrons = 0;
    for (size_t i = 0; i < count; i++)
        electrons += density[i] * overlap[i];
    tc_allreduce_sum(&electrons, 1);
    assert_close(electrons, 10, 1e-11);
    free(density);
    free(overlap);
    tc_hdf5_close(store);
}

TEST_MAIN(cmocka_unit_test(the_stored_density_holds_the_ten_electrons_of_water))
