#include "namd-kernel/cuda/jobs.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/split.h"

#include <limits.h>

/* Below the first, loading the tile and adding its forces would outweigh a job's pairs. The second
 * bounds what single precision adds up. */
enum { FEWEST_ENTRIES = 32, MOST_ENTRIES = 256 };

typedef struct {
    md_gpu_jobs all;
    size_t job_capacity, kinds_capacity;
    int entries_per_job;
} builder;

static void set_kind(builder *b, md_gpu_entry *entry, int atom, int member, unsigned kind)
{
    md_gpu_jobs *all = &b->all;
    if (!entry->kinds)
        entry->kinds = (int)++all->n_kinds;
    all->kinds = tc_reserve(all->kinds, &b->kinds_capacity, all->n_kinds, sizeof(md_gpu_kinds));
    all->kinds[entry->kinds - 1].of_thread[member * MD_GPU_GROUP + atom % MD_GPU_GROUP] |=
        (uint16_t)(kind << 2 * (atom / MD_GPU_GROUP));
}

/* One of the tile's own clusters meets only the atoms in earlier slots. */
static void limit_to_earlier_atoms(builder *b, md_gpu_entry *entry, int own)
{
    const int first = own * MD_GPU_CLUSTER, group = first / MD_GPU_GROUP;
    entry->groups = (uint16_t)((2 << group) - 1);
    for (int member = 0; member < MD_GPU_CLUSTER; member++)
        for (int atom = first + member; atom < (group + 1) * MD_GPU_GROUP; atom++)
            set_kind(b, entry, atom, member, MD_GPU_ABSENT);
}

static void add_jobs(builder *b, const md_tile_list *list, int first_entry, int n_entries)
{
    md_gpu_jobs *all = &b->all;
    const int n_jobs = TC_CEIL_DIV(n_entries, b->entries_per_job);
    all->jobs =
        tc_reserve(all->jobs, &b->job_capacity, (size_t)all->n_jobs + n_jobs, sizeof(md_gpu_job));
    for (int j = 0; j < n_jobs; j++) {
        const tc_range part = tc_split_evenly(n_entries, n_jobs, j);
        all->jobs[all->n_jobs++] =
            (md_gpu_job){.centre = {list->centre[0], list->centre[1], list->centre[2]},
                         .first_slot = list->first_slot,
                         .begin = list->begin,
                         .end = list->end,
                         .first_entry = first_entry + (int)part.begin,
                         .n_outer = (int)(part.end - part.begin)};
    }
}

static void add_list(builder *b, const md_tile_list *list)
{
    const int skipped = list->imported ? list->n_own : 0, count = list->n_neighbours - skipped;
    md_gpu_entry *entries = b->all.entries + b->all.n_entries;
    for (int n = skipped; n < list->n_neighbours; n++) {
        entries[n - skipped] = (md_gpu_entry){.cluster = list->neighbours[n].cluster,
                                              .image = (uint16_t)list->neighbours[n].image,
                                              .groups = (1 << MD_GPU_GROUPS) - 1};
        if (n < list->n_own)
            limit_to_earlier_atoms(b, &entries[n], n);
    }
    for (int m = 0; m < list->n_marks; m++) {
        const md_mark *mark = &list->marks[m];
        set_kind(b, &entries[mark->neighbour - skipped], mark->atom, mark->member, mark->kind);
    }
    add_jobs(b, list, (int)b->all.n_entries, count);
    b->all.n_entries += count;
}

md_gpu_jobs md_gpu_jobs_make(const md_pairlist *pairlist, int wanted)
{
    size_t n_neighbours = 0;
    for (int i = 0; i < pairlist->n_lists; i++)
        n_neighbours += pairlist->lists[i].n_neighbours;
    tc_fail_if_any(n_neighbours > INT_MAX, TC_EXIT_FAILED,
                   "the pair list is too long for one GPU; use more ranks");

    builder b = {.all.entries = TC_NEW(md_gpu_entry, n_neighbours),
                 .entries_per_job =
                     TC_MIN(TC_MAX((int)(n_neighbours / wanted), FEWEST_ENTRIES), MOST_ENTRIES)};
    for (int i = 0; i < pairlist->n_lists; i++) {
        add_list(&b, &pairlist->lists[i]);
        if (i < pairlist->n_home_lists)
            b.all.n_home_jobs = b.all.n_jobs;
    }
    return b.all;
}

void md_gpu_jobs_free(md_gpu_jobs *jobs)
{
    free(jobs->jobs);
    free(jobs->entries);
    free(jobs->kinds);
}
