#include "common/base/paths.h"

#include "common/base/claim.h"
#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The outputs under way, the newest first. `temporary` is NULL when a stream goes straight to a
 * pipe or device. */
typedef struct output {
    char *path, *target, *temporary;
    mode_t older_mode; /* 0 if there is no older file */
    struct protection *protection;
    struct output *outer;
} output;
static output pending;

/* An output whose older file is kept until the run succeeds. On rank 0, `waiting` is the name of
 * the new file (PATH.failed) that has yet to replace `target`. */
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

void tc_output_finalise(bool succeeded)
{
    while (protections) {
        protection *one = protections;
        if (one->waiting && !succeeded)
            tc_warn("%s is kept as it was; this run's output is %s", one->path, one->waiting);
        const int fault =
            one->waiting && succeeded && rename(one->waiting, one->target) != 0 ? errno : 0;
        if (one->waiting)
            tc_sync_folder_of(one->target);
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

bool tc_path_is_stream(const char *path)
{
    struct stat file, out;
    if (stat(path, &file) != 0 || S_ISDIR(file.st_mode))
        return false;
    return !S_ISREG(file.st_mode) || (fstat(STDOUT_FILENO, &out) == 0 &&
                                      out.st_dev == file.st_dev && out.st_ino == file.st_ino);
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A new string: the absolute path of the file, which need not exist. Symbolic links are resolved,
 * so that an output replaces the file that a link points to, and not the link. */
static char *target_of(const char *path)
{
    char *target = realpath(path, NULL);
    if (target)
        return target;
    char *folder = tc_path_beside(path, "."), *absolute = realpath(folder, NULL);
    target = absolute ? tc_format("%s/%s", absolute, last_part(path)) : tc_format("%s", path);
    free(absolute);
    free(folder);
    return target;
}

/* Create the temporary file beside the target. Returns why not, or NULL. */
static const char *create_temporary(output *new, const char *path)
{
    new->path = tc_format("%s", path);
    new->target = target_of(path);
    struct stat older;
    const bool exists = stat(path, &older) == 0;
    if (exists && !S_ISREG(older.st_mode))
        return S_ISDIR(older.st_mode) ? strerror(EISDIR) : "it is not a regular file";
    if (exists && access(path, W_OK) != 0)
        return strerror(errno);
    new->temporary = tc_claim_temporary(new->target);
    const int file = open(new->temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0666);
    if (file < 0)
        return strerror(errno);
    if (exists && older.st_size > 0)
        new->protection = protection_of(path);
    if (exists)
        fchmod(file, new->older_mode = older.st_mode & 0777);
    close(file);
    return NULL;
}

static void forget_pending(void)
{
    free(pending.path);
    free(pending.target);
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

bool tc_same_output(const char *a, const char *b)
{
    char *first = tc_path_beside(a, "."), *second = tc_path_beside(b, ".");
    struct stat one, other;
    const bool same_name = strcmp(last_part(a), last_part(b)) == 0 && stat(first, &one) == 0 &&
                           stat(second, &other) == 0 && one.st_dev == other.st_dev &&
                           one.st_ino == other.st_ino;
    free(first);
    free(second);
    return (same_name || tc_same_file(a, b)) && !tc_path_is_stream(a);
}

static void remove_temporaries(const char *path)
{
    char *target = target_of(path), *folder = tc_path_beside(target, ".");
    const char *name = last_part(target);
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
    free(target);
}

void tc_output_prepare_series(const char *path)
{
    tc_fail_if_any(tc_rank() == 0 && tc_path_is_stream(path), TC_EXIT_BAD_INPUT,
                   "%s: cannot write this output: it is not a regular file", path);
    if (tc_rank() == 0)
        remove_temporaries(path);
}

char *tc_output_claim(const char *path)
{
    if (tc_path_is_stream(path))
        return NULL;
    char *target = target_of(path), *refusal = tc_claim(target);
    if (!refusal)
        remove_temporaries(target);
    free(target);
    return refusal;
}

void tc_output_check(const char *path)
{
    char *refusal = tc_rank() == 0 ? tc_output_claim(path) : NULL;
    tc_fail_if_any(refusal, TC_EXIT_BAD_INPUT, "%s: %s", path, refusal ? refusal : "");
    free(refusal);
    push_pending();
    const char *fault =
        tc_rank() == 0 && !tc_path_is_stream(path) ? create_temporary(&pending, path) : NULL;
    if (pending.temporary)
        unlink(pending.temporary);
    forget_pending();
    tc_fail_if_any(fault, TC_EXIT_BAD_INPUT, "%s: cannot write this output: %s", path, fault);
}

const char *tc_output_begin(const char *path)
{
    push_pending();
    const char *fault = NULL;
    if (tc_rank() == 0)
        fault = create_temporary(&pending, path);
    else
        pending.path = tc_format("%s", path);
    tc_fail_if_any(fault, TC_EXIT_FAILED, "%s: cannot write this output: %s", path, fault);
    char *shared = tc_broadcast_text(pending.temporary, 0);
    free(pending.temporary);
    return pending.temporary = shared;
}

/* A file system that gives no figures passes. */
void tc_output_require_space(const char *path, const char *temporary, double bytes)
{
    struct statvfs disk;
    const bool known = tc_rank() == 0 && statvfs(temporary, &disk) == 0 && disk.f_blocks;
    const double available =
        known ? (double)(geteuid() ? disk.f_bavail : disk.f_bfree) * (double)disk.f_frsize : bytes;
    tc_fail_if_any(available < bytes, TC_EXIT_FAILED,
                   "%s: the disk is full: %.0f bytes are free, and the next %.0f do not fit", path,
                   available, bytes);
}

/* Striping hints act only on a file that MPI-IO creates, so an output's empty file is removed; its
 * permissions return with the commit. MPI-IO reads what precedes a colon as the type of file
 * system, and adding such a prefix would override its own choice of driver. So a path with a colon
 * is opened through /proc/self/fd. */
char *tc_path_for_mpi(const char *path, int *descriptor)
{
    const char *name = path ? path : pending.temporary;
    *descriptor = -1;
    if (!strchr(name, ':')) {
        if (!path && tc_rank() == 0)
            unlink(name);
        tc_barrier();
        /* Open MPI 4.1 cannot open a name of one letter. */
        return tc_format("%s%s", strlen(name) == 1 ? "./" : "", name);
    }
    *descriptor = open(name, O_RDONLY | O_CLOEXEC);
    const int fault = errno;
    tc_fail_if_any(*descriptor < 0, path ? TC_EXIT_BAD_INPUT : TC_EXIT_FAILED,
                   "%s: cannot open it: %s", path ? path : pending.path, strerror(fault));
    return tc_format("/proc/self/fd/%d", *descriptor);
}

/* Flush to disk all that this node has written to the file. A file system without fsync()
 * passes. */
static bool sync_file(const char *path, int flags)
{
    const int file = open(path, flags | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool synced = fsync(file) == 0 || errno == EINVAL;
    return close(file) == 0 && synced;
}

void tc_sync_folder_of(const char *path)
{
    char *folder = tc_path_beside(path, ".");
    sync_file(folder, O_RDONLY);
    free(folder);
}

static bool give_name(const output *whole)
{
    protection *held = whole->protection;
    if (held && !held->waiting) {
        held->target = tc_format("%s", whole->target);
        held->waiting = tc_format("%s.failed", whole->target);
    }
    if (whole->older_mode)
        chmod(whole->temporary, whole->older_mode);
    if (rename(whole->temporary, held ? held->waiting : whole->target) != 0)
        return false;
    tc_sync_folder_of(whole->target);
    return true;
}

static void fail_if_unwritten(bool failed)
{
    const int fault = errno;
    tc_fail_if_any(failed, TC_EXIT_FAILED, "%s: cannot write this output: %s", pending.path,
                   strerror(fault));
}

static void commit(bool has_written)
{
    fail_if_unwritten(has_written && pending.temporary && !sync_file(pending.temporary, O_WRONLY));
    fail_if_unwritten(tc_rank() == 0 && pending.temporary && !give_name(&pending));
    forget_pending();
}

void tc_output_commit(void)
{
    commit(true);
}

FILE *tc_output_open(const char *path)
{
    bool direct = tc_rank() == 0 && tc_path_is_stream(path);
    tc_broadcast(&direct, sizeof direct, 0);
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
    commit(tc_rank() == 0);
}

const char *tc_output_write_json(const char *path, const json_t *value)
{
    output new = {0};
    const char *fault = tc_path_is_stream(path) ? NULL : create_temporary(&new, path);
    new.protection = NULL;
    fflush(stdout);
    FILE *stream = fault ? NULL : fopen(new.temporary ? new.temporary : path, "a");
    bool written =
        stream && json_dumpf(value, stream, JSON_INDENT(2)) == 0 && fputc('\n', stream) != EOF;
    written = stream && fclose(stream) == 0 && written;
    if (written && new.temporary)
        written = sync_file(new.temporary, O_WRONLY) && give_name(&new);
    if (!written && !fault)
        fault = strerror(errno);
    if (fault && new.temporary)
        unlink(new.temporary);
    free(new.path);
    free(new.target);
    free(new.temporary);
    return fault;
}
