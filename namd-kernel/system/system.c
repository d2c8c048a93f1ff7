#include "namd-kernel/system/system.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "namd-kernel/system/tables.h"

md_structure md_structure_empty(void)
{
    md_structure structure = {.explicit_exclusions.arity = 2};
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        structure.terms[kind].arity = structure.extra_terms[kind].arity = md_term_arity(kind);
    return structure;
}

tc_range md_share_of_ids(int n_atoms)
{
    return tc_split_evenly(n_atoms, tc_rank_count(), tc_rank());
}

int md_first_id(const md_structure *structure, int atom)
{
    const md_block *block = structure->blocks.each;
    while (atom < block->first_atom || atom >= block->first_atom + block->size)
        block++;
    return block->first_id + atom - block->first_atom;
}

int md_copy_start(const md_structure *structure, int id)
{
    const md_block *block = md_block_of(&structure->blocks, id);
    return id - (id - block->first_id) % block->size;
}

double md_mass_of(const md_system *system, int id)
{
    return system->structure.mass[md_template_atom(&system->structure.blocks, id)];
}

double md_charge_of(const md_system *system, int id)
{
    return system->structure.charge[md_template_atom(&system->structure.blocks, id)];
}

double md_length_of(const md_system *system, int id)
{
    return system->groups.length[md_template_atom(&system->structure.blocks, id)];
}

int md_parent_of(const md_system *system, int id)
{
    const int atom = md_template_atom(&system->structure.blocks, id);
    return id + system->groups.parent[atom] - atom;
}

bool md_is_fixed(const md_system *system, int id)
{
    return system->mobility.mass[md_template_atom(&system->structure.blocks, id)] == 0;
}

bool md_repeats_an_atom(const int atoms[], int count)
{
    bool repeats = false;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            repeats |= atoms[i] == atoms[j];
    return repeats;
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

void md_structure_free(md_structure *structure)
{
    free(structure->blocks.each);
    free(structure->charge);
    free(structure->mass);
    free(structure->type);
    free(structure->n_copies);
    free(structure->labels.names);
    free(structure->labels.residues);
    free(structure->type_names);
    free(structure->explicit_exclusions.items);
    free(structure->is_fixed);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        free(structure->terms[kind].items);
        free(structure->extra_terms[kind].items);
    }
}

void md_system_free(md_system *system)
{
    md_structure_free(&system->structure);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        free(system->bonded.terms[kind].items);
        free(system->bonded.first[kind]);
    }
    md_tables_free(&system->bonded.tables);
    free(system->mobility.mass);
    free(system->bonded.is_linked);
    free(system->groups.parent);
    free(system->groups.size);
    free(system->groups.length);
    free(system->exclusions.first);
    free(system->exclusions.partners);
    free(system->lj.types);
    free(system->lj.pairs);
    free(system->lj.overridden);
}
