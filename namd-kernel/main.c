/* tercet-md: molecular dynamics from NAMD's configs. */
#include "namd-kernel/config.h"
#include "namd-kernel/keywords.h"
#include "namd-kernel/output.h"
#include "namd-kernel/plan.h"
#include "namd-kernel/verify.h"

#include <malloc.h>

static const tc_program PROGRAM = {
    .name = "tercet-md",
    .usage = "[CASE.namd] [options]",
    .summary =
        "Runs a NAMD config: dynamics, minimization, or one evaluation of the forces.\nAny "
        "other NAMD keyword can be given as --keyword VALUE too, such as --langevinPiston off.",
    .options = md_options,
    .other_flag = md_keywords_keep_flag};

/* The lists are freed and made again every few steps. Memory that went back to the system in
 * between would cost a page fault per page each time. */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
}

int main(int argc, char **argv)
{
    md_settings settings = {0};
    tc_run *run = tc_run_open(&PROGRAM, &settings, argc, argv);
    keep_freed_memory();

    md_script *script = md_script_create(run, &settings);
    md_config_run(run->config, &settings, script);
    const md_course course = md_script_finish(script);
    md_simulation *simulation = course.simulation;
    if (settings.plan_ranks) {
        tc_run_start(run);
        md_plan(run, &settings);
        return tc_run_finish(run);
    }

    md_evaluation evaluation = md_evaluate(simulation, settings.repeat, !course.log.timed.n_steps);
    md_log_close(&course.log);
    md_report(simulation, &course.log, &evaluation);
    if (settings.forces)
        md_write_forces(settings.forces, simulation, &evaluation);
    if (run->output)
        md_write_output(run, simulation, &evaluation);
    if (run->verify) {
        md_step_check_report(course.step_check, simulation);
        md_verify(simulation, &evaluation);
    }

    md_evaluation_free(&evaluation);
    md_simulation_destroy(simulation);
    return tc_run_finish(run);
}
