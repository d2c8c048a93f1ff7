#include "lqcd/settings.h"

#include "common/fail.h"

#include <strings.h>

#define FIELD(name) offsetof(lq_settings, name)

// clang-format off
static const tc_option options[] = {
    {.name = "gauge", .type = TC_OPT_PATH, .offset = FIELD(gauge),
     .help = "gauge file to read: MILC, NERSC, ILDG or SciDAC"},
    {.name = "lattice", .type = TC_OPT_INTEGERS, .count = LQ_DIMS, .offset = FIELD(lattice),
     .min = 2, .max = LQ_MAX_EXTENT,
     .help = "even extents X,Y,Z,T of a quenched field to generate instead"},
    {.name = "beta", .type = TC_OPT_REAL, .offset = FIELD(heatbath.beta), .min = 0, .max = 1e6,
     .help = "coupling 6/g^2 of its Wilson plaquette action"},
    {.name = "seed", .type = TC_OPT_INTEGER, .offset = FIELD(heatbath.seed), .fallback = "1",
     .min = 0, .max = 1e15, .help = "seed of its random numbers"},
    {.name = "sweeps", .type = TC_OPT_INTEGER, .offset = FIELD(heatbath.sweeps), .fallback = "100",
     .min = 0, .max = 1e9, .help = "heatbath sweeps, starting from unit links"},
    {.name = "overrelaxations", .type = TC_OPT_INTEGER, .offset = FIELD(heatbath.overrelaxations),
     .fallback = "3", .min = 0, .max = 1000, .help = "overrelaxation passes in each sweep"},
    {.name = "save-gauge", .type = TC_OPT_OUTPUT, .offset = FIELD(save_gauge), .same_results = true,
     .help = "write the gauge field to this file, in MILC's format"},
    {.name = "action", .type = TC_OPT_CHOICE, .offset = FIELD(action), .choices = "asqtad|hisq",
     .help = "quark action; without one the run ends with the gauge field"},
    {.name = "masses", .type = TC_OPT_REALS, .offset = FIELD(masses), .min = 1e-9, .max = 1e6,
     .unit = "1/a", .help = "quark masses M1,M2,..."},
    {.name = "u0", .type = TC_OPT_REAL, .offset = FIELD(u0), .min = 0.1, .max = 2,
     .help = "tadpole factor of asqtad (default: the fourth root of the plaquette)"},
    {.name = "naik-epsilon", .type = TC_OPT_REAL, .offset = FIELD(naik_epsilon), .fallback = "0",
     .min = -2, .max = 2, .help = "correction to the Naik term of HISQ, for all masses"},
    {.name = "tolerance", .type = TC_OPT_REAL, .offset = FIELD(tolerance), .fallback = "1e-10",
     .min = 1e-30, .max = 0.1, .help = "true relative residual that every mass must reach"},
    {.name = "max-iterations", .type = TC_OPT_INTEGER, .offset = FIELD(max_iterations),
     .fallback = "100000", .min = 1, .max = 1e12, .same_results = true,
     .help = "give up after so many CG iterations in all"},
    {.name = "propagators", .type = TC_OPT_SWITCH, .offset = FIELD(propagators),
     .same_results = true, .help = "add the propagators to the file of --output"},
    {.name = "grid", .type = TC_OPT_INTEGERS, .count = LQ_DIMS, .offset = FIELD(grid), .min = 1,
     .max = LQ_MAX_EXTENT, .same_results = true,
     .help = "ranks along X,Y,Z,T (default: the grid with the least surface)"},
    {0},
};
// clang-format on

/* Options of physics that this program lacks; a hint at a similar name would mislead. */
static bool refuse_other_physics(const char *name, const char *value)
{
    (void)value;
    static const char *const names[] = {"kappa", "csw", "u1", "charge"};
    for (size_t i = 0; i < TC_COUNT(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            tc_fail(TC_EXIT_BAD_INPUT, "--%s: this version has no %s", names[i],
                    i < 2 ? "Wilson or clover quarks" : "U(1) field");
    return false;
}

const tc_program lq_program = {
    .name = "tercet-lqcd",
    .usage = "[CASE.ini] [options]",
    .summary = "Read or generate an SU(3) gauge field, solve for asqtad or HISQ quark propagators\n"
               "of several masses at once, and print their pion correlators.",
    .options = options,
    .other_flag = refuse_other_physics,
};

/* Refuse any of the options `names`, which end with NULL. */
static void refuse_given(const tc_run *run, const char *const names[], const char *reason)
{
    for (; *names; names++)
        if (tc_options_given(run->options, *names))
            tc_options_fail(run->options, *names, "%s", reason);
}

static void check_field(const tc_run *run, const lq_settings *settings)
{
    if (settings->gauge) {
        refuse_given(run,
                     (const char *[]){"lattice", "beta", "seed", "sweeps", "overrelaxations", NULL},
                     "this is for generating a field, but --gauge reads one");
        return;
    }
    if (!settings->lattice.count)
        tc_fail(TC_EXIT_BAD_INPUT, "there is no gauge field: give a case, --gauge FILE, or "
                                   "--lattice X,Y,Z,T with --beta; see --help");
    if (!tc_options_given(run->options, "beta"))
        tc_options_fail(run->options, "lattice", "generating a field needs --beta too");
    for (int mu = 0; mu < LQ_DIMS; mu++)
        if (!lq_extent_is_valid(settings->lattice.values[mu]))
            tc_options_fail(run->options, "lattice", "the %c extent is %ld, but it must be even",
                            "xyzt"[mu], settings -> lattice.values[mu]);
}

static void check_quarks(const tc_run *run, const lq_settings *settings)
{
    if (!tc_options_given(run->options, "action")) {
        refuse_given(run,
                     (const char *[]){"masses", "u0", "naik-epsilon", "tolerance", "max-iterations",
                                      "propagators", NULL},
                     "this needs --action asqtad or --action hisq");
        return;
    }
    if (!settings->masses.count)
        tc_options_fail(run->options, "action", "an action needs --masses too");
    if (settings->action == LQ_HISQ && settings->u0 != 0 && settings->u0 != 1)
        tc_options_fail(run->options, "u0", "HISQ has no tadpole factor; leave it out, or give 1");
    if (settings->action == LQ_ASQTAD && settings->naik_epsilon != 0)
        tc_options_fail(run->options, "naik-epsilon", "only HISQ has this correction");
    if (settings->propagators && !run->output)
        tc_options_fail(run->options, "propagators", "they need a file: give --output FILE.h5");
}

void lq_settings_check(const tc_run *run, const lq_settings *settings)
{
    check_field(run, settings);
    check_quarks(run, settings);
}
