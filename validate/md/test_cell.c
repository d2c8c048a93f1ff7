/* Shrink the cell and its atoms a little in each step, and compare the forces with the reference
 * path's. The atoms rest, so only the cell can make the lists expire. */
#include "validate/testing.h"

#include "common/base/memory.h"
#include "namd-kernel/reference/reference.h"
#include "namd-kernel/simulation/simulation.h"

static void compare_forces(md_simulation *s)
{
    const md_force_request request = md_request_forces(s, true, false);
    md_compute_forces(s, &request);
    md_atoms home = md_current_domain(s)->home;
    md_vector *got = TC_NEW(md_vector, home.count);
    md_reference_force *want = TC_NEW(md_reference_force, home.count);
    double energies[MD_REFERENCE_ENERGIES_SIZE] = {0};
    home.position = TC_NEW(md_vector, home.count);
    s->backend->read(s->state, home.position, NULL, got);
    md_reference_pairs(&s->system, &home, &home, 0, want, energies);
    md_reference_bonded(&s->system, &home, &home, want, energies);
    md_reference_pme(&s->system, &home, &home, want, energies);
    for (int i = 0; i < home.count; i++)
        for (int k = 0; k < 3; k++) {
            const double force = want[i].force[k] + want[i].pme_force[k];
            assert_close(got[i][k], force, 1e-9 * (1 + fabs(force)));
        }
    free(home.position);
    free(want);
    free(got);
}

static void follow_cell(tc_backend backend)
{
    enum { N_STEPS = 12 };
    static const char *const SETTINGS[][2] = {
        {"waterBox", "13"},      {"cutoff", "5"},         {"switching", "off"}, {"PME", "on"},
        {"pairlistdist", "5.5"}, {"pruneBuffer", "0.25"}, {"PMERanks", "2 1"},  {"seed", "1"}};
    md_settings settings = {0};
    tc_run run = {
        .options = tc_options_create(), .backend = backend, .precision = TC_PRECISION_DOUBLE};
    tc_options_add(run.options, md_options, &settings);
    for (size_t i = 0; i < TC_COUNT(SETTINGS); i++)
        tc_options_set(run.options, SETTINGS[i][0], SETTINGS[i][1], "test", 1);
    md_simulation *s = md_simulation_create(&run, &settings, NULL);
    for (int step = 0; step < N_STEPS; step++) {
        md_update update = md_idle_update(s);
        update.moves_positions = update.shifts = true;
        update.scaling.now[0] = 0.98;
        update.scaling.now[1] = 0.99;
        update.scaling.now[2] = 1.01;
        md_scale_cell(s, update.scaling.now);
        md_kick_and_drift(s, &update, (md_next_work){0});
        compare_forces(s);
    }
    assert_in_range(s->n_lists, 2, N_STEPS / 3);
    md_simulation_destroy(s);
    tc_options_destroy(run.options);
}

TEST(on_the_cpu)
{
    follow_cell(TC_BACKEND_CPU);
}

TEST(on_a_gpu)
{
    follow_cell(TC_BACKEND_CUDA);
}

TEST_MAIN(cmocka_unit_test(on_the_cpu), cmocka_unit_test(on_a_gpu))
