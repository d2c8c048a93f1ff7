#include "namd-kernel/simulation/comparison.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/io/report.h"

#include <float.h>

const md_tolerances *md_tolerances_for(bool all_double)
{
    static const md_tolerances MIXED = {1e-5, 2e-5, 2e-4, 4 * FLT_EPSILON, 2e-6},
                               DOUBLE = {1e-10, 1e-10, 1e-9, 1e-12, 1e-12};
    return all_double ? &DOUBLE : &MIXED;
}

/* The size against which an atom's force error is measured: the force, and in quadrature a fifth of
 * the square root of its pair forces' summed squares. In a liquid the two are alike. In a crystal
 * or at a minimum the force vanishes, and the second sets the scale. */
static double force_scale(const md_reference_force *f)
{
    double scale2 = MD_MIN_SCALE * MD_MIN_SCALE + f->pair_forces2 / 25;
    for (int k = 0; k < 3; k++)
        scale2 += pow(f->force[k] + f->pme_force[k], 2);
    return sqrt(scale2);
}

md_expected_forces md_expect_forces(const md_problem *problem, const md_atoms *home,
                                    const md_atoms *targets, bool with_pme,
                                    double energies[MD_REFERENCE_ENERGIES_SIZE])
{
    const md_system *system = problem->system;
    md_reference_force *forces = TC_NEW(md_reference_force, targets->count);
    md_reference_pairs(system, home, targets, md_tolerances_for(problem->all_double)->distance,
                       forces, energies);
    md_reference_bonded(system, home, targets, forces, energies);
    if (with_pme && system->pme.order)
        md_reference_pme(system, home, targets, forces, energies);

    double *scale = TC_NEW(double, targets->count), totals[2] = {0, targets->count};
    for (int i = 0; i < targets->count; i++) {
        scale[i] = force_scale(&forces[i]);
        totals[0] += scale[i] * scale[i];
    }
    tc_allreduce_sum(totals, 2);
    return (md_expected_forces){forces, scale, sqrt(totals[0] / totals[1])};
}

void md_expected_forces_free(md_expected_forces *wanted)
{
    free(wanted->forces);
    free(wanted->scale);
}

void md_errors_add(md_errors *errors, double error, double scale, double typical, double allowed)
{
    errors->error2 += error * error;
    errors->scale2 += pow(scale + allowed / errors->limit->rms, 2);
    errors->worst = fmax(errors->worst, error / (scale + typical + allowed / errors->limit->worst));
}

void md_errors_report(md_errors errors, const char *rms_name, const char *worst_name)
{
    double squares[2] = {errors.error2, errors.scale2};
    tc_allreduce_sum(squares, 2);
    tc_allreduce_max(&errors.worst, 1);
    tc_report_check(rms_name, sqrt(squares[0] / squares[1]), errors.limit->rms);
    tc_report_check(worst_name, errors.worst, errors.limit->worst);
}
