/* The readers of CHARMM's and of X-PLOR's parameter files. */
#include "common/fail.h"
#include "common/memory.h"
#include "namd-kernel/parameters.h"
#include "namd-kernel/psf.h"

#include <math.h>
#include <string.h>

enum { MOST_WORDS = 8 };

/* One line without its comments. */
typedef struct {
    tc_text *text;
    int count;
    char *words[MOST_WORDS];
} statement;

/* Whether a word is one of the blank-separated `keywords`, judged by its first four letters. */
static bool is_one_of(const char *word, const char *keywords)
{
    const size_t length = strnlen(word, 4);
    for (const char *key = keywords; *key; key += strspn(key, " ")) {
        const size_t key_length = strcspn(key, " ");
        if (key_length == length && !strncasecmp(key, word, length))
            return true;
        key += key_length;
    }
    return false;
}

/* Well depths are negative in one format and positive in the other. */
static double magnitude(const statement *s, int word, const char *what)
{
    return fabs(tc_text_real(s->text, s->words[word], what));
}

typedef enum { PREAMBLE, TOPOLOGY, SKIPPED, NONBONDED, NBFIX, SCRIPT } charmm_section;

static void read_charmm_nonbonded(const statement *s, md_parameters *parameters)
{
    if (s->count != 4 && s->count != 7)
        tc_text_fail(s->text, "expected a NONBONDED entry: type, 0, -epsilon, Rmin/2, and perhaps "
                              "the same three for 1-4 pairs");
    md_nonbonded_entry *entry = md_parameters_add_nonbonded(parameters);
    md_read_type_name(s->text, s->words[0], entry->name);
    for (int kind = MD_ORDINARY; kind <= MD_ONE_FOUR; kind++) {
        const int first = kind == MD_ONE_FOUR && s->count == 7 ? 5 : 2;
        entry->values[kind] =
            (md_lj_type){magnitude(s, first, "epsilon"), magnitude(s, first + 1, "Rmin/2")};
    }
}

static md_nbfix_entry *add_nbfix(const statement *s, int first_name, md_parameters *parameters)
{
    md_nbfix_entry *entry = md_parameters_add_nbfix(parameters);
    for (int i = 0; i < 2; i++)
        md_read_type_name(s->text, s->words[first_name + i], entry->names[i]);
    return entry;
}

static void read_charmm_nbfix(const statement *s, md_parameters *parameters)
{
    if (s->count != 4 && s->count != 6)
        tc_text_fail(s->text, "expected an NBFIX entry: two types, -epsilon, Rmin, and perhaps the "
                              "same two for 1-4 pairs");
    md_nbfix_entry *entry = add_nbfix(s, 0, parameters);
    for (int kind = MD_ORDINARY; kind <= MD_ONE_FOUR; kind++) {
        const int first = kind == MD_ONE_FOUR ? s->count - 2 : 2;
        entry->values[kind] =
            md_lj_pair_of(magnitude(s, first, "epsilon"), magnitude(s, first + 1, "Rmin"));
    }
}

static void read_mass(const statement *s, md_parameters *parameters)
{
    if (s->count < 4)
        tc_text_fail(s->text, "expected MASS, number, type and mass");
    md_mass_entry *entry = md_parameters_add_mass(parameters);
    entry->number = tc_text_integer(s->text, s->words[1], "number of the type");
    md_read_type_name(s->text, s->words[2], entry->name);
}

/* Move *section on if the statement is a heading, and say whether it is. */
static bool follow_heading(const statement *s, charmm_section *section)
{
    const char *word = s->words[0];
    if (is_one_of(word, "READ") && s->count > 1)
        *section = is_one_of(s->words[1], "PARA")  ? SKIPPED
                   : is_one_of(s->words[1], "RTF") ? TOPOLOGY
                                                   : SCRIPT;
    else if (is_one_of(word, "END"))
        *section = SCRIPT;
    else if (*section == PREAMBLE && is_one_of(word, "RESI PRES"))
        *section = TOPOLOGY;
    else if (*section == TOPOLOGY)
        return false;
    else if (is_one_of(word, "NONB NBON"))
        *section = NONBONDED;
    else if (is_one_of(word, "NBFI"))
        *section = NBFIX;
    else if (is_one_of(word, "ATOM BOND ANGL THET DIHE PHI IMPR IMPH CMAP HBON NBTH THOL"))
        *section = SKIPPED;
    else
        return is_one_of(word, "CUTN"); /* the options of NONBONDED, on a line of their own */
    return true;
}

/* Join the lines that end in '-'. Returns a new string, or NULL at the end of the file. */
static char *next_charmm_line(tc_text *text)
{
    char *joined = NULL;
    for (const char *line; (line = tc_text_next(text));) {
        int length = line[strspn(line, " \t")] == '*' ? 0 : (int)strcspn(line, "!");
        while (length > 0 && strchr(" \t", line[length - 1]))
            length--;
        const bool continues = length > 0 && line[length - 1] == '-';
        char *longer = tc_format("%s %.*s", joined ? joined : "", length - continues, line);
        free(joined);
        joined = longer;
        if (!continues)
            break;
    }
    return joined;
}

/* Take one statement; returns whether the file goes on. */
static bool read_charmm_statement(const statement *s, charmm_section *section,
                                  md_parameters *parameters)
{
    if (is_one_of(s->words[0], "RETU")) {
        *section = SCRIPT;
        return false;
    }
    if (is_one_of(s->words[0], "NONB") && s->count == 6 &&
        tc_parse_real(s->words[2], &(double){0}) && tc_parse_real(s->words[3], &(double){0}))
        tc_text_fail(s->text, "this is X-PLOR's format, but paraTypeCharmm is on");
    if (is_one_of(s->words[0], "MASS"))
        read_mass(s, parameters);
    else if (follow_heading(s, section))
        return true;
    else if (*section == NONBONDED)
        read_charmm_nonbonded(s, parameters);
    else if (*section == NBFIX)
        read_charmm_nbfix(s, parameters);
    return true;
}

void md_read_charmm_parameters(const char *path, md_parameters *parameters)
{
    statement s = {.text = tc_text_open(path, "parameter file")};
    charmm_section section = PREAMBLE;
    bool goes_on = true, is_stream = false;
    for (char *line; goes_on && (line = next_charmm_line(s.text)); free(line)) {
        s.count = tc_split_words(line, s.words, MOST_WORDS);
        is_stream |= s.count > 1 && is_one_of(s.words[0], "READ");
        goes_on = s.count == 0 || read_charmm_statement(&s, &section, parameters);
    }
    if (section != SCRIPT && is_stream)
        tc_text_fail(s.text, "the stream file ends before the END of its last block");
    if (section != SCRIPT) /* NAMD takes such a file, and short ones are often written so */
        tc_warn("%s: the parameter file has no END; is it whole?", path);
    tc_text_close(s.text);
}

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

static void read_xplor_nonbonded(const statement *s, md_parameters *parameters)
{
    if (s->count != 6)
        tc_text_fail(s->text, "expected NONBONDED, type, epsilon, sigma, and the same two for 1-4 "
                              "pairs; a file in CHARMM's format needs paraTypeCharmm on");
    md_nonbonded_entry *entry = md_parameters_add_nonbonded(parameters);
    md_read_type_name(s->text, s->words[1], entry->name);
    for (int kind = MD_ORDINARY; kind <= MD_ONE_FOUR; kind++)
        entry->values[kind] =
            (md_lj_type){magnitude(s, 2 + 2 * kind, "epsilon"),
                         magnitude(s, 3 + 2 * kind, "sigma") * pow(2, 1.0 / 6) / 2};
}

static void read_xplor_nbfix(const statement *s, md_parameters *parameters)
{
    if (s->count != 7)
        tc_text_fail(s->text, "expected NBFIX, two types, A, B, and the same two for 1-4 pairs");
    md_nbfix_entry *entry = add_nbfix(s, 1, parameters);
    for (int kind = MD_ORDINARY; kind <= MD_ONE_FOUR; kind++)
        entry->values[kind] = (md_lj_pair){tc_text_real(s->text, s->words[3 + 2 * kind], "A"),
                                           tc_text_real(s->text, s->words[4 + 2 * kind], "B")};
}

/* A line of numbers is a further term of a dihedral. */
static void read_xplor_statement(const statement *s, md_parameters *parameters)
{
    const char *word = s->words[0];
    if (is_one_of(word, "NONB"))
        read_xplor_nonbonded(s, parameters);
    else if (is_one_of(word, "NBFI"))
        read_xplor_nbfix(s, parameters);
    else if (!is_one_of(word, "BOND ANGL DIHE IMPR HBON SET END AEXP REXP HAEX AAEX") &&
             !tc_parse_real(word, &(double){0}))
        tc_text_fail(s->text,
                     "'%.40s' begins no X-PLOR entry; a file in CHARMM's format needs "
                     "paraTypeCharmm on",
                     word);
}

void md_read_xplor_parameters(const char *path, md_parameters *parameters)
{
    statement s = {.text = tc_text_open(path, "parameter file")};
    int comment_depth = 0;
    bool in_options = false; /* from NBONDS to its END */
    for (char *line; (line = tc_text_next(s.text));) {
        if (comment_depth == 0 && is_one_of(line + strspn(line, " \t"), "REMA"))
            continue;
        strip_xplor_comments(line, &comment_depth);
        const bool has_end = strcasestr(line, "END");
        s.count = tc_split_words(line, s.words, MOST_WORDS);
        if (in_options || (s.count > 0 && is_one_of(s.words[0], "NBON")))
            in_options = !has_end;
        else if (s.count > 0)
            read_xplor_statement(&s, parameters);
    }
    if (comment_depth > 0 || in_options)
        tc_text_fail(s.text, "the file ends inside %s", in_options ? "NBONDS" : "a { } comment");
    tc_text_close(s.text);
}
