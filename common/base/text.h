/* text.h: read a text input line by line, plain or gzipped, with errors that name file and line.
 * Every fault ends the job as bad input. All ranks read the file, or see tc_root_begin(). */
#ifndef TC_TEXT_H
#define TC_TEXT_H

#include "common/base/compiler.h"

TC_BEGIN_DECLARATIONS

typedef struct tc_text tc_text;

/* `what` names the kind of file in messages, such as "basis file". */
tc_text *tc_text_open(const char *path, const char *what);
void tc_text_close(tc_text *text);

/* Before the first line: whether the file's first bytes are these. */
bool tc_text_begins_with(const tc_text *text, const char *start);

/* The next line without its line ending or a byte-order mark, or NULL at the end. A no-break space
 * becomes a blank. The caller may change the line; it lasts until the next call. */
char *tc_text_next(tc_text *text);

/* The same, skipping blank lines. */
char *tc_text_next_filled(tc_text *text);

/* Whether the line last read ended with the file, not with a line ending. */
bool tc_text_lacks_ending(const tc_text *text);

/* The number of the line last read, from 1. */
long tc_text_line_number(const tc_text *text);

/* Fail with "PATH:LINE: MESSAGE". */
TC_NORETURN void tc_text_fail(const tc_text *text, const char *format, ...) TC_PRINTF(2);

/* A whole word as a finite number (Fortran's D exponents too), or fail naming `what` it should be.
 */
double tc_text_real(const tc_text *text, const char *word, const char *what);
long tc_text_integer(const tc_text *text, const char *word, const char *what);

/* The same without failing. Blanks may surround the number. */
bool tc_parse_real(const char *word, double *value);
bool tc_parse_integer(const char *word, long *value);

/* Cut a line at blanks and tabs, in place. Stores up to `capacity` words and returns the number
 * found, which may be larger. */
int tc_split_words(char *line, char *words[], int capacity);

TC_END_DECLARATIONS

#endif
