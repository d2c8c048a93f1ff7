#include "scf/results.h"

#include "common/memory.h"
#include "common/report.h"

#include <math.h>
#include <string.h>

static const char *kind_of_functions(const scf_basis *basis)
{
    return basis->cartesian ? "cartesian" : "spherical";
}

void scf_report_problem(const scf_basis *basis, const scf_goal *goal)
{
    tc_report_integer("n_atoms", basis->molecule->n_atoms);
    tc_report_integer("n_electrons", 2L * goal->n_occupied);
    tc_report_text("basis", basis->set->name);
    tc_report_text("functions", kind_of_functions(basis));
    tc_report_integer("n_basis", basis->n_functions);
    tc_report_real("nuclear_repulsion", scf_nuclear_repulsion(basis->molecule), "hartree");
    tc_report_real("overlap_cutoff", goal->overlap_cutoff, NULL);
}

static void report_dipole(const scf_basis *basis, const scf_solution *solution)
{
    const scf_molecule *molecule = basis->molecule;
    double dipole[3];
    for (int axis = 0; axis < 3; axis++) {
        dipole[axis] = -scf_host_algebra.dot(basis->n_cartesian, solution->density,
                                             solution->operators[SCF_POSITION + axis]);
        for (int atom = 0; atom < molecule->n_atoms; atom++)
            dipole[axis] += molecule->element[atom] * molecule->position[atom][axis];
    }
    tc_report_vector("dipole", dipole, 3, "e bohr");
}

static void report_mulliken_charges(const scf_basis *basis, const scf_solution *solution)
{
    const size_t n = basis->n_cartesian;
    double *charges = TC_NEW(double, basis->molecule->n_atoms);
    for (int atom = 0; atom < basis->molecule->n_atoms; atom++)
        charges[atom] = basis->molecule->element[atom];
    for (int s = 0; s < basis->n_shells; s++) {
        const scf_shell *shell = &basis->shells[s];
        for (size_t i = shell->first * n; i < (shell->first + SCF_OF_DEGREE(shell->l)) * n; i++)
            charges[shell->atom] -= solution->density[i] * solution->operators[SCF_OVERLAP][i];
    }
    tc_report_vector("mulliken_charges", charges, basis->molecule->n_atoms, "e");
    free(charges);
}

void scf_report_solution(const scf_basis *basis, const scf_solution *solution)
{
    const double *levels = solution->orbital_energies;
    const int occupied = solution->n_occupied;
    tc_report_real("smallest_overlap_eigenvalue", solution->smallest_overlap, NULL);
    tc_report_integer("n_dropped", basis->n_functions - solution->n_orbitals);
    tc_report_real("screening", solution->screening, "hartree");
    tc_report_integer("iterations", solution->iterations);
    tc_report_real("commutator", solution->commutator, "hartree");
    tc_report_vector("orbital_energies", levels, solution->n_orbitals, "hartree");
    tc_report_real("homo", occupied > 0 ? levels[occupied - 1] : NAN, "hartree");
    tc_report_real("lumo", occupied < solution->n_orbitals ? levels[occupied] : NAN, "hartree");
    report_mulliken_charges(basis, solution);
    report_dipole(basis, solution);
    tc_report_real("total_energy", solution->energy, "hartree");
}

/* A vector has 0 columns. */
static void put(tc_store *store, const char *name, const char *unit, tc_element element,
                size_t rows, size_t columns, const void *data)
{
    tc_store_write_whole(store, name, unit, element, columns ? 2 : 1, (size_t[]){rows, columns},
                         data);
}

static void store_basis(tc_store *store, const scf_basis *basis)
{
    int32_t(*shells)[3] = tc_allocate(basis->n_shells, sizeof *shells);
    double(*primitives)[2] = NULL;
    size_t count = 0, capacity = 0;
    for (int s = 0; s < basis->n_shells; s++) {
        const scf_shell *shell = &basis->shells[s];
        memcpy(shells[s], (int32_t[]){shell->atom, shell->l, shell->n_primitives}, sizeof *shells);
        primitives =
            tc_reserve(primitives, &capacity, count + shell->n_primitives, sizeof *primitives);
        for (int k = 0; k < shell->n_primitives; k++, count++) {
            primitives[count][0] = shell->exponents[k];
            primitives[count][1] = shell->coefficients[k];
        }
    }
    put(store, "basis/shells", "1", TC_INT32, basis->n_shells, 3, shells);
    put(store, "basis/primitives", "atomic units", TC_FLOAT64, count, 2, primitives);
    tc_store_write_text(store, "basis_name", basis->set->name);
    tc_store_write_text(store, "functions", kind_of_functions(basis));
    free(primitives);
    free(shells);
}

void scf_store_solution(const tc_run *run, const scf_basis *basis, const scf_solution *solution)
{
    const scf_molecule *molecule = basis->molecule;
    const size_t n = basis->n_functions, m = solution->n_orbitals;
    double *occupations = TC_NEW(double, m);
    for (int k = 0; k < solution->n_occupied; k++)
        occupations[k] = 2;

    tc_store *store = tc_run_create_output(run);
    put(store, "molecule/atomic_numbers", "1", TC_INT32, molecule->n_atoms, 0, molecule->element);
    put(store, "molecule/positions", "bohr", TC_FLOAT64, molecule->n_atoms, 3, molecule->position);
    store_basis(store, basis);
    put(store, "overlap", "1", TC_FLOAT64, n, n, solution->user_overlap);
    put(store, "density", "1", TC_FLOAT64, n, n, solution->user_density);
    put(store, "orbitals/coefficients", "1", TC_FLOAT64, m, n, solution->orbitals);
    put(store, "orbitals/energies", "hartree", TC_FLOAT64, m, 0, solution->orbital_energies);
    put(store, "orbitals/occupations", "1", TC_FLOAT64, m, 0, occupations);
    put(store, "total_energy", "hartree", TC_FLOAT64, 1, 0, &solution->energy);
    put(store, "converged", "1", TC_INT32, 1, 0, &(int32_t){solution->converged});
    tc_store_close(store);
    free(occupations);
}
