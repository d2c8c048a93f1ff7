#include "common/gpu/tuning.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/text.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIN_ROUNDS = 2, MAX_ROUNDS = 5, KEY_BYTES = 256 };
static const double ENOUGH_SECONDS = 0.01; /* of trials, per variant */

/* Time the variants in turn, so that a change of the clock rate or of the load favours none. */
static int fastest(int n_variants, tc_trial *trial, void *context, tc_stream *stream)
{
    tc_event *start = tc_event_create_timed(), *stop = tc_event_create_timed();
    for (int variant = 0; variant < n_variants; variant++)
        trial(context, variant); /* loads its kernels */
    int best = 0;
    double least = INFINITY, spent = 0;
    for (int round = 0; round < (spent < n_variants * ENOUGH_SECONDS ? MAX_ROUNDS : MIN_ROUNDS);
         round++)
        for (int variant = 0; variant < n_variants; variant++) {
            tc_event_record(start, stream);
            trial(context, variant);
            tc_event_record(stop, stream);
            const double seconds = tc_event_seconds(start, stop);
            spent += seconds;
            if (seconds < least) {
                least = seconds;
                best = variant;
            }
        }
    tc_event_destroy(start);
    tc_event_destroy(stop);
    return best;
}

/* A new string: the cache's path, or NULL if there is no home folder. Makes its folders. */
static char *cache_path(void)
{
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    const bool named = caches && caches[0];
    if (!named && !home)
        return NULL;
    char *path = tc_format("%s%s/tercet/%s.%s.json", named ? caches : home, named ? "" : "/.cache",
                           program_invocation_short_name, tc_device_backend_name());
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    return path;
}

/* Read the cache. It counts as empty unless this build of the program wrote it. */
static json_t *read_cache(const char *path)
{
    struct stat program = {0};
    stat("/proc/self/exe", &program);
    json_t *build = json_sprintf("%ld bytes, time %ld", program.st_size, program.st_mtime);
    json_t *cache = path ? json_load_file(path, 0, NULL) : NULL;
    if (!json_equal(json_object_get(cache, "build"), build)) {
        json_decref(cache);
        cache = json_pack("{sO}", "build", build);
    }
    json_decref(build);
    return cache;
}

/* Write the cache atomically, by a rename. If several ranks write at once, the last wins. */
static void write_cache(const json_t *cache, const char *path)
{
    char *temporary = tc_format("%s.XXXXXX", path);
    const int file = mkstemp(temporary);
    if (file >= 0) {
        const bool written = json_dumpfd(cache, file, JSON_INDENT(1)) == 0;
        if (close(file) != 0 || !written || rename(temporary, path) != 0)
            unlink(temporary);
    }
    free(temporary);
}

static int cached_or_timed(const char *work, int n_variants, tc_trial *trial, void *context,
                           tc_stream *stream)
{
    char *device = tc_device_describe(), *key = tc_format("%s, on %s", work, device);
    char *path = cache_path();
    json_t *cache = read_cache(path), *entry = json_object_get(cache, key);
    json_int_t variant = json_is_integer(entry) ? json_integer_value(entry) : -1;
    if (variant < 0 || variant >= n_variants) {
        variant = fastest(n_variants, trial, context, stream);
        json_object_set_new(cache, key, json_integer(variant));
        if (path)
            write_cache(cache, path);
    }
    json_decref(cache);
    free(path);
    free(key);
    free(device);
    return (int)variant;
}

int tc_tune(const char *name, size_t size, int n_variants, tc_trial *trial, void *context,
            tc_stream *stream)
{
    const char *forced = getenv("TERCET_VARIANT");
    long number = 0;
    if (forced && forced[0] && !(tc_parse_integer(forced, &number) && number >= 0))
        tc_fail(TC_EXIT_BAD_INPUT, "TERCET_VARIANT is '%s', not a whole number from 0", forced);
    if ((forced && forced[0]) || n_variants == 1)
        return (int)(number % n_variants);

    static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; /* a trial may tune */
    static json_t *known;
    char key[KEY_BYTES];
    snprintf(key, sizeof key, "%d %s, size %zu, %d variants", tc_device_current(), name, size,
             n_variants);
    pthread_mutex_lock(&mutex);
    if (!known)
        known = json_object();
    if (!json_object_get(known, key)) {
        const int found = cached_or_timed(strchr(key, ' ') + 1, n_variants, trial, context, stream);
        json_object_set_new(known, key, json_integer(found));
    }
    const int variant = (int)json_integer_value(json_object_get(known, key));
    pthread_mutex_unlock(&mutex);
    return variant;
}
