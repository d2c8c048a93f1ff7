#include "common/program/run.h"

#include "common/base/claim.h"
#include "common/base/fail.h"
#include "common/base/inputs.h"
#include "common/base/memory.h"
#include "common/base/paths.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/io/expected.h"
#include "common/io/report.h"
#include "common/parallel/pool.h"
#include "common/program/checkpoint.h"
#include "common/program/energy.h"
#include "common/program/launcher.h"
#include "common/program/machine.h"
#include "common/program/memory_limit.h"
#include "common/program/placement.h"
#include "common/program/report_file.h"

#include <math.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// clang-format off
static const tc_option SHARED_OPTIONS[] = {
    {.name = "backend", .type = TC_OPT_CHOICE, .offset = offsetof(tc_run, backend),
     .choices = "auto|cuda|cpu|reference", .default_value = "auto", .same_results = true,
     .help = "what computes; auto takes cuda if every rank has a usable GPU, else cpu"},
    {.name = "precision", .type = TC_OPT_CHOICE, .offset = offsetof(tc_run, precision),
     .choices = "mixed|double", .default_value = "mixed", .same_results = true,
     .help = "mixed uses single precision where the answer allows it"},
    {.name = "threads", .type = TC_OPT_INTEGER, .offset = offsetof(tc_run, threads),
     .min = 1, .max = 1024, .same_results = true,
     .help = "threads per rank; by default its share of the cores that it may run on"},
    {.name = "gpus-per-rank", .type = TC_OPT_INTEGER, .offset = offsetof(tc_run, gpus_per_rank),
     .min = 1, .max = TC_MAX_RANK_GPUS, .same_results = true,
     .help = "the most GPUs that a rank takes, if the program can drive several"},
    {.name = "gpu-aware-mpi", .type = TC_OPT_CHOICE, .offset = offsetof(tc_run, gpu_aware_mpi),
     .choices = "auto|on|off", .default_value = "auto", .same_results = true,
     .help = "hand GPU memory to MPI; auto does if the library says that it can"},
    {.name = "verify", .type = TC_OPT_SWITCH, .offset = offsetof(tc_run, verify),
     .default_value = "off", .same_results = true,
     .help = "recompute with the reference path and compare; a mismatch gives exit status 1"},
    {.name = "expected", .type = TC_OPT_PATH, .offset = offsetof(tc_run, expected),
     .same_results = true,
     .help = "JSON file of another program's results to compare with; a config's needs --verify"},
    {.name = "json", .type = TC_OPT_OUTPUT, .offset = offsetof(tc_run, json),
     .help = "write the report as JSON"},
    {.name = "output", .type = TC_OPT_OUTPUT, .offset = offsetof(tc_run, output),
     .help = "write the results as HDF5"},
    {.name = "checkpoint", .type = TC_OPT_OUTPUT, .offset = offsetof(tc_run, checkpoint),
     .help = "keep the state in this HDF5 file; SIGUSR1 or SIGTERM then write it and stop the run"},
    {.name = "checkpoint-interval", .type = TC_OPT_DURATION,
     .offset = offsetof(tc_run, checkpoint_interval), .default_value = "15m", .max = INFINITY,
     .same_results = true, .help = "time between checkpoints: seconds, 15m, 2h or H:MM:SS"},
    {.name = "time-limit", .type = TC_OPT_DURATION, .offset = offsetof(tc_run, time_limit),
     .min = 1e-9, .max = INFINITY, .same_results = true,
     .help = "stop with a checkpoint before this much time has passed"},
    {.name = "restart", .type = TC_OPT_PATH, .offset = offsetof(tc_run, restart),
     .same_results = true, .replaceable = true,
     .help = "continue from a checkpoint of the same inputs, on any ranks and back end"},
    {0}};
// clang-format on

static double began;
static char *found_case;

static bool has_word(int argc, char **argv, const char *word)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], word) == 0)
            return true;
    return false;
}

/* As far as the flags tell, before they are read in earnest. */
static bool may_use_gpu(int argc, char **argv)
{
    const char *backend = tc_options_peek_flag(argc, argv, "--backend");
    return !backend || (strcasecmp(backend, "cpu") != 0 && strcasecmp(backend, "reference") != 0);
}

static void print_help(const tc_run *run)
{
    printf("usage: %s %s\n\n%s\n\nOptions, which are also the keys of a config; a flag overrides "
           "it:\n",
           run->program->name, run->program->usage, run->program->summary);
    tc_options_print_help(run->options);
    printf("  --help, --version\n\nExit status: 0 done, 1 failed, 2 bad input, 75 stopped with a "
           "checkpoint.\n");
}

/* A new string: the path of the bundled case with this name and ending, or NULL. */
static char *bundled_case(const tc_program *program, const char *name, const char *ending)
{
    const char *dash = strchr(program->name, '-');
    char *relative = tc_format("%s/%s.%s", dash ? dash + 1 : program->name, name, ending);
    char *path = tc_path_bundled(relative), *resolved = realpath(path, NULL);
    free(relative);
    free(path);
    return resolved;
}

/* A name such as S stands for a bundled case, unless a file has it. Collective. */
static const char *find_case(const tc_program *program, const char *name)
{
    if (!name || strchr(name, '/'))
        return name;
    struct stat file;
    char *bundled = NULL;
    if (stat(name, &file) != 0 || S_ISDIR(file.st_mode)) {
        bundled = bundled_case(program, name, "ini");
        bundled = bundled ? bundled : bundled_case(program, name, "namd");
    }
    found_case = tc_broadcast_text(bundled ? bundled : name, 0);
    free(bundled);
    return found_case;
}

/* Collective. */
static char *log_failure(void)
{
    const char *fault = tc_report_log_fault();
    if (tc_ranks_first(tc_rank() == 0 && fault) < 0)
        return NULL;
    char *mine = tc_format("cannot write the log: %s", fault ? fault : "");
    char *shared = tc_broadcast_text(mine, 0);
    free(mine);
    return shared;
}

static void require_log(void)
{
    char *failure = log_failure();
    if (failure)
        tc_fail(TC_EXIT_FAILED, "%s", failure);
}

/* Before MPI and HDF5 start. */
static void prepare_process(void)
{
    signal(SIGXFSZ, SIG_IGN); /* a file that outgrows its limit is then a write error */
    signal(SIGPIPE, SIG_IGN); /* and so is a log that has lost its reader */
    /* Some file systems have no locks; claim.h does their work. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", false);
    tc_memory_explain_bus_errors();
    tc_memory_require_for_mpi();
}

static void release(tc_run *run)
{
    tc_claims_release();
    tc_pool_stop();
    tc_ranks_stop();
    tc_options_destroy(run->options);
    json_decref(run->expected_values);
    free(found_case);
    free(run);
}

tc_run *tc_run_open(const tc_program *program, void *fields, int argc, char **argv)
{
    began = tc_now();
    if (has_word(argc, argv, "--checkpoint"))
        tc_checkpoint_catch_signals(); /* starting MPI can take long */
    prepare_process();
    if (may_use_gpu(argc, argv))
        tc_placement_select_gpu_early();
    tc_ranks_start();
    tc_timer_start("total");
    tc_run *run = TC_NEW(tc_run, 1);
    run->program = program;
    run->options = tc_options_create();
    tc_options_add(run->options, program->options, fields);
    tc_options_add(run->options, SHARED_OPTIONS, run);

    const bool help = has_word(argc, argv, "--help") || has_word(argc, argv, "-h");
    if (help || has_word(argc, argv, "--version")) {
        if (!help)
            tc_say("%s %s", program->name, TC_VERSION);
        else if (tc_rank() == 0)
            print_help(run);
        require_log();
        release(run);
        tc_ranks_exit(TC_EXIT_DONE);
    }
    tc_report_file_watch(run, argc, argv);
    tc_launcher_check();
    run->config = tc_options_read_flags(run->options, argc, argv, program->other_flag);
    run->config = find_case(program, run->config);
    if (run->checkpoint)
        tc_checkpoint_catch_signals();
    return run;
}

static void note_input_files(const tc_run *run)
{
    json_t *inputs = tc_options_inputs(run->options), *value, *path;
    const char *name;
    size_t i;
    json_object_foreach (inputs, name, value)
        json_array_foreach (json_object_get(value, "files"), i, path)
            tc_input_note(json_string_value(path));
    json_decref(inputs);
}

void tc_run_start(tc_run *run)
{
    note_input_files(run);
    tc_options_check_outputs(run->options, run->config);
    tc_output_unprotect(run->json); /* these two are how a failed run is read and resumed */
    tc_output_unprotect(run->checkpoint);
    tc_report_file_begin();
    tc_checkpoint_start(run, began);
    if (run->expected && (run->verify || tc_options_given_by_flag(run->options, "expected")))
        run->expected_values = tc_expected_read(run->expected);
    char *reason = tc_machine_choose_backend(run);
    int cores[CPU_SETSIZE];
    const int n_cores = tc_placement_take_cores(cores);
    tc_pool_start((int)run->threads, cores, n_cores);
    if (tc_pool_size() > 1 && !tc_ranks_allow_threads())
        tc_fail(TC_EXIT_FAILED, "this MPI library does not allow threads; give --threads 1");
    tc_report_open(run->program->name, tc_options_json(run->options), tc_machine_json(run, reason));
    free(reason);
    require_log();
    const bool runs_reference = run->verify || run->backend == TC_BACKEND_REFERENCE;
    tc_memory_reserve_for_blas(runs_reference ? tc_pool_size() : 1);
    tc_energy_start(run);
}

tc_hdf5 *tc_run_create_output(const tc_run *run)
{
    json_t *settings = tc_options_json(run->options);
    tc_hdf5 *store = tc_hdf5_create(run->output, run->program->name, settings);
    json_decref(settings);
    return store;
}

/* The values that a config names hold only for the case as it is written. */
static void compare_with_expected(const tc_run *run)
{
    const char *changed = tc_options_changed_by_flag(run->options);
    if (changed && !tc_options_given_by_flag(run->options, "expected"))
        tc_say("expected_values = not compared, because --%s changes the case", changed);
    else
        tc_expected_check(run->expected_values,
                          run->precision == TC_PRECISION_MIXED ? "mixed" : "double");
}

static json_t *inputs_json(void)
{
    json_t *list = json_array(), *unused;
    const char *path;
    json_object_foreach (tc_inputs(), path, unused)
        json_array_append_new(list, tc_json_text(path));
    return list;
}

/* Returns whether all checks passed. */
static bool close_report(const char *failure)
{
    tc_timers_stop();
    tc_checkpoint_stop();
    tc_energy_report();
    tc_report_section("inputs", inputs_json());
    return tc_report_close(failure);
}

/* The report comes after the outputs, since a script may delete the checkpoint when it sees one of
 * success. */
static int finish(tc_run *run, const char *failure)
{
    if (run->expected_values && !failure)
        compare_with_expected(run);
    const bool passed = close_report(failure);
    char *unlogged = log_failure();
    failure = failure ? failure : unlogged;
    const tc_exit_status status = passed && !failure ? TC_EXIT_DONE : TC_EXIT_FAILED;
    tc_output_finalise(status == TC_EXIT_DONE);
    tc_report_file_write(status, failure);
    tc_checkpoint_mark_finished();
    if (status != TC_EXIT_DONE)
        tc_print_error(failure ? failure : "verification failed; see the checks in the report");
    free(unlogged);
    release(run);
    return status;
}

int tc_run_finish(tc_run *run)
{
    return finish(run, NULL);
}

int tc_run_finish_failed(tc_run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *failure = tc_format_list(format, arguments);
    va_end(arguments);
    const int status = finish(run, failure);
    free(failure);
    return status;
}

void tc_run_exit_stopped(tc_run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *why = tc_format_list(format, arguments);
    va_end(arguments);
    tc_output_discard();
    close_report(why);
    if (tc_rank() == 0)
        fprintf(stderr, "%s: %s\n", run->program->name, why);
    require_log();
    tc_report_file_write(TC_EXIT_STOPPED, why);
    tc_claims_release();
    fflush(NULL);
    tc_ranks_stop();
    tc_ranks_exit(TC_EXIT_STOPPED);
}
