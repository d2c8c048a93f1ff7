#include "namd-kernel/readers/parm7.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "namd-kernel/readers/parm7_sections.h"
#include "namd-kernel/system/labels.h"
#include "namd-kernel/system/parameters.h"
#include "namd-kernel/system/tables.h"
#include "namd-kernel/system/templates.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Places in the section POINTERS. The terms of each kind come in two lists, with and without
 * hydrogen, and each of these three is followed by that of the angles and the dihedrals. */
enum {
    NATOM = 0,
    NTYPES = 1,
    NBONH = 2, /* every second place */
    NNB = 10,
    NRES = 11,
    NBONA = 12,
    NUMBND = 15,
    NPHB = 19,
    NUMEXTRA = 30,
    N_POINTERS
};

static const double CHARGE_UNIT = 18.2223;

/* The residues up to number `end` have this name. */
typedef struct {
    size_t end;
    char name[5];
} residue_names;

/* The sections that grow with the system go into the topology as they are read. Those with
 * parameters are kept until the end. */
typedef struct {
    md_sections sections;
    size_t pointers[N_POINTERS];
    md_one_four_rule rule;
    bool keeps_labels;
    md_topology topology;
    int *n_excluded;      /* by atom */
    bool *makes_one_four; /* by torsion */
    residue_names *names;
    size_t n_names, name_capacity;
} reader;

static const md_section *section_of(const reader *r, const char *name, size_t count)
{
    return md_section_of(&r->sections, name, count);
}

static int integer(const reader *r, const md_section *section, size_t index, long min, size_t max)
{
    return md_section_integer(&r->sections, section, index, min, (long)max);
}

static void refuse_other_force_fields(const reader *r, const md_section *section)
{
    static const char *const REFUSED[][2] = {
        {"CTITLE", "CHAMBER files; give CHARMM's own PSF and parameters"},
        {"AMOEBA_FORCEFIELD", "the AMOEBA force field"},
        {"POLARIZABILITY", "polarizable atoms"},
        {"LENNARD_JONES_CCOEF", "the 12-6-4 potential"}};
    for (size_t i = 0; i < TC_COUNT(REFUSED); i++)
        if (!strcasecmp(section->name, REFUSED[i][0]))
            md_section_fail(&r->sections, section, "not supported: %s", REFUSED[i][1]);
}

/* Old files end the list before NUMEXTRA, and new ones add to it. */
static void read_pointers(reader *r, const md_section *all)
{
    enum { MAX_ENTRIES = 1 << 24 };
    md_finish_section(&r->sections, true);
    section_of(r, all->name, all->count >= NUMEXTRA ? all->count : N_POINTERS);
    for (size_t i = 0; i < TC_MIN(all->count, N_POINTERS); i++)
        r->pointers[i] = integer(r, all, i, i <= NTYPES,
                                 i == NATOM                      ? MD_MAX_ATOMS
                                 : i == NTYPES                   ? MD_MAX_TYPES
                                 : i >= NUMBND && i < NUMBND + 3 ? MAX_ENTRIES
                                                                 : INT_MAX);
    if (r->pointers[NUMEXTRA])
        md_section_fail(&r->sections, all, "not supported: extra points, as in TIP4P or OPC water");
    md_structure *s = &r->topology.structure;
    s->n_types = (int)r->pointers[NTYPES];
    s->type_names = TC_NEW(md_type_name, s->n_types);
    r->makes_one_four = TC_NEW(bool, r->pointers[NUMBND + 2]);
}

/* The first section that describes an atom adds it. */
static int atom_at(reader *r, size_t id)
{
    if (id == (size_t)r->topology.structure.n_atoms)
        md_add_atom(&r->topology, 0, 0, 0);
    return (int)id;
}

static void require_atoms(const reader *r)
{
    section_of(r, "CHARGE", r->pointers[NATOM]);
}

static void read_charges(reader *r, const md_section *section)
{
    double number;
    for (size_t id = 0; id < r->pointers[NATOM] && md_next_number(&r->sections, &number); id++) {
        const double charge = number / CHARGE_UNIT;
        if (fabs(charge) > MD_LARGEST_CHARGE)
            md_section_fail(&r->sections, section, "a charge of %g is not credible", charge);
        md_set_charge(&r->topology, atom_at(r, id), charge);
    }
}

static void read_masses(reader *r)
{
    double mass;
    for (size_t id = 0; id < r->pointers[NATOM] && md_next_number(&r->sections, &mass); id++)
        md_set_mass(&r->topology, atom_at(r, id), mass);
}

static void read_types(reader *r)
{
    const size_t n_atoms = r->pointers[NATOM];
    for (size_t id = 0; id < n_atoms; id++) {
        const int type = md_next_integer(&r->sections, n_atoms, 1, (long)r->pointers[NTYPES]);
        md_set_type(&r->topology, atom_at(r, id), type - 1);
    }
}

/* Names serve only for PDB files, so they may be missing. */
static void read_atom_names(reader *r)
{
    char name[5];
    for (size_t id = 0; id < r->pointers[NATOM] && md_next_name(&r->sections, name); id++)
        md_name_atom(&r->topology, atom_at(r, id), name);
}

static void read_residue_names(reader *r)
{
    for (residue_names next = {.end = 1}; md_next_name(&r->sections, next.name); next.end++) {
        r->n_names += !r->n_names || strcmp(r->names[r->n_names - 1].name, next.name) != 0;
        r->names = tc_reserve(r->names, &r->name_capacity, r->n_names, sizeof next);
        r->names[r->n_names - 1] = next;
    }
}

static void read_residues(reader *r)
{
    const size_t n_residues = r->pointers[NRES];
    const int n_atoms = (int)r->pointers[NATOM];
    require_atoms(r);
    md_next_integer(&r->sections, n_residues, 1, 1);
    int id = 0;
    for (size_t residue = 1, run = 0; id < n_atoms; residue++) {
        const int end = residue < n_residues
                            ? md_next_integer(&r->sections, n_residues, id + 1, n_atoms) - 1
                            : n_atoms;
        run += run < r->n_names && r->names[run].end < residue;
        md_label label = {0};
        snprintf(label.residue, sizeof label.residue, "%s",
                 run < r->n_names ? r->names[run].name : "X");
        snprintf(label.residue_id, sizeof label.residue_id, "%zu", (residue - 1) % 9999 + 1);
        for (; id < end; id++)
            md_set_residue(&r->topology.structure.labels, id, label);
    }
}

/* A negative index names a 10-12 term, which water's old entries give as zeros. */
static md_lj_pair *read_lj_table(const reader *r)
{
    const size_t n = r->pointers[NTYPES], n_entries = n * (n + 1) / 2, n_old = r->pointers[NPHB];
    const md_section *index = section_of(r, "NONBONDED_PARM_INDEX", n * n);
    const double *a = section_of(r, "LENNARD_JONES_ACOEF", n_entries)->numbers;
    const double *b = section_of(r, "LENNARD_JONES_BCOEF", n_entries)->numbers;
    md_lj_pair *pairs = TC_NEW(md_lj_pair, 2 * n * n);
    for (size_t p = 0; p < n * n; p++) {
        const int entry = integer(r, index, p, -(long)n_old, n_entries);
        if (!entry || entry != index->numbers[p % n * n + p / n])
            md_section_fail(&r->sections, index, "entry %zu is 0, or not symmetric", p + 1);
        if (entry > 0)
            pairs[p] = (md_lj_pair){a[entry - 1], b[entry - 1]};
        else if (section_of(r, "HBOND_ACOEF", n_old)->numbers[-entry - 1] != 0 ||
                 section_of(r, "HBOND_BCOEF", n_old)->numbers[-entry - 1] != 0)
            md_section_fail(&r->sections, index, "not supported: 10-12 terms");
    }
    return pairs;
}

/* The kernels are fastest for pairs that follow the mixing rule. So each type gets its values from
 * the diagonal, and a pair that they give to the table's 9 digits is taken as mixed. */
static md_lennard_jones read_lennard_jones(const reader *r)
{
    const double rounding = 1e-7;
    const size_t n = r->pointers[NTYPES];
    const md_lennard_jones lj = {(int)n, TC_NEW(md_lj_type, n), read_lj_table(r),
                                 TC_NEW(bool, n *n)};
    for (size_t type = 0; type < n; type++) {
        const md_lj_pair own = lj.pairs[type * n + type];
        if (own.a > 0 && own.b > 0)
            lj.types[type] =
                (md_lj_type){own.b * own.b / (4 * own.a), pow(2 * own.a / own.b, 1.0 / 6) / 2};
    }
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0, p = i * n; j < n; j++, p++) {
            const md_lj_pair mixed = md_lj_mix(lj.types[i], lj.types[j]);
            md_lj_pair *pair = &lj.pairs[p];
            lj.overridden[p] = !(fabs(mixed.a - pair->a) <= rounding * pair->a &&
                                 fabs(mixed.b - pair->b) <= rounding * pair->b);
            *pair = lj.overridden[p] ? *pair : mixed;
            pair[n * n] = (md_lj_pair){pair->a / r->rule.lj_divisor, pair->b / r->rule.lj_divisor};
        }
    return lj;
}

static void read_exclusion_counts(reader *r)
{
    const size_t n_atoms = r->pointers[NATOM];
    require_atoms(r);
    r->n_excluded = TC_NEW(int, n_atoms);
    for (size_t id = 0, left = r->pointers[NNB]; id < n_atoms; left -= r->n_excluded[id++])
        r->n_excluded[id] = md_next_integer(&r->sections, n_atoms, 0, (long)left);
}

/* Each atom lists its higher partners, or a 0. */
static void read_exclusions(reader *r)
{
    const int n_atoms = (int)r->pointers[NATOM];
    section_of(r, "NUMBER_EXCLUDED_ATOMS", n_atoms);
    for (int id = 0; id < n_atoms; id++)
        for (int left = r->n_excluded[id]; left > 0; left--) {
            const int partner = md_next_integer(&r->sections, r->pointers[NNB], 0, n_atoms) - 1;
            if (partner >= 0 && r->rule.are_listed)
                md_add_exclusion(&r->topology, (int[]){id, partner});
        }
}

static void read_harmonics(reader *r, const char *stiffness, const char *rest, size_t count)
{
    const double *k = section_of(r, stiffness, count)->numbers;
    const double *at = section_of(r, rest, count)->numbers;
    for (size_t i = 0; i < count; i++)
        md_add_harmonic_entry(&r->topology.tables, (md_harmonic){.k = k[i], .rest = at[i]});
}

/* A negative periodicity says that the next torsion belongs to the same dihedral. */
static void read_torsions(reader *r, size_t count)
{
    md_bonded_tables *tables = &r->topology.tables;
    const double *k = section_of(r, "DIHEDRAL_FORCE_CONSTANT", count)->numbers;
    const double *phase = section_of(r, "DIHEDRAL_PHASE", count)->numbers;
    const md_section *periodicity = section_of(r, "DIHEDRAL_PERIODICITY", count);
    for (size_t i = 0; i < count; i++) {
        const int n =
            integer(r, periodicity, i, i + 1 < count ? -MD_MAX_PERIODICITY : 0, MD_MAX_PERIODICITY);
        if (n == 0 && k[i] != 0)
            md_section_fail(&r->sections, periodicity, "not supported: entry %zu is 0", i + 1);
        md_torsion torsion = md_torsion_of(k[i], abs(n), phase[i]);
        torsion.is_last = n >= 0;
        md_add_torsion_entry(tables, torsion);
    }
}

/* The terms of each kind, with and without hydrogen. */
static const char *const TERM_LISTS[] = {"BONDS_INC_HYDROGEN",     "BONDS_WITHOUT_HYDROGEN",
                                         "ANGLES_INC_HYDROGEN",    "ANGLES_WITHOUT_HYDROGEN",
                                         "DIHEDRALS_INC_HYDROGEN", "DIHEDRALS_WITHOUT_HYDROGEN"};

static md_term_kind kind_of_list(size_t list)
{
    return (md_term_kind[]){MD_BOND, MD_ANGLE, MD_DIHEDRAL}[list / 2];
}

static size_t length_of_list(const reader *r, size_t list)
{
    return r->pointers[list % 2 ? NBONA + list / 2 : NBONH + list] *
           (md_term_arity(kind_of_list(list)) + 1);
}

/* Atoms are given by three times their id. A negative third or fourth says that the ends of a
 * dihedral are no 1-4 pair. The tags are the places that read_parameters() gives the entries. */
static void read_term_list(reader *r, const md_section *section, size_t list)
{
    const md_term_kind kind = kind_of_list(list);
    const int arity = md_term_arity(kind);
    const size_t length = length_of_list(r, list);
    const long last_atom = 3 * ((long)r->pointers[NATOM] - 1);
    const md_bonded_tables *tables = &r->topology.tables;
    const size_t first_tag =
        kind == MD_DIHEDRAL ? tables->n_torsions
                            : tables->n_harmonics + (kind == MD_ANGLE ? r->pointers[NUMBND] : 0);
    require_atoms(r);
    for (size_t term = 0; term < length / (arity + 1); term++) {
        int atoms[4] = {0};
        bool has_pair = kind == MD_DIHEDRAL;
        for (int i = 0; i < arity; i++) {
            const int index = md_next_integer(&r->sections, length, -last_atom, last_atom);
            atoms[i] = abs(index) / 3;
            has_pair &= i < 2 || index >= 0;
        }
        if (md_repeats_an_atom(atoms, arity))
            md_section_fail(&r->sections, section, "term %zu names an atom twice", term + 1);
        const int entry =
            md_next_integer(&r->sections, length, 1, (long)r->pointers[NUMBND + list / 2]) - 1;
        md_add_term(&r->topology, kind, atoms, (int)first_tag + entry);
        if (has_pair)
            r->makes_one_four[entry] = true;
        if (has_pair && r->rule.exist && r->rule.are_listed)
            md_mark_one_four(&r->topology, (int[]){atoms[0], atoms[3]});
    }
}

static size_t cmap_count(const reader *r, bool of_maps)
{
    return integer(r, section_of(r, "CMAP_COUNT", 2), of_maps, 0, of_maps ? 999 : INT_MAX);
}

/* The two dihedrals of a CMAP share three of its five atoms. */
static void read_cmap_terms(reader *r)
{
    const size_t length = 6 * cmap_count(r, false), n_maps = cmap_count(r, true);
    require_atoms(r);
    for (size_t term = 0; term < length / 6; term++) {
        int a[5];
        for (int i = 0; i < 5; i++)
            a[i] = md_next_integer(&r->sections, length, 1, (long)r->pointers[NATOM]) - 1;
        md_add_term(&r->topology, MD_CMAP, (int[]){a[0], a[1], a[2], a[3], a[1], a[2], a[3], a[4]},
                    md_next_integer(&r->sections, length, 1, (long)n_maps) - 1);
    }
}

static void read_cmaps(reader *r)
{
    if (!md_find_section(&r->sections, "CMAP_COUNT"))
        return;
    const size_t n_maps = cmap_count(r, true);
    const md_section *sizes = section_of(r, "CMAP_RESOLUTION", n_maps);
    for (size_t map = 0; map < n_maps; map++) {
        char name[40];
        snprintf(name, sizeof name, "CMAP_PARAMETER_%02zu", map + 1);
        if (sizes->numbers[map] != MD_CMAP_SIZE)
            md_section_fail(&r->sections, sizes, "not supported: a map that is not %d by %d",
                            MD_CMAP_SIZE, MD_CMAP_SIZE);
        md_add_cmap_entry(&r->topology.tables,
                          section_of(r, name, MD_CMAP_SIZE * MD_CMAP_SIZE)->numbers);
    }
    section_of(r, "CMAP_INDEX", 6 * cmap_count(r, false));
}

/* The file has a divisor for each torsion's 1-4 pairs, and NAMD one keyword for all. */
static void check_divisors(const reader *r, const char *name, const char *keyword, double given,
                           bool is_inverse)
{
    const size_t count = r->pointers[NUMBND + 2];
    if (!r->rule.exist || !md_find_section(&r->sections, name))
        return;
    const md_section *divisors = section_of(r, name, count);
    double found = NAN;
    for (size_t i = 0; i < count; i++) {
        if (!r->makes_one_four[i])
            continue;
        if (fabs(divisors->numbers[i] - found) > 1e-4)
            md_section_fail(&r->sections, divisors,
                            "not supported: some 1-4 pairs are divided by %g and some by %g, as "
                            "where GLYCAM meets a protein; %s has one value for all",
                            found, divisors->numbers[i], keyword);
        found = divisors->numbers[i];
    }
    const double wanted = is_inverse ? 1 / found : found;
    if (fabs(wanted - given) > 1e-3)
        tc_warn("%s:%ld: this force field is made for %s %g; as in NAMD, the config's %g is used",
                r->sections.path, divisors->line, keyword, wanted, given);
}

static bool is(const md_section *section, const char *name)
{
    return !strcasecmp(section->name, name);
}

static bool has_parameters(const md_section *section)
{
    static const char *const STARTS[] = {"NONBONDED_", "LENNARD_JONES_", "HBOND_",
                                         "BOND_",      "ANGLE_",         "DIHEDRAL_",
                                         "SCEE_",      "SCNB_",          "CMAP_"};
    bool has = false;
    for (size_t i = 0; i < TC_COUNT(STARTS); i++)
        has |= !strncasecmp(section->name, STARTS[i], strlen(STARTS[i]));
    return has;
}

static void read_section(reader *r, const md_section *section)
{
    size_t list = 0;
    while (list < TC_COUNT(TERM_LISTS) && !is(section, TERM_LISTS[list]))
        list++;
    if (list < TC_COUNT(TERM_LISTS))
        read_term_list(r, section, list);
    else if (is(section, "CHARGE"))
        read_charges(r, section);
    else if (is(section, "MASS"))
        read_masses(r);
    else if (is(section, "ATOM_TYPE_INDEX"))
        read_types(r);
    else if (is(section, "NUMBER_EXCLUDED_ATOMS"))
        read_exclusion_counts(r);
    else if (is(section, "EXCLUDED_ATOMS_LIST"))
        read_exclusions(r);
    else if (is(section, "CMAP_INDEX"))
        read_cmap_terms(r);
    else if (is(section, "ATOM_NAME") && r->keeps_labels)
        read_atom_names(r);
    else if (is(section, "RESIDUE_LABEL") && r->keeps_labels)
        read_residue_names(r);
    else if (is(section, "RESIDUE_POINTER") && r->keeps_labels)
        read_residues(r);
    else if (has_parameters(section))
        md_finish_section(&r->sections, true);
    md_finish_section(&r->sections, false);
}

static void read_sections(reader *r)
{
    for (const md_section *section; (section = md_next_section(&r->sections));) {
        refuse_other_force_fields(r, section);
        if (is(section, "POINTERS"))
            read_pointers(r, section);
        else if (r->pointers[NATOM])
            read_section(r, section);
        else if (!r->sections.is_text)
            md_fail_missing(&r->sections, "POINTERS");
    }
}

static void check_lengths(const reader *r)
{
    static const char *const BY_ATOM[] = {"CHARGE", "ATOM_TYPE_INDEX", "MASS",
                                          "NUMBER_EXCLUDED_ATOMS"};
    if (!r->pointers[NTYPES])
        md_fail_missing(&r->sections, "POINTERS");
    for (size_t i = 0; i < TC_COUNT(BY_ATOM); i++)
        section_of(r, BY_ATOM[i], r->pointers[NATOM]);
    for (size_t list = 0; list < TC_COUNT(TERM_LISTS); list++)
        section_of(r, TERM_LISTS[list], length_of_list(r, list));
    section_of(r, "EXCLUDED_ATOMS_LIST", r->pointers[NNB]);
    if (r->keeps_labels)
        section_of(r, "RESIDUE_POINTER", r->pointers[NRES]);
}

static void read_parameters(reader *r)
{
    const size_t *n_entries = &r->pointers[NUMBND];
    r->topology.lj = read_lennard_jones(r);
    read_harmonics(r, "BOND_FORCE_CONSTANT", "BOND_EQUIL_VALUE", n_entries[0]);
    read_harmonics(r, "ANGLE_FORCE_CONSTANT", "ANGLE_EQUIL_VALUE", n_entries[1]);
    read_torsions(r, n_entries[2]);
    read_cmaps(r);
    check_divisors(r, "SCEE_SCALE_FACTOR", "1-4scaling", r->rule.coulomb_factor, true);
    check_divisors(r, "SCNB_SCALE_FACTOR", "scnb", r->rule.lj_divisor, false);
}

md_topology md_read_parm7(const char *path, md_one_four_rule rule, bool keeps_labels)
{
    reader r = {md_sections_open(path), .rule = rule, .keeps_labels = keeps_labels,
                .topology = md_topology_begin()};
    read_sections(&r);
    check_lengths(&r);
    read_parameters(&r);
    free(r.makes_one_four);
    free(r.n_excluded);
    free(r.names);
    md_sections_free(&r.sections);
    return r.topology;
}
