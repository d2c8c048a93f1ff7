#include "namd-kernel/system/system.h"

#include "common/base/memory.h"

md_structure md_structure_empty(void)
{
    md_structure structure = {.explicit_exclusions.arity = 2};
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        structure.terms[kind].arity = md_term_arity(kind);
    return structure;
}

void md_tuples_add(md_tuples *list, const int atoms[], int tag)
{
    if (list->count == list->capacity)
        list->items = tc_reserve(list->items, &list->capacity, list->count + 1,
                                 (list->arity + 1) * sizeof(int));
    int *tuple = md_tuple(list, list->count++);
    for (int i = 0; i < list->arity; i++)
        tuple[i] = atoms[i];
    tuple[list->arity] = tag;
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
    free(system->structure.mass);
    free(system->structure.labels);
    free(system->structure.explicit_exclusions.items);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        free(system->structure.terms[kind].items);
        free(system->bonded.terms[kind].items);
        free(system->bonded.first[kind]);
    }
    free(system->bonded.tables.harmonics);
    free(system->bonded.tables.torsions);
    free(system->bonded.tables.cmaps);
    free(system->groups.parent);
    free(system->groups.length);
    free(system->exclusions.first);
    free(system->exclusions.partners);
    free(system->lj.types);
    free(system->lj.pairs);
    free(system->lj.overridden);
}
