#include "common/paths.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/ranks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The outputs under way, the newest first. `temporary` is NULL when a stream goes straight to a
 * pipe or device. */
typedef struct output {
    char *path, *temporary;
    struct protection *protection;
    struct output *outer;
} output;
static output pending;

/* On rank 0, a new file that is `waiting` has yet to replace `target`. */
typedef struct protection {
    char *path, *target, *waiting;
    struct protection *next;
} protection;
static protection *protections;

static protection *protection_of(const char *path)
{
    protection *one = protections;
    while (one && strcmp(one->path, path) != 0)
        one = one->next;
    return one;
}

void tc_output_protect(const char *path)
{
    protection *added = TC_NEW(protection, 1);
    *added = (protection){.path = tc_format("%s", path), .next = protections};
    protections = added;
}

void tc_output_unprotect(const char *path)
{
    protection *one = path ? protection_of(path) : NULL;
    if (one)
        one->path[0] = '\0';
}

void tc_output_settle(bool succeeded)
{
    while (protections) {
        protection *one = protections;
        if (one->waiting && !succeeded)
            tc_warn("%s is kept as it was; this run's output is %s", one->path, one->waiting);
        const int fault =
            one->waiting && succeeded && rename(one->waiting, one->target) != 0 ? errno : 0;
        tc_fail_if_any(fault, TC_EXIT_FAILED, "%s: cannot write this output: %s", one->path,
                       strerror(fault));
        protections = one->next;
        free(one->path);
        free(one->target);
        free(one->waiting);
        free(one);
    }
}

static void push_pending(void)
{
    output *outer = TC_NEW(output, 1);
    *outer = pending;
    pending = (output){.outer = outer};
}

char *tc_path_beside(const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    if (path[0] == '/' || !slash)
        return tc_format("%s", path);
    return tc_format("%.*s/%s", (int)(slash - file), file, path);
}

char *tc_path_bundled(const char *name)
{
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        tc_fail(TC_EXIT_FAILED, "cannot find this program's folder: %s", strerror(errno));
    char *relative = tc_format("../share/tercet/%s", name);
    char *path = tc_path_beside(program, relative);
    free(relative);
    free(program);
    return path;
}

/* Whether the path is a pipe, a device or the file that standard output goes to: renaming another
 * file over it would destroy it. */
static bool is_stream(const char *path)
{
    struct stat file, out;
    if (stat(path, &file) != 0 || S_ISDIR(file.st_mode))
        return false;
    return !S_ISREG(file.st_mode) || (fstat(STDOUT_FILENO, &out) == 0 &&
                                      out.st_dev == file.st_dev && out.st_ino == file.st_ino);
}

/* On rank 0: create the temporary file beside the real target. Returns why not, or NULL. */
static const char *create_temporary(const char *path)
{
    char *resolved = realpath(path, NULL); /* write through a link, not over it */
    pending.path = resolved ? resolved : tc_format("%s", path);
    struct stat older;
    const bool exists = stat(path, &older) == 0;
    if (exists && !S_ISREG(older.st_mode))
        return S_ISDIR(older.st_mode) ? strerror(EISDIR) : "it is not a regular file";
    if (exists && access(path, W_OK) != 0)
        return strerror(errno);
    pending.temporary = tc_format("%s.%ld.tmp", pending.path, (long)getpid());
    const int file = open(pending.temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0666);
    if (file < 0)
        return strerror(errno);
    if (exists && older.st_size > 0)
        pending.protection = protection_of(path);
    if (exists)
        fchmod(file, older.st_mode & 0777);
    close(file);
    return NULL;
}

static void forget_pending(void)
{
    free(pending.path);
    free(pending.temporary);
    output *outer = pending.outer;
    pending = *outer;
    free(outer);
}

void tc_output_discard(void)
{
    for (const output *one = &pending; one; one = one->outer)
        if (one->temporary)
            unlink(one->temporary);
}

bool tc_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool tc_same_output(const char *a, const char *b)
{
    char *first = tc_path_beside(a, "."), *second = tc_path_beside(b, ".");
    struct stat one, other;
    const bool same_name = strcmp(last_part(a), last_part(b)) == 0 && stat(first, &one) == 0 &&
                           stat(second, &other) == 0 && one.st_dev == other.st_dev &&
                           one.st_ino == other.st_ino;
    free(first);
    free(second);
    return (same_name || tc_same_file(a, b)) && !is_stream(a);
}

static void remove_temporaries(const char *path)
{
    char *resolved = realpath(path, NULL),
         *folder = tc_path_beside(resolved ? resolved : path, ".");
    const char *name = last_part(resolved ? resolved : path);
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (strncmp(entry->d_name, name, strlen(name)) != 0)
            continue;
        const char *ending = entry->d_name + strlen(name);
        const size_t n_digits = *ending == '.' ? strspn(ending + 1, "0123456789") : 0;
        if (n_digits && strcmp(ending + 1 + n_digits, ".tmp") == 0)
            unlinkat(dirfd(entries), entry->d_name, 0);
    }
    if (entries)
        closedir(entries);
    free(folder);
    free(resolved);
}

void tc_output_prepare_series(const char *path)
{
    tc_fail_if_any(tc_rank() == 0 && is_stream(path), TC_EXIT_BAD_INPUT,
                   "%s: cannot write this output: it is not a regular file", path);
    if (tc_rank() == 0)
        remove_temporaries(path);
}

void tc_output_check(const char *path)
{
    push_pending();
    const char *fault = tc_rank() == 0 && !is_stream(path) ? create_temporary(path) : NULL;
    if (pending.temporary)
        unlink(pending.temporary);
    forget_pending();
    tc_fail_if_any(fault, TC_EXIT_BAD_INPUT, "%s: cannot write this output: %s", path, fault);
}

const char *tc_output_begin(const char *path)
{
    push_pending();
    const char *fault = tc_rank() == 0 ? create_temporary(path) : NULL;
    tc_fail_if_any(fault, TC_EXIT_FAILED, "%s: cannot write this output: %s", path, fault);
    char *shared = tc_ranks_share_text(pending.temporary, 0);
    free(pending.temporary);
    return pending.temporary = shared;
}

static bool sync_and_rename(void)
{
    protection *held = pending.protection;
    if (held && !held->waiting) {
        held->target = tc_format("%s", pending.path);
        held->waiting = tc_format("%s.failed", pending.path);
    }
    const int file = open(pending.temporary, O_WRONLY);
    return file >= 0 && fsync(file) == 0 && close(file) == 0 &&
           rename(pending.temporary, held ? held->waiting : pending.path) == 0;
}

static void fail_if_unwritten(bool failed)
{
    tc_fail_if_any(failed, TC_EXIT_FAILED, "%s: cannot write this output: %s", pending.path,
                   strerror(errno));
}

void tc_output_commit(void)
{
    tc_ranks_barrier();
    fail_if_unwritten(tc_rank() == 0 && pending.temporary && !sync_and_rename());
    forget_pending();
}

FILE *tc_output_open(const char *path)
{
    bool direct = tc_rank() == 0 && is_stream(path);
    tc_ranks_broadcast(&direct, sizeof direct, 0);
    if (direct) {
        push_pending();
        pending.path = tc_format("%s", path);
    }
    const char *name = direct ? path : tc_output_begin(path);
    fflush(stdout);
    FILE *stream = tc_rank() == 0 ? fopen(name, "a") : NULL;
    fail_if_unwritten(tc_rank() == 0 && !stream);
    return stream;
}

void tc_output_close(FILE *stream)
{
    fail_if_unwritten(stream && (ferror(stream) || fclose(stream) != 0));
    tc_output_commit();
}
