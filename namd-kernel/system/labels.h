/* labels.h: what a PDB file calls the atoms. Their names belong to the templates, and residues that
 * are alike are stored once, so a solvent takes no memory for its atoms. */
#ifndef MD_LABELS_H
#define MD_LABELS_H

#include "namd-kernel/system/system.h"

/* Put the atom in the residue of this label. Call it for each id in turn. */
void md_set_residue(md_labels *labels, int id, md_label label);

md_label md_label_of(const md_structure *structure, int id);

#endif
