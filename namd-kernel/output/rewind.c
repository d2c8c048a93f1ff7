#include "namd-kernel/output/rewind.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/paths.h"
#include "common/base/ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { LENGTH, CHECKSUM, N_SPANS, N_FIGURES };
enum { CHECKED_BYTES = 1 << 20 };

void md_spans_add(md_spans *list, md_span span)
{
    list->spans = tc_reserve(list->spans, &list->capacity, list->count + 1, sizeof span);
    list->spans[list->count++] = span;
}

/* Of the bytes before `length` that never change; -1 if the file is shorter. */
static int64_t checksum_of_end(int file, int64_t length, const md_spans *changing)
{
    const int64_t begin = TC_MAX(length - CHECKED_BYTES, 0);
    unsigned char *bytes = tc_allocate(length - begin, 1);
    const bool is_whole = pread(file, bytes, length - begin, begin) == length - begin;
    for (const md_span *span = changing->spans; span < changing->spans + changing->count; span++)
        for (int64_t at = TC_MAX(span->begin, begin); at < span->end; at++)
            bytes[at - begin] = 0;
    const int64_t checksum = is_whole ? (int64_t)crc32_z(0, bytes, length - begin) : -1;
    free(bytes);
    return checksum;
}

/* Read or write the spans, whose bytes follow one another in `contents`. */
static bool copy_spans(int file, bool writes, const md_spans *list, char *contents)
{
    errno = ENOSPC; /* a short write sets none */
    for (const md_span *span = list->spans; span < list->spans + list->count; span++) {
        const ssize_t bytes = span->end - span->begin;
        if ((writes ? pwrite(file, contents, bytes, span->begin)
                    : pread(file, contents, bytes, span->begin)) != bytes)
            return false;
        contents += bytes;
    }
    return true;
}

/* After its figures, the stored list has the spans and then their contents. */
static size_t n_words(const md_spans *list)
{
    size_t bytes = list->count * sizeof(md_span);
    for (size_t i = 0; i < list->count; i++)
        bytes += list->spans[i].end - list->spans[i].begin;
    return bytes / sizeof(int64_t) + 1;
}

void md_save_rewind_point(tc_hdf5 *store, const char *name, const char *path,
                          const md_spans *changing)
{
    size_t count = N_FIGURES + n_words(changing);
    int64_t *words = TC_NEW(int64_t, count);
    bool failed = false;
    if (tc_rank() == 0) {
        const int file = open(path, O_RDONLY | O_CLOEXEC);
        md_span *spans = (md_span *)(words + N_FIGURES);
        for (size_t i = 0; i < changing->count; i++)
            spans[i] = changing->spans[i];
        words[LENGTH] = lseek(file, 0, SEEK_END);
        words[N_SPANS] = (int64_t)changing->count;
        failed = words[LENGTH] < 0 || (fsync(file) != 0 && errno != EINVAL) ||
                 !copy_spans(file, false, changing, (char *)(spans + changing->count));
        if (!failed) {
            words[CHECKSUM] = checksum_of_end(file, words[LENGTH], changing);
            close(file);
        }
    }
    tc_fail_if_any(failed, TC_EXIT_FAILED, "%s: cannot secure it for the checkpoint: %s", path,
                   strerror(errno));
    tc_broadcast(&count, sizeof count, 0);
    tc_hdf5_write_list(store, name, "1", TC_INT64, count, words);
    free(words);
}

void md_sync_file(const char *path)
{
    const int file = tc_rank() == 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    tc_fail_if_any(file >= 0 && fsync(file) != 0 && errno != EINVAL, TC_EXIT_FAILED,
                   "%s: cannot write it: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
}

static char *note_of(const char *path)
{
    return tc_format("%s.unfinished", path);
}

void md_note_unfinished(const char *path, const char *checkpoint)
{
    char *note = note_of(path), *folder = getcwd(NULL, 0);
    FILE *file = tc_output_open(note);
    if (file)
        fprintf(file, "%s%s%s", *checkpoint == '/' ? "" : folder, *checkpoint == '/' ? "" : "/",
                checkpoint);
    tc_output_close(file);
    free(folder);
    free(note);
}

void md_note_finished(const char *path)
{
    char *note = note_of(path);
    if (tc_rank() == 0)
        unlink(note);
    free(note);
}

void md_refuse_unfinished(const char *path)
{
    char *note = note_of(path), checkpoint[PATH_MAX] = "";
    FILE *file = tc_rank() == 0 && access(path, F_OK) == 0 ? fopen(note, "re") : NULL;
    const bool can_go_on =
        file && fread(checkpoint, 1, sizeof checkpoint - 1, file) && access(checkpoint, F_OK) == 0;
    if (file)
        fclose(file);
    free(note);
    tc_fail_if_any(
        can_go_on, TC_EXIT_BAD_INPUT,
        "%s: this is the trajectory of an unfinished run; continue it with --restart %s, "
        "or remove that checkpoint to begin anew",
        path, checkpoint);
}

bool md_rewind_file(tc_hdf5 *store, const char *name, const char *path, md_spans *changing)
{
    const size_t count = tc_hdf5_shape(store, name).shape[0];
    int64_t *words = TC_NEW(int64_t, count);
    tc_hdf5_read_list(store, name, TC_INT64, count, words);
    const md_spans stored = {words[N_SPANS], .spans = (md_span *)(words + N_FIGURES)};
    const int file = tc_rank() == 0 ? open(path, O_RDWR | O_CLOEXEC) : -1;
    const bool fits = file >= 0 && checksum_of_end(file, words[LENGTH], &stored) == words[CHECKSUM];
    const bool failed =
        fits && (!copy_spans(file, true, &stored, (char *)(stored.spans + stored.count)) ||
                 ftruncate(file, words[LENGTH]) != 0);
    tc_fail_if_any(failed, TC_EXIT_FAILED, "%s: cannot cut it back to the checkpoint: %s", path,
                   strerror(errno));
    if (file >= 0)
        close(file);
    for (size_t i = 0; i < stored.count && fits; i++)
        md_spans_add(changing, stored.spans[i]);
    free(words);
    return tc_ranks_first(fits) == 0;
}
