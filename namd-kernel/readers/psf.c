#include "namd-kernel/readers/psf.h"

#include "common/base/memory.h"
#include "namd-kernel/system/labels.h"
#include "namd-kernel/system/templates.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    tc_text *text;
    md_topology topology;
    bool keeps_labels;
    const char *section; /* as in the file: "NBOND" */
    char *rest;          /* of the line from which indices are being read */
    size_t type_capacity;
} reader;

void md_read_type_name(const tc_text *text, const char *word, md_type_name name)
{
    if (strlen(word) >= MD_TYPE_NAME_BYTES)
        tc_text_fail(text, "the type '%.40s' is longer than %d letters", word,
                     MD_TYPE_NAME_BYTES - 1);
    memset(name, 0, MD_TYPE_NAME_BYTES);
    for (int i = 0; word[i]; i++)
        name[i] = (char)toupper((unsigned char)word[i]);
}

static char *next_filled_line(const reader *r)
{
    char *line = tc_text_next_filled(r->text);
    if (!line)
        tc_text_fail(r->text, "the file ends inside its %s section", r->section);
    return line;
}

/* Skip to the next line "COUNT !NAME" and return what follows the '!', or NULL at the end. */
static const char *next_heading(const reader *r, long *count)
{
    for (char *line; (line = tc_text_next(r->text));) {
        char *end;
        *count = strtol(line, &end, 10);
        const char *mark = end + strspn(end, " \t0123456789");
        if (end != line && *mark == '!')
            return mark + 1;
    }
    return NULL;
}

static bool is_section(const char *heading, const char *name)
{
    return !strncasecmp(heading, name, strlen(name));
}

static int find_type(reader *r, const char *word)
{
    md_structure *s = &r->topology.structure;
    md_type_name name;
    md_read_type_name(r->text, word, name);
    for (int type = s->n_types - 1; type >= 0; type--)
        if (!memcmp(s->type_names[type], name, sizeof name))
            return type;
    if (s->n_types == MD_MAX_TYPES)
        tc_text_fail(r->text, "more than %d atom types", MD_MAX_TYPES);
    s->type_names =
        tc_reserve(s->type_names, &r->type_capacity, (size_t)s->n_types + 1, sizeof name);
    memcpy(s->type_names[s->n_types], name, sizeof name);
    return s->n_types++;
}

/* serial, [segment,] residue id, residue, atom, type, charge, mass, 0, ... Without a segment the
 * eighth word is that 0, where otherwise it is the mass. */
static int type_column(char *words[], int count)
{
    long whole;
    return count % 2 == 0 && tc_parse_integer(words[7], &whole) && strchr(words[5], '.') ? 4 : 5;
}

static md_label residue_of(char *words[], int type_column)
{
    md_label label = {0};
    snprintf(label.segment, sizeof label.segment, "%s", type_column == 5 ? words[1] : "");
    snprintf(label.residue_id, sizeof label.residue_id, "%s", words[type_column - 3]);
    snprintf(label.residue, sizeof label.residue, "%s", words[type_column - 2]);
    return label;
}

static void read_atoms(reader *r, long count)
{
    md_structure *s = &r->topology.structure;
    r->section = "NATOM";
    if (count < 1 || count > MD_MAX_ATOMS)
        tc_text_fail(r->text, "the number of atoms must be from 1 to %d", MD_MAX_ATOMS);
    while (s->n_atoms < count) {
        char *words[8];
        const int atom = s->n_atoms, n_words = tc_split_words(next_filled_line(r), words, 8);
        if (n_words < 8)
            tc_text_fail(r->text,
                         "expected atom %d of %ld: serial, segment, residue id, residue, "
                         "name, type, charge and mass",
                         atom + 1, count);
        if (tc_text_integer(r->text, words[0], "serial number") != atom + 1)
            tc_text_fail(r->text, "expected atom %d, not %s", atom + 1, words[0]);
        const int column = type_column(words, n_words);
        const int type = find_type(r, words[column]);
        const double charge = tc_text_real(r->text, words[column + 1], "charge");
        const double mass = tc_text_real(r->text, words[column + 2], "mass");
        if (fabs(charge) > MD_LARGEST_CHARGE)
            tc_text_fail(r->text, "a charge of %g is not credible", charge);
        md_add_atom(&r->topology, type, charge, mass);
        if (r->keeps_labels) {
            md_name_atom(&r->topology, atom, words[column - 1]);
            md_set_residue(&s->labels, atom, residue_of(words, column));
        }
    }
}

/* The next number of a section, which must lie from `min` to `max`. */
static long next_number(reader *r, long min, long max)
{
    if (!r->rest || !r->rest[strspn(r->rest, " \t")]) {
        r->rest = next_filled_line(r);
        if (strchr(r->rest, '!'))
            tc_text_fail(r->text, "the %s section is shorter than its count", r->section);
    }
    char *word = r->rest + strspn(r->rest, " \t");
    r->rest = word + strcspn(word, " \t");
    if (*r->rest)
        *r->rest++ = '\0';
    const long number = tc_text_integer(r->text, word, r->section);
    if (number < min || number > max)
        tc_text_fail(r->text, "%s: %ld is not from %ld to %ld", r->section, number, min, max);
    return number;
}

static int next_atom(reader *r)
{
    return (int)next_number(r, 1, r->topology.structure.n_atoms) - 1;
}

static void read_term(reader *r, int arity, int atoms[])
{
    for (int i = 0; i < arity; i++) {
        atoms[i] = next_atom(r);
        const int first = i / 4 * 4; /* the two dihedrals of a CMAP share atoms */
        for (int previous = first; previous < i; previous++)
            if (atoms[previous] == atoms[i])
                tc_text_fail(r->text, "%s: atom %d is bonded to itself", r->section, atoms[i] + 1);
    }
}

/* X-PLOR lists a dihedral once for each of its terms; those repeats are one dihedral. */
static void read_terms(reader *r, md_term_kind kind, long count)
{
    const int arity = md_term_arity(kind);
    int last[MD_MAX_TERM_ATOMS] = {0}, n_repeats = 0;
    for (long term = 0; term < count; term++, n_repeats++) {
        int atoms[MD_MAX_TERM_ATOMS] = {0};
        read_term(r, arity, atoms);
        if (n_repeats && (arity != 4 || memcmp(last, atoms, sizeof atoms) != 0)) {
            md_add_term(&r->topology, kind, last, n_repeats);
            n_repeats = 0;
        }
        memcpy(last, atoms, sizeof atoms);
    }
    if (n_repeats)
        md_add_term(&r->topology, kind, last, n_repeats);
}

/* The partners, then for each atom where its part of them ends. */
static void read_explicit_exclusions(reader *r, long count)
{
    size_t capacity = 0;
    int *partners = tc_reserve(NULL, &capacity, 1, sizeof(int));
    for (long i = 0; i < count; i++) {
        partners = tc_reserve(partners, &capacity, i + 1, sizeof(int));
        partners[i] = next_atom(r);
    }
    long done = 0;
    for (int atom = 0; atom < r->topology.structure.n_atoms && count > 0; atom++)
        for (const long end = next_number(r, done, count); done < end; done++)
            md_add_exclusion(&r->topology, (int[]){atom, partners[done]});
    free(partners);
    if (done < count)
        tc_text_fail(r->text, "NNB: only %ld of %ld exclusions belong to an atom", done, count);
}

/* Read the heading of a section of bonded terms, which must come next, and return its count. */
static long open_section(reader *r, const char *name)
{
    long count;
    const char *heading = next_heading(r, &count);
    if (!heading)
        tc_text_fail(r->text, "the file ends before its !%s section", name);
    if (!is_section(heading, name) || count < 0)
        tc_text_fail(r->text, "expected the count of the !%s section", name);
    r->section = name;
    r->rest = NULL;
    return count;
}

/* Writers differ in which of the sections after the impropers they give. */
static void read_optional_sections(reader *r, bool announces_cmap)
{
    long count;
    bool has_cmap = false;
    for (const char *heading; (heading = next_heading(r, &count));) {
        r->rest = NULL;
        if (is_section(heading, "NNB")) {
            r->section = "NNB";
            read_explicit_exclusions(r, count);
        } else if (is_section(heading, "NCRTERM")) {
            r->section = "NCRTERM";
            has_cmap = true;
            read_terms(r, MD_CMAP, count);
        } else if (is_section(heading, "NUMLP") && count > 0) {
            tc_text_fail(r->text, "not supported: lone pairs (NUMLP)");
        }
    }
    if (announces_cmap && !has_cmap)
        tc_text_fail(r->text, "the file ends before its !NCRTERM section; if it is whole, remove "
                              "CMAP from its first line");
}

md_topology md_read_psf(const char *path, bool keeps_labels)
{
    reader r = {.text = tc_text_open(path, "PSF file"),
                .topology = md_topology_begin(),
                .keeps_labels = keeps_labels,
                .section = "first"};
    const char *flags = next_filled_line(&r);
    if (strncasecmp(flags + strspn(flags, " \t"), "PSF", 3) != 0)
        tc_text_fail(r.text, "not a PSF file: it does not begin with 'PSF'");
    if (strcasestr(flags, "DRUDE"))
        tc_text_fail(r.text, "not supported: Drude particles");
    const bool announces_cmap = strcasestr(flags, "CMAP");

    long count;
    const char *heading;
    while ((heading = next_heading(&r, &count)) && !is_section(heading, "NATOM"))
        continue;
    if (!heading)
        tc_text_fail(r.text, "the file ends before its !NATOM section");
    read_atoms(&r, count);
    read_terms(&r, MD_BOND, open_section(&r, "NBOND"));
    read_terms(&r, MD_ANGLE, open_section(&r, "NTHETA"));
    read_terms(&r, MD_DIHEDRAL, open_section(&r, "NPHI"));
    read_terms(&r, MD_IMPROPER, open_section(&r, "NIMPHI"));
    read_optional_sections(&r, announces_cmap);
    tc_text_close(r.text);
    return r.topology;
}
