/* templates.h: store the repeated molecules of a structure once, and find them while it is read.
 *
 * All that the files say of an atom, and of the terms in which it has the lowest id, forms a list
 * whose ids are counted from that atom. Equal lists are shared (hash consing). So beside what is
 * distinct, reading takes one integer for each atom. */
#ifndef MD_TEMPLATES_H
#define MD_TEMPLATES_H

#include "namd-kernel/system/system.h"

/* A topology without atoms. Until md_find_templates(), its structure has only the count of atoms,
 * and the names of the types and the residues, which the readers fill in. */
md_topology md_topology_begin(void);

/* It gets the next id. */
void md_add_atom(md_topology *topology, int type, double charge, double mass);

/* For files that give these one after another. The name is cut to the columns of a PDB file. */
void md_set_type(md_topology *topology, int id, int type);
void md_set_charge(md_topology *topology, int id, double charge);
void md_set_mass(md_topology *topology, int id, double mass);
void md_name_atom(md_topology *topology, int id, const char *name);
void md_fix_atom(md_topology *topology, int id);

/* For the lists of md_structure, with their tags. The atoms must have been added. */
void md_add_term(md_topology *topology, md_term_kind kind, const int ids[], int tag);
void md_add_extra_term(md_topology *topology, md_term_kind kind, const int ids[], int tag);
void md_add_exclusion(md_topology *topology, const int ids[2]);

/* If these two are added as an exclusion, before or afterwards, it is a 1-4 pair. */
void md_mark_one_four(md_topology *topology, const int ids[2]);

/* Complete the structure. A template is a shortest range of consecutive atoms that no term or
 * exclusion leaves: usually one molecule. Ranges with the same charges, masses, types, names, fixed
 * atoms and terms share one. */
void md_find_templates(md_topology *topology);

#endif
