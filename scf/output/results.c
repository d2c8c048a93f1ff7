#include "scf/output/results.h"

#include "common/base/memory.h"
#include "common/io/report.h"

#include <math.h>

void scf_report_problem(const scf_basis *basis, const scf_solver_options *options)
{
    tc_report_integer("n_atoms", basis->molecule->n_atoms);
    tc_report_integer("n_electrons", options->n_occupied[0] + options->n_occupied[1]);
    tc_report_text("method", options->n_spins == 1 ? "RHF" : "UHF");
    tc_report_text("basis", basis->set->name);
    tc_report_text("functions", scf_kind_of_functions(basis));
    tc_report_integer("n_basis", basis->n_functions);
    tc_report_real("nuclear_repulsion", scf_nuclear_repulsion(basis->molecule), "hartree");
    tc_report_real("overlap_cutoff", options->overlap_cutoff, NULL);
}

static void find_dipole(const scf_basis *basis, const scf_solution *solution, double dipole[3])
{
    const scf_molecule *molecule = basis->molecule;
    for (int axis = 0; axis < 3; axis++) {
        dipole[axis] = -solution->mean_position[axis];
        for (int atom = 0; atom < molecule->n_atoms; atom++)
            dipole[axis] += molecule->charge[atom] * molecule->position[atom][axis];
    }
}

static void report_mulliken(const scf_basis *basis, const scf_solution *solution, int channel)
{
    double *of_ao = scf_row_dots(solution->density.of[channel], solution->operators[SCF_OVERLAP]);
    const int n_atoms = basis->molecule->n_atoms;
    double *of_atom = TC_NEW(double, n_atoms);
    for (int s = 0; s < basis->n_shells; s++) {
        const scf_shell *shell = &basis->shells[s];
        for (int i = 0; i < SCF_OF_DEGREE(shell->l); i++)
            of_atom[shell->atom] += of_ao[shell->first + i];
    }
    for (int atom = 0; atom < n_atoms && channel == SCF_CHARGE; atom++)
        of_atom[atom] = basis->molecule->charge[atom] - of_atom[atom];
    tc_report_vector(channel == SCF_CHARGE ? "mulliken_charges" : "mulliken_spins", of_atom,
                     n_atoms, channel == SCF_CHARGE ? "e" : NULL);
    free(of_atom);
    free(of_ao);
}

/* For idempotent densities of each spin, <S^2> = S_z^2 + tr (Q S Q S) / 2, with Q their difference.
 */
static double spin_squared(const scf_solution *solution)
{
    const double s_z = (solution->n_occupied[0] - solution->n_occupied[1]) / 2.0;
    const scf_matrix *spin = solution->density.of[SCF_SPIN];
    scf_matrix *sandwich = scf_transform(solution->operators[SCF_OVERLAP], spin);
    const double trace = scf_dot(spin, sandwich);
    scf_matrix_free(sandwich);
    return s_z * s_z + trace / 2;
}

/* The HOMO and LUMO are taken over both spins; fmax and fmin pass over NaN. */
static void report_mo_energies(const scf_solution *solution)
{
    double homo = NAN, lumo = NAN;
    for (int s = 0; s < solution->n_spins; s++) {
        const double *mo_energy = solution->orbital_energies[s];
        const int occupied = solution->n_occupied[s];
        tc_report_vector(s ? "beta_orbital_energies" : "orbital_energies", mo_energy,
                         solution->n_orbitals, "hartree");
        homo = fmax(homo, occupied > 0 ? mo_energy[occupied - 1] : NAN);
        lumo = fmin(lumo, occupied < solution->n_orbitals ? mo_energy[occupied] : NAN);
    }
    tc_report_real("homo", homo, "hartree");
    tc_report_real("lumo", lumo, "hartree");
}

static const char *stability_in_words(const scf_solver_options *options,
                                      const scf_solution *solution)
{
    if (options->first_build)
        return "not tested: --first-build runs no SCF";
    if (!solution->converged)
        return "not tested: the SCF did not converge";
    if (solution->stability.verdict == SCF_STABLE)
        return "stable";
    if (solution->stability.verdict == SCF_UNDECIDED)
        return "undecided: the lowest eigenvalue did not converge";
    return options->stability == SCF_STABILITY_OFF
               ? "not tested: --stability off"
               : "not tested: a closed shell with no sign of risk";
}

void scf_report_stability(const scf_solver_options *options, const scf_solution *solution)
{
    const scf_stability *s = &solution->stability;
    tc_report_text("stability", stability_in_words(options, solution));
    if (s->verdict != SCF_UNTESTED)
        tc_report_real("lowest_hessian_eigenvalue", s->eigenvalue, "hartree");
    if (s->n_products) {
        tc_report_integer("hessian_products", s->n_products);
        tc_report_integer("instabilities_followed", s->n_followed);
    }
    if (s->n_followed || solution->converged)
        tc_report_real("first_stationary_energy",
                       s->n_followed ? s->first_energy : solution->energy, "hartree");
}

scf_properties scf_report_solution(const scf_basis *basis, const scf_solution *solution)
{
    scf_properties properties = {.s_squared = 0};
    tc_report_real("smallest_overlap_eigenvalue", solution->smallest_overlap, NULL);
    tc_report_integer("n_dropped", basis->n_functions - solution->n_orbitals);
    tc_report_real("screening", solution->screening, "hartree");
    tc_report_integer("iterations", solution->iterations);
    if (solution->seconds_per_iteration > 0)
        tc_report_real("seconds_per_iteration", solution->seconds_per_iteration, "s");
    if (solution->matrix_bytes > 0)
        tc_report_real("matrix_bytes", solution->matrix_bytes, NULL);
    tc_report_integer("full_builds", solution->n_full_builds);
    if (solution->fallback_from)
        tc_report_integer("fallback_after", solution->fallback_from);
    tc_report_real("commutator", solution->commutator, "hartree");
    report_mo_energies(solution);
    for (int channel = 0; channel < solution->n_spins; channel++)
        report_mulliken(basis, solution, channel);
    find_dipole(basis, solution, properties.dipole);
    tc_report_vector("dipole", properties.dipole, 3, "e bohr");
    if (solution->n_spins == 2) {
        properties.s_squared = spin_squared(solution);
        tc_report_real("s_squared", properties.s_squared, NULL);
    }
    tc_report_real("total_energy", solution->energy, "hartree");
    return properties;
}
