/* Prune the outer list to one list per atom. Single precision serves both kernels here, since the
 * radius has room for rounding. */
#define TC_REAL_BITS 32

#include "common/fail.h"
#include "common/memory.h"
#include "common/pool.h"
#include "namd-kernel/cpu/staging.h"
#include "namd-kernel/pair_terms.h"

/* A neighbour of the outer list. */
typedef struct {
    lane position[3];
} candidate;

/* The bounding boxes of TC_LANES candidates. */
typedef struct {
    lane low[3], high[3];
} box_lanes;

/* A set of types, folded into 64 bits: it may seem to hold more types than it does. */
typedef uint64_t type_set;

/* What a thread reuses from tile to tile. The first arrays have an item per candidate. */
typedef struct {
    _Alignas(64) candidate *candidates;
    box_lanes *boxes;
    md_cpu_special *masks; /* for the current atom */
    uint16_t *near_cluster, *near_atom, *new_place;
    bool *used;
    uint16_t *plain;
    md_cpu_special *special;
    size_t plain_capacity, special_capacity;
} workspace;

typedef struct {
    const md_cpu_atoms *atoms;
    const md_pairlist *pairlist;
    float radius2;
    int most_candidates;
    type_set *overridden_with; /* by type */
    type_set *types_in;        /* by cluster */
    md_cpu_tile *tiles;
    workspace *workspaces;
} pruner;

static void stage_candidates(const md_layout *layout, const md_tile_list *list, workspace *w)
{
    for (int n = 0; n < list->n_neighbours; n++) {
        const md_neighbour *neighbour = &list->neighbours[n];
        const int imported = neighbour->cluster - layout->home.n_clusters;
        const md_box *box = imported < 0 ? &layout->home.cluster_boxes[neighbour->cluster]
                                         : &layout->imported.cluster_boxes[imported];
        md_stage_position(layout, list, neighbour->cluster, neighbour->image, 0,
                          w->candidates[n].position);
        for (int k = 0; k < 3; k++) {
            const double offset = layout->image_shift[neighbour->image][k] - list->centre[k];
            w->boxes[n / TC_LANES].low[k][n % TC_LANES] = (float)(box->low[k] + offset);
            w->boxes[n / TC_LANES].high[k][n % TC_LANES] = (float)(box->high[k] + offset);
        }
        w->used[n] = n < list->n_own;
    }
}

/* List the candidates whose boxes come near that of the tile's cluster `own`; returns the count. */
static int find_near_cluster(const pruner *p, const md_tile_list *list, int own, workspace *w)
{
    const box_lanes *mine = &w->boxes[own / TC_LANES];
    const int first = list->imported ? list->n_own : own;
    int count = 0;
    for (int group = first / TC_LANES; group * TC_LANES < list->n_neighbours; group++) {
        lane gap[3];
        for (int k = 0; k < 3; k++)
            gap[k] = lane_max(lane_max(w->boxes[group].low[k] - mine->high[k][own % TC_LANES],
                                       mine->low[k][own % TC_LANES] - w->boxes[group].high[k]),
                              lane_zero());
        const unsigned near = lane_mask_bits(md_norm2(gap) < p->radius2);
        const int end = TC_MIN((group + 1) * TC_LANES, list->n_neighbours);
        for (int n = TC_MAX(group * TC_LANES, first); n < end; n++) {
            w->near_cluster[count] = (uint16_t)n;
            count += (int)(near >> n % TC_LANES & 1);
        }
    }
    return count;
}

/* Of those, list the ones with a member near this atom; returns the count.
 * Flops: 8 per pair. No branch depends on a distance. */
static int find_near_atom(const pruner *p, int atom, int n_near_cluster, const workspace *w)
{
    const candidate *candidates = w->candidates;
    const uint16_t *from = w->near_cluster;
    uint16_t *to = w->near_atom;
    const lane radius2 = lane_broadcast(p->radius2);
    lane at[3];
    for (int k = 0; k < 3; k++)
        at[k] = lane_broadcast(candidates[atom / TC_LANES].position[k][atom % TC_LANES]);
    for (int i = 0; i < n_near_cluster; i++) {
        const lane *other = candidates[from[i]].position;
        const lane apart[3] = {at[0] - other[0], at[1] - other[1], at[2] - other[2]};
        *to = from[i];
        to += lane_any(md_norm2(apart) < radius2);
    }
    return (int)(to - w->near_atom);
}

/* Deal an atom's near candidates to its two lists. */
static void add_entries(const pruner *p, md_cpu_tile *tile, int atom, int n_near, workspace *w)
{
    const md_tile_list *list = tile->outer;
    const type_set overridden = p->overridden_with[p->atoms->type[list->first_slot + atom]];
    w->plain =
        tc_reserve(w->plain, &w->plain_capacity, tile->total_plain + n_near, sizeof(uint16_t));
    w->special = tc_reserve(w->special, &w->special_capacity, tile->total_special + n_near,
                            sizeof(md_cpu_special));
    uint16_t *plain = w->plain + tile->total_plain;
    md_cpu_special *special = w->special + tile->total_special;
    const md_cpu_special *masks = w->masks;
    const uint16_t *near = w->near_atom;
    bool *used = w->used;
    int n_plain = 0, n_special = 0;
    for (int i = 0; i < n_near; i++) {
        const uint16_t n = near[i];
        used[n] = true;
        if (masks[n].absent | masks[n].excluded | masks[n].one_four ||
            (overridden && overridden & p->types_in[list->neighbours[n].cluster])) {
            special[n_special] = masks[n];
            special[n_special++].neighbour = n;
        } else {
            plain[n_plain++] = n;
        }
    }
    tile->total_plain += tile->n_plain[atom] = (uint16_t)n_plain;
    tile->total_special += tile->n_special[atom] = (uint16_t)n_special;
}

/* Takes the atom's marks from `marks` and returns the next atom's. */
static const md_mark *prune_atom(const pruner *p, md_cpu_tile *tile, int atom, int n_near_cluster,
                                 const md_mark *marks, workspace *w)
{
    const md_mark *mark = marks, *end = tile->outer->marks + tile->outer->n_marks;
    for (; mark < end && mark->atom == atom; mark++) {
        md_cpu_special *masks = &w->masks[mark->neighbour];
        *(mark->kind == MD_EXCLUDED ? &masks->excluded : &masks->one_four) |= 1u << mark->member;
    }
    w->masks[atom / TC_LANES].absent = (uint16_t)((2u << atom % TC_LANES) - 1);

    add_entries(p, tile, atom, find_near_atom(p, atom, n_near_cluster, w), w);

    w->masks[atom / TC_LANES].absent = 0;
    for (; marks < mark; marks++)
        w->masks[marks->neighbour] = (md_cpu_special){0};
    return mark;
}

/* Keep only the neighbours that some atom uses, and number the entries to match. */
static void keep_tile(md_cpu_tile *tile, workspace *w)
{
    const md_tile_list *list = tile->outer;
    for (int n = 0; n < list->n_neighbours; n++) {
        w->new_place[n] = (uint16_t)tile->n_neighbours;
        tile->n_neighbours += w->used[n];
    }
    tile->neighbours = TC_NEW(md_cpu_neighbour, tile->n_neighbours);
    for (int n = 0; n < list->n_neighbours; n++)
        if (w->used[n])
            tile->neighbours[w->new_place[n]] =
                (md_cpu_neighbour){list->neighbours[n].cluster, list->neighbours[n].image, 0};
    tile->plain = TC_NEW(uint16_t, tile->total_plain + MD_CPU_LOOKAHEAD);
    for (size_t e = 0; e < tile->total_plain; e++)
        tile->plain[e] = w->new_place[w->plain[e]];
    tile->special = md_copy_of(w->special, tile->total_special, sizeof(md_cpu_special));
    for (size_t e = 0; e < tile->total_special; e++)
        tile->special[e].neighbour = w->new_place[tile->special[e].neighbour];
}

static void prune_tiles(void *context, tc_range items, int thread)
{
    const pruner *p = context;
    workspace *w = &p->workspaces[thread];
    for (size_t t = items.begin; t < items.end; t++) {
        md_cpu_tile *tile = &p->tiles[t];
        const md_tile_list *list = tile->outer = &p->pairlist->lists[t];
        const md_mark *marks = list->marks;
        int n_near_cluster = 0;
        stage_candidates(&p->atoms->layout, list, w);
        for (int atom = list->begin; atom < list->end; atom++) {
            if (atom == list->begin || atom % TC_LANES == 0)
                n_near_cluster = find_near_cluster(p, list, atom / TC_LANES, w);
            marks = prune_atom(p, tile, atom, n_near_cluster, marks, w);
        }
        keep_tile(tile, w);
    }
}

static void find_type_sets(pruner *p)
{
    const md_lennard_jones *lj = &p->atoms->system->lj;
    p->overridden_with = TC_NEW(type_set, lj->n_types);
    for (int type = 0; type < lj->n_types; type++)
        for (int other = 0; other < lj->n_types; other++)
            p->overridden_with[type] |= (type_set)lj->overridden[(size_t)type * lj->n_types + other]
                                        << other % 64;
    p->types_in = TC_NEW(type_set, p->atoms->layout.n_clusters);
    for (int slot = 0; slot < p->atoms->layout.n_slots; slot++)
        p->types_in[slot / MD_CPU_CLUSTER] |= (type_set)1 << p->atoms->type[slot] % 64;
}

static workspace make_workspace(int n_candidates)
{
    return (workspace){.candidates = TC_NEW(candidate, n_candidates),
                       .boxes = TC_NEW(box_lanes, TC_CEIL_DIV(n_candidates, TC_LANES)),
                       .masks = TC_NEW(md_cpu_special, n_candidates),
                       .near_cluster = TC_NEW(uint16_t, n_candidates),
                       .near_atom = TC_NEW(uint16_t, n_candidates),
                       .new_place = TC_NEW(uint16_t, n_candidates),
                       .used = TC_NEW(bool, n_candidates)};
}

static void free_workspace(workspace *w)
{
    void *arrays[] = {w->candidates, w->boxes, w->masks, w->near_cluster, w->near_atom,
                      w->new_place,  w->used,  w->plain, w->special};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        free(arrays[i]);
}

md_cpu_tile *md_cpu_prune(const md_cpu_atoms *atoms, const md_pairlist *pairlist, double radius)
{
    pruner p = {.atoms = atoms, .pairlist = pairlist, .radius2 = (float)(radius * radius)};
    for (int t = 0; t < pairlist->n_lists; t++)
        p.most_candidates = TC_MAX(p.most_candidates, pairlist->lists[t].n_neighbours);
    tc_fail_if_any(p.most_candidates > UINT16_MAX, TC_EXIT_BAD_INPUT,
                   "the cutoff is too long for the cpu back end: an atom has over %d neighbours",
                   UINT16_MAX * MD_CPU_CLUSTER);

    find_type_sets(&p);
    p.tiles = TC_NEW(md_cpu_tile, pairlist->n_lists);
    p.workspaces = TC_NEW(workspace, tc_pool_size());
    for (int thread = 0; thread < tc_pool_size(); thread++)
        p.workspaces[thread] = make_workspace(p.most_candidates);
    tc_pool_for_dynamic(pairlist->n_lists, 4, prune_tiles, &p);

    for (int thread = 0; thread < tc_pool_size(); thread++)
        free_workspace(&p.workspaces[thread]);
    free(p.workspaces);
    free(p.overridden_with);
    free(p.types_in);
    return p.tiles;
}

void md_cpu_tiles_free(md_cpu_tile tiles[], int n_tiles)
{
    for (int t = 0; t < n_tiles; t++) {
        free(tiles[t].neighbours);
        free(tiles[t].plain);
        free(tiles[t].special);
    }
    free(tiles);
}
