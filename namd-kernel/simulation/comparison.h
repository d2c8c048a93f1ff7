/* comparison.h: the tolerances of --verify, and how it adds up the errors of many atoms. */
#ifndef MD_COMPARISON_H
#define MD_COMPARISON_H

#include "namd-kernel/reference/reference.h"

typedef struct {
    double sum, rms, worst; /* relative errors */
    double rounding;        /* of terms that cancel, relative to them */
    double distance;        /* relative rounding of a distance near the cutoff */
} md_tolerances;

const md_tolerances *md_tolerances_for(bool all_double);

/* A sum may cancel to nearly nothing, so errors are measured against at least this per atom: in
 * kcal/mol for energies and the virial, in kcal/mol/angstrom for forces. */
#define MD_MIN_SCALE 0.1

/* A new array of the reference forces on `targets`, and a new array of what the error of each is
 * measured against: the force itself, or more where its pair forces cancel. Collective. */
typedef struct {
    md_reference_force *forces;
    double *scale;
    double rms_scale; /* over all ranks */
} md_expected_forces;

md_expected_forces md_expect_forces(const md_problem *problem, const md_atoms *home,
                                    const md_atoms *targets, bool with_pme,
                                    double energies[MD_REFERENCE_ENERGIES_SIZE]);
void md_expected_forces_free(md_expected_forces *wanted);

/* Start from the limit, with the rest 0. */
typedef struct {
    const md_tolerances *limit;
    double error2, scale2, worst;
} md_errors;

/* The rms error could hide one wrong atom among many, so the worst is kept too, relative to its own
 * scale plus the typical one. An error as large as `allowed` passes whatever the scale. */
void md_errors_add(md_errors *errors, double error, double scale, double typical, double allowed);

/* Add both checks to the report. Collective. */
void md_errors_report(md_errors errors, const char *rms_name, const char *worst_name);

#endif
