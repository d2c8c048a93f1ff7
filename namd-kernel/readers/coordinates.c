#include "namd-kernel/readers/coordinates.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/text.h"

#include <byteswap.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const AXIS_NAMES[] = {"x", "y", "z"};

static double read_coordinate(const tc_text *text, const char *word, const char *what)
{
    const double value = tc_text_real(text, word, what);
    if (fabs(value) > MD_LARGEST_COORDINATE)
        tc_text_fail(text, "%s: %g is beyond %g angstrom", what, value, MD_LARGEST_COORDINATE);
    return value;
}

/* Three fields side by side, which may touch. `first` counts columns from 0. */
typedef struct {
    size_t first, width, decimals;
} columns;
static const columns PDB = {30, 8, 3}, CRD = {20, 10, 5}, WIDE_CRD = {40, 20, 10};

/* Tabs move the columns, but the fields still hold the line's first three decimal points. */
static void read_by_points(const tc_text *text, const char *line, columns at, double position[3])
{
    for (int k = 0; k < 3; k++) {
        const char *point = line + strcspn(line, "."), *start = point;
        const size_t n_digits = *point ? strspn(point + 1, "0123456789") : 0;
        const char *end = point + 1 + TC_MIN(n_digits, at.decimals);
        const char after = *point ? point[1 + n_digits] : '\0'; /* '.' if the next field touches */
        if (n_digits < at.decimals || (n_digits > at.decimals && after != '.') ||
            isalpha((unsigned char)after))
            tc_text_fail(text,
                         "the line has tabs, so %s needs a decimal point and %zu decimals; or "
                         "align the columns with blanks",
                         AXIS_NAMES[k], at.decimals);
        while (start > line && end - start < (ptrdiff_t)at.width && *start != '-' &&
               strchr("-0123456789", start[-1]))
            start--;
        char field[32] = {0};
        memcpy(field, start, end - start);
        position[k] = read_coordinate(text, field, AXIS_NAMES[k]);
        line = end;
    }
}

static void read_columns(const tc_text *text, const char *line, columns at, double position[3])
{
    const size_t first = at.first, width = at.width;
    if (strcspn(line, "\t") < TC_MIN(strlen(line), first + 3 * width)) {
        read_by_points(text, line, at, position);
        return;
    }
    if (strlen(line) < first + 3 * width)
        tc_text_fail(text, "the line ends before column %zu, where z ends", first + 3 * width);
    for (int k = 0; k < 3; k++) {
        char field[32] = {0};
        memcpy(field, line + first + k * width, width);
        position[k] = read_coordinate(text, field, AXIS_NAMES[k]);
    }
}

/* Returns the number of atoms in the first model. */
static long read_pdb(tc_text *text, const char *line, int n_atoms, md_vector positions[])
{
    long count = 0;
    for (; line && strncasecmp(line, "ENDMDL", 6) != 0; line = tc_text_next(text)) {
        if (strncasecmp(line, "ATOM", 4) != 0 && strncasecmp(line, "HETATM", 6) != 0)
            continue;
        if (count < n_atoms)
            read_columns(text, line, PDB, positions[count]);
        count++;
    }
    return count;
}

/* CHARMM takes a count of 0 as "to the end of the file", and more than 99,999 as wide columns. */
static long read_crd(tc_text *text, const char *line, int n_atoms, md_vector positions[])
{
    while (line && line[0] == '*')
        line = tc_text_next_filled(text);
    char *end = NULL;
    const long stated = line ? strtol(line, &end, 10) : 0;
    if (!line || end == line)
        tc_text_fail(text, "expected the number of atoms after the title of a CRD file");
    const bool wide = strcasestr(end, "EXT") || stated > 99999;
    long count = 0;
    for (; (stated <= 0 || count < stated) && (line = tc_text_next_filled(text)); count++)
        if (count < n_atoms)
            read_columns(text, line, wide ? WIDE_CRD : CRD, positions[count]);
    return count;
}

md_vector *md_read_text_coordinates(const char *path, int n_atoms)
{
    tc_text *text = tc_text_open(path, "coordinate file");
    md_vector *positions = TC_NEW(md_vector, n_atoms);
    const char *line = tc_text_next_filled(text);
    const bool is_crd = line && strchr("*0123456789", line[strspn(line, " \t")]);
    const long count = (is_crd ? read_crd : read_pdb)(text, line, n_atoms, positions);
    if (count != n_atoms)
        tc_text_fail(text, "the file has %ld atoms, but the structure has %d", count, n_atoms);
    if (!is_crd && (line = tc_text_next_filled(text)) && !strncasecmp(line, "MODEL", 5))
        tc_warn("%s:%ld: another model starts here; only the first is used", path,
                tc_text_line_number(text));
    tc_text_close(text);
    return positions;
}

static void swap_bytes(double *value)
{
    uint64_t bits;
    memcpy(&bits, value, sizeof bits);
    bits = bswap_64(bits);
    memcpy(value, &bits, sizeof bits);
}

md_vector *md_read_binary_coordinates(const char *path, int n_atoms)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: cannot open the binary file: %s", path, strerror(errno));
    uint32_t count = 0;
    const bool has_count = fread(&count, sizeof count, 1, file) == 1;
    const bool swapped = count != (uint32_t)n_atoms;
    if (!has_count || (swapped && bswap_32(count) != (uint32_t)n_atoms))
        tc_fail(TC_EXIT_BAD_INPUT,
                "%s: not a binary .coor or .vel file of the structure's %d atoms: the count in it "
                "is %u",
                path, n_atoms, TC_MIN(count, bswap_32(count)));
    md_vector *positions = TC_NEW(md_vector, n_atoms);
    if (fread(positions, sizeof(md_vector), n_atoms, file) != (size_t)n_atoms || getc(file) != EOF)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: the file is %s than the %zu bytes that %d atoms take", path,
                feof(file) ? "shorter" : "longer", sizeof count + n_atoms * sizeof(md_vector),
                n_atoms);
    fclose(file);

    for (int atom = 0; atom < n_atoms; atom++)
        for (int k = 0; k < 3; k++) {
            if (swapped)
                swap_bytes(&positions[atom][k]);
            if (!(fabs(positions[atom][k]) <= MD_LARGEST_COORDINATE))
                tc_fail(TC_EXIT_BAD_INPUT, "%s: %s of atom %d is %g", path, AXIS_NAMES[k], atom + 1,
                        positions[atom][k]);
        }
    return positions;
}

/* Where the column with a label such as "b_y" goes, or NULL. */
static double *labelled_field(md_cell *cell, const char *label)
{
    if (strlen(label) != 3 || !strchr("abco", label[0]) || !strchr("xyz", label[2]))
        return NULL;
    return (label[0] == 'o' ? cell->origin : cell->basis[label[0] - 'a']) + (label[2] - 'x');
}

/* The "#$LABELS" line says which vectors there are; without one, all are expected. */
void md_read_extended_system(const char *path, md_cell *cell)
{
    enum { MAX_COLUMNS = 13 };
    tc_text *text = tc_text_open(path, "extended system file");
    char *labels = tc_format("step a_x a_y a_z b_x b_y b_z c_x c_y c_z o_x o_y o_z");
    const char *line;
    while ((line = tc_text_next_filled(text)) && line[0] == '#')
        if (!strncasecmp(line, "#$LABELS", 8)) {
            free(labels);
            labels = tc_format("%s", line + 8);
        }
    char *row = tc_format("%s", line ? line : ""), *names[MAX_COLUMNS], *words[MAX_COLUMNS];
    const int n_names = tc_split_words(labels, names, MAX_COLUMNS);
    const int n_words = tc_split_words(row, words, MAX_COLUMNS);
    for (int i = 0; i < TC_MIN(n_names, MAX_COLUMNS); i++) {
        double *field = labelled_field(cell, names[i]);
        if (i >= n_words)
            tc_text_fail(text, "the value of %s is missing", names[i]);
        if (field)
            *field = read_coordinate(text, words[i], names[i]);
    }
    free(row);
    free(labels);
    tc_text_close(text);
}
