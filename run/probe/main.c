/* tercet-probe: the limits of a machine, for rooflines and for predictions of scaling. */
#include "common/base/ranks.h"
#include "common/io/report.h"
#include "common/program/run.h"
#include "run/probe/probe.h"

enum { ALL, CPU, GPU, NETWORK };

#define FIELD(name) offsetof(probe_settings, name)
// clang-format off
static const tc_option OPTIONS[] = {
    {.name = "parts", .type = TC_OPT_CHOICE, .offset = FIELD(parts),
     .choices = "all|cpu|gpu|network", .default_value = "all", .help = "what to measure"},
    {.name = "memory", .type = TC_OPT_INTEGER, .offset = FIELD(memory_mib), .default_value = "1536",
     .min = 1, .max = 1 << 20, .unit = "MiB",
     .help = "what a node or a GPU streams through; it should be several times its caches"},
    {.name = "patterns", .type = TC_OPT_INTEGER, .offset = FIELD(patterns), .default_value = "120",
     .min = 24, .max = 10000, .help = "exchange patterns; a third are left out of the fit"},
    {.name = "rounds", .type = TC_OPT_INTEGER, .offset = FIELD(rounds), .default_value = "15",
     .min = 1, .max = 1000, .help = "how often each measurement is made; patterns twice as often"},
    {0}};
// clang-format on

static const tc_program PROGRAM = {
    .name = "tercet-probe",
    .usage = "[CASE.ini] [options]",
    .summary = "Measure memory bandwidth, peak FLOP/s, host-device copies, messages and global "
               "sums,\nand fit a model of the time that an exchange takes.",
    .options = OPTIONS};

static void probe_network(const probe_settings *settings, bool has_gpu)
{
    probe_messages(settings, TC_HOST_MEMORY);
    if (has_gpu)
        probe_messages(settings, TC_DEVICE_MEMORY);
    probe_sums(settings);
    probe_patterns(settings);
}

int main(int argc, char **argv)
{
    probe_settings settings = {0};
    tc_run *run = tc_run_open(&PROGRAM, &settings, argc, argv);
    tc_options_read_ini(run->options, run->config);
    if (run->output)
        tc_options_fail(run->options, "output", "the probe writes no HDF5 file; use --json");
    if (settings.parts == NETWORK && tc_rank_count() == 1)
        tc_options_fail(run->options, "parts", "the network needs at least 2 ranks");
    tc_run_start(run);
    const bool all = settings.parts == ALL, has_gpu = run->backend == TC_BACKEND_CUDA;
    if (settings.parts == GPU && !has_gpu)
        tc_options_fail(run->options, "parts", "the GPU needs the cuda back end");

    if (all || settings.parts == CPU) {
        probe_memory(&settings);
        probe_peak(&settings);
    }
    if (has_gpu && (all || settings.parts == GPU))
        probe_gpu(&settings);
    if (all && tc_rank_count() == 1)
        tc_say("network = not measured, because it needs at least 2 ranks");
    else if (all || settings.parts == NETWORK)
        probe_network(&settings, has_gpu);
    return tc_run_finish(run);
}
