#include "namd-kernel/verify.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/ranks.h"
#include "common/report.h"
#include "common/timers.h"
#include "namd-kernel/reference/reference.h"

#include <float.h>
#include <math.h>

typedef struct {
    double sum, rms_force, worst_force; /* relative errors */
    double distance;                    /* relative rounding of a distance near the cutoff */
} tolerances;

static const tolerances MIXED = {1e-5, 2e-5, 5e-4, 2e-6}, DOUBLE = {1e-10, 1e-10, 1e-9, 1e-12};

/* A sum may cancel to nearly nothing, so errors are measured against at least this per atom: in
 * kcal/mol for energies and the virial, in kcal/mol/angstrom for forces. */
static const double SMALL = 0.1;

static double distance2(const double a[3], const double b[3])
{
    const md_vector apart = {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    return md_dot(apart, apart);
}

/* The rms error could hide one wrong atom among many, so the worst atom is checked too, against its
 * own force plus the rms force. */
static void check_forces(const md_simulation *simulation, md_vector got[], md_vector want[],
                         const tolerances *limit, const char *const names[2])
{
    const int count = simulation->domain.home.count, n_atoms = simulation->system.structure.n_atoms;
    double squares[2] = {0}, worst = 0;
    for (int i = 0; i < count; i++) {
        squares[0] += distance2(got[i], want[i]);
        squares[1] += md_dot(want[i], want[i]);
    }
    tc_ranks_sum(squares, 2);
    const double rms_force = fmax(sqrt(squares[1] / n_atoms), SMALL);
    for (int i = 0; i < count; i++)
        worst = fmax(worst, sqrt(distance2(got[i], want[i])) /
                                (sqrt(md_dot(want[i], want[i])) + rms_force));
    tc_ranks_max(&worst, 1);
    tc_report_check(names[0], sqrt(squares[0] / n_atoms) / rms_force, limit->rms_force);
    tc_report_check(names[1], worst, limit->worst_force);
}

/* The screen of the excluded pairs nearly cancels PME's self energy. In single precision it is off
 * by a unit or two in the last place, and alike in all molecules of the same shape. */
static void explain_elec(const md_problem *problem, double error, double elec)
{
    const double self = fabs(problem->system->mesh.self_energy);
    if (!problem->all_double && error < 2 * FLT_EPSILON * self)
        tc_warn("elec (%.3g) is what is left of terms of %.3g kcal/mol, and its error is within "
                "their rounding in single precision; verify with --precision double, or after "
                "some steps",
                elec, self);
}

static void check_sums(const md_problem *problem, const double got[], const double want[],
                       const tolerances *limit)
{
    const double floor = SMALL * problem->system->structure.n_atoms;
    double all_energies = 0;
    for (int s = 0; s < MD_N_ENERGIES; s++) {
        const double error = fabs(got[s] - want[s]);
        if (!tc_report_check(MD_ENERGY_NAMES[s], error / (fabs(want[s]) + floor), limit->sum) &&
            s == MD_SUM_ELEC)
            explain_elec(problem, error, want[s]);
        all_energies += fabs(want[s]);
    }

    /* The virial's parts are of the size of the energies, and cancel in a liquid. */
    const double largest =
        tc_largest_error(want + MD_SUM_VIRIAL, (double[MD_N_VIRIAL]){0}, MD_N_VIRIAL, false);
    tc_report_check(
        "virial",
        tc_largest_error(got + MD_SUM_VIRIAL, want + MD_SUM_VIRIAL, MD_N_VIRIAL, false) /
            (largest + all_energies + floor),
        limit->sum);
    tc_report_check("pairs", fabs(got[MD_SUM_PAIRS] - want[MD_SUM_PAIRS]),
                    want[MD_REFERENCE_EDGE_PAIRS]);
}

void md_verify(const md_simulation *simulation, const md_evaluation *evaluation)
{
    static const char *const NAMES[MD_N_KERNELS][2] = {
        [MD_FORCES_ONLY] = {"forces_rms", "forces_worst_atom"},
        [MD_WITH_SUMS] = {"forces_with_energies_rms", "forces_with_energies_worst_atom"}};
    const md_system *system = &simulation->system;
    const tolerances *limit = simulation->problem.all_double ? &DOUBLE : &MIXED;
    const md_atoms *home = &evaluation->home;
    md_vector *forces = TC_NEW(md_vector, home->count),
              *mesh_forces = TC_NEW(md_vector, home->count);
    double sums[MD_REFERENCE_N_SUMS] = {0};
    tc_timer_start("verify");
    md_reference_pairs(system, home, limit->distance, forces, sums);
    md_reference_add_bonded(system, home, forces, sums);
    if (system->mesh.order)
        md_reference_mesh(system, home, mesh_forces, sums);
    for (int i = 0; i < home->count; i++)
        for (int k = 0; k < 3; k++)
            forces[i][k] += mesh_forces[i][k];
    tc_ranks_sum(sums, MD_REFERENCE_N_SUMS);
    sums[MD_SUM_ELEC] += system->mesh.self_energy;
    tc_timer_stop("verify");

    check_sums(&simulation->problem, simulation->sums, sums, limit);
    for (int kernel = 0; kernel < MD_N_KERNELS; kernel++)
        check_forces(simulation, evaluation->forces[kernel], forces, limit, NAMES[kernel]);
    free(mesh_forces);
    free(forces);
}
