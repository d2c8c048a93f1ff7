#include "namd-kernel/script.h"

#include "common/checkpoint.h"
#include "common/fail.h"
#include "common/memory.h"
#include "common/paths.h"
#include "common/report.h"
#include "common/text.h"
#include "common/timers.h"
#include "namd-kernel/dynamics.h"
#include "namd-kernel/keywords.h"

#include <string.h>
#include <unistd.h>
#include <zlib.h>

typedef enum { RUN, MINIMIZE, REINITVELS, RESCALEVELS, OUTPUT, PRINT, SET } verb;

static const struct {
    const char *name, *argument;
} NUMBER_COMMANDS[] = {[RUN] = {"run", "a number of steps"},
                       [MINIMIZE] = {"minimize", "a number of steps"},
                       [REINITVELS] = {"reinitvels", "a temperature"},
                       [RESCALEVELS] = {"rescalevels", "a factor"}};

static bool counts_steps(verb what)
{
    return what == RUN || what == MINIMIZE;
}

/* The settings that may change between two runs. */
static const char *const CHANGEABLE[] = {"langevin",         "langevinTemp", "langevinDamping",
                                         "langevinHydrogen", "timestep",     "outputEnergies",
                                         "outputTiming"};

typedef struct {
    verb verb;
    double number;
    char *text, *file;
    const char *name; /* of the keyword that SET gives the value `text` */
    long line;
} command;

struct md_script {
    tc_run *run;
    md_settings *settings;
    md_keywords *keywords;
    double started;
    command *commands; /* those that wait */
    size_t n_commands, capacity;
    bool has_begun, has_run, has_minimized, has_velocities;

    md_course course;
    tc_store *checkpoint; /* of --restart, until the commands have caught up with it */
};

md_script *md_script_create(tc_run *run, md_settings *settings)
{
    md_script *script = TC_NEW(md_script, 1);
    *script = (md_script){run, settings, md_keywords_create(run->options), .started = tc_now()};
    return script;
}

static void queue(md_script *script, command added)
{
    script->commands =
        tc_reserve(script->commands, &script->capacity, script->n_commands + 1, sizeof added);
    script->commands[script->n_commands++] = added;
    script->has_begun = true;
    script->has_run |= added.verb == RUN;
    script->has_minimized |= added.verb == MINIMIZE;
}

static bool is_given(const md_script *script, const char *name)
{
    return tc_options_given(script->run->options, name);
}

/* --minimize without such a command comes before the first run, which then starts afresh. */
static void queue_minimize_flag(md_script *script)
{
    if (script->has_minimized || !script->settings->minimize_steps)
        return;
    queue(script, (command){MINIMIZE, .number = (double)script->settings->minimize_steps});
    if (is_given(script, "temperature"))
        queue(script, (command){REINITVELS, .number = script->settings->temperature});
}

static void take_number_command(md_script *script, verb what, const char *value, const char *file,
                                long line)
{
    static const char PREFIX[] = "norepeat "; /* NAMD allows it; it changes no result */
    const char *name = NUMBER_COMMANDS[what].name;
    const bool counts = counts_steps(what);
    if (what == RUN && !strncasecmp(value, PREFIX, strlen(PREFIX)))
        value += strlen(PREFIX);
    double number;
    if (!tc_parse_real(value, &number) || (number < 0 && what != RESCALEVELS) ||
        (counts && (number != rint(number) || number > 1e15)))
        tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: %s needs %s, not '%.40s'", file, line, name,
                NUMBER_COMMANDS[what].argument, value);
    if (counts && is_given(script, name))
        number =
            (double)(what == RUN ? script->settings->run_steps : script->settings->minimize_steps);
    if (what == RUN)
        queue_minimize_flag(script);
    queue(script, (command){what, .number = number});
}

/* The value is tried on a scratch copy, so that a bad one shows at once. */
static void take_change(md_script *script, const char *name, const char *value, const char *file,
                        long line)
{
    size_t i = 0;
    while (i < TC_COUNT(CHANGEABLE) && strcasecmp(name, CHANGEABLE[i]) != 0)
        i++;
    if (i == TC_COUNT(CHANGEABLE))
        tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: %s cannot be set after `run`", file, line, name);
    md_settings scratch = {0};
    tc_options *options = tc_options_create();
    tc_options_add(options, md_options, &scratch);
    tc_options_set(options, name, value, file, line);
    tc_options_destroy(options);
    queue(script,
          (command){SET, 0, tc_format("%s", value), tc_format("%s", file), CHANGEABLE[i], line});
}

static const tc_option *find_option(const char *name)
{
    for (const tc_option *option = md_options; option->name; option++)
        if (!strcasecmp(option->name, name) || (option->alias && !strcasecmp(option->alias, name)))
            return option;
    return NULL;
}

/* tc_options_set() would take a path as relative to the file that names it. */
static bool set_option(const md_script *script, const char *name, const char *value,
                       const char *file, long line)
{
    if (!strcasecmp(name, "checkpoint") && !*value) /* NAMD's command, not our option */
        return false;
    const tc_option *option = find_option(name);
    const bool is_path = option && (option->type == TC_OPT_PATH || option->type == TC_OPT_PATHS);
    if (!is_path || !strcmp(file, script->run->config) || !*value)
        return tc_options_set(script->run->options, name, value, file, line);
    char *folder = getcwd(NULL, 0), *relative = tc_path_beside(script->run->config, value);
    char *absolute = tc_format("%s/%s", *relative == '/' ? "" : folder, relative);
    tc_options_set(script->run->options, name, absolute, file, line);
    free(absolute);
    free(relative);
    free(folder);
    return true;
}

void md_script_take(md_script *script, const char *name, const char *value, const char *file,
                    long line)
{
    for (size_t what = 0; what < TC_COUNT(NUMBER_COMMANDS); what++)
        if (!strcasecmp(name, NUMBER_COMMANDS[what].name)) {
            take_number_command(script, what, value, file, line);
            return;
        }
    if (!strcasecmp(name, "trust-config"))
        tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: only the command line can give --trust-config", file,
                line);

    /* Before any run, `output` is the option that names our HDF5 file. */
    if (script->has_begun && !strcasecmp(name, "output")) {
        if (!*value)
            tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: output needs a name", file, line);
        queue(script, (command){OUTPUT, .text = tc_path_beside(script->run->config, value)});
    } else if (script->has_begun && find_option(name)) {
        take_change(script, name, value, file, line);
    } else if (!set_option(script, name, value, file, line)) {
        char *origin = tc_format("%s:%ld", file, line);
        md_keywords_set(script->keywords, name, value, origin);
        free(origin);
    }
}

void md_script_print(md_script *script, const char *text)
{
    if (script->n_commands)
        queue(script, (command){PRINT, .text = tc_format("%s", text)});
    else
        tc_say("TCL: %s", text);
}

static bool takes_steps(const command *c)
{
    return counts_steps(c->verb) && c->number > 0;
}

/* Returns whether any of the waiting commands takes a step. */
static bool check_commands(md_script *script)
{
    bool any_steps = false;
    script->has_velocities |= is_given(script, "temperature") || is_given(script, "velocities") ||
                              is_given(script, "binVelocities");
    for (const command *c = script->commands; c < script->commands + script->n_commands; c++) {
        script->has_velocities |= c->verb == MINIMIZE || c->verb == REINITVELS;
        if (takes_steps(c) && !script->has_velocities)
            tc_fail(TC_EXIT_BAD_INPUT,
                    "a run needs velocities: give temperature, velocities or binVelocities");
        any_steps |= takes_steps(c);
    }
    if (any_steps)
        md_settings_check_dynamics(script->settings, script->run->options);
    return any_steps;
}

static void check_masses(const md_structure *structure)
{
    for (int atom = 0; atom < structure->n_atoms; atom++)
        if (!(structure->mass[atom] > 0))
            tc_fail(TC_EXIT_BAD_INPUT, "atom %d cannot move: its mass in the PSF file is %g",
                    atom + 1, structure->mass[atom]);
}

/* Add to a checksum what a command does to the results. */
static long add_to_history(long history, const command *c)
{
    if (c->verb == PRINT || (c->verb == SET && find_option(c->name)->same_results))
        return history;
    char *text = tc_format("%d %a %s %s", (int)c->verb, c->number, c->verb == SET ? c->name : "",
                           c->verb == SET ? c->text : "");
    history = (long)crc32_z(history, (const Bytef *)text, strlen(text));
    free(text);
    return history;
}

/* Of the commands before a checkpoint's, only those that change a setting are carried out again. */
static bool is_past(md_script *script, const command *c)
{
    md_course *course = &script->course;
    course->history = add_to_history(course->history, c);
    course->n_commands += takes_steps(c);
    course->n_done = 0;
    if (script->checkpoint && takes_steps(c) &&
        md_course_resume(course, script->checkpoint, script->run->restart)) {
        tc_store_close(script->checkpoint);
        script->checkpoint = NULL;
    }
    return script->checkpoint && c->verb != SET;
}

static void carry_out(md_script *script, const command *c)
{
    md_simulation *simulation = script->course.simulation;
    if (takes_steps(c))
        md_settings_check_dynamics(script->settings, script->run->options);
    switch (c->verb) {
    case RUN:
        md_run_dynamics(&script->course, (long)c->number);
        break;
    case MINIMIZE:
        md_minimize(&script->course, (long)c->number);
        break;
    case REINITVELS:
        md_simulation_heat(simulation, c->number);
        break;
    case RESCALEVELS:
        md_simulation_scale_velocities(simulation, c->number);
        break;
    case OUTPUT:
        md_record_state(simulation, c->text);
        break;
    case PRINT:
        tc_say("TCL: %s", c->text);
        break;
    case SET:
        tc_options_set(script->run->options, c->name, c->text, c->file, c->line);
    }
}

/* A checkpoint is held against the commands that are known now, and against all up to its own. */
static void start(md_script *script, bool any_steps)
{
    md_course *course = &script->course;
    tc_run_start(script->run);
    long history = 0;
    for (size_t i = 0; i < script->n_commands; i++)
        history = add_to_history(history, &script->commands[i]);
    tc_checkpoint_input("commands", &history, sizeof history);
    script->checkpoint = tc_checkpoint_resume();
    course->recorder = md_recorder_create(script->settings, any_steps);
    course->simulation = md_simulation_create(script->run, script->settings, script->checkpoint);
    course->log = md_log_open(course->simulation, script->started);
}

void md_script_catch_up(md_script *script)
{
    if (!script->has_begun)
        return;
    md_keywords_settle(script->keywords);
    md_settings_check(script->settings, script->run->options);
    const bool any_steps = check_commands(script);
    const bool only_plans = script->settings->plan_ranks;
    if (!script->course.simulation && !only_plans)
        start(script, any_steps);
    if (any_steps && !only_plans)
        check_masses(&script->course.simulation->system.structure);
    for (command *c = script->commands; c < script->commands + script->n_commands; c++) {
        if (!only_plans && !is_past(script, c))
            carry_out(script, c);
        free(c->text);
        free(c->file);
    }
    script->n_commands = 0;
}

md_simulation *md_script_finish(md_script *script, md_log *log)
{
    const md_settings *settings = script->settings;
    const bool has_commands = script->has_run || script->has_minimized;
    const double n_steps = (double)TC_MAX(settings->last_step - settings->first_step, 0);
    if (n_steps > 0 && (has_commands || is_given(script, "run")))
        tc_warn("numsteps is ignored, since `run` or `minimize` counts the steps");
    queue_minimize_flag(script);
    if (is_given(script, "run") && !script->has_run)
        queue(script, (command){RUN, .number = (double)settings->run_steps});
    else if (!has_commands)
        queue(script, (command){settings->minimization ? MINIMIZE : RUN, .number = n_steps});
    md_script_catch_up(script);

    if (script->checkpoint)
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s: this checkpoint is from other inputs: the config ends before its step",
                script->run->restart);
    md_simulation *simulation = script->course.simulation;
    if (simulation)
        md_recorder_close(script->course.recorder, simulation);
    *log = script->course.log;
    md_keywords_destroy(script->keywords);
    free(script->commands);
    free(script);
    return simulation;
}
