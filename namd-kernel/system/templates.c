#include "namd-kernel/system/templates.h"

#include "common/base/memory.h"
#include "namd-kernel/system/tables.h"

#include <search.h>
#include <string.h>

/* What an item says. Terms of kind k are TERM + k or EXTRA_TERM + k. */
enum { TERM, EXTRA_TERM = MD_N_TERM_KINDS, EXCLUSION = 2 * MD_N_TERM_KINDS };
enum { ONE_FOUR = EXCLUSION + 1, ATOM, TYPE, CHARGE, MASS, NAME, FIXED };

/* The last item of an atom's list. Its bytes before `number` decide whether two are equal. */
typedef struct {
    double charge, mass;
    int before;    /* the number of the item before it, unless this is the first: the ATOM */
    int what, tag; /* the tag of an ATOM is its type, and that of a NAME its letters */
    int offsets[MD_MAX_TERM_ATOMS];
    int reach; /* the largest offset in the list */
    int number;
} item;

struct md_atom_lists {
    void *known;  /* a search tree of the items */
    item **items; /* by number */
    int *last;    /* by id: the number of its last item */
    size_t n_items, item_capacity, atom_capacity;
    bool has_fixed, has_names;
};

static int compare_items(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(item, number));
}

static int number_of(md_atom_lists *lists, const item *wanted)
{
    item **same = tfind(wanted, &lists->known, compare_items);
    if (same)
        return (*same)->number;
    item *added = tc_copy_of(wanted, 1, sizeof *wanted);
    added->number = (int)lists->n_items;
    lists->items =
        tc_reserve(lists->items, &lists->item_capacity, lists->n_items + 1, sizeof(item *));
    lists->items[lists->n_items++] = added;
    tsearch(added, &lists->known, compare_items);
    return added->number;
}

md_topology md_topology_begin(void)
{
    return (md_topology){md_structure_empty(), md_tables_make(), .lists = TC_NEW(md_atom_lists, 1)};
}

void md_add_atom(md_topology *topology, int type, double charge, double mass)
{
    md_atom_lists *lists = topology->lists;
    const size_t id = topology->structure.n_atoms++;
    lists->last = tc_reserve_in_place(lists->last, &lists->atom_capacity, id + 1, sizeof(int));
    lists->last[id] = number_of(lists, &(item){charge, mass, .what = ATOM, .tag = type});
}

static void append(md_atom_lists *lists, int what, const int ids[], int count, int tag)
{
    int lowest = ids[0];
    for (int i = 1; i < count; i++)
        lowest = TC_MIN(lowest, ids[i]);
    const int before = lists->last[lowest];
    item next = {.before = before, .what = what, .tag = tag, .reach = lists->items[before]->reach};
    for (int i = 0; i < count; i++) {
        next.offsets[i] = ids[i] - lowest;
        next.reach = TC_MAX(next.reach, next.offsets[i]);
    }
    lists->last[lowest] = number_of(lists, &next);
}

static void describe(md_atom_lists *lists, int id, item next)
{
    next.before = lists->last[id];
    next.reach = lists->items[next.before]->reach;
    lists->last[id] = number_of(lists, &next);
}

void md_set_type(md_topology *topology, int id, int type)
{
    describe(topology->lists, id, (item){.what = TYPE, .tag = type});
}

void md_set_charge(md_topology *topology, int id, double charge)
{
    describe(topology->lists, id, (item){.what = CHARGE, .charge = charge});
}

void md_set_mass(md_topology *topology, int id, double mass)
{
    describe(topology->lists, id, (item){.what = MASS, .mass = mass});
}

void md_name_atom(md_topology *topology, int id, const char *name)
{
    item named = {.what = NAME};
    memcpy(&named.tag, name, strnlen(name, sizeof named.tag));
    topology->lists->has_names = true;
    describe(topology->lists, id, named);
}

void md_fix_atom(md_topology *topology, int id)
{
    topology->lists->has_fixed = true;
    describe(topology->lists, id, (item){.what = FIXED});
}

void md_add_term(md_topology *topology, md_term_kind kind, const int ids[], int tag)
{
    append(topology->lists, TERM + (int)kind, ids, md_term_arity(kind), tag);
}

void md_add_extra_term(md_topology *topology, md_term_kind kind, const int ids[], int tag)
{
    append(topology->lists, EXTRA_TERM + (int)kind, ids, md_term_arity(kind), tag);
}

void md_add_exclusion(md_topology *topology, const int ids[2])
{
    append(topology->lists, EXCLUSION, ids, 2, 0);
}

void md_mark_one_four(md_topology *topology, const int ids[2])
{
    append(topology->lists, ONE_FOUR, ids, 2, 0);
}

/* Consecutive atoms, by the last items of their lists. */
typedef struct {
    const int *last;
    int size;
    int first_atom; /* of its template */
} range;

static range range_from(const md_atom_lists *lists, int first_id)
{
    range r = {lists->last + first_id, .size = 1};
    for (int i = 0; i < r.size; i++)
        r.size = TC_MAX(r.size, i + 1 + lists->items[r.last[i]]->reach);
    return r;
}

static int compare_ranges(const void *first, const void *second)
{
    const range *a = first, *b = second;
    return a->size != b->size ? a->size - b->size : memcmp(a->last, b->last, a->size * sizeof(int));
}

static void find_blocks(md_structure *s, const md_atom_lists *lists)
{
    md_blocks *blocks = &s->blocks;
    size_t capacity = 0;
    void *known = NULL; /* a search tree of the templates' first copies */
    for (int id = 0; id < s->n_atoms;) {
        range r = range_from(lists, id);
        range **same = tfind(&r, &known, compare_ranges);
        r.first_atom = same ? (*same)->first_atom : s->n_template_atoms;
        if (!same) {
            s->n_template_atoms += r.size;
            tsearch(tc_copy_of(&r, 1, sizeof r), &known, compare_ranges);
        }
        if (!blocks->count || blocks->each[blocks->count - 1].first_atom != r.first_atom) {
            blocks->each = tc_reserve(blocks->each, &capacity, blocks->count + 1, sizeof(md_block));
            blocks->each[blocks->count++] = (md_block){id, r.first_atom, r.size};
        }
        id += r.size;
    }
    tdestroy(known, free);
}

/* Whether the list that ends with `last` marks this exclusion. One offset of each pair is 0. */
static bool is_one_four(const md_atom_lists *lists, const item *last, const item *exclusion)
{
    const int apart = exclusion->offsets[0] + exclusion->offsets[1];
    for (const item *one = last; one->what != ATOM; one = lists->items[one->before])
        if (one->what == ONE_FOUR && one->offsets[0] + one->offsets[1] == apart)
            return true;
    return false;
}

static void take_item(md_structure *s, int atom, item one)
{
    int atoms[MD_MAX_TERM_ATOMS];
    for (int i = 0; i < MD_MAX_TERM_ATOMS; i++)
        atoms[i] = atom + one.offsets[i];
    if (one.what <= EXCLUSION)
        md_tuples_add(one.what == EXCLUSION    ? &s->explicit_exclusions
                      : one.what >= EXTRA_TERM ? &s->extra_terms[one.what - EXTRA_TERM]
                                               : &s->terms[one.what],
                      atoms, one.tag);
    if (one.what == ATOM || one.what == TYPE)
        s->type[atom] = one.tag;
    if (one.what == ATOM || one.what == CHARGE)
        s->charge[atom] = one.charge;
    if (one.what == ATOM || one.what == MASS)
        s->mass[atom] = one.mass;
    if (one.what == NAME)
        memcpy(s->labels.names[atom], &one.tag, sizeof *s->labels.names);
    if (one.what == FIXED)
        s->is_fixed[atom] = true;
}

/* Each template atom takes the list of its first copy, in the order of the files. */
static void fill_templates(md_structure *s, const md_atom_lists *lists)
{
    s->charge = TC_NEW(double, s->n_template_atoms);
    s->mass = TC_NEW(double, s->n_template_atoms);
    s->type = TC_NEW(int, s->n_template_atoms);
    s->n_copies = TC_NEW(int, s->n_template_atoms);
    s->is_fixed = lists->has_fixed ? TC_NEW(bool, s->n_template_atoms) : NULL;
    if (lists->has_names)
        s->labels.names = tc_allocate(s->n_template_atoms, sizeof *s->labels.names);
    int *numbers = TC_NEW(int, lists->n_items);
    for (int id = 0; id < s->n_atoms; id++) {
        const int atom = md_template_atom(&s->blocks, id);
        if (s->n_copies[atom]++)
            continue;
        size_t count = 1;
        for (numbers[0] = lists->last[id]; lists->items[numbers[count - 1]]->what != ATOM; count++)
            numbers[count] = lists->items[numbers[count - 1]]->before;
        while (count-- > 0) {
            item one = *lists->items[numbers[count]];
            if (one.what == EXCLUSION)
                one.tag = is_one_four(lists, lists->items[numbers[0]], &one);
            take_item(s, atom, one);
        }
    }
    free(numbers);
}

void md_find_templates(md_topology *topology)
{
    md_atom_lists *lists = topology->lists;
    find_blocks(&topology->structure, lists);
    fill_templates(&topology->structure, lists);
    tdestroy(lists->known, free);
    free(lists->items);
    free(lists->last);
    free(lists);
    topology->lists = NULL;
}
