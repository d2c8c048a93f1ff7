/* The smallest program over common/, with one option of each type. The Python tests beside it drive
 * options, reports, text input, failures and HDF5 through it. */
#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/progress.h"
#include "common/base/ranks.h"
#include "common/base/text.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "common/parallel/pool.h"
#include "common/program/checkpoint.h"
#include "common/program/run.h"

#include <math.h>
#include <unistd.h>

typedef struct {
    long rows, steps;
    double scale, seconds, pause;
    char *title, *numbers, *stored;
    tc_paths extras;
    tc_integers grid;
    tc_reals masses;
    enum { NO_FAULT, ONE_RANK, ONE_THREAD, WHILE_WRITING, NO_CONVERGENCE, UNCHECKED } fault;
} toy_options;

#define OPTION(field, kind, ...)                                                                   \
    {                                                                                              \
        .name = #field, .type = (kind), .offset = offsetof(toy_options, field),                    \
        .help = "the " #field, __VA_ARGS__                                                         \
    }
static const tc_option OPTIONS[] = {
    OPTION(rows, TC_OPT_INTEGER, .default_value = "5", .min = 0, .max = 1e6),
    OPTION(steps, TC_OPT_INTEGER),
    OPTION(scale, TC_OPT_REAL, .default_value = "1", .alias = "factor", .unit = "metre"),
    OPTION(seconds, TC_OPT_REAL, .same_results = true),
    OPTION(pause, TC_OPT_REAL, .default_value = "0.01", .same_results = true),
    OPTION(title, TC_OPT_TEXT, .default_value = "none"),
    OPTION(numbers, TC_OPT_PATH),
    OPTION(stored, TC_OPT_PATH),
    OPTION(extras, TC_OPT_PATHS),
    OPTION(grid, TC_OPT_INTEGERS, .count = 2, .min = 1, .max = INFINITY),
    OPTION(masses, TC_OPT_REALS),
    OPTION(fault, TC_OPT_CHOICE, .choices = "none|rank|thread|writing|convergence|unchecked"),
    {0}};

enum { COLUMNS = 3 };

static double entry(size_t row, size_t column)
{
    return (double)(row * COLUMNS + column);
}

static double sum_of_file(const char *path)
{
    double sum = 0;
    tc_text *text = tc_text_open(path, "file of numbers");
    for (char *line, *words[COLUMNS]; (line = tc_text_next(text));) {
        const int n_words = tc_split_words(line, words, COLUMNS);
        for (int i = 0; i < TC_MIN(n_words, COLUMNS); i++)
            sum += tc_text_real(text, words[i], "term");
    }
    tc_text_close(text);
    return sum;
}

/* Rows are dealt to the ranks in turn, the last first. */
static void write_table(const tc_run *run, const toy_options *options)
{
    int64_t *index = TC_NEW(int64_t, options->rows);
    double *rows = TC_NEW(double, options->rows *COLUMNS);
    size_t n_mine = 0;
    for (long row = options->rows - 1 - tc_rank(); row >= 0; row -= tc_rank_count()) {
        for (size_t column = 0; column < COLUMNS; column++)
            rows[n_mine * COLUMNS + column] = entry(row, column);
        index[n_mine++] = row;
    }
    tc_hdf5 *store = tc_run_create_output(run);
    tc_hdf5_write_rows(store, "group/table", "metre", options->rows, COLUMNS, n_mine, index, rows);
    tc_fail_if_any(options->fault == WHILE_WRITING && tc_rank() == 1, TC_EXIT_FAILED,
                   "planted on rank %d", tc_rank());
    tc_hdf5_write_whole(store, "pair", "1", TC_INT32, 1, (size_t[]){2}, (int32_t[]){7, -7});
    tc_hdf5_close(store);
    free(index);
    free(rows);
}

/* Read by columns, across the way in which it was written. */
static void check_table(const char *path)
{
    tc_hdf5 *store = tc_hdf5_open(path, "toy");
    tc_hyperslab box = tc_hdf5_shape(store, "group/table");
    const tc_range columns = tc_split_evenly(COLUMNS, tc_rank_count(), tc_rank());
    const size_t width = box.count[1] = columns.end - columns.begin;
    box.start[1] = columns.begin;
    double *got = TC_NEW(double, box.shape[0] * width), n_wrong = 0;
    tc_hdf5_read(store, "group/table", TC_FLOAT64, &box, got);
    tc_hdf5_close(store);
    for (size_t i = 0; i < box.shape[0] * width; i++)
        n_wrong += got[i] != entry(i / width, columns.begin + i % width);
    free(got);
    tc_allreduce_sum(&n_wrong, 1);
    tc_report_integer("stored_rows", (int64_t)box.shape[0]);
    tc_report_check("table", n_wrong, 0);
}

static void fail_on_thread(void *context, int thread)
{
    (void)context;
    if (thread == 1 && tc_rank() == 1)
        tc_fail(TC_EXIT_FAILED, "planted in a thread");
}

static void work(const toy_options *options)
{
    tc_timer_start("work");
    for (const double start = tc_now(); tc_now() < start + options->seconds; usleep(10000))
        tc_progress((tc_now() - start) / options->seconds, "working");
    if (options->fault == ONE_THREAD)
        tc_pool_run(fail_on_thread, NULL);
    if (options->fault == ONE_RANK && tc_rank() == 1)
        tc_fail(TC_EXIT_BAD_INPUT, "planted on one rank");
    if (options->fault == UNCHECKED)
        tc_report_unchecked("%d rows", 2);
    usleep(20000 * tc_rank());
    tc_timer_count("work", 1e9, 2e9);
    tc_timer_stop("work");
}

/* The state is the step and the sum of the steps' numbers. */
static void take_steps(const toy_options *options)
{
    int64_t state[2] = {0};
    tc_hdf5 *restart = tc_checkpoint_resume();
    if (restart) {
        tc_hdf5_read_list(restart, "walk/state", TC_INT64, 2, state);
        tc_report_check("names",
                        tc_hdf5_has(restart, "no/such") || !tc_hdf5_has(restart, "walk/state"), 0);
        tc_hdf5_close(restart);
    }
    tc_report_integer("first_step", state[0]);
    tc_timer_start("steps");
    while (state[0] < options->steps) {
        usleep((useconds_t)(1e6 * options->pause));
        state[1] += ++state[0];
        if (tc_checkpoint_due()) {
            tc_hdf5 *store = tc_checkpoint_create();
            tc_hdf5_write_list(store, "walk/state", "1", TC_INT64, 2, state);
            tc_checkpoint_commit(store);
        }
    }
    tc_timer_stop("steps");
    tc_report_integer("sum_of_steps", state[1]);
}

int main(int argc, char **argv)
{
    const tc_program program = {.name = "toy",
                                .usage = "[CASE.ini]",
                                .summary = "A toy.",
                                .options = OPTIONS,
                                .drives_many_gpus = true};
    toy_options options = {0};
    tc_run *run = tc_run_open(&program, &options, argc, argv);
    tc_options_read_ini(run->options, run->config);
    tc_run_start(run);

    work(&options);
    if (options.steps)
        take_steps(&options);
    if (options.numbers)
        tc_report_real("sum", sum_of_file(options.numbers), NULL);
    if (options.stored)
        check_table(options.stored);
    if (run->output)
        write_table(run, &options);
    tc_report_text("title", options.title);
    tc_report_real("lengths.third", options.scale / 3, "metre");
    tc_report_real("lengths.undefined", NAN, NULL);
    tc_report_matrix("matrix", (double[]){1, 2, 3, options.scale}, 2, 2, NULL);
    return options.fault == NO_CONVERGENCE ? tc_run_finish_failed(run, "did not converge")
                                           : tc_run_finish(run);
}
