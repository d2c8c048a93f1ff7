#include "scf/basis/xyz_comment.h"

#include "common/base/memory.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { PADDING = 4 };

/* The line's words in lower case, with empty ones before and after them. */
typedef struct {
    int count;
    char **buffer, **at;
} word_list;

/* Punctuation separates words; '/' does not, so that hartree/bohr is no unit of length. */
static word_list split(char *line)
{
    static char nothing[] = "";
    for (char *c = line; *c; c++) {
        const bool ends_sentence = *c == '.' && (!c[1] || c[1] == ' ');
        *c = (char)(strchr("=:,;|\"'()[]{}#", *c) || ends_sentence ? ' '
                                                                   : tolower((unsigned char)*c));
    }
    const int maximum = (int)(strlen(line) / 2 + 1);
    word_list words = {.buffer = TC_NEW(char *, (size_t)maximum + PADDING + PADDING)};
    for (int k = 0; k < maximum + 2 * PADDING; k++)
        words.buffer[k] = nothing;
    words.at = words.buffer + PADDING;
    words.count = tc_split_words(line, words.at, maximum);
    return words;
}

/* `list` is words between blanks. */
static bool among(const char *word, const char *list)
{
    const size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static double number_or_nan(const char *word)
{
    double value;
    return tc_parse_real(word, &value) ? value : NAN;
}

/* After the key come a name, a type and a width for each property. */
static scf_columns read_properties(const tc_text *text, char *const word[])
{
    scf_columns columns = {true, 0, -1, -1, -1, -1};
    for (long width; among(word[1], "s r i l") && tc_parse_integer(word[2], &width); word += 3) {
        if (width < 1 || width > SCF_MAX_COLUMNS - columns.count)
            tc_text_fail(text, "Properties may declare from 1 to %d columns", SCF_MAX_COLUMNS);
        if (among(*word, "species") || (among(*word, "z numbers") && columns.species < 0))
            columns.species = columns.count;
        if (among(*word, "pos positions") && width == 3)
            columns.position = columns.count;
        if (among(*word, "initial_charges") && width == 1)
            columns.charge = columns.count;
        if (among(*word, "initial_magmoms") && width == 1)
            columns.moment = columns.count;
        columns.count += (int)width;
    }
    if (columns.species < 0 || columns.position < 0)
        tc_text_fail(text, "Properties must declare the columns species:S:1 and pos:R:3");
    return columns;
}

static void refuse_periodic(const tc_text *text, const word_list *words)
{
    bool has_cell = false, has_flags = false, is_periodic = false;
    for (char *const *word = words->at; word < words->at + words->count; word++) {
        if (among(*word, "lattice cell box unitcell abcabc cryst1")) {
            const double a = number_or_nan(word[1]), b = number_or_nan(word[2]);
            has_cell |= fabs(a) + fabs(b) + fabs(number_or_nan(word[3])) > 0;
        }
        for (int k = 1; among(*word, "pbc") && k <= 3; k++) {
            if (!among(word[k], "t f true false 1 0"))
                break;
            has_flags = true;
            is_periodic |= among(word[k], "t true 1");
        }
    }
    if (has_flags ? is_periodic : has_cell)
        tc_text_fail(text,
                     "the file declares a periodic cell, but only isolated molecules are "
                     "supported; to take these atoms as one, write pbc=\"F F F\" on this line");
}

/* The unit that a word names, or -1. */
static int unit_named(char *const word[])
{
    static const char *const names[] = {"angstrom angstroms angstroem angs ang Å ångström Ångström",
                                        "bohr bohrs",
                                        "nm nanometer nanometers nanometre nanometres",
                                        "picometer picometers picometre picometres"};
    if (among(word[-1], "per") || among(word[1], "magneton magnetons"))
        return -1;
    for (int unit = 0; unit < (int)TC_COUNT(names); unit++)
        if (among(*word, names[unit]))
            return unit;
    const bool of_lengths = among(word[-1], "unit units coordinates positions") ||
                            (among(word[-1], "in") && among(word[-2], "coordinates positions"));
    if (among(*word, "au a.u atomic atomic_unit") && of_lengths)
        return SCF_BOHR;
    return among(*word, "pm") && (of_lengths || among(word[-1], "in")) ? SCF_PM : -1;
}

/* A unit after a number is that of the number. Bohr in such a place, or atomic units of something
 * unnamed, leave the coordinates in doubt. If several units are named, the geometry must tell. */
static void read_units(const word_list *words, scf_xyz_comment *comment)
{
    unsigned named = 0, after_number = 0;
    bool atomic = false, of_energy = false;
    for (char *const *word = words->at; word < words->at + words->count; word++) {
        const int unit = unit_named(word);
        const bool is_measure = !isnan(number_or_nan(word[-1]));
        if (unit >= 0)
            *(is_measure ? &after_number : &named) |= 1u << unit;
        atomic |= !is_measure &&
                  (among(*word, "a.u") || (among(*word, "atomic") && among(word[1], "unit units")));
        of_energy |= among(*word, "e energy energies forces gradient dipole");
    }
    for (scf_units unit = SCF_ANGSTROM; unit <= SCF_PM; unit++)
        if (named == 1u << unit) {
            comment->has_units = true;
            comment->units = unit;
        }
    const unsigned all = named | after_number;
    comment->units_in_doubt = !comment->has_units && !(all & 1u << SCF_ANGSTROM) &&
                              ((all & 1u << SCF_BOHR) || (atomic && !of_energy));
}

/* In "spin multiplicity 3" the number follows the second word, so `spin` gets none. */
static void read_numbers(const word_list *words, scf_xyz_comment *comment)
{
    for (char *const *word = words->at; word < words->at + words->count; word++) {
        const double value = number_or_nan(word[1]);
        if (isnan(value) || among(word[-1], "nuclear partial point mulliken"))
            continue;
        if (among(*word, "charge total_charge tot_charge net_charge molecular_charge chrg"))
            comment->charge = value;
        if (among(*word, "multiplicity mult spin_multiplicity molecular_multiplicity"))
            comment->multiplicity = value;
        if (among(*word, "unpaired unpaired_electrons"))
            comment->multiplicity = value + 1;
        if (among(*word, "spin total_spin"))
            comment->spin = value;
    }
    long pair[2];
    if (words->count == 2 && tc_parse_integer(words->at[0], &pair[0]) &&
        tc_parse_integer(words->at[1], &pair[1]))
        for (int k = 0; k < 2; k++)
            comment->pair[k] = (double)pair[k];
}

scf_xyz_comment scf_xyz_read_comment(const tc_text *text, char *line)
{
    scf_xyz_comment comment = {tc_text_line_number(text),
                               {false, 4, 0, 1, -1, -1},
                               .charge = NAN,
                               .multiplicity = NAN,
                               .spin = NAN,
                               .pair = {NAN, NAN}};
    const bool has_properties = strcasestr(line, "properties=");
    const word_list words = split(line);
    for (char *const *word = words.at; word < words.at + words.count; word++)
        if (among(*word, "properties") && (has_properties || among(word[2], "s r i l")))
            comment.columns = read_properties(text, word + 1);
    refuse_periodic(text, &words);
    read_units(&words, &comment);
    read_numbers(&words, &comment);
    free((void *)words.buffer);
    return comment;
}
