#include "common/program/checkpoint.h"

#include "common/base/fail.h"
#include "common/base/inputs.h"
#include "common/base/memory.h"
#include "common/base/paths.h"
#include "common/base/ranks.h"
#include "common/base/text.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "common/parallel/split.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

/* Why a checkpoint is due, in rising order of priority: the ranks agree by taking the maximum. */
typedef enum { NOT_DUE, INTERVAL, TIME_LIMIT, JOB_END, GOT_SIGUSR1, GOT_SIGTERM } cause;
static const char *const STOPPED[] = {[TIME_LIMIT] = "before the time limit",
                                      [JOB_END] = "before the end of the job",
                                      [GOT_SIGUSR1] = "on SIGUSR1",
                                      [GOT_SIGTERM] = "on SIGTERM"};

/* The trailer that is appended to the checkpoint of a finished run, after the HDF5 data, where
 * readers ignore it. Changing an attribute instead would leave a damaged file if the run were
 * killed meanwhile. */
static const char FINISHED[] = "\ntercet: this run has finished\n";
enum { FINISHED_BYTES = sizeof FINISHED - 1 };

static atomic_int signalled;

static struct {
    tc_run *run;                        /* NULL unless checkpoints are written or read */
    json_t *inputs, *ignored, *details; /* objects, by the inputs' names */
    tc_hdf5 *restart;                   /* from tc_checkpoint_open() */
    bool has_resumed;
    cause cause, deadline_cause;
    double deadline, spare; /* `spare` seconds are kept for the first write and the exit */
    double last_asked, last_written, longest_work, longest_write;
    int n_written;
} state;

static void note_signal(int number)
{
    signalled = number == SIGTERM ? GOT_SIGTERM : GOT_SIGUSR1;
}

void tc_checkpoint_catch_signals(void)
{
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void set_deadline(const tc_run *run, double began)
{
    state.deadline = run->time_limit ? began + run->time_limit : INFINITY;
    state.deadline_cause = TIME_LIMIT;
    const char *text = getenv("SLURM_JOB_END_TIME");
    long end;
    if (text && tc_parse_integer(text, &end) && end > 0 &&
        tc_now() + difftime(end, time(NULL)) < state.deadline) {
        state.deadline = tc_now() + difftime(end, time(NULL));
        state.deadline_cause = JOB_END;
    }
    state.spare = fmin(60, fmax(0, state.deadline - began) / 20);
}

static json_t *checksum_json(size_t bytes, unsigned long crc)
{
    return json_pack("{sI sI}", "bytes", (json_int_t)bytes, "crc32", (json_int_t)crc);
}

void tc_checkpoint_input(const char *name, const void *data, size_t bytes)
{
    if (state.run && tc_rank() == 0)
        json_object_set_new(state.inputs, name, checksum_json(bytes, crc32_z(0, data, bytes)));
}

void tc_checkpoint_ignore(const char *name)
{
    if (state.run)
        json_object_set_new(state.ignored, name, json_true());
}

void tc_checkpoint_detail(const char *name)
{
    if (state.run)
        json_object_set_new(state.details, name, json_true());
}

/* A pipe cannot be read again, so it counts as empty. */
static size_t size_of(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) ? (size_t)about.st_size : 0;
}

static tc_checksum checksum_of(const char *path, tc_range part)
{
    tc_checksum sum = {0};
    FILE *file = part.end > part.begin ? fopen(path, "rb") : NULL;
    if (!file)
        return sum;
    unsigned char block[1 << 16];
    size_t left = fseeko(file, (off_t)part.begin, SEEK_SET) ? 0 : part.end - part.begin;
    for (size_t got; (got = fread(block, 1, TC_MIN(left, sizeof block), file)); left -= got)
        tc_checksum_add(&sum, block, got);
    fclose(file);
    return sum;
}

/* The ranks share the reading of a large file, unless one of them cannot see it. Collective. */
static void note_checksum(const char *path)
{
    enum { SMALLEST_PART = 1 << 18 };
    size_t bytes = tc_rank() == 0 ? size_of(path) : 0;
    tc_broadcast(&bytes, sizeof bytes, 0);
    int n_parts = (int)TC_MIN(bytes / SMALLEST_PART + 1, (size_t)tc_rank_count());
    if (tc_ranks_first(tc_rank() < n_parts && size_of(path) != bytes) >= 0)
        n_parts = 1;
    const tc_range part =
        tc_rank() < n_parts ? tc_split_evenly(bytes, n_parts, tc_rank()) : (tc_range){0};
    tc_input_note_parts(path, checksum_of(path, part));
}

/* Collective, by rank 0's inputs. Only files that no reader has read are read here, each once. */
static void replace_paths_by_checksums(void)
{
    json_t *unread = json_object(), *value, *path;
    const char *name;
    size_t i;
    tc_checksum sum;
    json_object_foreach (tc_rank() == 0 ? state.inputs : NULL, name, value)
        json_array_foreach (json_object_get(value, "files"), i, path)
            if (!tc_input_checksum(json_string_value(path), &sum))
                json_object_set_new_nocheck(unread, json_string_value(path), json_null());

    size_t n_files = json_object_size(unread);
    tc_broadcast(&n_files, sizeof n_files, 0);
    for (void *file = json_object_iter(unread); n_files-- > 0;
         file = json_object_iter_next(unread, file)) {
        char *shared = tc_broadcast_text(json_object_iter_key(file), 0);
        note_checksum(shared);
        free(shared);
    }

    json_object_foreach (tc_rank() == 0 ? state.inputs : NULL, name, value) {
        json_t *paths = json_object_get(value, "files");
        json_array_foreach (paths, i, path)
            json_array_set_new(paths, i,
                               tc_input_checksum(json_string_value(path), &sum)
                                   ? checksum_json(sum.bytes, sum.crc)
                                   : checksum_json(0, 0));
    }
    json_decref(unread);
}

static char *shown(const json_t *value)
{
    return value ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))
                 : tc_format("not given");
}

/* An option that the checkpoint's writer did not have yet counts as having had its default. */
static void ignore_newer_options(tc_hdf5 *store)
{
    char *text = tc_hdf5_read_text(store, "settings");
    json_t *then = text ? json_loads(text, 0, NULL) : NULL, *unused;
    json_t *now = tc_options_json(state.run->options);
    const char *name;
    json_object_foreach (now, name, unused)
        if (json_object_size(then) && !json_object_get(then, name) &&
            (json_object_get(state.details, name) ||
             !tc_options_differs_from_default(state.run->options, name)))
            tc_checkpoint_ignore(name);
    json_decref(now);
    json_decref(then);
    free(text);
}

/* A new string that names the first input in which they differ, or NULL. */
static char *difference(json_t *then, json_t *now)
{
    json_t *both = json_copy(now), *unused;
    json_object_update_missing(both, then);
    const char *name;
    char *text = NULL;
    json_object_foreach (both, name, unused) {
        const json_t *was = json_object_get(then, name), *is = json_object_get(now, name);
        if (text || json_equal(was, is) || json_object_get(state.ignored, name))
            continue;
        char *before = shown(was), *after = shown(is);
        text = json_is_object(was) || json_is_object(is)
                   ? tc_format("'%s' differs", name)
                   : tc_format("'%s' was %s and is now %s", name, before, after);
        free(before);
        free(after);
    }
    json_decref(both);
    return text;
}

static char *previous_name(const char *path)
{
    return tc_format("%s.previous", path);
}

/* The offset of the FINISHED trailer in the file, or -1 if it has none. */
static off_t find_mark(const char *path)
{
    char end[FINISHED_BYTES];
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    const off_t begin = lseek(file, -FINISHED_BYTES, SEEK_END);
    const bool found = begin > 0 && read(file, end, sizeof end) == FINISHED_BYTES &&
                       memcmp(end, FINISHED, sizeof end) == 0;
    close(file);
    return found ? begin : -1;
}

static bool is_unfinished(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && about.st_size > 0 && find_mark(path) < 0;
}

static json_t *inputs_of(const char *path)
{
    char *text = tc_hdf5_peek_text(path, "checkpoint_inputs");
    json_t *inputs = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    return inputs;
}

static void refuse_to_start_anew(const char *path)
{
    const bool unfinished = tc_rank() == 0 && is_unfinished(path);
    json_t *inputs = unfinished ? inputs_of(path) : NULL;
    tc_fail_if_any(inputs, TC_EXIT_BAD_INPUT,
                   "%s holds the state of an unfinished run; continue that with --restart %s, or "
                   "remove the file to start anew",
                   path, path);
    tc_fail_if_any(unfinished, TC_EXIT_BAD_INPUT,
                   "%s exists, but is damaged or no checkpoint; remove it to start anew, or "
                   "continue with --restart %s.previous if that is there",
                   path, path);
}

/* --checkpoint may name another file than --restart, but not that of an unfinished run from other
 * inputs. */
static void refuse_another_runs(const tc_run *run)
{
    const char *path = run->checkpoint;
    const bool at_stake =
        tc_rank() == 0 && !tc_same_file(run->restart, path) && is_unfinished(path);
    json_t *inputs = at_stake ? inputs_of(path) : NULL;
    char *other = inputs ? difference(inputs, state.inputs) : NULL;
    tc_fail_if_any(other, TC_EXIT_BAD_INPUT,
                   "%s holds the state of an unfinished run from other inputs (%s); give "
                   "--checkpoint another file, or remove this one",
                   path, other ? other : "");
    free(other);
    json_decref(inputs);
}

void tc_checkpoint_start(tc_run *run, double began)
{
    if (run->time_limit && !run->checkpoint)
        tc_options_fail(run->options, "time-limit",
                        "give --checkpoint FILE too, or the work would be lost");
    if (!run->checkpoint && !run->restart)
        return;
    state.run = run;
    tc_inputs_want_checksums();
    state.inputs = tc_options_inputs(run->options);
    state.ignored = json_object();
    state.details = json_object();
    state.last_asked = state.last_written = tc_now();
    if (run->checkpoint) {
        tc_output_prepare_series(run->checkpoint);
        if (!run->restart)
            refuse_to_start_anew(run->checkpoint);
        tc_checkpoint_catch_signals();
        set_deadline(run, began);
    }
}

static tc_hdf5 *open_restart(const char *path)
{
    char *previous = previous_name(path);
    char *advice = access(previous, R_OK) == 0 && !tc_same_file(path, previous)
                       ? tc_format("; the checkpoint before it is %s", previous)
                       : NULL;
    tc_hdf5 *store = tc_hdf5_open_advising(path, state.run->program->name, advice);
    free(advice);
    free(previous);
    return store;
}

/* Fails if the store is no checkpoint. */
static json_t *stored_inputs(tc_hdf5 *store)
{
    char *text = tc_hdf5_read_text(store, "checkpoint_inputs");
    json_t *inputs = text ? json_loads(text, 0, NULL) : NULL;
    tc_fail_if_any(!json_is_object(inputs), TC_EXIT_BAD_INPUT,
                   "%s: not a checkpoint; --restart takes the file of --checkpoint",
                   state.run->restart);
    free(text);
    return inputs;
}

tc_hdf5 *tc_checkpoint_open(void)
{
    if (state.run && state.run->restart && !state.restart) {
        state.restart = open_restart(state.run->restart);
        json_decref(stored_inputs(state.restart));
    }
    return state.restart;
}

tc_hdf5 *tc_checkpoint_resume(void)
{
    if (!state.run)
        return NULL;
    replace_paths_by_checksums();
    tc_hdf5 *store = tc_checkpoint_open();
    if (!store)
        return NULL;
    const char *path = state.run->restart;
    json_t *inputs = stored_inputs(store);
    ignore_newer_options(store);
    char *other = tc_rank() == 0 ? difference(inputs, state.inputs) : NULL;
    tc_fail_if_any(other, TC_EXIT_BAD_INPUT, "%s: this checkpoint is from other inputs: %s", path,
                   other ? other : "");
    free(other);
    json_decref(inputs);
    state.has_resumed = true;
    if (!state.run->checkpoint)
        return store;
    refuse_another_runs(state.run);
    const off_t mark =
        tc_rank() == 0 && tc_same_file(path, state.run->checkpoint) ? find_mark(path) : -1;
    if (mark > 0) /* remove the trailer, since the run is under way again */
        (void)!truncate(path, mark);
    return store;
}

bool tc_checkpoint_due(void)
{
    if (!state.run || !state.run->checkpoint)
        return false;
    const double now = tc_now();
    state.longest_work = fmax(state.longest_work, now - state.last_asked);
    state.last_asked = now;
    const double needed = 1.5 * state.longest_work + 2 * state.longest_write + state.spare;
    double mine = now - state.last_written >= state.run->checkpoint_interval ? INTERVAL : NOT_DUE;
    if (now + needed >= state.deadline)
        mine = state.deadline_cause;
    mine = fmax(mine, signalled);
    tc_allreduce_max(&mine, 1);
    state.cause = (cause)mine;
    return state.cause != NOT_DUE;
}

/* Keep the present checkpoint as FILE.previous. It is hard-linked and not renamed, so that FILE
 * exists at every moment; a file system without links gets no backup. A run that restarted from
 * FILE.previous leaves that alone until it has written a checkpoint, since FILE may be damaged. */
static void keep_as_previous(const tc_run *run)
{
    char *previous = previous_name(run->checkpoint);
    if (access(run->checkpoint, F_OK) == 0 &&
        (state.n_written || !tc_same_file(run->restart, previous))) {
        unlink(previous);
        (void)!linkat(AT_FDCWD, run->checkpoint, AT_FDCWD, previous, AT_SYMLINK_FOLLOW);
    }
    free(previous);
}

tc_hdf5 *tc_checkpoint_create(void)
{
    const tc_run *run = state.run;
    tc_timer_start("checkpoint");
    if (tc_rank() == 0)
        keep_as_previous(run);
    json_t *settings = tc_options_json(run->options);
    tc_hdf5 *store = tc_hdf5_create(run->checkpoint, run->program->name, settings);
    json_decref(settings);
    char *mine = tc_rank() == 0 ? json_dumps(state.inputs, 0) : NULL;
    char *inputs = tc_broadcast_text(mine, 0);
    tc_hdf5_write_text(store, "checkpoint_inputs", inputs);
    free(inputs);
    free(mine);
    return store;
}

void tc_checkpoint_commit(tc_hdf5 *store)
{
    tc_hdf5_close(store);
    state.longest_write = fmax(state.longest_write, tc_timer_stop("checkpoint"));
    state.last_asked = state.last_written = tc_now();
    state.n_written++;
    if (state.cause > INTERVAL)
        tc_run_exit_stopped(state.run, "stopped %s; continue with --restart %s",
                            STOPPED[state.cause], state.run->checkpoint);
}

void tc_checkpoint_stop(void)
{
    if (!state.run)
        return;
    const bool stopped = state.cause > INTERVAL;
    tc_say("checkpoints_written = %d", state.n_written);
    tc_report_section("checkpoint", json_pack("{si sb ss?}", "written", state.n_written, "resumed",
                                              state.run->restart != NULL, "stopped",
                                              stopped ? STOPPED[state.cause] : NULL));
}

/* Append the FINISHED trailer. A failure is ignored: a rerun is then refused, which loses
 * nothing. */
void tc_checkpoint_mark_finished(void)
{
    const char *path = state.has_resumed || state.n_written ? state.run->checkpoint : NULL;
    const int file = path && tc_rank() == 0 && is_unfinished(path)
                         ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC)
                         : -1;
    if (file >= 0) {
        (void)!write(file, FINISHED, FINISHED_BYTES);
        close(file);
    }
    json_decref(state.inputs);
    json_decref(state.ignored);
    json_decref(state.details);
    memset(&state, 0, sizeof state);
}
