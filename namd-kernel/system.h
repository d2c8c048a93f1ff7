/* system.h: what is simulated: atoms, their interactions and the cell. Every rank holds all of it
 * except the positions. Units are angstrom, kcal/mol and elementary charges; atoms count from 0. */
#ifndef MD_SYSTEM_H
#define MD_SYSTEM_H

#include "namd-kernel/cell.h"

/* No coordinate of an input may be larger than this. */
#define MD_LARGEST_COORDINATE 1e6

// clang-format off
typedef double md_vector[3];
typedef struct { int atoms[2]; } md_atom_pair;
typedef struct { size_t count, capacity; md_atom_pair *pairs; } md_atom_pairs;
// clang-format on

enum { MD_TYPE_NAME_BYTES = 16 };
typedef char md_type_name[MD_TYPE_NAME_BYTES]; /* in upper case */

/* What a PSF file says. */
typedef struct {
    int n_atoms, n_types;
    double *charge;
    int *type;
    md_type_name *type_names;
    md_atom_pairs bonds, explicit_exclusions;
    bool has_bonded_terms;
} md_structure;

typedef enum { MD_ORDINARY, MD_ONE_FOUR, MD_EXCLUDED } md_pair_kind;

// clang-format off
typedef struct { int atom; md_pair_kind kind; } md_partner;
// clang-format on

/* The pairs that are not ordinary, each listed from both ends: atom i has the partners from
 * first[i] up to first[i + 1]. */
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

/* How the terms end at the cutoff. Both switched forms go with shifted electrostatics. */
typedef enum { MD_TRUNCATED, MD_SWITCHED, MD_FORCE_SWITCHED } md_form;

typedef struct {
    md_form form;
    double cutoff, switch_distance;
    double coulomb; /* Coulomb's constant over the dielectric */
    double one_four_scale;
} md_pair_model;

typedef struct {
    md_structure structure;
    md_exclusions exclusions;
    md_lennard_jones lj;
    md_pair_model model;
    md_cell cell;
} md_system;

/* Some of a system's atoms. */
typedef struct {
    int count;
    int *id;
    md_vector *position;
} md_atoms;

void md_atom_pairs_add(md_atom_pairs *list, int first, int second);
void md_atoms_free(md_atoms *atoms);
void md_system_free(md_system *system);

#endif
