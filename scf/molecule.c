#include "scf/molecule.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { MOST_ATOMS = 1000000 };
static const double farthest_angstrom = 1e6, closest_angstrom = 0.01;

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

static void read_atom(const tc_text *text, char *line, scf_molecule *molecule, int atom)
{
    char *words[4];
    if (!line)
        tc_text_fail(text, "the file ends after %d of its %d atoms", atom, molecule->n_atoms);
    if (tc_split_words(line, words, 4) < 4)
        tc_text_fail(text, "atom %d of %d needs an element and three coordinates", atom + 1,
                     molecule->n_atoms);
    molecule->element[atom] = element_of_label(words[0]);
    if (!molecule->element[atom])
        tc_text_fail(text, "'%.40s' is not an element", words[0]);
    for (int axis = 0; axis < 3; axis++) {
        const double angstrom = tc_text_real(text, words[1 + axis], "a coordinate");
        if (fabs(angstrom) > farthest_angstrom)
            tc_text_fail(text, "the coordinate %s is beyond %g angstrom", words[1 + axis],
                         farthest_angstrom);
        molecule->position[atom][axis] = angstrom / SCF_BOHR_IN_ANGSTROM;
    }
}

/* `height` is along a direction that no lattice is likely to stand square to, so that few atoms
 * are level with one another. */
typedef struct {
    double height;
    int atom;
    long line;
} atom_place;

static atom_place place_of(const scf_molecule *molecule, int atom, long line)
{
    const double *r = molecule->position[atom];
    return (atom_place){r[0] / M_SQRT2 + r[1] / M_PI + r[2] / sqrt(3), atom, line};
}

static int by_height(const void *left, const void *right)
{
    const double a = ((const atom_place *)left)->height, b = ((const atom_place *)right)->height;
    return (a > b) - (a < b);
}

static void refuse_coinciding(const char *path, const scf_molecule *molecule, atom_place places[])
{
    const double closest = closest_angstrom / SCF_BOHR_IN_ANGSTROM;
    qsort(places, molecule->n_atoms, sizeof *places, by_height);
    for (int i = 1; i < molecule->n_atoms; i++)
        for (int k = i - 1; k >= 0 && places[i].height - places[k].height < closest; k--) {
            const atom_place *first = &places[places[i].atom < places[k].atom ? i : k];
            const atom_place *second = first == &places[i] ? &places[k] : &places[i];
            if (scf_separation(molecule->position[first->atom], molecule->position[second->atom],
                               (double[3]){0}) < closest * closest)
                tc_fail(TC_EXIT_BAD_INPUT, "%s:%ld: atom %d coincides with atom %d on line %ld",
                        path, second->line, second->atom + 1, first->atom + 1, first->line);
        }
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
    atom_place *places = NULL;
    size_t capacities[3] = {0};
    for (int atom = 0; atom < molecule.n_atoms; atom++) {
        const size_t count = (size_t)atom + 1;
        molecule.element = tc_reserve(molecule.element, &capacities[0], count, sizeof(int32_t));
        molecule.position =
            tc_reserve(molecule.position, &capacities[1], count, sizeof *molecule.position);
        places = tc_reserve(places, &capacities[2], count, sizeof *places);
        read_atom(text, atom ? tc_text_next_filled(text) : skip_comment(text), &molecule, atom);
        places[atom] = place_of(&molecule, atom, tc_text_line_number(text));
    }
    refuse_coinciding(path, &molecule, places);
    free(places);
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
