/* results.h: what a run reports and stores. All calls are collective. */
#ifndef SCF_RESULTS_H
#define SCF_RESULTS_H

#include "scf/rhf.h"

void scf_report_problem(const scf_basis *basis, const scf_goal *goal);

/* Energies, the dipole and Mulliken charges. */
void scf_report_solution(const scf_basis *basis, const scf_solution *solution);

/* The file of --output: molecule, basis, orbitals and density, over the user's functions. */
void scf_store_solution(const tc_run *run, const scf_basis *basis, const scf_solution *solution);

/* Check a solution against the reference path, through tc_report_check(). Returns whether it
 * passed. */
bool scf_verify(const scf_basis *basis, const scf_solution *solution, const tc_run *run);

#endif
