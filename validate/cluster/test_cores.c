/* The division of cores, on synthetic hwloc topologies. */
#include "common/base/memory.h"
#include "common/parallel/cores.h"
#include "validate/testing.h"

#include <string.h>

/* Two sockets of four cores. As on Linux, a core's threads are n and n + 8. */
#define TWO_SOCKETS "package:2 numa:1 core:4 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)"
#define ALL "0-15"
#define FIRST "0-3,8-11"
#define SECOND "4-7,12-15"

static cpu_set_t set_of(const char *list)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(bitmap, list);
    cpu_set_t set = {0};
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (hwloc_bitmap_isset(bitmap, core))
            CPU_SET(core, &set);
    hwloc_bitmap_free(bitmap);
    return set;
}

static void assert_cores(const cpu_set_t *got, const char *want)
{
    char *text = tc_cores_text(got);
    assert_string_equal(text, want);
    free(text);
}

typedef struct {
    const char *allowed, *near, *want;
} rank;

static void check(const char *machine, const rank ranks[], int n_ranks)
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    assert_int_equal(hwloc_topology_set_synthetic(topology, machine), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    tc_core_claim claims[8];
    for (int r = 0; r < n_ranks; r++)
        claims[r] = (tc_core_claim){set_of(ranks[r].allowed), set_of(ranks[r].near)};
    for (int r = 0; r < n_ranks; r++) {
        int cores[CPU_SETSIZE];
        cpu_set_t got = {0};
        for (int i = tc_cores_divide(topology, claims, n_ranks, r, cores); i-- > 0;)
            CPU_SET(cores[i], &got);
        assert_cores(&got, ranks[r].want);
    }
    hwloc_topology_destroy(topology);
}

#define CHECK(machine, ...) check(machine, (rank[]){__VA_ARGS__}, TC_COUNT(((rank[]){__VA_ARGS__})))

TEST(ranks_get_sockets_and_whole_cores)
{
    CHECK(TWO_SOCKETS, {ALL, "", FIRST}, {ALL, "", SECOND});
    CHECK(TWO_SOCKETS, {ALL, "", "0-2,8-10"}, {ALL, "", "3-5,11-13"}, {ALL, "", "6-7,14-15"});
    CHECK("package:2 core:2 pu:1(indexes=0,2,1,3)", {"0-3", "", "0,2"}, {"0-3", "", "1,3"});
}

TEST(ranks_go_to_their_gpus)
{
    CHECK(TWO_SOCKETS, {ALL, SECOND, SECOND});
    CHECK(TWO_SOCKETS, {ALL, SECOND, "4-5,12-13"}, {ALL, FIRST, "0-1,8-9"},
          {ALL, SECOND, "6-7,14-15"}, {ALL, FIRST, "2-3,10-11"});
    CHECK("package:1 numa:4 core:2 pu:1", {"0-7", "6-7", "6-7"}, {"0-7", "4-5", "4-5"},
          {"0-7", "2-3", "2-3"}, {"0-7", "0-1", "0-1"});
}

TEST(the_launchers_binding_is_kept)
{
    CHECK(TWO_SOCKETS, {FIRST, SECOND, FIRST}, {SECOND, FIRST, SECOND});
    CHECK(TWO_SOCKETS, {"0,8", "", "0"}, {"0,8", "", "8"}, {"5", "", "5"});
}

TEST(near_cores_that_lack_or_overlap_are_given_up)
{
    CHECK(TWO_SOCKETS, {FIRST, FIRST, "0-1,8-9"}, {FIRST, SECOND, "2-3,10-11"});
    CHECK(TWO_SOCKETS, {ALL, ALL, FIRST}, {ALL, FIRST, SECOND});
    CHECK(TWO_SOCKETS, {"3-6", FIRST, "3-4"}, {"3-6", FIRST, "5-6"});
    CHECK(TWO_SOCKETS, {"2", "", "2"}, {"2", "", ""});
}

TEST(load_counts_the_threads_of_overlapping_ranks)
{
    const cpu_set_t runs_on[] = {set_of("0-3"), set_of("2-5"), set_of("6-7")};
    assert_close(tc_cores_load(runs_on, (int[]){4, 4, 2}, 3, 0), 6, 0);
    assert_close(tc_cores_load(runs_on, (int[]){4, 4, 2}, 3, 2), 2, 0);
}

TEST_MAIN(cmocka_unit_test(ranks_get_sockets_and_whole_cores),
          cmocka_unit_test(ranks_go_to_their_gpus), cmocka_unit_test(the_launchers_binding_is_kept),
          cmocka_unit_test(near_cores_that_lack_or_overlap_are_given_up),
          cmocka_unit_test(load_counts_the_threads_of_overlapping_ranks))
