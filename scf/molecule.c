#include "scf/molecule.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { MOST_ATOMS = 1000000 };
static const double farthest_angstrom = 1e6, closest_angstrom = 0.01, cube_bohr = 0.25;

static const char symbols[SCF_ELEMENTS + 1][3] = {
    "",   "H",  "He", "Li", "Be", "B",  "C",  "N",  "O",  "F",  "Ne", "Na", "Mg", "Al", "Si",
    "P",  "S",  "Cl", "Ar", "K",  "Ca", "Sc", "Ti", "V",  "Cr", "Mn", "Fe", "Co", "Ni", "Cu",
    "Zn", "Ga", "Ge", "As", "Se", "Br", "Kr", "Rb", "Sr", "Y",  "Zr", "Nb", "Mo", "Tc", "Ru",
    "Rh", "Pd", "Ag", "Cd", "In", "Sn", "Sb", "Te", "I",  "Xe", "Cs", "Ba", "La", "Ce", "Pr",
    "Nd", "Pm", "Sm", "Eu", "Gd", "Tb", "Dy", "Ho", "Er", "Tm", "Yb", "Lu", "Hf", "Ta", "W",
    "Re", "Os", "Ir", "Pt", "Au", "Hg", "Tl", "Pb", "Bi", "Po", "At", "Rn", "Fr", "Ra", "Ac",
    "Th", "Pa", "U",  "Np", "Pu", "Am", "Cm", "Bk", "Cf", "Es", "Fm", "Md", "No", "Lr", "Rf",
    "Db", "Sg", "Bh", "Hs", "Mt", "Ds", "Rg", "Cn", "Nh", "Fl", "Mc", "Lv", "Ts", "Og"};

const char *scf_element_symbol(int element)
{
    return symbols[element];
}

int scf_element_named(const char *word)
{
    long number;
    if (tc_parse_integer(word, &number))
        return number >= 1 && number <= SCF_ELEMENTS ? (int)number : 0;
    for (int element = 1; element <= SCF_ELEMENTS; element++)
        if (strcasecmp(word, symbols[element]) == 0)
            return element;
    return 0;
}

/* An atom's symbol may carry a serial number, as in C12. */
static int element_of_label(char *label)
{
    char *serial = label + strcspn(label, "0123456789");
    if (isalpha((unsigned char)*label) && serial[strspn(serial, "0123456789")] == '\0')
        *serial = '\0';
    return scf_element_named(label);
}

typedef struct {
    tc_text *text;
    const char *path;
    bool warned[SCF_ELEMENTS + 1];
    int n_with_charge; /* atoms that have four numbers, of which the first is their atomic number */
} reader;

static int read_atom_count(tc_text *text, const char *path)
{
    char *line = tc_text_next_filled(text), *word;
    if (!line)
        tc_fail(TC_EXIT_BAD_INPUT, "%s: the molecule file is empty", path);
    long count;
    if (tc_split_words(line, &word, 1) < 1 || !tc_parse_integer(word, &count))
        tc_text_fail(text, "an XYZ file starts with the number of atoms");
    if (count < 1 || count > MOST_ATOMS)
        tc_text_fail(text, "the number of atoms must be from 1 to %d, not %ld", MOST_ATOMS, count);
    return (int)count;
}

/* The first atom's line. The comment before it may be empty, or follow blank lines. */
static char *skip_comment(tc_text *text)
{
    const char *comment = tc_text_next(text);
    const bool is_empty = comment && !comment[strspn(comment, " \t")];
    char *line = tc_text_next_filled(text);
    if (!is_empty || !line)
        return line;
    const char *second = line + strspn(line, " \t");
    second += strcspn(second, " \t");
    second += strspn(second, " \t");
    return strspn(second, "+-.0123456789") ? line : tc_text_next_filled(text);
}

/* Labels that spell an element, and also name an atom of their first letter's element in a PDB file
 * or a force field. */
static const char atom_names[] = "CA CD CE HE HG HO NA NB ND NE NH OG OS PA PB SG";

/* Once for each element, unless the label has the symbol's own letter case. */
static void warn_of_atom_name(reader *in, const char *label, int element)
{
    const char *symbol = symbols[element];
    if (in->warned[element] || !isalpha((unsigned char)*label) || !symbol[1] ||
        strcmp(label, symbol) == 0 || !strcasestr(atom_names, symbol))
        return;
    in->warned[element] = true;
    tc_warn("%s:%ld: '%s' is read as the element %s, but in a PDB file it names an atom of %c; "
            "write %s or %c",
            in->path, tc_text_line_number(in->text), label, symbol, *symbol, symbol, *symbol);
}

static void read_atom(reader *in, char *line, scf_molecule *molecule, int atom)
{
    const tc_text *text = in->text;
    char *words[5];
    if (!line)
        tc_text_fail(text, "the file ends after %d of its %d atoms", atom, molecule->n_atoms);
    const int n_words = tc_split_words(line, words, 5);
    if (n_words < 4)
        tc_text_fail(text, "atom %d of %d needs an element and three coordinates", atom + 1,
                     molecule->n_atoms);
    const int element = molecule->element[atom] = element_of_label(words[0]);
    if (!element)
        tc_text_fail(text, "'%.40s' is not an element", words[0]);
    warn_of_atom_name(in, words[0], element);
    double number;
    if (n_words > 4 && tc_parse_real(words[4], &number) && tc_parse_real(words[1], &number))
        in->n_with_charge += number == element;
    for (int axis = 0; axis < 3; axis++) {
        const double angstrom = tc_text_real(text, words[1 + axis], "a coordinate");
        if (fabs(angstrom) > farthest_angstrom)
            tc_text_fail(text, "the coordinate %s is beyond %g angstrom", words[1 + axis],
                         farthest_angstrom);
        molecule->position[atom][axis] = angstrom / SCF_BOHR_IN_ANGSTROM;
    }
}

/* The atoms so far, hashed by the cube of space that they lie in, so that the search for coinciding
 * ones takes linear time. Each bucket is a list of atom numbers from 1, which ends with 0. */
typedef struct {
    size_t n_buckets;
    int *first, *next;
} atom_table;

static int64_t cube_of(double bohr)
{
    return (int64_t)floor(bohr / cube_bohr + M_1_PI); /* round numbers lie well inside */
}

static int *bucket_of(const atom_table *table, int64_t x, int64_t y, int64_t z)
{
    const uint64_t odd = 0x9E3779B97F4A7C15; /* 2^64 over the golden ratio */
    return &table->first[((((x * odd + y) * odd + z) * odd) >> 32) % table->n_buckets];
}

/* An atom of the table that coincides with the point r, or -1. */
static int atom_near(const atom_table *table, const scf_molecule *molecule, const double r[3])
{
    const double closest = closest_angstrom / SCF_BOHR_IN_ANGSTROM;
    double separation[3];
    for (int64_t x = cube_of(r[0] - closest); x <= cube_of(r[0] + closest); x++)
        for (int64_t y = cube_of(r[1] - closest); y <= cube_of(r[1] + closest); y++)
            for (int64_t z = cube_of(r[2] - closest); z <= cube_of(r[2] + closest); z++)
                for (int k = *bucket_of(table, x, y, z); k > 0; k = table->next[k - 1])
                    if (scf_separation(molecule->position[k - 1], r, separation) <
                        closest * closest)
                        return k - 1;
    return -1;
}

static void refuse_coinciding(const char *path, const scf_molecule *molecule, const long lines[])
{
    const size_t n_buckets = 4 * (size_t)molecule->n_atoms;
    const atom_table table = {n_buckets, TC_NEW(int, n_buckets), TC_NEW(int, molecule->n_atoms)};
    for (int atom = 0; atom < molecule->n_atoms; atom++) {
        const double *r = molecule->position[atom];
        const int other = atom_near(&table, molecule, r);
        if (other >= 0)
            tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: atom %d coincides with atom %d on line %ld", path,
                    lines[atom], atom + 1, other + 1, lines[other]);
        int *first = bucket_of(&table, cube_of(r[0]), cube_of(r[1]), cube_of(r[2]));
        table.next[atom] = *first;
        *first = atom + 1;
    }
    free(table.first);
    free(table.next);
}

/* Notes and other frames may follow, but one more atom means that the count is wrong. */
static void check_what_follows(tc_text *text, const char *path, int n_atoms)
{
    char *line = tc_text_next_filled(text), *words[4];
    const int n_words = line ? tc_split_words(line, words, 4) : 0;
    if (n_words == 1 && tc_parse_integer(words[0], &(long){0}))
        tc_warn("%s:%ld: another frame starts here; only the first is used", path,
                tc_text_line_number(text));
    double x;
    if (n_words >= 4 && element_of_label(words[0]) && tc_parse_real(words[1], &x) &&
        tc_parse_real(words[2], &x) && tc_parse_real(words[3], &x))
        tc_text_fail(text, "there are more atoms than the %d that the first line gives", n_atoms);
}

scf_molecule scf_molecule_read(const char *path)
{
    tc_text *text = tc_text_open(path, "molecule file");
    scf_molecule molecule = {.n_atoms = read_atom_count(text, path)};
    reader in = {.text = text, .path = path};
    long *lines = NULL;
    size_t capacities[3] = {0};
    for (int atom = 0; atom < molecule.n_atoms; atom++) {
        const size_t count = (size_t)atom + 1;
        molecule.element = tc_reserve(molecule.element, &capacities[0], count, sizeof(int32_t));
        molecule.position =
            tc_reserve(molecule.position, &capacities[1], count, sizeof *molecule.position);
        lines = tc_reserve(lines, &capacities[2], count, sizeof *lines);
        read_atom(&in, atom ? tc_text_next_filled(text) : skip_comment(text), &molecule, atom);
        lines[atom] = tc_text_line_number(text);
    }
    if (in.n_with_charge == molecule.n_atoms)
        tc_warn("%s:%ld: the second column is read as x, but it equals each atom's nuclear charge; "
                "if it is that, as in GAMESS input, remove it",
                path, lines[0]);
    refuse_coinciding(path, &molecule, lines);
    free(lines);
    check_what_follows(text, path, molecule.n_atoms);
    tc_text_close(text);
    return molecule;
}

void scf_molecule_free(scf_molecule *molecule)
{
    free(molecule->element);
    free(molecule->position);
}

long scf_nuclear_charge(const scf_molecule *molecule)
{
    long charge = 0;
    for (int atom = 0; atom < molecule->n_atoms; atom++)
        charge += molecule->element[atom];
    return charge;
}

double scf_nuclear_repulsion(const scf_molecule *molecule)
{
    double energy = 0;
    for (int a = 0; a < molecule->n_atoms; a++) {
        double potential = 0, separation[3];
        for (int b = 0; b < a; b++)
            potential +=
                molecule->element[b] /
                sqrt(scf_separation(molecule->position[a], molecule->position[b], separation));
        energy += molecule->element[a] * potential;
    }
    return energy;
}
