#include "common/base/text.h"

#include "common/base/fail.h"
#include "common/base/inputs.h"
#include "common/base/memory.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

enum { LONGEST_LINE = 1 << 20, LONGEST_NUMBER = 127 };
enum { FREELY_UNPACKED_BYTES = 16 << 20, LARGEST_PACKING_RATIO = 200 };
static const char BLANKS[] = " \t\r\n\f\v";
static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

/* zlib's gzread() hides the stored bytes, of which a checkpoint needs the checksum. */
struct tc_text {
    FILE *file;
    tc_checksum stored; /* of what has been read from it */
    bool is_gzipped;
    z_stream packed;
    size_t unpacked_bytes;
    unsigned char input[1 << 13], block[1 << 13], *next, *end; /* what is read ahead */
    int state;                                                 /* zlib's code, after those bytes */
    char *path;
    const char *what;
    long line_number;
    char *line;
    size_t capacity;
    bool lacks_ending;
};

/* Returns whether there is input. */
static bool refill(tc_text *text)
{
    z_stream *packed = &text->packed;
    if (!packed->avail_in) {
        packed->next_in = text->input;
        packed->avail_in = fread(text->input, 1, sizeof text->input, text->file);
        tc_checksum_add(&text->stored, text->input, packed->avail_in);
    }
    return packed->avail_in > 0;
}

static bool begins_gzip(tc_text *text)
{
    const z_stream *packed = &text->packed;
    return refill(text) && packed->next_in[0] == 0x1f &&
           (packed->avail_in < 2 || packed->next_in[1] == 0x8b);
}

tc_text *tc_text_open(const char *path, const char *what)
{
    enum { GZIP_WINDOW = MAX_WBITS + 16 };
    FILE *file = fopen(path, "rb");
    if (!file)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: cannot open the %s: %s", path, what, strerror(errno));
    tc_input_note(path);
    tc_text *text = TC_NEW(tc_text, 1);
    *text = (tc_text){.file = file, .path = tc_format("%s", path), .what = what};
    text->line = tc_reserve(NULL, &text->capacity, 256, 1);
    text->is_gzipped = begins_gzip(text);
    if (text->is_gzipped)
        text->state = inflateInit2(&text->packed, GZIP_WINDOW);
    return text;
}

bool tc_text_begins_with(const tc_text *text, const char *start)
{
    return text->stored.bytes >= strlen(start) && !memcmp(text->input, start, strlen(start));
}

void tc_text_close(tc_text *text)
{
    while (text->is_gzipped && tc_text_next(text))
        continue; /* gzip's checksum comes last */
    if (tc_input_needs_checksum(text->path)) {
        for (text->packed.avail_in = 0; refill(text);)
            text->packed.avail_in = 0;
        tc_input_note_checksum(text->path, text->stored);
    }
    inflateEnd(&text->packed);
    fclose(text->file);
    free(text->path);
    free(text->line);
    free(text);
}

/* Gzipped files may be joined. Anything else after one is ignored, as by gzip. */
static void unpack(tc_text *text)
{
    z_stream *packed = &text->packed;
    refill(text);
    packed->next_out = text->next = text->block;
    packed->avail_out = sizeof text->block;
    text->state = inflate(packed, Z_NO_FLUSH);
    text->end = packed->next_out;
    text->unpacked_bytes += text->end - text->next;
    if (text->state == Z_STREAM_END && begins_gzip(text))
        text->state = inflateReset(packed);
    if (text->unpacked_bytes > FREELY_UNPACKED_BYTES + LARGEST_PACKING_RATIO * text->stored.bytes)
        tc_text_fail(text, "the gzipped %s unpacks to more than %d times its size", text->what,
                     LARGEST_PACKING_RATIO);
}

static void pass_on(tc_text *text)
{
    text->state = refill(text) ? Z_OK : Z_STREAM_END;
    text->next = text->input;
    text->end = text->input + text->packed.avail_in;
    text->packed.avail_in = 0;
}

/* The next byte, which stays unread, or -1 at the end. */
static int peek(tc_text *text)
{
    while (text->next == text->end && text->state == Z_OK)
        (text->is_gzipped ? unpack : pass_on)(text);
    return text->next == text->end ? -1 : *text->next;
}

static int take(tc_text *text)
{
    return peek(text) < 0 ? -1 : *text->next++;
}

static void check_end_of_file(const tc_text *text)
{
    if (ferror(text->file))
        tc_text_fail(text, "cannot read the %s: %s", text->what, strerror(errno));
    if (text->state != Z_STREAM_END)
        tc_text_fail(text, "the gzipped %s is %s", text->what,
                     text->state == Z_BUF_ERROR ? "truncated" : "corrupt");
}

char *tc_text_next(tc_text *text)
{
    text->line_number++;
    size_t length = 0;
    int byte;
    while ((byte = take(text)) > 0 && byte != '\n' && byte != '\r') {
        if (length == LONGEST_LINE)
            tc_text_fail(text, "the line is longer than %d bytes", LONGEST_LINE);
        if (length + 2 > text->capacity)
            text->line = tc_reserve(text->line, &text->capacity, length + 2, 1);
        if (byte == 0xA0 && length > 0 && text->line[length - 1] == '\xC2')
            text->line[length - 1] = ' '; /* a no-break space, as pasted from a web page */
        else
            text->line[length++] = (char)byte;
    }
    if (byte == 0)
        tc_text_fail(text, "the %s is not text in ASCII or UTF-8: it holds a zero byte",
                     text->what);
    if (byte >= 0 || length > 0)
        text->lacks_ending = byte < 0;
    if (byte == '\r' && (byte = peek(text)) == '\n')
        take(text);
    if (byte < 0)
        check_end_of_file(text);
    if (byte < 0 && length == 0) {
        text->line_number--;
        return NULL;
    }
    text->line[length] = '\0';
    const size_t mark = strlen(BYTE_ORDER_MARK);
    return text->line + (strncmp(text->line, BYTE_ORDER_MARK, mark) ? 0 : mark);
}

long tc_text_line_number(const tc_text *text)
{
    return text->line_number;
}

void tc_text_fail(const tc_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = tc_format_list(format, arguments);
    va_end(arguments);
    tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: %s", text->path, TC_MAX(text->line_number, 1), message);
}

static bool only_blanks(const char *rest)
{
    return rest[strspn(rest, BLANKS)] == '\0';
}

char *tc_text_next_filled(tc_text *text)
{
    char *line;
    do
        line = tc_text_next(text);
    while (line && only_blanks(line));
    return line;
}

bool tc_text_lacks_ending(const tc_text *text)
{
    return text->lacks_ending;
}

bool tc_parse_real(const char *word, double *value)
{
    word += strspn(word, BLANKS);
    const size_t length = strspn(word, "0123456789+-.eEdD");
    if (length == 0 || length > LONGEST_NUMBER || !only_blanks(word + length))
        return false;
    char digits[LONGEST_NUMBER + 1], *end;
    for (size_t i = 0; i < length; i++)
        digits[i] = word[i] == 'd' || word[i] == 'D' ? 'e' : word[i];
    digits[length] = '\0';
    *value = strtod(digits, &end);
    return *end == '\0' && isfinite(*value);
}

bool tc_parse_integer(const char *word, long *value)
{
    char *end;
    errno = 0;
    *value = strtol(word, &end, 10);
    return end != word && errno == 0 && only_blanks(end);
}

double tc_text_real(const tc_text *text, const char *word, const char *what)
{
    double value;
    if (!tc_parse_real(word, &value))
        tc_text_fail(text, "%s: '%.40s' is not a finite number%s", what, word,
                     strchr(word, ',') ? " (write a decimal point, not a comma)" : "");
    return value;
}

long tc_text_integer(const tc_text *text, const char *word, const char *what)
{
    long value;
    if (!tc_parse_integer(word, &value))
        tc_text_fail(text, "%s: '%.40s' is not a whole number", what, word);
    return value;
}

int tc_split_words(char *line, char *words[], int capacity)
{
    int count = 0;
    char *rest;
    for (char *word = strtok_r(line, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest))
        if (count++ < capacity)
            words[count - 1] = word;
    return count;
}
