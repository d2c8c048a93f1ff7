/* The reader of X-PLOR's parameter files. */
#include "namd-kernel/readers/parameter_line.h"
#include "namd-kernel/readers/psf.h"

#include <string.h>

/* Blank out `!` comments and `{ }` comments, which nest and span lines, and any '='. */
static void strip_xplor_comments(char *line, int *depth)
{
    for (char *c = line; *c; c++) {
        if (*c == '!' && *depth == 0) {
            *c = '\0';
            return;
        }
        const bool closes = *c == '}' && *depth > 0;
        *depth += (*c == '{') - closes;
        if (*depth > 0 || closes || *c == '=')
            *c = ' ';
    }
}

static void read_xplor_nonbonded(const md_parameter_line *s, md_parameters *parameters)
{
    if (s->count != 6)
        tc_text_fail(s->text, "expected NONBONDED, type, epsilon, sigma, and the same two for 1-4 "
                              "pairs; a file in CHARMM's format needs paraTypeCharmm on");
    md_nonbonded_entry *entry = md_parameters_add_nonbonded(parameters);
    md_read_type_name(s->text, s->words[1], entry->name);
    for (int kind = MD_ORDINARY; kind <= MD_ONE_FOUR; kind++)
        entry->values[kind] =
            (md_lj_type){md_magnitude(s, 2 + 2 * kind, "epsilon"),
                         md_magnitude(s, 3 + 2 * kind, "sigma") * pow(2, 1.0 / 6) / 2};
}

static void read_xplor_nbfix(const md_parameter_line *s, md_parameters *parameters)
{
    if (s->count != 7)
        tc_text_fail(s->text, "expected NBFIX, two types, A, B, and the same two for 1-4 pairs");
    md_nbfix_entry *entry = md_read_nbfix_names(s, 1, parameters);
    for (int kind = MD_ORDINARY; kind <= MD_ONE_FOUR; kind++)
        entry->values[kind] = (md_lj_pair){tc_text_real(s->text, s->words[3 + 2 * kind], "A"),
                                           tc_text_real(s->text, s->words[4 + 2 * kind], "B")};
}

static void read_xplor_harmonic(const md_parameter_line *s, md_term_kind kind,
                                md_parameters *parameters)
{
    const bool has_urey_bradley =
        kind == MD_ANGLE && s->count == 9 && md_is_one_of(s->words[6], "UB");
    if (s->count != md_term_arity(kind) + 3 && !has_urey_bradley)
        tc_text_fail(s->text, "expected %s; a file in CHARMM's format needs paraTypeCharmm on",
                     kind == MD_BOND ? "BOND, two types, K and the length"
                                     : "ANGLE, three types, K, the angle, and perhaps UB, K and "
                                       "a length");
    md_bonded_entry *entry = md_read_bonded_names(s, 1, kind, parameters);
    entry->harmonic = md_read_harmonic(s, 1 + md_term_arity(kind), kind);
    if (has_urey_bradley)
        entry->urey_bradley = md_read_harmonic(s, 7, MD_UREY_BRADLEY);
}

/* Returns the number of terms that are to follow on lines of their own. */
static long read_xplor_torsion(const md_parameter_line *s, md_term_kind kind,
                               md_parameters *parameters)
{
    const bool multiple = s->count == 10 && md_is_one_of(s->words[5], "MULT");
    if (s->count != 8 && !multiple)
        tc_text_fail(s->text,
                     "expected %s, four types, perhaps MULTIPLE= m, then K, n and the "
                     "phase; a file in CHARMM's format needs paraTypeCharmm on",
                     s->words[0]);
    const long n_terms = multiple ? tc_text_integer(s->text, s->words[6], "MULTIPLE") : 1;
    if (n_terms < 1 || n_terms > MD_MAX_TORSIONS)
        tc_text_fail(s->text, "MULTIPLE must be from 1 to %d", MD_MAX_TORSIONS);
    md_bonded_entry *entry = md_read_bonded_names(s, 1, kind, parameters);
    entry->follows_repeats = true;
    md_read_torsion(s, s->count - 3, entry);
    return n_terms - 1;
}

static void read_xplor_statement(const md_parameter_line *s, long *torsions_due,
                                 md_parameters *parameters)
{
    const char *word = s->words[0];
    if (*torsions_due) {
        if (s->count != 3)
            tc_text_fail(s->text, "expected K, n and the phase of a further term of MULTIPLE");
        md_read_torsion(s, 0, &parameters->bonded[parameters->n_bonded - 1]);
        --*torsions_due;
    } else if (md_is_one_of(word, "BOND ANGL")) {
        read_xplor_harmonic(s, md_is_one_of(word, "BOND") ? MD_BOND : MD_ANGLE, parameters);
    } else if (md_is_one_of(word, "DIHE IMPR")) {
        *torsions_due = read_xplor_torsion(
            s, md_is_one_of(word, "DIHE") ? MD_DIHEDRAL : MD_IMPROPER, parameters);
    } else if (md_is_one_of(word, "NONB")) {
        read_xplor_nonbonded(s, parameters);
    } else if (md_is_one_of(word, "NBFI")) {
        read_xplor_nbfix(s, parameters);
    } else if (!md_is_one_of(word, "HBON SET END AEXP REXP HAEX AAEX")) {
        tc_text_fail(s->text,
                     "'%.40s' begins no X-PLOR entry; a file in CHARMM's format needs "
                     "paraTypeCharmm on",
                     word);
    }
}

void md_read_xplor_parameters(const char *path, md_parameters *parameters)
{
    md_parameter_line s = {.text = tc_text_open(path, "parameter file")};
    int comment_depth = 0;
    long torsions_due = 0;
    bool in_options = false; /* from NBONDS to its END */
    for (char *line; (line = tc_text_next(s.text));) {
        if (comment_depth == 0 && md_is_one_of(line + strspn(line, " \t"), "REMA"))
            continue;
        strip_xplor_comments(line, &comment_depth);
        const bool has_end = strcasestr(line, "END");
        s.count = tc_split_words(line, s.words, MD_MAX_WORDS);
        if (in_options || (s.count > 0 && md_is_one_of(s.words[0], "NBON")))
            in_options = !has_end;
        else if (s.count > 0)
            read_xplor_statement(&s, &torsions_due, parameters);
    }
    if (comment_depth > 0 || in_options)
        tc_text_fail(s.text, "the file ends inside %s", in_options ? "NBONDS" : "a { } comment");
    if (torsions_due)
        tc_text_fail(s.text, "the file ends before the last term of MULTIPLE");
    tc_text_close(s.text);
}
