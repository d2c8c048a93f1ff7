#include "scf/integrals/bisection.h"

#include "common/base/memory.h"
#include "common/parallel/pool.h"

enum { AXES = 3, CUTS = 2 * AXES };

typedef struct {
    uint32_t shell[2]; /* the more compact first */
    size_t slot;
} bra;

typedef struct {
    const scf_shell_pairs *pairs;
    const double *costs;
    int *owner;
    uint32_t *place[AXES]; /* of each shell, in the order of that coordinate */
} bisection;

typedef struct {
    double coordinate;
    uint32_t shell;
} sorted_shell;

static int by_coordinate(const void *left, const void *right)
{
    const sorted_shell *a = left, *b = right;
    return a->coordinate != b->coordinate ? (a->coordinate > b->coordinate ? 1 : -1)
                                          : (a->shell > b->shell) - (a->shell < b->shell);
}

static uint32_t *places_along(const scf_shell_pairs *pairs, int axis)
{
    const uint32_t count = pairs->n_kernel_shells;
    sorted_shell *shells = TC_NEW(sorted_shell, count);
    for (uint32_t g = 0; g < count; g++)
        shells[g] = (sorted_shell){scf_leading_shell(&pairs->kernel_shells[g])->centre[axis], g};
    qsort(shells, count, sizeof *shells, by_coordinate);
    uint32_t *place = TC_NEW(uint32_t, count);
    for (uint32_t k = 0; k < count; k++)
        place[shells[k].shell] = k;
    free(shells);
    return place;
}

/* Some bras, of which the first half is to get this share of the cost, and the ways to cut them. */
typedef struct {
    const bisection *all;
    bra *bras;
    size_t count;
    double share;
    bool *in_second[CUTS]; /* by bra */
    double score[CUTS];    /* the lower the better */
} region;

/* The bras of the shell at the cut go to the first half until that is full. */
static void cut(const region *r, const uint32_t place[], int side, bool in_second[])
{
    const double *costs = r->all->costs;
    const uint32_t n_shells = r->all->pairs->n_kernel_shells;
    double *at_place = TC_NEW(double, n_shells), room = 0;
    for (const bra *b = r->bras; b < r->bras + r->count; b++) {
        at_place[place[b->shell[side]]] += costs[b->slot];
        room += costs[b->slot];
    }
    room *= r->share;
    uint32_t last = 0;
    while (last + 1 < n_shells && at_place[last] < room)
        room -= at_place[last++];
    for (size_t i = 0; i < r->count; i++) {
        const uint32_t mine = place[r->bras[i].shell[side]];
        const double cost = costs[r->bras[i].slot];
        in_second[i] = mine > last || (mine == last && cost > 2 * room);
        room -= mine == last && !in_second[i] ? cost : 0;
    }
    free(at_place);
}

static void try_cut(void *context, tc_range cuts, int thread)
{
    (void)thread;
    region *r = context;
    const scf_shell_pairs *pairs = r->all->pairs;
    bool *in_second = r->in_second[cuts.begin] = TC_NEW(bool, r->count);
    cut(r, r->all->place[cuts.begin % AXES], (int)(cuts.begin / AXES), in_second);
    bool(*needs)[2] = tc_allocate(pairs->n_kernel_shells, sizeof *needs);
    for (size_t i = 0; i < r->count; i++)
        needs[r->bras[i].shell[0]][in_second[i]] = needs[r->bras[i].shell[1]][in_second[i]] = true;
    double rows[2] = {0, 0};
    for (int g = 0; g < pairs->n_kernel_shells; g++)
        for (int half = 0; half < 2; half++)
            rows[half] += needs[g][half] * pairs->kernel_shells[g].width;
    r->score[cuts.begin] = rows[0] * rows[0] + rows[1] * rows[1];
    free(needs);
}

static void bisect(const bisection *all, bra bras[], size_t count, int first_part, int n_parts)
{
    if (n_parts == 1 || count == 0) {
        for (size_t i = 0; i < count; i++)
            all->owner[bras[i].slot] = first_part;
        return;
    }
    const int n_first = n_parts / 2;
    region r = {all, bras, count, .share = (double)n_first / n_parts};
    tc_pool_for_dynamic(CUTS, 1, try_cut, &r);
    int best = 0;
    for (int k = 1; k < CUTS; k++)
        best = r.score[k] < r.score[best] ? k : best;
    size_t in_first = 0;
    for (size_t i = 0; i < count; i++)
        if (!r.in_second[best][i]) {
            const bra moved = bras[i];
            bras[i] = bras[in_first];
            bras[in_first++] = moved;
        }
    for (int k = 0; k < CUTS; k++)
        free(r.in_second[k]);
    bisect(all, bras, in_first, first_part, n_first);
    bisect(all, bras + in_first, count - in_first, first_part + n_first, n_parts - n_first);
}

/* Of two like shells, the one that comes first along x counts as the more compact. */
static bra bra_of(const bisection *all, size_t slot)
{
    uint32_t shell[2];
    double exponent[2];
    for (int side = 0; side < 2; side++) {
        shell[side] = all->pairs->slots.kernel_shell[side][slot];
        exponent[side] = scf_smallest_exponent(scf_shell_of_slot(all->pairs, slot, side));
    }
    const bool swap = exponent[0] != exponent[1]
                          ? exponent[0] < exponent[1]
                          : all->place[0][shell[0]] > all->place[0][shell[1]];
    return (bra){{shell[swap], shell[!swap]}, slot};
}

void scf_bisect_bras(const scf_shell_pairs *pairs, const double costs[], int n_parts, int owner[])
{
    bisection all = {pairs, costs, .owner = owner};
    for (int axis = 0; axis < AXES; axis++)
        all.place[axis] = places_along(pairs, axis);
    const size_t n_slots = pairs->n_batches * pairs->width;
    bra *bras = TC_NEW(bra, n_slots);
    size_t count = 0;
    for (size_t slot = 0; slot < n_slots; slot++) {
        owner[slot] = -1;
        if (pairs->slots.n_primitives[slot])
            bras[count++] = bra_of(&all, slot);
    }
    bisect(&all, bras, count, 0, n_parts);
    free(bras);
    for (int axis = 0; axis < AXES; axis++)
        free(all.place[axis]);
}
