#include "namd-kernel/readers/coordinates.h"

#include "common/base/fail.h"
#include "common/base/inputs.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/text.h"
#include "common/parallel/exchange.h"
#include "namd-kernel/readers/fortran_fields.h"

#include <byteswap.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const COLUMN_NAMES[MD_N_COLUMNS] = {"x", "y", "z", "the occupancy",
                                                       "the temperature factor"};

static double read_coordinate(const tc_text *text, const char *word, const char *what)
{
    const double value = tc_text_real(text, word, what);
    if (fabs(value) > MD_LARGEST_COORDINATE)
        tc_text_fail(text, "%s: %g is beyond %g angstrom", what, value, MD_LARGEST_COORDINATE);
    return value;
}

/* Fields side by side, which may touch. `first` counts columns from 0. */
typedef struct {
    size_t first, width, decimals;
} columns;
static const columns PDB = {30, 8, 3}, CRD = {20, 10, 5}, WIDE_CRD = {40, 20, 10};
static const columns PDB_WEIGHTS = {54, 6, 2}, AMBER = {0, 12, 7};

/* The layout of one field, where x, y and z have the layout `at`. */
static columns field_of(columns at, int column)
{
    columns field = column <= MD_COLUMN_Z ? at : PDB_WEIGHTS;
    field.first += column % 3 * field.width;
    return field;
}

/* Tabs move the columns, but the fields still hold the line's first decimal points. */
static void read_by_points(const tc_text *text, const char *line, columns xyz, int count,
                           double values[])
{
    for (int k = 0; k < count; k++) {
        const columns at = field_of(xyz, k);
        const char *point = line + strcspn(line, "."), *start = point;
        const size_t n_digits = *point ? strspn(point + 1, "0123456789") : 0;
        const char *end = point + 1 + TC_MIN(n_digits, at.decimals);
        const char after = *point ? point[1 + n_digits] : '\0'; /* '.' if the next field touches */
        if (n_digits < at.decimals || (n_digits > at.decimals && after != '.') ||
            isalpha((unsigned char)after))
            tc_text_fail(text,
                         "the line has tabs, so %s needs a decimal point and %zu decimals; or "
                         "align the columns with blanks",
                         COLUMN_NAMES[k], at.decimals);
        while (start > line && end - start < (ptrdiff_t)at.width && *start != '-' &&
               strchr("-0123456789", start[-1]))
            start--;
        char field[32] = {0};
        memcpy(field, start, end - start);
        values[k] = read_coordinate(text, field, COLUMN_NAMES[k]);
        line = end;
    }
}

/* Read the columns from `first` to `last` into their places in `values`. */
static void read_columns(const tc_text *text, const char *line, columns xyz, int first, int last,
                         double values[])
{
    const size_t end = field_of(xyz, last).first + field_of(xyz, last).width;
    if (strcspn(line, "\t") < TC_MIN(strlen(line), end)) {
        read_by_points(text, line, xyz, last + 1, values);
        return;
    }
    if (strlen(line) < end)
        tc_text_fail(text, "the line ends before column %zu, where %s ends", end,
                     COLUMN_NAMES[last]);
    for (int k = first; k <= last; k++) {
        char field[32] = {0};
        memcpy(field, line + field_of(xyz, k).first, field_of(xyz, k).width);
        values[k] = read_coordinate(text, field, COLUMN_NAMES[k]);
    }
}

typedef struct {
    tc_text *text;
    const char *line;      /* the last that was read */
    bool is_crd, is_amber; /* for the second, `line` is what is left of it */
    columns at;
    long n_atoms, n_stated, count;
} reader;

/* CHARMM takes a count of 0 as "to the end of the file", and more than 99,999 as wide columns. */
static void read_crd_title(reader *r)
{
    while (r->line && r->line[0] == '*')
        r->line = tc_text_next_filled(r->text);
    char *end = NULL;
    r->n_stated = r->line ? strtol(r->line, &end, 10) : 0;
    if (!r->line || end == r->line)
        tc_text_fail(r->text, "expected the number of atoms after the title of a CRD file");
    r->at = strcasestr(end, "EXT") || r->n_stated > 99999 ? WIDE_CRD : CRD;
}

static reader open_text(const char *path, int n_atoms)
{
    reader r = {tc_text_open(path, "coordinate file"), .at = PDB, .n_atoms = n_atoms};
    r.line = tc_text_next_filled(r.text);
    r.is_crd = r.line && strchr("*0123456789", r.line[strspn(r.line, " \t")]);
    if (r.is_crd)
        read_crd_title(&r);
    return r;
}

static bool ends_model(const char *line)
{
    return !line || !strncasecmp(line, "ENDMDL", 6);
}

/* Go to the line of the next atom; false at the end of the file or of its first model. */
static bool find_atom(reader *r)
{
    if (r->is_crd)
        return (r->n_stated <= 0 || r->count < r->n_stated) &&
               (r->line = tc_text_next_filled(r->text));
    if (r->count)
        r->line = tc_text_next(r->text);
    while (!ends_model(r->line) && strncasecmp(r->line, "ATOM", 4) != 0 &&
           strncasecmp(r->line, "HETATM", 6) != 0)
        r->line = tc_text_next(r->text);
    return !ends_model(r->line);
}

static TC_NORETURN void fail_count(const reader *r)
{
    tc_text_fail(r->text, "the file has %ld atoms, but the structure has %ld", r->count,
                 r->n_atoms);
}

/* A title, which may be blank, and then the number of atoms. */
static reader open_amber(const char *path, int n_atoms)
{
    reader r = {tc_text_open(path, "Amber restart file"), "", .is_amber = true, .n_atoms = n_atoms};
    if (tc_text_begins_with(r.text, "CDF") || tc_text_begins_with(r.text, "\x89HD"))
        tc_fail(TC_EXIT_BAD_INPUT, "%s: not supported: NetCDF; write it as text, with ntxo=1",
                path);
    tc_text_next(r.text);
    char *line = tc_text_next_filled(r.text), *word;
    if (!line || !tc_split_words(line, &word, 1) || !tc_parse_integer(word, &r.count))
        tc_text_fail(r.text,
                     "expected the number of atoms after the title of an Amber restart file");
    if (r.count != n_atoms)
        fail_count(&r);
    r.count = 0;
    return r;
}

static void read_amber_atom(reader *r, double position[3])
{
    for (int k = 0; k < 3; k++) {
        char field[MD_WIDEST_FIELD + 1];
        while (!md_next_field(&r->line, AMBER.width, field))
            if (!(r->line = tc_text_next(r->text)))
                fail_count(r);
        if (strlen(field + strcspn(field, ".")) != 1 + AMBER.decimals)
            tc_text_fail(r->text, "%s: expected a number with %zu decimals, not '%s'",
                         COLUMN_NAMES[k], AMBER.decimals, field);
        position[k] = read_coordinate(r->text, field, COLUMN_NAMES[k]);
    }
}

static void close_text(reader *r, const char *path)
{
    while (!r->is_amber && find_atom(r))
        r->count++;
    if (r->count != r->n_atoms)
        fail_count(r);
    const char *line = r->is_crd || r->is_amber ? NULL : tc_text_next_filled(r->text);
    if (line && !strncasecmp(line, "MODEL", 5))
        tc_warn("%s:%ld: another model starts here; only the first is used", path,
                tc_text_line_number(r->text));
    tc_text_close(r->text);
}

struct md_columns {
    reader reader;
    const char *path;
    unsigned wanted;
};

md_columns *md_columns_open(const char *path, int n_atoms, unsigned wanted)
{
    const md_columns file = {open_text(path, n_atoms), path, wanted};
    for (int column = MD_COLUMN_O; column < MD_N_COLUMNS && file.reader.is_crd; column++)
        if (wanted >> column & 1)
            tc_text_fail(file.reader.text, "a CRD file lacks %s; give a PDB file",
                         COLUMN_NAMES[column]);
    return tc_copy_of(&file, 1, sizeof file);
}

md_columns *md_columns_open_amber(const char *path, int n_atoms)
{
    const md_columns file = {open_amber(path, n_atoms), path, MD_POSITION_COLUMNS};
    return tc_copy_of(&file, 1, sizeof file);
}

void md_columns_next(md_columns *file, double row[MD_N_COLUMNS])
{
    reader *r = &file->reader;
    if (r->is_amber)
        read_amber_atom(r, row);
    else if (!find_atom(r))
        fail_count(r);
    for (int first = 0, last; first < MD_N_COLUMNS && !r->is_amber; first = last + 1) {
        for (last = first; (file->wanted >> last & 3) == 3;)
            last++;
        if (file->wanted >> first & 1)
            read_columns(r->text, r->line, r->at, first, last, row);
    }
    r->count++;
}

void md_columns_close(md_columns *file)
{
    close_text(&file->reader, file->path);
    free(file);
}

static void send_share(int rank, md_vector share[], size_t bytes, md_vector mine[])
{
    const tc_channel channel = {rank, 0, 0, tc_rank() == 0 ? bytes : 0,
                                tc_rank() == rank ? bytes : 0};
    tc_exchange *exchange = tc_exchange_create(&channel, 1, TC_HOST_MEMORY);
    memcpy(tc_exchange_send_buffer(exchange, 0), share, channel.send_bytes);
    tc_exchange_begin(exchange, NULL);
    tc_exchange_end(exchange, NULL);
    memcpy(mine, tc_exchange_receive_buffer(exchange, 0), channel.receive_bytes);
    tc_exchange_destroy(exchange);
}

/* Rank 0 reads one rank's share at a time, and sends it there. Its own is the largest. */
md_vector *md_scatter_vectors(int n_atoms, md_next_vector *next, void *context)
{
    const tc_range own = md_share_of_ids(n_atoms);
    md_vector *mine = TC_NEW(md_vector, own.end - own.begin);
    md_vector *share = TC_NEW(md_vector, tc_rank() == 0 && tc_rank_count() > 1 ? own.end : 0);
    for (int rank = 0; rank < tc_rank_count(); rank++) {
        const tc_range ids = tc_split_evenly(n_atoms, tc_rank_count(), rank);
        if (tc_root_begin())
            for (size_t id = ids.begin; id < ids.end; id++)
                next(context, (int)id, (rank ? share : mine)[id - ids.begin]);
        tc_root_end();
        if (rank > 0)
            send_share(rank, share, (ids.end - ids.begin) * sizeof(md_vector), mine);
    }
    free(share);
    return mine;
}

static void next_position(void *file, int id, md_vector position)
{
    (void)id;
    double row[MD_N_COLUMNS];
    md_columns_next(file, row);
    memcpy(position, row, sizeof(md_vector));
}

md_vector *md_read_text_coordinates(const char *path, int n_atoms)
{
    md_columns file = {.path = path, .wanted = MD_POSITION_COLUMNS};
    if (tc_root_begin())
        file.reader = open_text(path, n_atoms);
    tc_root_end();
    md_vector *positions = md_scatter_vectors(n_atoms, next_position, &file);
    if (tc_root_begin())
        close_text(&file.reader, path);
    tc_root_end();
    return positions;
}

static void swap_bytes(double *value)
{
    uint64_t bits;
    memcpy(&bits, value, sizeof bits);
    bits = bswap_64(bits);
    memcpy(value, &bits, sizeof bits);
}

/* Returns whether its bytes are swapped. */
static bool read_binary_count(FILE *file, const char *path, int n_atoms)
{
    uint32_t count = 0;
    const bool has_count = fread(&count, sizeof count, 1, file) == 1;
    const bool swapped = count != (uint32_t)n_atoms;
    tc_fail_if_any(
        !has_count || (swapped && bswap_32(count) != (uint32_t)n_atoms), TC_EXIT_BAD_INPUT,
        "%s: not a binary .coor or .vel file of the structure's %d atoms: the count in it "
        "is %u",
        path, n_atoms, TC_MIN(count, bswap_32(count)));
    return swapped;
}

md_vector *md_read_binary_coordinates(const char *path, int n_atoms)
{
    FILE *file = fopen(path, "rb");
    tc_fail_if_any(!file, TC_EXIT_BAD_INPUT, "%s: cannot open the binary file: %s", path,
                   strerror(errno));
    setvbuf(file, NULL, _IONBF, 0); /* so as to read nothing of the other ranks' shares */
    const bool swapped = read_binary_count(file, path, n_atoms);
    const tc_range ids = md_share_of_ids(n_atoms);
    const size_t count = ids.end - ids.begin;
    md_vector *positions = TC_NEW(md_vector, count);
    const bool is_short =
        (ids.begin && fseeko(file, (off_t)(ids.begin * sizeof(md_vector)), SEEK_CUR)) ||
        fread(positions, sizeof(md_vector), count, file) != count;
    tc_fail_if_any(is_short || (ids.end == (size_t)n_atoms && getc(file) != EOF), TC_EXIT_BAD_INPUT,
                   "%s: the file is %s than the %zu bytes that %d atoms take", path,
                   is_short ? "shorter" : "longer", sizeof(uint32_t) + n_atoms * sizeof(md_vector),
                   n_atoms);
    fclose(file);
    tc_checksum part = {0};
    const uint32_t stored_count = swapped ? bswap_32(n_atoms) : (uint32_t)n_atoms;
    tc_checksum_add(&part, &stored_count, tc_rank() == 0 ? sizeof stored_count : 0);
    tc_checksum_add(&part, positions, count * sizeof(md_vector));
    tc_input_note_parts(path, part);

    double *values = (double *)positions;
    size_t i = 0;
    for (; i < 3 * count; i++) {
        if (swapped)
            swap_bytes(&values[i]);
        if (!(fabs(values[i]) <= MD_LARGEST_COORDINATE))
            break;
    }
    tc_fail_if_any(i < 3 * count, TC_EXIT_BAD_INPUT, "%s: %s of atom %zu is %g", path,
                   COLUMN_NAMES[i % 3], ids.begin + i / 3 + 1, i < 3 * count ? values[i] : 0);
    return positions;
}

/* Where the column with a label such as "b_y" goes, or NULL. */
static double *labelled_field(md_cell *cell, const char *label)
{
    if (strlen(label) != 3 || !strchr("abcos", label[0]) || !strchr("xyz", label[2]))
        return NULL;
    if (label[0] == 's')
        return cell->strain_rate + (label[2] - 'x');
    return (label[0] == 'o' ? cell->origin : cell->basis[label[0] - 'a']) + (label[2] - 'x');
}

/* The "#$LABELS" line says which vectors there are; without one, all are expected. */
void md_read_extended_system(const char *path, md_cell *cell)
{
    enum { MAX_COLUMNS = 16 };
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
