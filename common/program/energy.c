/* Joules are NaN where a counter cannot be read, and so is every sum that has such a part. */
#include "common/program/energy.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/io/report.h"
#include "common/program/placement.h"

#include <dlfcn.h>
#include <glob.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <time.h>

/* ---- NVML comes with the driver, so it is loaded at run time. Its calls return 0 on success. */

static struct {
    void *library;
    int n_gpus;
    double at_start;
} nvml;

static void open_nvml(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    int (*init)(void) = library ? dlsym(library, "nvmlInit_v2") : NULL;
    nvml.library = init && init() == 0 ? library : NULL;
}

static void close_nvml(void)
{
    int (*shutdown)(void) = nvml.library ? dlsym(nvml.library, "nvmlShutdown") : NULL;
    if (shutdown)
        shutdown();
}

/* A GPU's energy since the driver was loaded. It is found by UUID, since NVML and CUDA number the
 * GPUs differently. */
static double gpu_joules(const char *uuid)
{
    if (!nvml.library)
        return NAN;
    int (*find)(const char *, void **) = dlsym(nvml.library, "nvmlDeviceGetHandleByUUID");
    int (*read)(void *, unsigned long long *) =
        dlsym(nvml.library, "nvmlDeviceGetTotalEnergyConsumption");
    void *device;
    unsigned long long millijoules;
    if (!find || !read || find(uuid, &device) != 0 || read(device, &millijoules) != 0)
        return NAN;
    return 1e-3 * (double)millijoules;
}

static double joules_of_own_gpus(void)
{
    double joules = 0;
    for (int i = 0; i < nvml.n_gpus; i++)
        joules += tc_placement_own_gpu(i) ? gpu_joules(tc_placement_own_gpu(i)) : 0;
    return joules;
}

/* ---- RAPL, through Linux's powercap files. A counter wraps within minutes, so a thread of each
 * node's first rank follows it. */

enum { MAX_ZONES = 64, SECONDS_BETWEEN_READINGS = 10 };

static struct {
    int n_zones;
    char *folder[MAX_ZONES];
    double last[MAX_ZONES], microjoules;
    pthread_t follower;
    sem_t done;
} rapl;

static void read_word(const char *folder, const char *name, char word[32])
{
    char *path = tc_format("%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%31s", word) != 1)
        snprintf(word, 32, "nan");
    if (file)
        fclose(file);
    free(path);
}

static double read_number(const char *folder, const char *name)
{
    char word[32];
    read_word(folder, name, word);
    return strtod(word, NULL);
}

static void read_zones(void)
{
    for (int z = 0; z < rapl.n_zones; z++) {
        const double now = read_number(rapl.folder[z], "energy_uj");
        rapl.microjoules += now - rapl.last[z];
        if (now < rapl.last[z])
            rapl.microjoules += read_number(rapl.folder[z], "max_energy_range_uj");
        rapl.last[z] = now;
    }
}

static void *follow_zones(void *unused)
{
    while (sem_timedwait(&rapl.done,
                         &(struct timespec){time(NULL) + SECONDS_BETWEEN_READINGS, 0}) != 0)
        read_zones();
    return unused;
}

/* Open the package and DRAM zones; the others (core, uncore, psys) overlap these. Linux lists AMD's
 * zones as intel-rapl too. */
static void open_rapl(void)
{
    const char *root = getenv("TERCET_POWERCAP");
    char *pattern = tc_format("%s/intel-rapl:*", root ? root : "/sys/class/powercap");
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && rapl.n_zones < MAX_ZONES; i++) {
        char name[32];
        read_word(found.gl_pathv[i], "name", name);
        if (strncmp(name, "package", strlen("package")) != 0 && strcmp(name, "dram") != 0)
            continue;
        rapl.folder[rapl.n_zones] = tc_format("%s", found.gl_pathv[i]);
        rapl.last[rapl.n_zones++] = read_number(found.gl_pathv[i], "energy_uj");
    }
    globfree(&found);
    free(pattern);
    sem_init(&rapl.done, 0, 0);
    if (rapl.n_zones && pthread_create(&rapl.follower, NULL, follow_zones, NULL) != 0)
        rapl.n_zones = 0;
}

static double close_rapl(void)
{
    if (!rapl.n_zones)
        return NAN;
    sem_post(&rapl.done);
    pthread_join(rapl.follower, NULL);
    read_zones();
    while (rapl.n_zones)
        free(rapl.folder[--rapl.n_zones]);
    return rapl.microjoules > 0 ? 1e-6 * rapl.microjoules : NAN;
}

/* ---- The report */

static double started;

void tc_energy_start(const tc_run *run)
{
    nvml.n_gpus = run->n_gpus;
    if (nvml.n_gpus)
        open_nvml();
    nvml.at_start = joules_of_own_gpus();
    if (tc_node_rank() == 0)
        open_rapl();
    started = tc_now();
}

/* A counter that has not moved has measured nothing. */
static json_t *report_joules(const char *part, double joules)
{
    if (joules > 0)
        tc_say("energy_to_solution.%s = %.1f J", part, joules);
    else
        tc_say("energy_to_solution.%s = not available", part);
    return joules > 0 ? json_real(joules) : json_null();
}

void tc_energy_report(void)
{
    tc_barrier();
    double joules[] = {tc_node_rank() == 0 ? close_rapl() : 0,
                       joules_of_own_gpus() - nvml.at_start};
    const double seconds = tc_now() - started;
    close_nvml();
    tc_allreduce_sum(joules, TC_COUNT(joules));
    json_t *cpu = report_joules("cpu", joules[0]), *gpu = report_joules("gpu", joules[1]);
    tc_report_section("energy", json_pack("{so so sf}", "cpu_joules", cpu, "gpu_joules", gpu,
                                          "seconds", seconds));
}
