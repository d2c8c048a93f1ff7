/* parameter_line.h: what the readers of CHARMM's and X-PLOR's parameter files share. A word that is
 * not what it should be is bad input. */
#ifndef MD_PARAMETER_LINE_H
#define MD_PARAMETER_LINE_H

#include "common/base/text.h"
#include "namd-kernel/system/parameters.h"

enum { MD_MAX_WORDS = 10 };

/* One line without its comments. */
typedef struct {
    tc_text *text;
    int count;
    char *words[MD_MAX_WORDS];
} md_parameter_line;

/* Whether a word is one of the blank-separated `keywords`, judged by its first four letters. */
bool md_is_one_of(const char *word, const char *keywords);

/* Well depths are negative in one format and positive in the other. */
double md_magnitude(const md_parameter_line *s, int word, const char *what);

/* Append an entry for the types that begin at word `first`. */
md_nbfix_entry *md_read_nbfix_names(const md_parameter_line *s, int first,
                                    md_parameters *parameters);
md_bonded_entry *md_read_bonded_names(const md_parameter_line *s, int first, md_term_kind kind,
                                      md_parameters *parameters);

/* K and the length or angle. */
md_harmonic md_read_harmonic(const md_parameter_line *s, int first, md_term_kind kind);

/* Add K, n and the phase to an entry's torsions. */
void md_read_torsion(const md_parameter_line *s, int first, md_bonded_entry *entry);

#endif
