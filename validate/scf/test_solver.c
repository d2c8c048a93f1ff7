/* DIIS, pseudo-diagonalisation, and that verification notices each planted error. */
#include "common/base/memory.h"
#include "common/io/report.h"
#include "scf/linalg/node_shared.h"
#include "scf/linalg/transfer.h"
#include "scf/output/results.h"
#include "scf/solver/diis.h"
#include "scf/solver/gradient.h"
#include "scf/solver/orbitals.h"
#include "validate/testing.h"

static double listed(const void *elements, size_t row, size_t column)
{
    return ((const double *)elements)[2 * row + column];
}

static scf_spins of_order_2(const double elements[4])
{
    return (scf_spins){{scf_tabulate(scf_host_grid(), 2, 2, listed, elements)}};
}

/* A multiple of a symmetric and of an antisymmetric matrix. */
static void add_step(scf_diis *diis, double fock, double error)
{
    scf_spins f = of_order_2((double[]){fock, fock, fock, 0});
    scf_spins e = of_order_2((double[]){0, error, -error, 0});
    scf_diis_add(diis, f, e);
    scf_spins_free(&f);
    scf_spins_free(&e);
}

static double mix(const scf_diis *diis, bool by_energy)
{
    scf_spins mixed = of_order_2((double[4]){0});
    scf_diis_mix(diis, by_energy, &mixed);
    double *fock = scf_whole(mixed.of[0]);
    const double first = fock[0];
    assert_close(fock[1], first, 1e-12);
    scf_shared_free(fock);
    scf_spins_free(&mixed);
    return first;
}

TEST(diis_finds_the_zero_of_a_linear_error)
{
    scf_diis diis = {0};
    add_step(&diis, 7 + 3, 3e-9);
    add_step(&diis, 7 + 1, 1e-9);
    assert_close(mix(&diis, false), 7, 1e-12);
    scf_diis_forget(&diis);
}

/* The two rough steps are off by 5. Only their difference can tell the slope. */
TEST(diis_ignores_an_error_that_the_rough_steps_share)
{
    scf_diis diis = {0};
    add_step(&diis, 7 + 3 + 5, 3 + 5);
    add_step(&diis, 7 + 2 + 5, 2 + 5);
    diis.n_rough = diis.n_added;
    add_step(&diis, 9 + 1, 1);
    assert_close(mix(&diis, false), 9, 1e-12);
    scf_diis_forget(&diis);
}

TEST(diis_keeps_the_newest_matrix_when_its_equations_are_singular)
{
    scf_diis diis = {0};
    for (int step = 0; step < 3 * SCF_DIIS_DEPTH; step++) {
        add_step(&diis, step, step < 2 * SCF_DIIS_DEPTH ? 0.25 : 0);
        assert_close(mix(&diis, false), step, 1e-14);
    }
    scf_diis_forget(&diis);
}

/* The plain steps b - A z diverge, but they are linear, so four moves solve for the three unknowns
 * as closely as bfloat16 allows. Later moves make up for that rounding. */
TEST(diis_of_steps_solves_a_linear_problem_to_double_precision)
{
    const double a[4] = {3, 0.5, 7, 7}, b[4] = {1, 2, 3, 3};
    scf_spins z = of_order_2((double[4]){0}), slopes = of_order_2(a), right = of_order_2(b);
    scf_diis diis = {0};
    scf_diis_reserve(&diis, z, scf_host_grid());
    for (int move = 0; move <= 2 * SCF_DIIS_DEPTH; move++) {
        scf_spins step = scf_spins_scaled(-1, z);
        scf_weigh(slopes.of[0], step.of[0]);
        scf_spins_add(1, right, 1, &step);
        if (move == 4 || move == 2 * SCF_DIIS_DEPTH)
            assert_close(scf_largest(step.of[0]), 0, move == 4 ? 3e-2 : 1e-13);
        scf_diis_improve_step(&diis, &step);
        scf_spins_add(1, step, 1, &z);
        scf_spins_free(&step);
    }
    scf_diis_forget(&diis);
    scf_spins_free(&z);
    scf_spins_free(&slopes);
    scf_spins_free(&right);
}

/* Orthogonal steps are weighted by their inverse squared lengths, so a move is its step times the
 * step's share of those. With these lengths, bfloat16 holds all that is kept exactly. */
TEST(diis_of_steps_moves_to_the_best_mix_of_their_ends)
{
    const double steps[4][4] = {{1}, {0, 1}, {0, 0, 1 - M_SQRT1_2}, {0, 0, 0, 1}};
    const double last[4] = {1, 0.5, 0.25, 1 / (9 + 4 * M_SQRT2)};
    scf_spins z = of_order_2(last);
    scf_diis diis = {0};
    scf_diis_reserve(&diis, z, scf_host_grid());
    for (int move = 0; move < 4; move++) {
        scf_spins step = of_order_2(steps[move]);
        scf_diis_improve_step(&diis, &step);
        scf_spins_add(-1, step, 1, &z);
        scf_spins_free(&step);
    }
    assert_close(scf_largest(z.of[0]), 0, 1e-14);
    scf_diis_forget(&diis);
    scf_spins_free(&z);
}

static double nearly_diagonal(const void *context, size_t i, size_t j)
{
    (void)context;
    return i == j ? 0.3 * (double)(i == 4 ? 7 : i == 7 ? 4 : i) : 0.03 * sin((double)(1 + i * j));
}

/* An occupied and a virtual orbital must change places, and all others turn a little. */
TEST(pseudo_diagonalisation_finds_the_lowest_eigenvectors)
{
    enum { M = 14, OCCUPIED = 6 };
    double energies[M], eigenvalues[M];
    scf_matrix *fock = scf_tabulate(scf_host_grid(), M, M, nearly_diagonal, NULL);
    scf_matrix *all = scf_identity(fock->grid, M);
    scf_orbitals orbitals = {.energies = {energies}};
    scf_orbitals_take(&orbitals, 0, all, OCCUPIED);
    for (int call = 0; call < 3; call++)
        scf_occupy_lowest(&orbitals, 0, fock);
    scf_matrix *moved = scf_stacked(orbitals.occupied.of[0], orbitals.virtuals.of[0]);
    scf_replace(&moved, scf_multiply(SCF_A_BT, 1, moved, moved));
    scf_add(-1, all, 1, moved);
    assert_close(scf_largest(moved), 0, 1e-13);

    scf_diagonalise(fock, eigenvalues);
    scf_replace(&fock, scf_rows_of(fock, OCCUPIED, M - OCCUPIED));
    scf_replace(&fock, scf_multiply(SCF_A_BT, 1, fock, orbitals.occupied.of[0]));
    assert_close(scf_largest(fock), 0, 1e-6);
    scf_matrix *used[] = {fock, all, moved, orbitals.occupied.of[0], orbitals.virtuals.of[0]};
    for (size_t i = 0; i < TC_COUNT(used); i++)
        scf_matrix_free(used[i]);
}

/* With the energy (d - 2)^2 of one element d of the density, the Fock element is 2 (d - 2). */
static double ediis_of(double older, double newer)
{
    scf_diis diis = {0};
    for (int step = 0; step < 2; step++) {
        const double d = step ? newer : older;
        add_step(&diis, 2 * (d - 2), 1);
        scf_spins density = of_order_2((double[]){d, 0, 0, 0});
        scf_diis_add_density(&diis, density, (d - 2) * (d - 2));
        scf_spins_free(&density);
    }
    const double fock = mix(&diis, true);
    scf_diis_forget(&diis);
    return fock;
}

TEST(ediis_finds_the_least_energy_and_never_extrapolates)
{
    assert_close(ediis_of(5, 1), 0, 1e-12);
    assert_close(ediis_of(5, 3), 2, 1e-12);
}

/* Solve a row of hydrogen molecules, and spoil one number at a time. */
static void plant_errors(int n_atoms, const char *basis_name, int n_beta)
{
    scf_molecule molecule = {n_atoms, TC_NEW(int32_t, n_atoms),
                             tc_allocate(n_atoms, sizeof(double[3])), TC_NEW(int32_t, n_atoms)};
    for (int atom = 0; atom < n_atoms; atom++) {
        molecule.element[atom] = molecule.charge[atom] = 1;
        molecule.position[atom][0] = 20.0 * (atom >> 1);
        molecule.position[atom][1] = (atom < 2 ? 1.8 : 1.4) * (atom & 1);
    }
    const tc_run run = {.backend = TC_BACKEND_CPU};
    const scf_solver_options options = {
        {n_atoms / 2, n_beta}, 1 + (n_beta < n_atoms / 2), 50, 1e-8, 1e-13, .overlap_cutoff = 1e-7};
    scf_basis_set *set = scf_basis_set_read(basis_name, NULL);
    scf_basis basis = scf_basis_place(set, &molecule, false);
    tc_report_open("test", json_pack("{ss}", "precision", "mixed"), json_object());
    scf_solution solution = scf_solve(&basis, &options, &run);
    double *gradient = *scf_gradient(&scf_cpu_backend, &basis, &solution, &run);
    assert_true(solution.converged && scf_verify(&basis, &solution, gradient, &run));

    /* A Fock matrix that is wrong by a multiple of the overlap keeps its orbitals. With the energy
     * made to fit, only the reference path's integrals can tell. */
    const int last = solution.n_spins - 1;
    for (int sign = 1; sign >= -1; sign -= 2) {
        const double shift = sign * 1e-8;
        scf_add(shift, solution.operators[SCF_OVERLAP], 1, solution.fock.of[SCF_CHARGE]);
        for (int k = 0; k < solution.n_spins * solution.n_orbitals; k++)
            solution.orbital_energies[k % solution.n_spins][k / solution.n_spins] += shift;
        solution.energy += n_atoms > 4 ? shift * (n_atoms / 2.0 + n_beta) / 2 : 0;
        if (sign > 0)
            assert_false(scf_verify(&basis, &solution, NULL, &run));
    }

    double *places[] = {&solution.energy,
                        gradient,
                        solution.fock.of[last]->data,
                        solution.density.of[last]->data,
                        solution.orbitals.of[last]->data,
                        solution.orbital_energies[last],
                        solution.operators[SCF_POSITION + 1]->data};
    for (size_t i = 0; i < TC_COUNT(places); i++) {
        *places[i] += tc_rank() == 0 ? 1e-6 : 0;
        assert_false(scf_verify(&basis, &solution, gradient, &run));
        *places[i] -= tc_rank() == 0 ? 1e-6 : 0;
    }
    assert_true(scf_verify(&basis, &solution, gradient, &run));
    assert_false(tc_report_close(NULL));
    free(gradient);
    scf_solution_free(&solution);
    scf_basis_free(&basis);
    scf_basis_set_destroy(set);
    scf_molecule_free(&molecule);
}

TEST(verification_in_full_fails_on_each_planted_error)
{
    plant_errors(4, "6-31G", 2);
    plant_errors(4, "6-31G", 1);
}

TEST(verification_by_samples_fails_on_each_planted_error)
{
    plant_errors(28, "6-31G**", 14);
}

TEST_MAIN(cmocka_unit_test(diis_finds_the_zero_of_a_linear_error),
          cmocka_unit_test(diis_ignores_an_error_that_the_rough_steps_share),
          cmocka_unit_test(diis_keeps_the_newest_matrix_when_its_equations_are_singular),
          cmocka_unit_test(diis_of_steps_solves_a_linear_problem_to_double_precision),
          cmocka_unit_test(diis_of_steps_moves_to_the_best_mix_of_their_ends),
          cmocka_unit_test(pseudo_diagonalisation_finds_the_lowest_eigenvectors),
          cmocka_unit_test(ediis_finds_the_least_energy_and_never_extrapolates),
          cmocka_unit_test(verification_in_full_fails_on_each_planted_error),
          cmocka_unit_test(verification_by_samples_fails_on_each_planted_error))
