#include "common/base/inputs.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

#include <sys/stat.h>
#include <zlib.h>

static json_t *paths; /* the values are null, or [bytes, crc] */
static bool wants_checksums;

static bool is_regular(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

/* Null unless it is a regular file that has a checksum. */
static json_t *entry_of(const char *path)
{
    char *absolute = realpath(path, NULL);
    json_t *entry = json_object_get(paths, absolute);
    free(absolute);
    return json_is_array(entry) ? entry : NULL;
}

static void set_entry(const char *path, json_t *entry)
{
    char *absolute = realpath(path, NULL);
    paths = paths ? paths : json_object();
    json_object_set_new_nocheck(paths, absolute, entry);
    free(absolute);
}

void tc_input_note(const char *path)
{
    if (is_regular(path) && !entry_of(path))
        set_entry(path, json_null());
}

json_t *tc_inputs(void)
{
    return paths;
}

void tc_inputs_want_checksums(void)
{
    wants_checksums = true;
}

bool tc_input_needs_checksum(const char *path)
{
    return wants_checksums && is_regular(path);
}

void tc_checksum_add(tc_checksum *sum, const void *data, size_t bytes)
{
    sum->crc = bytes ? crc32_z(sum->crc, data, bytes) : sum->crc;
    sum->bytes += bytes;
}

void tc_input_note_checksum(const char *path, tc_checksum sum)
{
    if (tc_input_needs_checksum(path))
        set_entry(path, json_pack("[II]", (json_int_t)sum.bytes, (json_int_t)sum.crc));
}

void tc_input_note_parts(const char *path, tc_checksum part)
{
    size_t count;
    tc_checksum *parts = tc_gather_items(&part, 1, sizeof part, &count), whole = {0};
    for (size_t i = 0; i < count; i++)
        whole = (tc_checksum){whole.bytes + parts[i].bytes,
                              crc32_combine(whole.crc, parts[i].crc, (z_off_t)parts[i].bytes)};
    if (tc_rank() == 0)
        tc_input_note_checksum(path, whole);
    free(parts);
}

bool tc_input_checksum(const char *path, tc_checksum *sum)
{
    const json_t *entry = entry_of(path);
    if (entry)
        *sum = (tc_checksum){json_integer_value(json_array_get(entry, 0)),
                             json_integer_value(json_array_get(entry, 1))};
    return entry;
}
