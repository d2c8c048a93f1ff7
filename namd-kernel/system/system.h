/* system.h: what is simulated: atoms, their interactions and the cell. Units are those of units.h.
 *
 * An atom's id is its place in the PSF file, from 0. Molecules that are alike are stored once, as a
 * template. All arrays and terms here are by template atom, and md_template_atom() leads from an id
 * to that. Atoms that lie some places apart in a template have ids just as far apart. */
#ifndef MD_SYSTEM_H
#define MD_SYSTEM_H

#include "common/parallel/split.h"
#include "namd-kernel/system/cell.h"

/* No coordinate of an input may be larger than this. */
#define MD_LARGEST_COORDINATE 1e6

enum { MD_MAX_ATOMS = INT32_MAX / 8, MD_MAX_TYPES = 4096, MD_LARGEST_CHARGE = 1000 };

typedef enum {
    MD_BOND,
    MD_ANGLE,
    MD_UREY_BRADLEY,
    MD_DIHEDRAL,
    MD_IMPROPER,
    MD_CMAP,
    MD_RESTRAINT, /* of one atom to a point */
    MD_N_TERM_KINDS
} md_term_kind;

enum { MD_MAX_TERM_ATOMS = 8 };

TC_INLINE int md_term_arity(md_term_kind kind)
{
    if (kind == MD_RESTRAINT)
        return 1;
    return kind == MD_CMAP ? 8 : kind >= MD_DIHEDRAL ? 4 : kind == MD_ANGLE ? 3 : 2;
}

/* Roughly, for the report. */
TC_INLINE int md_term_flops(md_term_kind kind)
{
    const int arity = md_term_arity(kind);
    return arity == 8 ? 500 : arity == 4 ? 170 : arity == 3 ? 100 : 25;
}

/* Each tuple is `arity` atoms followed by one number, its tag. */
typedef struct {
    int arity;
    size_t count, capacity;
    int *items;
} md_tuples;

TC_INLINE int *md_tuple(const md_tuples *list, size_t index)
{
    return list->items + index * (list->arity + 1);
}

enum { MD_TYPE_NAME_BYTES = 16 };
typedef char md_type_name[MD_TYPE_NAME_BYTES]; /* in upper case */

/* What a PDB file calls an atom; each is cut to its columns there. */
typedef struct {
    char segment[5], residue_id[6], residue[5], name[5];
} md_label;

/* Consecutive residues of `size` atoms that differ only in their ids, which count upwards. With a
 * size of 0 there is one. The label is that of the first, without the atom's name. */
typedef struct {
    int first_id, size;
    md_label label;
} md_residues;

/* See labels.h. Only rank 0 has any, and only if PDB files are written from a file's structure. */
typedef struct {
    char (*names)[4]; /* by template atom, filled up with zeros */
    md_residues *residues;
    size_t count, capacity; /* of the residues */
} md_labels;

/* Consecutive copies of the template that has the `size` template atoms from `first_atom` on. */
typedef struct {
    int first_id, first_atom, size;
} md_block;

typedef struct {
    int count;
    md_block *each;
} md_blocks;

TC_INLINE const md_block *md_block_of(const md_blocks *blocks, int id)
{
    const md_block *block = blocks->each;
    for (int left = blocks->count; left > 1; left -= left / 2)
        block += block[left / 2].first_id <= id ? left / 2 : 0;
    return block;
}

TC_INLINE int md_template_atom(const md_blocks *blocks, int id)
{
    const md_block *block = md_block_of(blocks, id);
    return block->first_atom + (id - block->first_id) % block->size;
}

/* What a PSF file or an Amber topology says. The tag of a PSF's term is how often it stands there
 * in a row, and that of an exclusion whether it is a 1-4 pair. Extra terms join no atoms into
 * molecules. They and Amber's terms come with parameters, so their tags are as in md_bonded. */
typedef struct {
    int n_atoms, n_template_atoms, n_types;
    md_blocks blocks;
    double *charge, *mass;
    int *type, *n_copies;
    md_labels labels;
    md_type_name *type_names;
    bool *is_fixed; /* NULL if no atom is */
    md_tuples terms[MD_N_TERM_KINDS], extra_terms[MD_N_TERM_KINDS], explicit_exclusions;
} md_structure;

typedef enum { MD_ORDINARY, MD_ONE_FOUR, MD_EXCLUDED } md_pair_kind;

// clang-format off
typedef struct { int offset; md_pair_kind kind; } md_partner;
// clang-format on

/* The pairs that are not ordinary, each listed from both ends: atom i has the partners from
 * first[i] up to first[i + 1], each `offset` places after it. */
typedef struct {
    size_t *first;
    md_partner *partners;
} md_exclusions;

// clang-format off
typedef struct { double epsilon, half_rmin; } md_lj_type;
typedef struct { double a, b; } md_lj_pair; /* U = a / r^12 - b / r^6 */
// clang-format on

/* Lennard-Jones parameters of the structure's types. */
typedef struct {
    int n_types;
    md_lj_type *types;
    md_lj_pair *pairs; /* [MD_ORDINARY or MD_ONE_FOUR][type][type] */
    bool *overridden;  /* [type][type]: an NBFIX replaces what mixing `types` would give */
} md_lennard_jones;

/* How the Lennard-Jones term ends at the cutoff. Without PME, both switched forms go with shifted
 * electrostatics. */
typedef enum { MD_TRUNCATED, MD_SWITCHED, MD_FORCE_SWITCHED } md_form;

enum { MD_MAX_CORRECTION_TERMS = 40, MD_CORRECTION_PIECES = 32, MD_PIECE_TERMS = 4 };
enum { MD_RATIONAL_DEGREE = 5 };

/* The Ewald correction erf(beta r)/r, which is the part of 1/r that the PME grid computes. It and
 * its force over r are polynomials in 2 r^2/cutoff^2 - 1, with even numbers of terms. The force is
 * also given in two shorter forms in r^2, for single precision: as piecewise cubics, of which a
 * pair uses number round(r^2 (MD_CORRECTION_PIECES - 1)/cutoff^2), and as a rational function. A
 * tight PMETolerance makes them too coarse. */
typedef struct {
    int n_terms, n_energy_terms;
    double energy[MD_MAX_CORRECTION_TERMS], force[MD_MAX_CORRECTION_TERMS];
    float pieces[MD_PIECE_TERMS][MD_CORRECTION_PIECES];
    float numerator[MD_RATIONAL_DEGREE + 1], denominator[MD_RATIONAL_DEGREE]; /* that is monic */
    bool pieces_suffice, rational_suffices;
} md_ewald_correction;

typedef struct {
    md_form form;
    double cutoff, switch_distance;
    double coulomb; /* Coulomb's constant over the dielectric */
    double one_four_scale;
    double beta; /* the Ewald coefficient; 0 without PME */
    md_ewald_correction correction;
} md_pair_model;

enum { MD_HIGHEST_ORDER = 8 };

typedef struct {
    int size[3], order;
    double self_energy;
} md_pme_grid;

/* k (x - rest)^2, for a distance or an angle in radians. All are doubles, to be loaded into lanes.
 */
typedef struct {
    double k, rest;
    double flat;      /* a distance may lie this far from `rest` before the square begins */
    double of_cosine; /* 1 if x and `rest` are the cosines of angles */
} md_harmonic;

/* k (1 + cos(n phi - phase)), or k (phi - phase)^2 if n is 0. A dihedral is the sum of consecutive
 * torsions, up to one that `is_last`. */
typedef struct {
    double k, phase, cos_phase, sin_phase;
    int n;
    bool is_last;
} md_torsion;

enum { MD_MAX_PERIODICITY = 100, MD_CMAP_SIZE = 24 };

/* By phi and psi from -180 degrees: the value, and its derivatives by psi, phi and both, with
 * angles in steps of the grid. */
typedef struct {
    double node[MD_CMAP_SIZE][MD_CMAP_SIZE][2][2];
} md_cmap;

/* scaling k r^exponent, with r the distance from the nearest image of `at` along the chosen axes.
 */
typedef struct {
    md_vector at;
    double k;
} md_restraint;

typedef struct {
    double scaling;
    md_vector axes; /* 1 for each that is chosen, else 0 */
    int exponent;
} md_restraint_form;

typedef struct {
    md_harmonic *harmonics;
    md_torsion *torsions; /* the first has no effect */
    md_cmap *cmaps;
    md_restraint *restraints;
    md_restraint_form restraint_form;
    size_t n_harmonics, n_torsions, n_cmaps, n_restraints;
    struct {
        size_t harmonics, torsions, cmaps, restraints;
    } capacity;
} md_bonded_tables;

typedef struct md_atom_lists md_atom_lists;

/* A structure, with the parameters that came with it. */
typedef struct {
    md_structure structure;
    md_bonded_tables tables;
    md_lennard_jones lj;  /* only Amber's has types */
    md_atom_lists *lists; /* only while it is read; see templates.h */
} md_topology;

/* The terms that add energy. A tag is a place in the table of its kind. The terms that begin with
 * atom i are those from first[kind][i] up to first[kind][i + 1]; `first` is NULL without any. */
typedef struct {
    md_tuples terms[MD_N_TERM_KINDS];
    int *first[MD_N_TERM_KINDS];
    md_bonded_tables tables;
    bool *is_linked; /* by atom: it is in a term that begins in another hydrogen group */
    bool has_links;
} md_bonded;

enum { MD_LARGEST_GROUP = 5 };
#define MD_HEAVIEST_HYDROGEN 3.5

/* A hydrogen group is an atom, called its parent, with the hydrogens on it. It always lies on one
 * rank, its parent first. */
typedef struct {
    int *parent;    /* by atom; a parent is its own */
    uint8_t *size;  /* by atom: of a parent's group; 0 for a hydrogen in it */
    double *length; /* by atom: a hydrogen's fixed distance from its parent, or for the parent of a
                       rigid water that between its hydrogens; else 0 */
    long n_constraints; /* of all copies */
} md_groups;

/* The counts are of all copies. */
typedef struct {
    double *mass; /* by atom, for the integrator: 0 if it is fixed, and 1 if it has none */
    double total_mass;
    long n_fixed, n_free_groups; /* the second have no fixed atom */
    long n_degrees;              /* of freedom, with those of the centre of mass */
} md_mobility;

/* The tail correction's energy, and each diagonal element of its virial, times the volume. */
typedef struct {
    bool is_on;
    double energy, virial;
} md_tail;

typedef struct {
    md_structure structure;
    md_exclusions exclusions;
    md_lennard_jones lj;
    md_pair_model model;
    md_pme_grid pme;
    md_bonded bonded;
    md_groups groups;
    md_mobility mobility;
    bool omits_fixed_terms; /* the pairs and bonded terms of fixed atoms alone */
    md_tail tail;
    md_cell cell;
} md_system;

/* Some of a system's atoms. */
typedef struct {
    int count;
    int *id;
    md_vector *position;
} md_atoms;

/* Give the lists of a new structure their arities. */
md_structure md_structure_empty(void);

/* The atoms whose input this rank reads. */
tc_range md_share_of_ids(int n_atoms);

/* The lowest id that has this template atom, for messages. */
int md_first_id(const md_structure *structure, int atom);

/* The id of the first atom in the copy of a template that holds `id`. */
int md_copy_start(const md_structure *structure, int id);

/* The properties of the atom with this id. */
double md_mass_of(const md_system *system, int id);
double md_charge_of(const md_system *system, int id);
double md_length_of(const md_system *system, int id);
int md_parent_of(const md_system *system, int id);
bool md_is_fixed(const md_system *system, int id);

bool md_repeats_an_atom(const int atoms[], int count);
void md_tuples_add(md_tuples *list, const int atoms[], int tag);
void md_atoms_free(md_atoms *atoms);
void md_structure_free(md_structure *structure);
void md_system_free(md_system *system);

#endif
