/* DIIS, and that verification notices an error planted in each part of a solution. */
#include "common/memory.h"
#include "common/report.h"
#include "scf/diis.h"
#include "scf/results.h"
#include "validate/testing.h"

TEST(diis_finds_the_zero_of_a_linear_error)
{
    scf_diis diis = {.algebra = &scf_host_algebra, .n = 2};
    const double goal[4] = {1, 2, 3, 4},
                 offsets[3][4] = {{1, 0, 0, 0}, {0, 2, 0, 0}, {-3, -1, 0, 0}};
    double fock[4], error[4];
    for (int step = 0; step < 3; step++) {
        for (int i = 0; i < 4; i++) {
            fock[i] = goal[i] + offsets[step][i];
            error[i] = (i + 1) * offsets[step][i];
        }
        scf_diis_extrapolate(&diis, fock, error);
    }
    for (int i = 0; i < 4; i++)
        assert_close(fock[i], goal[i], 1e-12);
    scf_diis_free(&diis);
}

TEST(diis_keeps_the_newest_matrix_when_its_equations_are_singular)
{
    scf_diis diis = {.algebra = &scf_host_algebra, .n = 1};
    for (int step = 0; step < 3 * SCF_DIIS_DEPTH; step++) {
        double fock = step, error = step < 2 * SCF_DIIS_DEPTH ? 0.25 : 0;
        scf_diis_extrapolate(&diis, &fock, &error);
        assert_close(fock, step, 0);
    }
    scf_diis_free(&diis);
}

/* Solve a row of hydrogen molecules, and spoil one number at a time. */
static void plant_errors(int n_atoms, const char *basis_name, bool everywhere)
{
    scf_molecule molecule = {n_atoms, TC_NEW(int32_t, n_atoms),
                             tc_allocate(n_atoms, sizeof(double[3]))};
    for (int atom = 0; atom < n_atoms; atom++) {
        molecule.element[atom] = 1;
        molecule.position[atom][0] = 12.0 * (atom >> 1);
        molecule.position[atom][1] = 1.4 * (atom & 1);
    }
    const tc_run run = {.backend = TC_BACKEND_CPU};
    const scf_goal goal = {n_atoms / 2, 50, 1e-8, 1e-13, 1e-7};
    scf_basis_set *set = scf_basis_set_read(basis_name, NULL);
    scf_basis basis = scf_basis_place(set, &molecule, false);
    tc_report_open("test", json_pack("{ss}", "precision", "mixed"), json_object());
    scf_solution solution = scf_solve_rhf(&basis, &goal, &run);
    assert_true(solution.converged && scf_verify(&basis, &solution, &run));

    /* A Fock matrix that is wrong by a multiple of the overlap keeps its orbitals. */
    const int n = basis.n_cartesian;
    const double shifts[] = {1e-6, -1e-6};
    for (size_t i = 0; i < TC_COUNT(shifts); i++) {
        scf_host_algebra.combine(n, 1, solution.fock, shifts[i], solution.operators[SCF_OVERLAP],
                                 solution.fock);
        for (int k = 0; k < solution.n_orbitals; k++)
            solution.orbital_energies[k] += shifts[i];
        if (i == 0)
            assert_false(scf_verify(&basis, &solution, &run));
    }

    double *places[] = {&solution.energy,
                        solution.fock + 1,
                        solution.density + 1,
                        solution.orbitals + 1,
                        solution.orbital_energies + 1,
                        solution.operators[SCF_POSITION] + 1};
    for (size_t i = 0; everywhere && i < TC_COUNT(places); i++) {
        *places[i] += 1e-6;
        assert_false(scf_verify(&basis, &solution, &run));
        *places[i] -= 1e-6;
        assert_true(scf_verify(&basis, &solution, &run));
    }
    assert_false(tc_report_close(NULL, NULL));
    scf_solution_free(&solution);
    scf_basis_free(&basis);
    scf_basis_set_destroy(set);
    scf_molecule_free(&molecule);
}

TEST(verification_in_full_fails_on_each_planted_error)
{
    plant_errors(4, "6-31G", true);
}

TEST(verification_by_samples_fails_on_a_planted_error)
{
    plant_errors(28, "6-31G**", false);
}

TEST_MAIN(cmocka_unit_test(diis_finds_the_zero_of_a_linear_error),
          cmocka_unit_test(diis_keeps_the_newest_matrix_when_its_equations_are_singular),
          cmocka_unit_test(verification_in_full_fails_on_each_planted_error),
          cmocka_unit_test(verification_by_samples_fails_on_a_planted_error))
