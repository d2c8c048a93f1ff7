#include "common/program/placement.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/node.h"
#include "common/base/ranks.h"
#include "common/base/text.h"
#include "common/gpu/device.h"
#include "common/io/report.h"
#include "common/parallel/cores.h"
#include "common/parallel/pool.h"

#include <limits.h>
#include <mpi.h>
#include <string.h>
#include <unistd.h>

/* Device numbers differ between ranks where Slurm binds GPUs, so GPUs go by their UUID. */
typedef struct {
    int count;
    char uuid[TC_MAX_RANK_GPUS][48];
} gpu_list;

static struct {
    gpu_list gpus, visible;
    const int *devices;
    cpu_set_t near;
    bool owns[TC_MAX_RANK_GPUS];
    char processor[128];
} mine;

/* A new array with an item of each rank of this node. */
static void *gather_on_node(const void *item, size_t bytes)
{
    void *all = tc_allocate(tc_node_rank_count(), bytes);
    MPI_Allgather(item, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, tc_node_communicator());
    return all;
}

static void add_gpu(gpu_list *list, int device)
{
    char *uuid = tc_device_uuid(device);
    snprintf(list->uuid[list->count++], sizeof *list->uuid, "%s", uuid);
    free(uuid);
}

void tc_placement_select_gpu_early(void)
{
    /* srun's comes last, since an mpiexec may itself use srun to reach the nodes. */
    static const char *const LOCAL_RANKS[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                              "MV2_COMM_WORLD_LOCAL_RANK", "PALS_LOCAL_RANKID",
                                              "SLURM_LOCALID"};
    const char *text = NULL, *why_none;
    for (size_t i = 0; i < TC_COUNT(LOCAL_RANKS) && !text; i++)
        text = getenv(LOCAL_RANKS[i]);
    long local_rank;
    if (!text || !tc_parse_integer(text, &local_rank))
        return;
    const int n_visible = tc_device_count(&why_none);
    if (n_visible)
        tc_device_try((int)(local_rank % n_visible));
}

const char *tc_placement_take_gpus(tc_run *run)
{
    const char *fault = NULL;
    const int n_visible = tc_device_count(&fault);
    gpu_list visible = {0};
    while (visible.count < TC_MIN(n_visible, TC_MAX_RANK_GPUS))
        add_gpu(&visible, visible.count);
    gpu_list *all = gather_on_node(&visible, sizeof visible);
    int n_peers = 0, turn = 0;
    for (int other = 0; other < tc_node_rank_count(); other++)
        if (memcmp(&all[other], &visible, sizeof visible) == 0) {
            n_peers++;
            turn += other < tc_node_rank();
        }
    free(all);

    const long asked = run->gpus_per_rank ? run->gpus_per_rank : TC_MAX_RANK_GPUS;
    const long most = run->program->drives_many_gpus ? asked : 1;
    for (int gpu = turn % TC_MAX(n_visible, 1); gpu < n_visible && run->n_gpus < most;
         gpu += n_peers) {
        if ((fault = tc_device_try(gpu)))
            break;
        run->gpus[run->n_gpus++] = gpu;
    }
    if (tc_ranks_first(fault) >= 0) {
        run->n_gpus = 0;
        return fault;
    }
    tc_device_select(run->gpus[0]);
    mine.devices = run->gpus;
    mine.visible = visible;
    for (int i = 0; i < run->n_gpus; i++)
        add_gpu(&mine.gpus, run->gpus[i]);
    return NULL;
}

int tc_placement_take_cores(int cores[])
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    if (mine.gpus.count)
        hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_load(topology) != 0)
        tc_fail(TC_EXIT_FAILED, "hwloc cannot read this machine's topology");
    for (int i = 0; i < mine.gpus.count; i++) {
        char *bus_id = tc_device_pci_bus_id(mine.devices[i]);
        tc_cores_near(topology, bus_id, &mine.near);
        free(bus_id);
    }
    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
    snprintf(mine.processor, sizeof mine.processor, "%s", model ? model : "unknown");
    tc_core_claim claim = {.near = mine.near};
    sched_getaffinity(0, sizeof claim.allowed, &claim.allowed);
    tc_core_claim *claims = gather_on_node(&claim, sizeof claim);
    const int count =
        tc_cores_divide(topology, claims, tc_node_rank_count(), tc_node_rank(), cores);
    free(claims);
    hwloc_topology_destroy(topology);
    return count;
}

/* A new string that names a GPU of this rank that others use too, or NULL. */
static char *shared_gpu(void)
{
    gpu_list *all = gather_on_node(&mine.gpus, sizeof mine.gpus);
    char *text = NULL;
    for (int i = 0; i < mine.gpus.count; i++) {
        int n_users = 0;
        for (int other = 0; other < tc_node_rank_count(); other++)
            for (int k = 0; k < all[other].count; k++)
                if (strcmp(all[other].uuid[k], mine.gpus.uuid[i]) == 0 && n_users++ == 0)
                    mine.owns[i] = other == tc_node_rank();
        if (n_users > 1 && !text)
            text =
                tc_format("%d ranks share %s; start one rank per GPU", n_users, mine.gpus.uuid[i]);
    }
    free(all);
    return text;
}

static char *oversubscribed(const cpu_set_t *runs_on)
{
    cpu_set_t *sets = gather_on_node(runs_on, sizeof *runs_on);
    int *threads = gather_on_node(&(int){tc_pool_size()}, sizeof(int));
    const double load = tc_cores_load(sets, threads, tc_node_rank_count(), tc_node_rank());
    free(threads);
    free(sets);
    const int n_cores = CPU_COUNT(runs_on);
    if (load < n_cores + 1e-6)
        return NULL;
    return tc_format("its cores are oversubscribed, with %.3g threads on %d; use fewer ranks or "
                     "--threads, or ask for more cores",
                     load, n_cores);
}

static char *far_from_gpu(const cpu_set_t *runs_on)
{
    cpu_set_t both;
    CPU_AND(&both, runs_on, &mine.near);
    if (!mine.gpus.count || CPU_COUNT(&both))
        return NULL;
    return tc_format(
        "its cores are far from its GPU; ask for the whole node, with --cpu-bind=none");
}

/* Add one warning for all ranks that have this problem, in the words of the lowest. Takes over
 * `text`, which is NULL on a rank without the problem. */
static void add_warning(json_t *warnings, const char *host, char *text)
{
    const int first = tc_ranks_first(text);
    if (first < 0)
        return;
    double count = text != NULL;
    tc_allreduce_sum(&count, 1);
    char *own = tc_format("rank %d on %s (%.0f of %d ranks): %s", tc_rank(), host, count,
                          tc_rank_count(), text ? text : "");
    char *warning = tc_broadcast_text(own, first);
    json_array_append_new(warnings, tc_json_text(warning));
    free(warning);
    free(own);
    free(text);
}

typedef struct {
    char host[HOST_NAME_MAX + 1];
    cpu_set_t runs_on;
    int threads;
    gpu_list gpus;
} rank_placement;

static json_t *gpus_json(const gpu_list *list)
{
    json_t *uuids = json_array();
    for (int i = 0; i < list->count; i++)
        json_array_append_new(uuids, json_string(list->uuid[i]));
    return uuids;
}

static json_t *placement_json(const rank_placement *one)
{
    char *cores = tc_cores_text(&one->runs_on);
    json_t *object = json_pack("{so ss si so}", "host", tc_json_text(one->host), "cores", cores,
                               "threads", one->threads, "gpus", gpus_json(&one->gpus));
    free(cores);
    return object;
}

void tc_placement_describe(json_t *machine)
{
    rank_placement here = {.threads = tc_pool_size(), .gpus = mine.gpus};
    gethostname(here.host, sizeof here.host - 1);
    sched_getaffinity(0, sizeof here.runs_on, &here.runs_on);
    const int n_ranks = tc_rank() == 0 ? tc_rank_count() : 0;
    rank_placement *of_rank = TC_NEW(rank_placement, n_ranks);
    MPI_Gather(&here, sizeof here, MPI_BYTE, of_rank, sizeof here, MPI_BYTE, 0, MPI_COMM_WORLD);
    json_t *placement = json_array(), *warnings = json_array();
    for (int rank = 0; rank < n_ranks; rank++)
        json_array_append_new(placement, placement_json(&of_rank[rank]));
    free(of_rank);

    add_warning(warnings, here.host, shared_gpu());
    add_warning(warnings, here.host, oversubscribed(&here.runs_on));
    add_warning(warnings, here.host, far_from_gpu(&here.runs_on));
    json_object_set_new(machine, "processor", tc_json_text(mine.processor));
    if (mine.visible.count)
        json_object_set_new(machine, "visible_gpus", gpus_json(&mine.visible));
    json_object_set_new(machine, "placement", placement);
    json_object_set_new(machine, "placement_warnings", warnings);
}

const char *tc_placement_own_gpu(int i)
{
    return mine.owns[i] ? mine.gpus.uuid[i] : NULL;
}
