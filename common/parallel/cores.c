#include "common/parallel/cores.h"

#include "common/base/memory.h"
#include "common/parallel/split.h"

void tc_cores_near(hwloc_topology_t topology, const char *pci_bus_id, cpu_set_t *near)
{
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology, pci_bus_id);
    hwloc_obj_t home = device ? hwloc_get_non_io_ancestor_obj(topology, device) : NULL;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (!home || hwloc_bitmap_isset(home->cpuset, core))
            CPU_SET(core, near);
}

static cpu_set_t common_cores(const cpu_set_t *a, const cpu_set_t *b)
{
    cpu_set_t both;
    CPU_AND(&both, a, b);
    return both;
}

static cpu_set_t pool_of(const tc_core_claim *claim, bool near)
{
    return near ? common_cores(&claim->allowed, &claim->near) : claim->allowed;
}

/* How many of the ranks below `end` draw on the same cores as `claim`. */
static int count_sharing(const tc_core_claim claims[], int end, const tc_core_claim *claim,
                         bool near)
{
    const cpu_set_t pool = pool_of(claim, near);
    int count = 0;
    for (int other = 0; other < end; other++) {
        const cpu_set_t theirs = pool_of(&claims[other], near);
        count += CPU_EQUAL(&claims[other].allowed, &claim->allowed) && CPU_EQUAL(&theirs, &pool);
    }
    return count;
}

/* Whether every rank with these allowed cores can stay near its GPU. Their sets of near cores must
 * be equal or disjoint, and each set must have a core for every rank that shares it. */
static bool can_stay_near(const tc_core_claim claims[], int n_ranks, const cpu_set_t *allowed)
{
    for (int a = 0; a < n_ranks; a++) {
        if (!CPU_EQUAL(&claims[a].allowed, allowed))
            continue;
        const cpu_set_t pool = pool_of(&claims[a], true);
        if (CPU_COUNT(&pool) < count_sharing(claims, n_ranks, &claims[a], true))
            return false;
        for (int b = 0; b < a; b++) {
            const cpu_set_t theirs = pool_of(&claims[b], true), both = common_cores(&pool, &theirs);
            if (CPU_EQUAL(&claims[b].allowed, allowed) && CPU_COUNT(&both) &&
                !CPU_EQUAL(&pool, &theirs))
                return false;
        }
    }
    return true;
}

int tc_cores_divide(hwloc_topology_t topology, const tc_core_claim claims[], int n_ranks, int rank,
                    int cores[CPU_SETSIZE])
{
    const tc_core_claim *mine = &claims[rank];
    const bool near = can_stay_near(claims, n_ranks, &mine->allowed);
    const cpu_set_t pool = pool_of(mine, near);

    /* The pool in the topology's order, and where each physical core begins in it. */
    int ordered[CPU_SETSIZE], begins[CPU_SETSIZE + 1], count = 0, n_physical = 0;
    hwloc_obj_t last = NULL;
    for (hwloc_obj_t unit = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); unit;
         unit = unit->next_cousin) {
        if (!CPU_ISSET(unit->os_index, &pool))
            continue;
        hwloc_obj_t physical = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, unit);
        if (!physical || physical != last)
            begins[n_physical++] = count;
        last = physical;
        ordered[count++] = (int)unit->os_index;
    }
    begins[n_physical] = count;

    const int n_sharing = count_sharing(claims, n_ranks, mine, near);
    const bool whole = n_physical >= n_sharing;
    tc_range share = tc_split_evenly(whole ? n_physical : count, n_sharing,
                                     count_sharing(claims, rank, mine, near));
    if (whole)
        share = (tc_range){begins[share.begin], begins[share.end]};
    for (size_t i = share.begin; i < share.end; i++)
        cores[i - share.begin] = ordered[i];
    return (int)(share.end - share.begin);
}

double tc_cores_load(const cpu_set_t runs_on[], const int threads[], int n_ranks, int rank)
{
    double load = 0;
    for (int other = 0; other < n_ranks; other++) {
        const cpu_set_t both = common_cores(&runs_on[other], &runs_on[rank]);
        load += (double)threads[other] * CPU_COUNT(&both) / TC_MAX(CPU_COUNT(&runs_on[other]), 1);
    }
    return load;
}

char *tc_cores_text(const cpu_set_t *cores)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, cores))
            hwloc_bitmap_set(bitmap, core);
    char *text;
    hwloc_bitmap_list_asprintf(&text, bitmap);
    hwloc_bitmap_free(bitmap);
    return text;
}
