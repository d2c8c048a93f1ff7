#include "namd-kernel/commands.h"

#include "common/checkpoint.h"
#include "common/fail.h"
#include "common/memory.h"
#include "common/report.h"
#include "namd-kernel/dynamics.h"
#include "namd-kernel/restart.h"

#include <string.h>
#include <zlib.h>

static void check_masses(const md_structure *structure)
{
    for (int atom = 0; atom < structure->n_atoms; atom++)
        if (!(structure->mass[atom] > 0))
            tc_fail(TC_EXIT_BAD_INPUT, "atom %d cannot move: its mass in the PSF file is %g",
                    atom + 1, structure->mass[atom]);
}

/* Add to a checksum what a command does to the results. */
static long add_to_history(long history, const md_command *c)
{
    if (c->verb == MD_PRINT || (c->verb == MD_SET && md_find_option(c->name)->same_results))
        return history;
    char *text = tc_format("%d %a %s %s", (int)c->verb, c->number, c->verb == MD_SET ? c->name : "",
                           c->verb == MD_SET ? c->text : "");
    history = (long)crc32_z(history, (const Bytef *)text, strlen(text));
    free(text);
    return history;
}

/* The checkpoint's command may now have other steps. It then ends where the config says, so that a
 * run can be extended, and so that a config may count from the step of its last restart file. */
static void resume(md_runner *runner, md_command *c, md_stored_command stored)
{
    md_course *course = &runner->course;
    md_command as_it_was = *c;
    as_it_was.number = stored.n_steps ? (double)stored.n_steps : c->number;
    if (add_to_history(runner->history, &as_it_was) != stored.history)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: this checkpoint is from other inputs: 'commands' differs",
                runner->run->restart);
    const long n_left = c->last_step - course->simulation->step;
    if (c->number != as_it_was.number && n_left < 0)
        return;
    md_course_resume(course, runner->checkpoint);
    if (c->number != as_it_was.number)
        c->number = (double)(course->n_done + n_left);
    tc_store_close(runner->checkpoint);
    runner->checkpoint = NULL;
}

/* Of the commands before a checkpoint's, only those that change a setting are carried out again. */
static bool is_past(md_runner *runner, md_command *c)
{
    md_course *course = &runner->course;
    const bool has_none_left = runner->checkpoint && c->verb == MD_RUN &&
                               runner->settings->first_step == course->simulation->step;
    course->n_done = 0;
    if (md_takes_steps(c) || has_none_left) {
        course->n_commands++;
        const md_stored_command stored = runner->checkpoint
                                             ? md_course_stored_command(runner->checkpoint)
                                             : (md_stored_command){0};
        if (stored.number == course->n_commands)
            resume(runner, c, stored);
        course->n_steps = (long)c->number;
        course->history = add_to_history(runner->history, c);
    }
    runner->history = add_to_history(runner->history, c);
    return runner->checkpoint && c->verb != MD_SET;
}

static void carry_out(md_runner *runner, const md_command *c)
{
    md_simulation *simulation = runner->course.simulation;
    if (md_takes_steps(c))
        md_settings_check_dynamics(runner->settings, runner->run->options);
    if (c->verb != MD_OUTPUT && c->verb != MD_PRINT && c->verb != MD_SET)
        runner->has_unkept_end = md_takes_steps(c);
    switch (c->verb) {
    case MD_RUN:
        md_run_dynamics(&runner->course, (long)c->number);
        break;
    case MD_MINIMIZE:
        md_minimize(&runner->course, (long)c->number);
        break;
    case MD_REINITVELS:
        md_simulation_heat(simulation, c->number);
        break;
    case MD_RESCALEVELS:
        md_simulation_scale_velocities(simulation, c->number);
        break;
    case MD_OUTPUT:
        md_record_state(simulation, c->text);
        break;
    case MD_PRINT:
        tc_say("TCL: %s", c->text);
        break;
    case MD_SET:
        tc_options_set(runner->run->options, c->name, c->text, c->file, c->line);
    }
}

static bool is_rewritten(const md_runner *runner, const md_command commands[], size_t count,
                         const char *path)
{
    bool is = md_recorder_replaces(runner->course.recorder, path);
    for (const md_command *c = commands; c < commands + count; c++)
        is |= c->verb == MD_OUTPUT && md_is_restart_file(path, c->text);
    return is;
}

/* The commands are compared one by one, up to the checkpoint's. A config that starts from files
 * which it also writes has another start each time, and the checkpoint replaces all of that. */
static void ignore_inputs(const md_runner *runner, const md_command commands[], size_t count)
{
    static const char *const STEPS[] = {"commands", "run", "minimize", "numsteps"};
    static const char *const START[] = {"binCoordinates",   "binVelocities",    "velocities",
                                        "temperature",      "firsttimestep",    "extendedSystem",
                                        "cellBasisVector1", "cellBasisVector2", "cellBasisVector3",
                                        "cellOrigin"};
    const md_settings *settings = runner->settings;
    const char *const files[] = {settings->coordinates, settings->binary_coordinates,
                                 settings->velocities, settings->binary_velocities,
                                 settings->extended_system};
    bool has_moving_start = false;
    for (size_t i = 0; i < TC_COUNT(files); i++)
        has_moving_start |= is_rewritten(runner, commands, count, files[i]);
    for (size_t i = 0; i < TC_COUNT(STEPS); i++)
        tc_checkpoint_ignore(STEPS[i]);
    for (size_t i = 0; i < TC_COUNT(START) && has_moving_start; i++)
        tc_checkpoint_ignore(START[i]);
    if (is_rewritten(runner, commands, count, settings->coordinates))
        tc_checkpoint_ignore("coordinates");
}

static void start(md_runner *runner, const md_command commands[], size_t count)
{
    md_course *course = &runner->course;
    ignore_inputs(runner, commands, count);
    runner->checkpoint = tc_checkpoint_resume();
    course->simulation = md_simulation_create(runner->run, runner->settings, runner->checkpoint);
    course->log = md_log_open(course->simulation, runner->started);
    course->step_check = runner->run->verify ? md_step_check_create() : NULL;
}

static void prepare(md_runner *runner, const md_command commands[], size_t count, bool any_steps)
{
    md_course *course = &runner->course;
    if (!course->recorder) {
        tc_run_start(runner->run);
        course->recorder = md_recorder_create(runner->run, runner->settings, any_steps);
    }
    if (any_steps || runner->run->restart)
        md_recorder_claim(course->recorder);
    for (const md_command *c = commands; c < commands + count; c++)
        if (c->verb == MD_OUTPUT)
            md_claim_stem(c->text);
    if (!course->simulation)
        start(runner, commands, count);
    if (any_steps)
        check_masses(&course->simulation->system.structure);
}

/* A last checkpoint follows the last step, so that the run can be extended. */
static void keep_end(md_runner *runner)
{
    if (runner->has_unkept_end && runner->run->checkpoint)
        md_course_keep(&runner->course);
    runner->has_unkept_end = false;
}

static void finish(md_runner *runner)
{
    if (runner->checkpoint)
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s: this checkpoint is from other inputs: the config ends before its step",
                runner->run->restart);
    keep_end(runner);
    md_recorder_close(runner->course.recorder, runner->course.simulation);
    runner->course.recorder = NULL;
}

void md_commands_run(md_runner *runner, md_command commands[], size_t count, bool are_last)
{
    size_t end_of_steps = count;
    while (end_of_steps > 0 && !md_takes_steps(&commands[end_of_steps - 1]))
        end_of_steps--;
    prepare(runner, commands, count, end_of_steps > 0);
    for (size_t i = 0; i < count; i++) {
        if (are_last && i == end_of_steps)
            keep_end(runner);
        if (!is_past(runner, &commands[i]))
            carry_out(runner, &commands[i]);
    }
    if (are_last)
        finish(runner);
}
