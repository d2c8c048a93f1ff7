#include "namd-kernel/commands.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/io/report.h"
#include "common/program/checkpoint.h"
#include "namd-kernel/dynamics.h"
#include "namd-kernel/output/restart.h"

#include <string.h>
#include <zlib.h>

static void check_masses(const md_structure *structure)
{
    for (int atom = 0; atom < structure->n_template_atoms; atom++)
        if (!(structure->mass[atom] > 0))
            tc_fail(TC_EXIT_BAD_INPUT, "atom %d cannot move: its mass is %g",
                    md_first_id(structure, atom) + 1, structure->mass[atom]);
}

/* Add a command to the checksum of the commands so far, unless it cannot change the results. */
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

/* Resume within the command at which the checkpoint was written. The config may now give it another
 * number of steps. It then ends at the step that the config implies, so that a run can be extended,
 * and so that a config may count from the step of its last restart file. */
static void resume(md_runner *runner, md_command *c, md_stored_command stored)
{
    md_run_state *state = &runner->state;
    md_command as_it_was = *c;
    as_it_was.number = stored.n_steps ? (double)stored.n_steps : c->number;
    if (add_to_history(runner->history, &as_it_was) != stored.history)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: this checkpoint is from other inputs: 'commands' differs",
                runner->run->restart);
    const long n_left = c->last_step - state->simulation->step;
    if (c->number != as_it_was.number && n_left < 0)
        return;
    md_checkpoint_resume(state, runner->checkpoint);
    if (c->number != as_it_was.number)
        c->number = (double)(state->n_done + n_left);
    tc_hdf5_close(runner->checkpoint);
    runner->checkpoint = NULL;
}

/* Count a command, and say whether to skip it because it lies before the checkpoint. Commands that
 * change a setting are never skipped. */
static bool is_past(md_runner *runner, md_command *c)
{
    md_run_state *state = &runner->state;
    const bool has_none_left = runner->checkpoint && c->verb == MD_RUN &&
                               runner->settings->first_step == state->simulation->step;
    state->n_done = 0;
    if (md_takes_steps(c) || has_none_left) {
        state->n_commands++;
        const md_stored_command stored =
            runner->checkpoint ? md_checkpoint_command(runner->checkpoint) : (md_stored_command){0};
        if (stored.number == state->n_commands)
            resume(runner, c, stored);
        state->n_steps = (long)c->number;
        state->history = add_to_history(runner->history, c);
    }
    runner->history = add_to_history(runner->history, c);
    return runner->checkpoint && c->verb != MD_SET;
}

static void carry_out(md_runner *runner, const md_command *c)
{
    md_simulation *simulation = runner->state.simulation;
    if (md_takes_steps(c))
        md_settings_check_dynamics(runner->settings, runner->run->options);
    if (c->verb == MD_RUN && md_takes_steps(c) && runner->settings->piston.is_on &&
        !md_cell_is_periodic(&simulation->system.cell))
        tc_options_fail(runner->run->options, "langevinPiston", "needs a cell of three vectors");
    if (c->verb != MD_OUTPUT && c->verb != MD_PRINT && c->verb != MD_SET) {
        runner->needs_last_checkpoint = md_takes_steps(c);
        md_follow_settings(simulation, runner->state.n_done > 0);
    }
    switch (c->verb) {
    case MD_RUN:
        md_run_dynamics(&runner->state, (long)c->number);
        break;
    case MD_MINIMIZE:
        md_minimize(&runner->state, (long)c->number);
        break;
    case MD_REINITVELS:
        md_reinit_velocities(simulation, c->number);
        break;
    case MD_RESCALEVELS:
        md_rescale_velocities(simulation, c->number);
        break;
    case MD_OUTPUT:
        md_record_state(simulation, c->text);
        break;
    case MD_PRINT:
        tc_say("TCL: %s", c->text);
        break;
    case MD_SET:
        tc_options_set(runner->run->options, c->name, c->text, c->file, c->line);
        md_recorder_follow_settings(runner->state.recorder);
        break;
    case MD_RENUMBER:
        md_recorder_renumber(runner->state.recorder, (long)c->number - simulation->step);
        simulation->n_steps_reset += simulation->step - (long)c->number;
        simulation->step = (long)c->number;
    }
}

static bool sets(const md_command *c, const char *name)
{
    return c->verb == MD_SET && !strcmp(c->name, name);
}

static bool names_stem(const md_command *c)
{
    return c->verb == MD_OUTPUT || sets(c, "outputName") || sets(c, "restartname");
}

static bool is_rewritten(const md_runner *runner, const md_command commands[], size_t count,
                         const char *path)
{
    bool is = md_recorder_replaces(runner->state.recorder, path);
    for (const md_command *c = commands; c < commands + count; c++)
        is |= names_stem(c) && md_is_restart_file(path, c->text);
    return is;
}

/* Name the settings in which a resumed job may differ from its checkpoint. The steps may, since the
 * commands are compared by their checksum. So may the starting state of a config that reads files
 * which it also writes, since the checkpoint replaces that state. */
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

/* Release cc46f27 ignored these, so the configs of its checkpoints may have them. */
static void name_details(void)
{
    static const char *const DETAILS[] = {"stepspercycle",
                                          "stochRescaleTemp",
                                          "stochRescalePeriod",
                                          "stochRescaleFreq",
                                          "rescaleTemp",
                                          "reassignTemp",
                                          "reassignIncr",
                                          "reassignHold",
                                          "useGroupPressure",
                                          "useFlexibleCell",
                                          "useConstantRatio",
                                          "useConstantArea",
                                          "langevinPistonTarget",
                                          "langevinPistonPeriod",
                                          "langevinPistonDecay",
                                          "langevinPistonTemp",
                                          "surfaceTensionTarget",
                                          "strainRate",
                                          "readexclusions",
                                          "scnb",
                                          "fixedAtomsFile",
                                          "fixedAtomsCol",
                                          "fixedAtomsForces",
                                          "consexp",
                                          "consref",
                                          "conskfile",
                                          "conskcol",
                                          "constraintScaling",
                                          "selectConstraints",
                                          "selectConstrX",
                                          "selectConstrY",
                                          "selectConstrZ",
                                          "extraBondsFile"};
    for (size_t i = 0; i < TC_COUNT(DETAILS); i++)
        tc_checkpoint_detail(DETAILS[i]);
}

static void start(md_runner *runner, const md_command commands[], size_t count)
{
    md_run_state *state = &runner->state;
    ignore_inputs(runner, commands, count);
    name_details();
    state->run = runner->run;
    runner->checkpoint = tc_checkpoint_open();
    state->simulation = md_simulation_create(runner->run, runner->settings, runner->checkpoint);
    state->log = md_log_open(state->simulation, runner->started);
    state->step_check = runner->run->verify ? md_step_check_create() : NULL;
}

/* How many of the commands there are up to the last that takes steps. */
static size_t count_to_last_steps(const md_command commands[], size_t count)
{
    while (count > 0 && !md_takes_steps(&commands[count - 1]))
        count--;
    return count;
}

void md_commands_set_up(md_runner *runner, const md_command commands[], size_t count)
{
    md_run_state *state = &runner->state;
    const bool any_steps = count_to_last_steps(commands, count) > 0;
    if (!state->recorder) {
        tc_run_start(runner->run);
        state->recorder = md_recorder_create(runner->run, runner->settings, any_steps);
    }
    if (any_steps || runner->run->restart)
        md_recorder_claim(state->recorder);
    for (const md_command *c = commands; c < commands + count; c++)
        if (names_stem(c))
            md_claim_stem(c->text);
        else if (sets(c, "DCDfile") || sets(c, "velDCDfile"))
            md_claim_trajectory(runner->run, c->text);
    if (!state->simulation)
        start(runner, commands, count);
    if (any_steps)
        check_masses(&state->simulation->system.structure);
}

/* A last checkpoint follows the last step, so that the run can be extended. */
static void write_last_checkpoint(md_runner *runner)
{
    if (runner->needs_last_checkpoint && runner->run->checkpoint)
        md_checkpoint_write(&runner->state);
    runner->needs_last_checkpoint = false;
}

static void finish(md_runner *runner)
{
    if (runner->checkpoint)
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s: this checkpoint is from other inputs: the config ends before its step",
                runner->run->restart);
    write_last_checkpoint(runner);
    md_recorder_close(runner->state.recorder, runner->state.simulation);
    runner->state.recorder = NULL;
}

void md_commands_run(md_runner *runner, md_command commands[], size_t count, bool are_last)
{
    const size_t end_of_steps = count_to_last_steps(commands, count);
    for (size_t i = 0; i < count && !runner->state.log.is_over; i++) {
        if (are_last && i == end_of_steps)
            write_last_checkpoint(runner);
        if (!is_past(runner, &commands[i]))
            carry_out(runner, &commands[i]);
    }
    if (are_last)
        finish(runner);
}
