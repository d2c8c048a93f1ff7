#include "namd-kernel/system.h"

#include "common/memory.h"

void md_atom_pairs_add(md_atom_pairs *list, int first, int second)
{
    list->pairs = tc_reserve(list->pairs, &list->capacity, list->count + 1, sizeof(md_atom_pair));
    list->pairs[list->count++] = (md_atom_pair){{first, second}};
}

void md_atoms_free(md_atoms *atoms)
{
    free(atoms->id);
    free(atoms->position);
}

void md_system_free(md_system *system)
{
    free(system->structure.charge);
    free(system->structure.type);
    free(system->structure.type_names);
    free(system->structure.bonds.pairs);
    free(system->structure.explicit_exclusions.pairs);
    free(system->exclusions.first);
    free(system->exclusions.partners);
    free(system->lj.types);
    free(system->lj.pairs);
    free(system->lj.overridden);
}
