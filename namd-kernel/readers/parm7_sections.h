/* parm7_sections.h: the %FLAG sections of an Amber topology, in one pass. The entries of each are
 * taken one by one, kept, or skipped. */
#ifndef MD_PARM7_SECTIONS_H
#define MD_PARM7_SECTIONS_H

#include "common/base/text.h"

typedef struct {
    char *name;
    long line;       /* of its %FLAG */
    size_t count;    /* of the entries that have been read */
    double *numbers; /* if they are kept */
} md_section;

typedef struct {
    const char *path;
    size_t count, capacity;
    md_section *each; /* so far; the last is being read */

    tc_text *text;    /* NULL after the end */
    const char *rest; /* of its line; NULL after the section */
    char *next_flag;  /* what follows the %FLAG that has ended it */
    size_t width;     /* of its fields */
    bool is_text;
} md_sections;

md_sections md_sections_open(const char *path);
void md_sections_free(md_sections *sections);

/* Go to the next section, or return NULL at the end. This moves the earlier ones in memory. */
const md_section *md_next_section(md_sections *sections);

/* The next entry of that section, or false at its end. */
bool md_next_number(md_sections *sections, double *number);
bool md_next_name(md_sections *sections, char name[5]);

/* Likewise, but it must be there, be whole and lie from `min` to `max`. `count` is the number of
 * entries that the section must have. */
int md_next_integer(md_sections *sections, size_t count, long min, long max);

/* Read the rest of the section, and with `keeps` put it in its `numbers`. */
void md_finish_section(md_sections *sections, bool keeps);

/* Or NULL. */
const md_section *md_find_section(const md_sections *sections, const char *name);

/* It is bad input unless the section has been read, with `count` numbers. */
const md_section *md_section_of(const md_sections *sections, const char *name, size_t count);

/* The kept number at `index`, which must be whole and lie from `min` to `max`. */
int md_section_integer(const md_sections *sections, const md_section *section, size_t index,
                       long min, long max);

/* Fail because this section has not been read. */
TC_NORETURN void md_fail_missing(const md_sections *sections, const char *name);

/* Fail with "PATH:LINE: NAME: MESSAGE". */
TC_NORETURN void md_section_fail(const md_sections *sections, const md_section *section,
                                 const char *format, ...) TC_PRINTF(3);

#endif
