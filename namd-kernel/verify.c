#include "namd-kernel/verify.h"

#include "common/memory.h"
#include "common/ranks.h"
#include "common/report.h"
#include "common/timers.h"
#include "namd-kernel/comparison.h"

static void check_forces(const md_tolerances *limit, int count, md_vector got[],
                         const md_wanted_forces *want, const char *const names[2])
{
    md_errors errors = {.limit = limit};
    for (int i = 0; i < count; i++) {
        const md_reference_force *f = &want->forces[i];
        md_vector error;
        for (int k = 0; k < 3; k++)
            error[k] = got[i][k] - f->force[k] - f->mesh_force[k];
        md_errors_add(&errors, sqrt(md_dot(error, error)), want->scale[i], want->rms_scale,
                      f->edge_force);
    }
    md_errors_report(errors, names[0], names[1]);
}

/* A term that the system lacks gets no check. */
static void check_sum(const char *name, double got, double want, double scale, double tolerance)
{
    if (got != 0 || want != 0)
        tc_report_check(name, fabs(got - want) / scale, tolerance);
}

/* With PME the excluded pairs and the mesh nearly cancel the self energy. Their rounding is alike
 * in all molecules of the same shape, so it grows with that energy, whatever is left. The bonded
 * terms are in double on every back end. */
static void check_sums(const md_problem *problem, const double got[], const double want[])
{
    const md_tolerances *limit = md_tolerances_for(problem->all_double);
    const double floor = MD_LEAST_SCALE * problem->system->structure.n_atoms;
    const double rounding = limit->rounding * fabs(problem->system->mesh.self_energy);
    double all_energies = 0;
    for (int s = 0; s < MD_N_ENERGIES; s++) {
        const double scale = fabs(want[s]) + floor;
        check_sum(MD_ENERGY_NAMES[s], got[s], want[s], scale,
                  (s < MD_SUM_BONDED ? limit : md_tolerances_for(true))->sum +
                      (s == MD_SUM_ELEC ? rounding / scale : 0));
        all_energies += fabs(want[s]);
    }

    /* The virial's parts are of the size of the energies, and cancel in a liquid. */
    const double *virial = want + MD_SUM_VIRIAL;
    const double largest = tc_largest_error(virial, (double[MD_N_VIRIAL]){0}, MD_N_VIRIAL, false);
    const double error = tc_largest_error(got + MD_SUM_VIRIAL, virial, MD_N_VIRIAL, false);
    const double scale = largest + all_energies + floor;
    check_sum("virial", largest + error, largest, scale, limit->sum + rounding / scale);
    check_sum("pairs", got[MD_SUM_PAIRS], want[MD_SUM_PAIRS], 1, want[MD_REFERENCE_EDGE_PAIRS]);
}

/* The integrator's sums at the last step: the kinetic energy, and those behind the pressures,
 * TOTAL3 and the minimizer's steering. */
static void check_tally(const md_simulation *s, const md_atoms *home, const md_wanted_forces *want)
{
    const md_tolerances *limit = md_tolerances_for(s->problem.all_double);
    md_vector *velocity = TC_NEW(md_vector, home->count);
    s->backend->read(s->state, NULL, velocity, NULL);
    const md_move move = {.keep = 1, .measures = true, .has_mesh = true};
    double tally[MD_N_TALLIES] = {0}, scale[MD_N_TALLIES] = {0};
    for (const int *first = s->domain.group_first;
         first < s->domain.group_first + s->domain.n_groups; first++) {
        const md_reference_group group = {first[1] - *first, &home->id[*first],
                                          &home->position[*first], &velocity[*first],
                                          &want->forces[*first]};
        md_reference_move(&s->system, &move, &group, tally);
    }
    for (int i = 0; i < home->count; i++) {
        const double force = want->scale[i] + want->forces[i].edge_force / limit->rms;
        scale[MD_TALLY_INNER_VIRIAL] += force; /* times the angstrom of a bond */
        scale[MD_TALLY_FORCE2] += force * force / md_reference_mass(&s->system, &move, home->id[i]);
        scale[MD_TALLY_POWER] += force * sqrt(md_dot(velocity[i], velocity[i]));
    }
    free(velocity);
    tc_ranks_sum(tally, MD_N_TALLIES);
    tc_ranks_sum(scale, MD_N_TALLIES);
    scale[MD_TALLY_GROUP_KINETIC] = tally[MD_TALLY_KINETIC];
    scale[MD_TALLY_CONSTRAINT_VIRIAL] = scale[MD_TALLY_INNER_VIRIAL];
    scale[MD_TALLY_GROUP_FORCE2] = scale[MD_TALLY_HALF_STEP_VIRIAL] = scale[MD_TALLY_FORCE2];

    check_sum("kinetic", s->tally[MD_TALLY_KINETIC], tally[MD_TALLY_KINETIC],
              tally[MD_TALLY_KINETIC] + MD_LEAST_SCALE, md_tolerances_for(true)->sum);
    double errors[MD_N_TALLIES] = {0};
    for (int t = MD_TALLY_GROUP_KINETIC; t < MD_TALLY_FARTHEST2; t++)
        errors[t] = s->tally[t] == tally[t] ? 0 : (s->tally[t] - tally[t]) / scale[t];
    tc_report_check("pressure_terms",
                    tc_largest_error(errors, (double[MD_N_TALLIES]){0}, MD_N_TALLIES, false),
                    limit->rms);
}

static void check_evaluation(const md_simulation *simulation, const md_evaluation *evaluation)
{
    static const char *const NAMES[MD_N_KERNELS][2] = {
        [MD_FORCES_ONLY] = {"forces_rms", "forces_worst_atom"},
        [MD_WITH_SUMS] = {"forces_with_energies_rms", "forces_with_energies_worst_atom"}};
    const md_problem *problem = &simulation->problem;
    const md_atoms *home = &evaluation->home;
    double sums[MD_REFERENCE_N_SUMS] = {0};
    md_wanted_forces want = md_want_forces(problem, home, home, true, sums);
    tc_ranks_sum(sums, MD_REFERENCE_N_SUMS);
    sums[MD_SUM_ELEC] += problem->system->mesh.self_energy;

    check_sums(problem, simulation->sums, sums);
    for (int kernel = 0; kernel < MD_N_KERNELS; kernel++)
        check_forces(md_tolerances_for(problem->all_double), home->count,
                     evaluation->forces[kernel], &want, NAMES[kernel]);
    check_tally(simulation, home, &want);
    md_wanted_forces_free(&want);
}

void md_verify(md_simulation *simulation, const md_evaluation *evaluation)
{
    tc_timer_start("verify");
    if (simulation->backend == &md_reference_backend) {
        md_simulation_change_backend(simulation, &md_cpu_backend);
        md_evaluation on_cpu = md_evaluate(simulation, 1, false);
        check_evaluation(simulation, &on_cpu);
        md_evaluation_free(&on_cpu);
    } else {
        check_evaluation(simulation, evaluation);
    }
    tc_timer_stop("verify");
}
