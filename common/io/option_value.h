/* option_value.h: one option's value, between text, its field and JSON. For options.c. */
#ifndef TC_OPTION_VALUE_H
#define TC_OPTION_VALUE_H

#include "common/io/options.h"

/* Store `text` in the field. Paths are taken relative to `config` unless that is NULL.
 * Returns NULL, or a new string that says what is wrong. */
char *tc_option_parse(const tc_option *option, void *field, const char *text, const char *config);

/* Free what the field holds and leave it empty. */
void tc_option_clear(const tc_option *option, void *field);

json_t *tc_option_json(const tc_option *option, const void *field);

/* 1 or 0 for a word such as "on" or "no"; -1 for any other. */
int tc_option_switch_word(const char *word);

#endif
