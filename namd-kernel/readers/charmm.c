/* The reader of CHARMM's parameter, stream and topology files. */
#include "common/base/fail.h"
#include "common/base/memory.h"
#include "namd-kernel/readers/parameter_line.h"
#include "namd-kernel/readers/psf.h"

#include <string.h>

/* The sections of bonded terms are the values of md_term_kind. */
enum { PREAMBLE = MD_N_TERM_KINDS, TOPOLOGY, SKIPPED, NONBONDED, NBFIX, SCRIPT };
typedef int charmm_section;

static const struct {
    const char *words;
    charmm_section section;
} HEADINGS[] = {{"BOND", MD_BOND},         {"ANGL THET", MD_ANGLE},
                {"DIHE PHI", MD_DIHEDRAL}, {"IMPR IMPH", MD_IMPROPER},
                {"CMAP", MD_CMAP},         {"NONB NBON", NONBONDED},
                {"NBFI", NBFIX},           {"ATOM HBON NBTH THOL", SKIPPED}};

static void read_charmm_nonbonded(const md_parameter_line *s, md_parameters *parameters)
{
    if (s->count != 4 && s->count != 7)
        tc_text_fail(s->text, "expected a NONBONDED entry: type, 0, -epsilon, Rmin/2, and perhaps "
                              "the same three for 1-4 pairs");
    md_nonbonded_entry *entry = md_parameters_add_nonbonded(parameters);
    md_read_type_name(s->text, s->words[0], entry->name);
    for (int kind = MD_ORDINARY; kind <= MD_ONE_FOUR; kind++) {
        const int first = kind == MD_ONE_FOUR && s->count == 7 ? 5 : 2;
        entry->values[kind] =
            (md_lj_type){md_magnitude(s, first, "epsilon"), md_magnitude(s, first + 1, "Rmin/2")};
    }
}

static void read_charmm_nbfix(const md_parameter_line *s, md_parameters *parameters)
{
    if (s->count != 4 && s->count != 6)
        tc_text_fail(s->text, "expected an NBFIX entry: two types, -epsilon, Rmin, and perhaps the "
                              "same two for 1-4 pairs");
    md_nbfix_entry *entry = md_read_nbfix_names(s, 0, parameters);
    for (int kind = MD_ORDINARY; kind <= MD_ONE_FOUR; kind++) {
        const int first = kind == MD_ONE_FOUR ? s->count - 2 : 2;
        entry->values[kind] =
            md_lj_pair_of(md_magnitude(s, first, "epsilon"), md_magnitude(s, first + 1, "Rmin"));
    }
}

static void read_mass(const md_parameter_line *s, md_parameters *parameters)
{
    if (s->count < 4)
        tc_text_fail(s->text, "expected MASS, number, type and mass");
    md_mass_entry *entry = md_parameters_add_mass(parameters);
    entry->number = tc_text_integer(s->text, s->words[1], "number of the type");
    md_read_type_name(s->text, s->words[2], entry->name);
}

/* What a stream's "read KIND" opens. */
static charmm_section block_of(const char *kind)
{
    if (md_is_one_of(kind, "PARA"))
        return SKIPPED;
    return md_is_one_of(kind, "RTF") ? TOPOLOGY : SCRIPT;
}

/* Where the reader is. */
typedef struct {
    charmm_section section;
    charmm_section ended; /* the one that the last END closed, until a `read` opens another block */
    bool is_stream, has_entries;
} charmm_reader;

static bool ends_in_numbers(const md_parameter_line *s, int n_numbers)
{
    bool does = s->count > n_numbers && s->count <= MD_MAX_WORDS;
    for (int i = 1; i <= n_numbers && does; i++)
        does = tc_parse_real(s->words[s->count - i], &(double){0});
    return does;
}

/* Whether a line holds options of the NONBONDED heading, which may continue without a '-'. Unlike
 * an entry, such a line never ends in two numbers. */
static bool holds_options(const md_parameter_line *s)
{
    return md_is_one_of(s->words[0], "CUTN CTOF CTON CTEX CUTI EPS E14F WMIN WRNM NBXM ATOM GROU "
                                     "CDIE RDIE SHIF SWIT FSHI FSWI VATO VGRO VDIS VSHI VSWI VFSW "
                                     "VDW ELEC INHI BYGR BYCU BYCB EWAL NOEW EXTE NOEX LRC") &&
           !ends_in_numbers(s, 2);
}

static bool follow_parameter_heading(const char *word, charmm_section *section)
{
    for (size_t i = 0; i < TC_COUNT(HEADINGS); i++)
        if (md_is_one_of(word, HEADINGS[i].words)) {
            *section = HEADINGS[i].section;
            return true;
        }
    return false;
}

/* Move on if the statement is a heading, and say whether it is. */
static bool follow_heading(const md_parameter_line *s, charmm_reader *r)
{
    const char *word = s->words[0];
    if (md_is_one_of(word, "READ") && s->count > 1) {
        r->section = block_of(s->words[1]);
        r->ended = SCRIPT;
        r->is_stream = true;
    } else if (md_is_one_of(word, "END")) {
        r->ended = r->section == SCRIPT ? r->ended : r->section;
        r->section = SCRIPT;
    } else if (r->section == PREAMBLE && md_is_one_of(word, "RESI PRES")) {
        r->section = TOPOLOGY;
    } else if (r->section != NONBONDED || !holds_options(s)) {
        return r->section != TOPOLOGY && follow_parameter_heading(word, &r->section);
    }
    return true;
}

/* Join the lines that end in '-'. Returns a new string, or NULL at the end of the file. */
static char *next_charmm_line(tc_text *text)
{
    char *joined = NULL;
    size_t filled = 0, capacity = 0;
    for (const char *line; (line = tc_text_next(text));) {
        size_t length = line[strspn(line, " \t")] == '*' ? 0 : strcspn(line, "!");
        while (length > 0 && strchr(" \t", line[length - 1]))
            length--;
        const bool continues = length > 0 && line[length - 1] == '-';
        joined = tc_reserve(joined, &capacity, filled + length + 2, 1);
        joined[filled++] = ' ';
        memcpy(joined + filled, line, length - continues);
        filled += length - continues;
        if (!continues)
            break;
    }
    return joined;
}

/* The values follow the types, on as many lines as they need. */
static void read_cmap(const md_parameter_line *s, md_parameters *parameters)
{
    enum { N_VALUES = MD_CMAP_SIZE * MD_CMAP_SIZE };
    if (s->count != 9)
        tc_text_fail(s->text, "expected a CMAP entry: eight types and the size of its grid");
    if (tc_text_integer(s->text, s->words[8], "size of the CMAP") != MD_CMAP_SIZE)
        tc_text_fail(s->text, "not supported: a CMAP whose size is not %d", MD_CMAP_SIZE);
    double *grid = md_read_bonded_names(s, 0, MD_CMAP, parameters)->grid = TC_NEW(double, N_VALUES);
    for (int filled = 0; filled < N_VALUES;) {
        char *line = next_charmm_line(s->text), *words[N_VALUES];
        if (!line)
            tc_text_fail(s->text, "the file ends inside a CMAP");
        const int count = tc_split_words(line, words, N_VALUES);
        if (filled + count > N_VALUES)
            tc_text_fail(s->text, "the CMAP has more than %d values", N_VALUES);
        for (int i = 0; i < count; i++)
            grid[filled++] = tc_text_real(s->text, words[i], "value of the CMAP");
        free(line);
    }
}

static void read_charmm_bonded(const md_parameter_line *s, md_term_kind kind,
                               md_parameters *parameters)
{
    if (kind == MD_BOND && s->count != 4)
        tc_text_fail(s->text, "expected a bond: two types, K and the length");
    if (kind == MD_ANGLE && s->count != 5 && s->count != 7)
        tc_text_fail(s->text, "expected an angle: three types, K, the angle, and perhaps K and the "
                              "length of a Urey-Bradley term");
    if (kind >= MD_DIHEDRAL && s->count != 7)
        tc_text_fail(s->text, "expected a dihedral or improper: four types, K, n and the phase");
    md_bonded_entry *entry = md_read_bonded_names(s, 0, kind, parameters);
    if (kind >= MD_DIHEDRAL)
        md_read_torsion(s, 4, entry);
    else
        entry->harmonic = md_read_harmonic(s, md_term_arity(kind), kind);
    if (kind == MD_ANGLE && s->count == 7)
        entry->urey_bradley = md_read_harmonic(s, 5, MD_UREY_BRADLEY);
}

/* In X-PLOR's format a keyword opens each entry, and numbers end it. */
static bool is_xplor_entry(const md_parameter_line *s)
{
    return md_is_one_of(s->words[0], "BOND ANGL DIHE IMPR NONB") && s->count >= 5 &&
           ends_in_numbers(s, 2);
}

/* NAMD reads past END, so an entry below it belongs to the section above. Other lines there, and
 * above the first heading, are script. */
static charmm_section section_of_entry(const md_parameter_line *s, const charmm_reader *r)
{
    const bool is_cmap = r->ended == MD_CMAP && s->count == 9 && ends_in_numbers(s, 1);
    if (md_is_one_of(s->words[0], "SET IF CALC") ||
        !(is_cmap || (s->count >= 4 && ends_in_numbers(s, 2))))
        return r->section;
    if (r->section == PREAMBLE)
        tc_text_fail(
            s->text,
            "this entry has no heading above it, which it needs when paraTypeCharmm is on");
    if (r->section != SCRIPT || r->ended == SCRIPT || r->ended == TOPOLOGY)
        return r->section;
    const bool has_one_type = ends_in_numbers(s, s->count - 1);
    if (r->ended == SKIPPED || r->ended == PREAMBLE || has_one_type != (r->ended == NONBONDED))
        tc_text_fail(s->text, "this entry below END does not fit the section above it; put its "
                              "heading, such as NBFIX, before it");
    return r->ended;
}

/* Take one statement; returns whether the file goes on. */
static bool read_charmm_statement(const md_parameter_line *s, charmm_reader *r,
                                  md_parameters *parameters)
{
    if (md_is_one_of(s->words[0], "RETU"))
        return false;
    if (r->section != TOPOLOGY && is_xplor_entry(s))
        tc_text_fail(s->text, "this is X-PLOR's format, but paraTypeCharmm is on");
    const bool is_mass = md_is_one_of(s->words[0], "MASS");
    if (!is_mass && follow_heading(s, r))
        return true;
    const charmm_section section = is_mass ? SKIPPED : section_of_entry(s, r);
    r->has_entries |= section != SCRIPT && section != PREAMBLE;
    if (is_mass)
        read_mass(s, parameters);
    else if (section == NONBONDED)
        read_charmm_nonbonded(s, parameters);
    else if (section == NBFIX)
        read_charmm_nbfix(s, parameters);
    else if (section == MD_CMAP)
        read_cmap(s, parameters);
    else if (section < MD_N_TERM_KINDS)
        read_charmm_bonded(s, section, parameters);
    return true;
}

/* NAMD takes a file without END and a stream without RETURN, and short ones are often written so.
 * But one that was cut between two lines looks the same, and NBFIX entries come last. */
static void check_ending(const md_parameter_line *s, const char *path, const charmm_reader *r)
{
    if (r->section != SCRIPT && r->is_stream)
        tc_text_fail(s->text, "the stream file ends before the END of its last block");
    if (!r->has_entries)
        return;
    if (r->section != SCRIPT && tc_text_lacks_ending(s->text))
        tc_text_fail(s->text, "the parameter file ends inside a line; if it is whole, add END");
    if (r->section != SCRIPT || r->is_stream)
        tc_warn("%s: the %s; if it was cut short, entries such as NBFIX are lost", path,
                r->is_stream ? "stream file has no RETURN" : "parameter file has no END");
}

void md_read_charmm_parameters(const char *path, md_parameters *parameters)
{
    md_parameter_line s = {.text = tc_text_open(path, "parameter file")};
    charmm_reader r = {.section = PREAMBLE, .ended = SCRIPT};
    bool goes_on = true;
    for (char *line; goes_on && (line = next_charmm_line(s.text)); free(line)) {
        s.count = tc_split_words(line, s.words, MD_MAX_WORDS);
        goes_on = s.count == 0 || read_charmm_statement(&s, &r, parameters);
    }
    if (goes_on)
        check_ending(&s, path, &r);
    tc_text_close(s.text);
}
