/* tercet-md: NAMD's non-bonded energies, forces and virial. */
#include "common/timers.h"
#include "namd-kernel/config.h"
#include "namd-kernel/input.h"
#include "namd-kernel/output.h"
#include "namd-kernel/verify.h"

static const tc_program PROGRAM = {
    .name = "tercet-md",
    .usage = "[CASE.namd] [options]",
    .summary = "Computes the non-bonded energies, forces and virial of a NAMD config, and times "
               "them.\nAny other NAMD keyword can be given as --keyword VALUE too, such as --PME "
               "off.",
    .options = md_options,
    .other_flag = md_keywords_keep_flag};

static const md_backend *const BACKENDS[] = {[TC_BACKEND_CUDA] = &md_cuda_backend,
                                             [TC_BACKEND_CPU] = &md_cpu_backend,
                                             [TC_BACKEND_REFERENCE] = &md_reference_backend};

int main(int argc, char **argv)
{
    md_settings settings = {0};
    tc_run *run = tc_run_open(&PROGRAM, &settings, argc, argv);
    md_keywords *keywords = md_keywords_create(run->options);
    md_config_run(run->config, settings.config_seconds, run->options, keywords);
    md_settings_check(&settings, run->options);
    tc_run_start(run);

    tc_timer_start("read");
    const md_structure structure = md_input_structure(&settings);
    md_keywords_settle(keywords, settings.terms == MD_TERMS_ALL && structure.has_bonded_terms);
    md_system system = md_input_system(&settings, structure);
    md_domain domain = md_input_domain(&settings, &system);
    tc_timer_stop("read");

    const md_problem problem = {.system = &system,
                                .domain = &domain,
                                .all_double = run->precision == TC_PRECISION_DOUBLE,
                                .list_radius = md_settings_list_radius(&settings),
                                .pruned_radius = md_settings_pruned_radius(&settings)};
    md_report_problem(&problem);
    md_evaluation evaluation = md_evaluate(BACKENDS[run->backend], &problem, settings.repeat);
    md_report_evaluation(&evaluation, settings.terms);

    if (run->verify)
        md_verify(&problem, &evaluation);
    if (settings.forces)
        md_write_forces(settings.forces, &problem, &evaluation);
    if (run->output)
        md_write_output(run, &problem, &evaluation);

    md_evaluation_free(&evaluation);
    md_atoms_free(&domain.home);
    md_system_free(&system);
    return tc_run_finish(run);
}
