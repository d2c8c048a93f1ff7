#include "namd-kernel/readers/parm7_sections.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "namd-kernel/readers/fortran_fields.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { NAME_WIDTH = 4 };

static bool begins(const char *line, const char *word)
{
    return !strncasecmp(line, word, strlen(word));
}

static md_section *current(const md_sections *sections)
{
    return &sections->each[sections->count - 1];
}

/* The next line of the section, or NULL. */
static char *next_line(md_sections *sections)
{
    for (char *line; (line = tc_text_next_filled(sections->text));) {
        char *start = line + strspn(line, " \t");
        if (begins(start, "%FLAG")) {
            sections->next_flag = start + strlen("%FLAG");
            break;
        }
        if (!begins(start, "%VERSION") && !begins(start, "%COMMENT"))
            return line;
    }
    return NULL;
}

/* One such as (10I8), (5E16.8) or (8(F9.5)). */
static void read_format(md_sections *sections, const char *line)
{
    line += strspn(line, " \t");
    if (!begins(line, "%FORMAT"))
        tc_text_fail(sections->text, "expected the %%FORMAT of this section");
    const char *format = line + strlen("%FORMAT");
    const char *letter = format + strspn(format, " \t(0123456789");
    const long width = *letter ? strtol(letter + 1, NULL, 10) : 0;
    sections->is_text = toupper((unsigned char)*letter) == 'A' || strchr(letter, ',');
    if (width < 1 || (!sections->is_text && width > MD_WIDEST_FIELD))
        tc_text_fail(sections->text, "cannot read the format '%.40s'", format);
    sections->width = width;
}

md_sections md_sections_open(const char *path)
{
    md_sections sections = {path, .text = tc_text_open(path, "Amber topology")};
    if (next_line(&sections))
        tc_text_fail(sections.text,
                     "not an Amber parm7 file: it does not begin with %%VERSION or %%FLAG");
    return sections;
}

const md_section *md_next_section(md_sections *sections)
{
    while (sections->rest)
        sections->rest = next_line(sections);
    if (!sections->next_flag) {
        tc_text_close(sections->text);
        sections->text = NULL;
        return NULL;
    }
    char *name;
    if (!tc_split_words(sections->next_flag, &name, 1))
        tc_text_fail(sections->text, "%%FLAG needs a name");
    if (md_find_section(sections, name))
        tc_text_fail(sections->text, "a second section %.40s", name);
    sections->each =
        tc_reserve(sections->each, &sections->capacity, sections->count + 1, sizeof(md_section));
    sections->each[sections->count++] =
        (md_section){tc_format("%s", name), .line = tc_text_line_number(sections->text)};
    sections->next_flag = NULL;
    const char *format = next_line(sections);
    if (format)
        read_format(sections, format);
    sections->rest = format ? "" : NULL;
    return current(sections);
}

static bool has_entry(md_sections *sections)
{
    while (sections->rest && !sections->rest[strspn(sections->rest, " \t")])
        sections->rest = next_line(sections);
    return sections->rest;
}

bool md_next_number(md_sections *sections, double *number)
{
    char field[MD_WIDEST_FIELD + 1];
    if (sections->is_text || !has_entry(sections))
        return false;
    md_next_field(&sections->rest, sections->width, field);
    *number = tc_text_real(sections->text, field, current(sections)->name);
    current(sections)->count++;
    return true;
}

bool md_next_name(md_sections *sections, char name[NAME_WIDTH + 1])
{
    if (!sections->is_text || sections->width != NAME_WIDTH || !has_entry(sections))
        return false;
    const int length = (int)TC_MIN(strcspn(sections->rest, " \t"), NAME_WIDTH);
    snprintf(name, NAME_WIDTH + 1, "%.*s", length, sections->rest);
    sections->rest += strnlen(sections->rest, NAME_WIDTH);
    return true;
}

static int whole(const md_sections *sections, const md_section *section, size_t index,
                 double number, long min, long max)
{
    if (number != rint(number) || number < (double)min || number > (double)max)
        md_section_fail(sections, section, "entry %zu is %.10g, not a whole number from %ld to %ld",
                        index + 1, number, min, max);
    return (int)number;
}

int md_next_integer(md_sections *sections, size_t count, long min, long max)
{
    double number = NAN;
    if (!md_next_number(sections, &number))
        md_section_of(sections, current(sections)->name, count);
    return whole(sections, current(sections), current(sections)->count - 1, number, min, max);
}

void md_finish_section(md_sections *sections, bool keeps)
{
    md_section *s = current(sections);
    size_t capacity = 0;
    for (double number; md_next_number(sections, &number);)
        if (keeps) {
            s->numbers = tc_reserve(s->numbers, &capacity, s->count, sizeof number);
            s->numbers[s->count - 1] = number;
        }
}

void md_sections_free(md_sections *sections)
{
    for (md_section *s = sections->each; s < sections->each + sections->count; s++) {
        free(s->name);
        free(s->numbers);
    }
    free(sections->each);
}

const md_section *md_find_section(const md_sections *sections, const char *name)
{
    for (size_t i = 0; i < sections->count; i++)
        if (!strcasecmp(sections->each[i].name, name))
            return &sections->each[i];
    return NULL;
}

void md_fail_missing(const md_sections *sections, const char *name)
{
    if (sections->text)
        md_section_fail(sections, current(sections), "the section %s must come before it", name);
    tc_fail(TC_EXIT_BAD_INPUT, "%s: the Amber topology has no section %s; is it cut short?",
            sections->path, name);
}

const md_section *md_section_of(const md_sections *sections, const char *name, size_t count)
{
    const md_section *s = md_find_section(sections, name);
    if (!s)
        md_fail_missing(sections, name);
    if (s->count != count)
        md_section_fail(sections, s, "expected %zu numbers, but there are %zu", count, s->count);
    return s;
}

int md_section_integer(const md_sections *sections, const md_section *section, size_t index,
                       long min, long max)
{
    return whole(sections, section, index, section->numbers[index], min, max);
}

void md_section_fail(const md_sections *sections, const md_section *section, const char *format,
                     ...)
{
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: %s: %s", sections->path, section->line, section->name,
            message);
}
