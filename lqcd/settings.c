#include "lqcd/settings.h"

#include "common/base/fail.h"
#include "lqcd/solvers/gcr.h"

#define FIELD(name) offsetof(lq_settings, name)

/* Block CG needs double precision, so it pays only where it saves many iterations: for light
 * quarks, and for somewhat heavier ones while mass times sites is small, so that few modes lie
 * below the mass. */
#define LIGHT_MASS 0.01
#define LIGHT_MASS_IF_SMALL 0.03
#define SMALL_MASS_SITES 2000
/* The three colours of one source pay as a block up to this share of the latter mass. */
#define ONE_SOURCE_SHARE 0.5

// clang-format off
static const tc_option options[] = {
    {.name = "gauge", .type = TC_OPT_PATH, .offset = FIELD(gauge),
     .help = "gauge file to read: MILC, NERSC, ILDG, SciDAC or openQCD"},
    {.name = "gauge-list", .type = TC_OPT_PATH, .offset = FIELD(gauge_list),
     .help = "text file that names the gauge files of an ensemble, one on each line"},
    {.name = "lattice", .type = TC_OPT_INTEGERS, .count = LQ_DIMS, .offset = FIELD(lattice),
     .min = 2, .max = LQ_MAX_EXTENT,
     .help = "even extents X,Y,Z,T of a quenched field to generate instead"},
    {.name = "start", .type = TC_OPT_PATH, .offset = FIELD(start),
     .help = "gauge file from which to generate fields instead"},
    {.name = "beta", .type = TC_OPT_REAL, .offset = FIELD(heatbath.beta), .min = 0, .max = 1e6,
     .help = "coupling 6/g^2 of its Wilson plaquette action"},
    {.name = "seed", .type = TC_OPT_INTEGER, .offset = FIELD(heatbath.seed), .default_value = "1",
     .min = 0, .max = 1e15, .help = "seed of its random numbers"},
    {.name = "sweeps", .type = TC_OPT_INTEGER, .offset = FIELD(heatbath.sweeps), .default_value = "100",
     .min = 0, .max = 1e9, .help = "heatbath sweeps before the first field"},
    {.name = "overrelaxations", .type = TC_OPT_INTEGER, .offset = FIELD(heatbath.overrelaxations),
     .default_value = "3", .min = 0, .max = 1000, .help = "overrelaxation passes in each sweep"},
    {.name = "fields", .type = TC_OPT_INTEGER, .offset = FIELD(n_generated), .min = 1, .max = 1e6,
     .help = "measure an ensemble of so many fields of that chain"},
    {.name = "interval", .type = TC_OPT_INTEGER, .offset = FIELD(interval), .min = 1, .max = 1e6,
     .help = "sweeps from one of them to the next (default: 20)"},
    {.name = "gauge-fix", .type = TC_OPT_CHOICE, .offset = FIELD(gauge_fix), .choices = "auto|coulomb|none",
     .help = "fix Coulomb gauge; auto, the default, does so for a wall source unless the field is fixed already"},
    {.name = "gauge-fix-tolerance", .type = TC_OPT_REAL, .offset = FIELD(gauge_fix_tolerance),
     .min = 1e-24, .max = 1, .help = "mean square of the divergence at which that ends (default: 1e-8)"},
    {.name = "save-gauge", .type = TC_OPT_OUTPUT, .offset = FIELD(save_gauge), .same_results = true,
     .help = "write the gauge field to this file, in MILC's format; those of --fields to FILE.SWEEPS"},
    {.name = "u1", .type = TC_OPT_PATH, .offset = FIELD(u1), .help = "MILC U(1) file to read"},
    {.name = "generate-u1", .type = TC_OPT_SWITCH, .offset = FIELD(generate_u1),
     .help = "generate a quenched non-compact photon field instead (QED_L, Feynman gauge)"},
    {.name = "alpha", .type = TC_OPT_REAL, .offset = FIELD(alpha), .default_value = "0.0072973525693",
     .min = 0, .max = 100, .help = "its fine-structure constant e^2 / 4 pi"},
    {.name = "u1-seed", .type = TC_OPT_INTEGER, .offset = FIELD(u1_seed), .default_value = "1",
     .min = 0, .max = 1e15, .help = "seed of its random numbers"},
    {.name = "save-u1", .type = TC_OPT_OUTPUT, .offset = FIELD(save_u1), .same_results = true,
     .help = "write the U(1) field to this file, in MILC's format"},
    {.name = "charge", .type = TC_OPT_REAL, .offset = FIELD(charge), .min = -1e3, .max = 1e3,
     .unit = "e", .help = "the quark's charge in the U(1) field"},
    {.name = "splitting", .type = TC_OPT_SWITCH, .offset = FIELD(splitting), .same_results = true,
     .help = "also give the charged less the neutral pion mass, averaged over +e and -e"},
    {.name = "partner-charge", .type = TC_OPT_REAL, .offset = FIELD(partner_charge), .min = -1e3,
     .max = 1e3, .unit = "e", .help = "charge of that pion's other flavour (default: 1 less)"},
    {.name = "action", .type = TC_OPT_CHOICE, .offset = FIELD(action),
     .choices = "asqtad|hisq|clover", .help = "quark action; without one the run ends with the fields"},
    {.name = "masses", .type = TC_OPT_REALS, .offset = FIELD(masses), .min = 1e-9, .max = 1e6,
     .unit = "1/a", .help = "staggered quark masses M1,M2,..."},
    {.name = "naik-epsilon", .type = TC_OPT_REALS, .offset = FIELD(naik_epsilon), .default_value = "0",
     .min = -2, .max = 2, .help = "correction to HISQ's Naik term: one for all masses, or one each"},
    {.name = "kappa", .type = TC_OPT_REALS, .offset = FIELD(kappa), .min = 1e-9, .max = 1,
     .bare_if_one = true, .help = "hopping parameters K1,K2,... of clover quarks"},
    {.name = "csw", .type = TC_OPT_REAL, .offset = FIELD(csw), .min = -100, .max = 100,
     .help = "their clover coefficient; 0 gives Wilson quarks"},
    {.name = "u0", .type = TC_OPT_REAL, .offset = FIELD(u0), .min = 0.1, .max = 2,
     .help = "tadpole factor (default: for asqtad the plaquette's fourth root, for clover 1)"},
    {.name = "source", .type = TC_OPT_CHOICE, .offset = FIELD(source.kind), .default_value = "point",
     .choices = "point|wall|z2|corner-wall",
     .help = "a point; 1 or random signs on its whole time slice; or 1 on every second site along each axis"},
    {.name = "origin", .type = TC_OPT_INTEGERS, .count = LQ_DIMS, .offset = FIELD(origin),
     .default_value = "0,0,0,0", .min = 0, .max = LQ_MAX_EXTENT, .help = "the source's site X,Y,Z,T"},
    {.name = "source-times", .type = TC_OPT_INTEGERS, .offset = FIELD(source_times), .min = 0,
     .max = LQ_MAX_EXTENT, .help = "a source on each of the time slices T1,T2,..., at the origin's X,Y,Z"},
    {.name = "source-seed", .type = TC_OPT_INTEGER, .offset = FIELD(source.seed), .default_value = "1",
     .min = 0, .max = 1e15, .help = "seed of the random signs"},
    {.name = "mesons", .type = TC_OPT_SWITCH, .offset = FIELD(mesons), .same_results = true,
     .help = "also give the local mesons of all pairs of masses, and the staggered nucleon"},
    {.name = "momenta", .type = TC_OPT_INTEGERS, .offset = FIELD(momenta), .min = -LQ_MAX_EXTENT,
     .max = LQ_MAX_EXTENT, .unit = "2 pi/L", .help = "further momenta X,Y,Z X,Y,Z ... of those"},
    {.name = "plateau", .type = TC_OPT_INTEGERS, .count = 2, .offset = FIELD(plateau), .min = 0,
     .max = LQ_MAX_EXTENT, .same_results = true,
     .help = "also give the mean of each effective mass over the times FIRST,LAST"},
    {.name = "batch", .type = TC_OPT_INTEGER, .offset = FIELD(batch), .min = 1, .max = LQ_MAX_BATCH,
     .same_results = true,
     .help = "most sources to solve together by block CG (default: as fit the memory, if a staggered quark is light)"},
    {.name = "memory", .type = TC_OPT_REAL, .offset = FIELD(memory_mib), .min = 1, .max = 1e9, .unit = "MiB",
     .same_results = true, .help = "memory of a rank or its GPU that they are sized to (default: 80% of what there is)"},
    {.name = "solver", .type = TC_OPT_CHOICE, .offset = FIELD(solver), .default_value = "plain",
     .choices = "plain|gcr-dd", .same_results = true,
     .help = "multi-mass CG or BiCGstab; or GCR on Schwarz blocks, which sends fewer messages"},
    {.name = "blocks", .type = TC_OPT_INTEGERS, .count = LQ_DIMS, .offset = FIELD(block_counts), .min = 1,
     .max = LQ_MAX_EXTENT, .same_results = true,
     .help = "its blocks along X,Y,Z,T of the whole lattice (default: one per rank)"},
    {.name = "block-overlap", .type = TC_OPT_INTEGER, .offset = FIELD(block_overlap), .min = 0,
     .max = 8, .same_results = true,
     .help = "layers added on each face of a staggered block (default: 2 if it has 8, else 0)"},
    {.name = "block-sweeps", .type = TC_OPT_INTEGER, .offset = FIELD(block_sweeps), .min = 1,
     .max = 1000, .same_results = true,
     .help = "sweeps of its block solver (default: 10, and 5 more per layer of overlap)"},
    {.name = "gcr-basis", .type = TC_OPT_INTEGER, .offset = FIELD(gcr_basis), .default_value = "16",
     .min = 1, .max = LQ_MAX_GCR_BASIS, .same_results = true, .help = "its iterations between restarts"},
    {.name = "tolerance", .type = TC_OPT_REAL, .offset = FIELD(tolerance), .default_value = "1e-10",
     .min = 1e-30, .max = 0.1, .help = "true relative residual that every propagator must reach"},
    {.name = "slice-tolerance", .type = TC_OPT_REAL, .offset = FIELD(slice_tolerance), .min = 0, .max = 100,
     .help = "relative error allowed on each time slice, or 0 for any (default: 1e-5, or 1000 x tolerance if more)"},
    {.name = "max-iterations", .type = TC_OPT_INTEGER, .offset = FIELD(max_iterations),
     .default_value = "100000", .min = 1, .max = 1e12, .same_results = true,
     .help = "give up on a source after so many iterations, over all its masses"},
    {.name = "propagators", .type = TC_OPT_SWITCH, .offset = FIELD(propagators),
     .same_results = true, .help = "add the propagators to the file of --output"},
    {.name = "grid", .type = TC_OPT_INTEGERS, .count = LQ_DIMS, .offset = FIELD(grid), .min = 1,
     .max = LQ_MAX_EXTENT, .same_results = true,
     .help = "ranks along X,Y,Z,T (default: the grid with the least surface)"},
    {.name = "dry-run", .type = TC_OPT_SWITCH, .offset = FIELD(dry_run),
     .help = "only print the rank grid and the memory per rank"},
    {.name = "plan-ranks", .type = TC_OPT_INTEGER, .offset = FIELD(plan_ranks), .min = 1, .max = 1 << 20,
     .help = "the same for a job of so many ranks"},
    {.name = "benchmark", .type = TC_OPT_INTEGER, .offset = FIELD(benchmark), .min = 1, .max = 1e4,
     .help = "do not solve, but time the stencil beside a triad, in so many rounds"},
    {0},
};
// clang-format on

const tc_program lq_program = {
    .name = "tercet-lqcd",
    .usage = "[CASE.ini] [options]",
    .summary =
        "Read or generate SU(3) and U(1) gauge fields, solve for asqtad, HISQ or clover quark\n"
        "propagators, and print their hadron correlators and effective masses.",
    .options = options,
};

/* Refuse any of the options `names`, unless they are `allowed`. */
static void refuse_unless(bool allowed, const tc_run *run, const char *const names[],
                          const char *reason)
{
    for (; *names && !allowed; names++)
        if (tc_options_given(run->options, *names))
            tc_options_fail(run->options, *names, "%s", reason);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* If `needed`, option `name` must be there, because of option `cause`. */
static void require(bool needed, const tc_run *run, const char *name, const char *cause)
{
    if (needed && !tc_options_given(run->options, name))
        tc_options_fail(run->options, cause, "this needs --%s too", name);
}

/* Option `reader` gives the fields. As a flag it replaces what a config says about them. */
static void refuse_beside(const tc_run *run, const char *reader, const char *const names[])
{
    const bool by_flag = tc_options_given_by_flag(run->options, reader);
    for (; *names; names++)
        if ((by_flag ? tc_options_given_by_flag : tc_options_given)(run->options, *names))
            tc_options_fail(run->options, *names,
                            "this is for generating a field, but --%s reads one", reader);
}

static void check_gauge(const tc_run *run, lq_settings *settings)
{
    if (settings->gauge && settings->gauge_list)
        tc_options_fail(run->options, "gauge-list", "give either this or --gauge");
    settings->generates = !settings->gauge && !settings->gauge_list;
    if (!settings->generates) {
        refuse_beside(run, settings->gauge ? "gauge" : "gauge-list",
                      NAMES("lattice", "start", "beta", "seed", "sweeps", "overrelaxations",
                            "fields", "interval"));
        refuse_unless(settings->gauge, run, NAMES("save-gauge"),
                      "this writes one file, but --gauge-list reads many");
        return;
    }
    require(settings->interval, run, "fields", "interval");
    if (!settings->interval)
        settings->interval = 20;
    if (settings->heatbath.sweeps + settings->n_generated * settings->interval > 2e9)
        tc_options_fail(run->options, "fields", "a chain has at most 2e9 sweeps");
    if (settings->start) {
        refuse_beside(run, "start", NAMES("lattice"));
        require(!settings->dry_run, run, "beta", "start");
        return;
    }
    if (!settings->lattice.count)
        tc_fail(TC_EXIT_BAD_INPUT, "there is no gauge field: give a case, --gauge FILE, or "
                                   "--lattice X,Y,Z,T with --beta; see --help");
    require(!settings->dry_run, run, "beta", "lattice");
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        const long extent = settings->lattice.values[mu];
        if (!lq_extent_is_valid(extent))
            tc_options_fail(run->options, "lattice", "the %c extent is %ld, but it must be even",
                            lq_axis_name(mu), extent);
    }
}

static void check_photon(const tc_run *run, lq_settings *settings)
{
    const bool has_field = settings->u1 || settings->generate_u1;
    refuse_unless(!settings->generate_u1, run, NAMES("u1"),
                  "this reads a field, but --generate-u1 makes one");
    refuse_unless(settings->generate_u1, run, NAMES("alpha", "u1-seed"),
                  "this needs --generate-u1");
    refuse_unless(has_field, run, NAMES("charge", "save-u1"),
                  "this needs --u1 FILE or --generate-u1");
    refuse_unless(settings->splitting, run, NAMES("partner-charge"), "this needs --splitting");
    require(has_field && settings->has_action, run, "charge", settings->u1 ? "u1" : "generate-u1");
    require(settings->splitting, run, "charge", "splitting");
    if (!tc_options_given(run->options, "partner-charge"))
        settings->partner_charge = settings->charge - 1;
}

static void check_action(const tc_run *run, const lq_settings *settings)
{
    const bool wilson = settings->action == LQ_WILSON_CLOVER;
    const tc_reals *epsilon = &settings->naik_epsilon;
    refuse_unless(wilson, run, NAMES("kappa", "csw"), "this is for --action clover");
    refuse_unless(!wilson, run, NAMES("masses"), "clover quarks have --kappa instead");
    require(!wilson && !settings->benchmark, run, "masses", "action");
    require(wilson, run, "kappa", "action");
    require(wilson, run, "csw", "action");
    if (settings->action == LQ_HISQ && settings->u0 != 0 && settings->u0 != 1)
        tc_options_fail(run->options, "u0", "HISQ has no tadpole factor; leave it out, or give 1");
    for (int i = 0; i < epsilon->count; i++)
        if (settings->action != LQ_HISQ && epsilon->values[i] != 0)
            tc_options_fail(run->options, "naik-epsilon", "only HISQ has this correction");
    if (epsilon->count != 1 && epsilon->count != settings->masses.count)
        tc_options_fail(run->options, "naik-epsilon",
                        "there are %d values for %d masses; give one for all, or one each",
                        epsilon->count, settings->masses.count);
}

static void check_solver(const tc_run *run, const lq_settings *settings)
{
    const bool reference = run->backend == TC_BACKEND_REFERENCE;
    refuse_unless(settings->source.kind == LQ_Z2, run, NAMES("source-seed"),
                  "this needs --source z2");
    refuse_unless(settings->solver == LQ_GCR_DD, run,
                  NAMES("blocks", "block-overlap", "block-sweeps", "gcr-basis"),
                  "this needs --solver gcr-dd");
    refuse_unless(!reference, run, NAMES("benchmark"), "this is for the cpu and cuda back ends");
    if (settings->action == LQ_WILSON_CLOVER && settings->block_overlap > 0)
        tc_options_fail(run->options, "block-overlap",
                        "only the blocks of staggered quarks can overlap");
    require(settings->propagators, run, "output", "propagators");
}

static void check_measurements(const tc_run *run, lq_settings *settings)
{
    const tc_integers *times = &settings->source_times;
    for (int i = 0; i < times->count; i++)
        for (int earlier = 0; earlier < i; earlier++)
            if (times->values[earlier] == times->values[i])
                tc_options_fail(run->options, "source-times", "%ld is there twice",
                                times->values[i]);
    if (times->count && settings->origin.values[LQ_T] != 0)
        tc_options_fail(run->options, "origin",
                        "--source-times gives the times, so make this one 0");
    refuse_unless(settings->mesons, run, NAMES("momenta"), "this needs --mesons");
    if (settings->momenta.count % 3)
        tc_options_fail(run->options, "momenta", "each needs 3 numbers, but there are %d",
                        settings->momenta.count);
    if (settings->batch > 1 &&
        (settings->action == LQ_WILSON_CLOVER || settings->solver != LQ_PLAIN))
        tc_options_fail(run->options, "batch",
                        "block CG is for staggered quarks and the plain solver");

    const lq_source_kind kind = settings->source.kind;
    if (settings->gauge_fix == LQ_FIX_IF_NEEDED && kind != LQ_WALL && kind != LQ_CORNER_WALL)
        settings->gauge_fix = LQ_DO_NOT_FIX;
    refuse_unless(settings->gauge_fix != LQ_DO_NOT_FIX, run, NAMES("gauge-fix-tolerance"),
                  "this needs --gauge-fix coulomb, or a wall source");
    if (settings->gauge_fix_tolerance == 0)
        settings->gauge_fix_tolerance = 1e-8;
    refuse_unless(!settings->gauge_list && (!settings->generates || settings->n_generated < 2), run,
                  NAMES("propagators", "benchmark", "save-u1"),
                  "this is for one field, not an ensemble");
}

void lq_settings_check(const tc_run *run, lq_settings *settings)
{
    settings->has_action = tc_options_given(run->options, "action");
    settings->dry_run |= settings->plan_ranks > 0;
    check_gauge(run, settings);
    check_photon(run, settings);
    refuse_unless(settings->has_action, run,
                  NAMES("masses", "u0", "naik-epsilon", "kappa", "csw", "charge", "source",
                        "origin", "solver", "tolerance", "slice-tolerance", "max-iterations",
                        "propagators", "benchmark", "source-times", "mesons", "plateau", "batch",
                        "memory"),
                  "this needs --action asqtad, hisq or clover");
    if (settings->has_action)
        check_action(run, settings);
    check_solver(run, settings);
    check_measurements(run, settings);
    if (!tc_options_given(run->options, "slice-tolerance"))
        settings->slice_tolerance = fmax(1e-5, 1e3 * settings->tolerance);
}

/* An overlap of 2 makes a block of 8 layers five times as large; thinner ones would grow more. */
static int default_overlap(const lq_settings *settings, const lq_lattice *lattice)
{
    enum { OVERLAP = 2, MIN_LAYERS = 8 };
    int n_cut_axes = 0;
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        const int count = settings->blocks.count[mu];
        if (count > 1 && lattice->extent[mu] < MIN_LAYERS * count)
            return 0;
        n_cut_axes += count > 1;
    }
    return n_cut_axes && settings->action != LQ_WILSON_CLOVER ? OVERLAP : 0;
}

static void choose_blocks(const tc_run *run, lq_settings *settings, const lq_lattice *lattice)
{
    settings->blocks = lq_blocks_make(lattice, settings->block_counts.values);
    if (!tc_options_given(run->options, "block-overlap"))
        settings->block_overlap = default_overlap(settings, lattice);
    if (run->backend == TC_BACKEND_REFERENCE) /* it has no extended blocks */
        settings->block_overlap = 0;
    settings->blocks.overlap = (int)settings->block_overlap;
    if (!settings->block_sweeps)
        settings->block_sweeps = 10 + 5 * settings->block_overlap;
}

void lq_settings_fit_lattice(const tc_run *run, lq_settings *settings, const lq_lattice *lattice)
{
    if (settings->solver == LQ_GCR_DD)
        choose_blocks(run, settings, lattice);
    for (int mu = 0; mu < LQ_DIMS; mu++) {
        const int x = settings->source.origin.x[mu] = (int)settings->origin.values[mu];
        if (x >= lattice->extent[mu])
            tc_options_fail(run->options, "origin", "%c is %d, but the lattice ends at %d",
                            lq_axis_name(mu), x, lattice->extent[mu] - 1);
    }
    const double if_small =
        fmin(SMALL_MASS_SITES / (double)lq_global_volume(lattice), LIGHT_MASS_IF_SMALL);
    settings->heaviest_shared = settings->batch ? INFINITY : fmax(LIGHT_MASS, if_small);
    const bool may_block_one = !settings->batch && run->backend != TC_BACKEND_CUDA;
    settings->heaviest_alone = may_block_one ? ONE_SOURCE_SHARE * if_small : 0;
    const int nt = lattice->extent[LQ_T];
    for (int i = 0; i < settings->source_times.count; i++)
        if (settings->source_times.values[i] >= nt)
            tc_options_fail(run->options, "source-times", "one is %ld, but the lattice ends at %d",
                            settings->source_times.values[i], nt - 1);
    const long *plateau = settings->plateau.values;
    if (plateau && (plateau[0] > plateau[1] || plateau[1] >= nt / 2))
        tc_options_fail(run->options, "plateau",
                        "give the earlier time first; the effective masses end at %d", nt / 2 - 1);
}

void lq_settings_choose_u0(lq_settings *settings, double plaquette)
{
    if (settings->u0 != 0)
        return;
    if (settings->action == LQ_ASQTAD && !(plaquette > 1e-4))
        tc_fail(TC_EXIT_BAD_INPUT, "a plaquette of %g gives no tadpole factor; give --u0",
                plaquette);
    settings->u0 = settings->action == LQ_ASQTAD ? pow(plaquette, 0.25) : 1;
}

static double naik_epsilon(const lq_settings *settings, int row)
{
    return settings->naik_epsilon.values[settings->naik_epsilon.count > 1 ? row : 0];
}

bool lq_share_operator(const lq_settings *settings, int row, int other)
{
    return settings->action == LQ_WILSON_CLOVER
               ? row == other
               : naik_epsilon(settings, row) == naik_epsilon(settings, other);
}

bool lq_begins_operator(const lq_settings *settings, int row)
{
    for (int before = 0; before < row; before++)
        if (lq_share_operator(settings, before, row))
            return false;
    return true;
}

int lq_count_operators(const lq_settings *settings)
{
    int count = 0;
    for (int row = 0; row < lq_count_rows(settings); row++)
        count += lq_begins_operator(settings, row);
    return count * (settings->splitting ? 4 : 1);
}

static bool has_mass_up_to(const lq_settings *settings, int row, double heaviest)
{
    for (int other = 0; other < settings->masses.count && settings->solver == LQ_PLAIN; other++)
        if (lq_share_operator(settings, row, other) && settings->masses.values[other] <= heaviest)
            return true;
    return false;
}

bool lq_solves_together(const lq_settings *settings, int row)
{
    return has_mass_up_to(settings, row, settings->heaviest_shared);
}

bool lq_blocks_one_source(const lq_settings *settings, int row)
{
    return has_mass_up_to(settings, row, settings->heaviest_alone);
}

bool lq_uses_block_cg(const lq_settings *settings)
{
    bool uses = settings->batch_size > 1;
    for (int row = 0; row < settings->masses.count; row++)
        uses |= lq_blocks_one_source(settings, row);
    return uses;
}

lq_source lq_settings_source(const lq_settings *settings, int number)
{
    lq_source source = settings->source;
    if (settings->source_times.count)
        source.origin.x[LQ_T] = (int)settings->source_times.values[number];
    return source;
}

lq_action lq_settings_action(const lq_settings *settings, int row)
{
    if (settings->action == LQ_WILSON_CLOVER)
        return lq_clover(settings->kappa.values[row], settings->csw, settings->u0);
    return settings->action == LQ_HISQ ? lq_hisq(naik_epsilon(settings, row))
                                       : lq_asqtad(settings->u0);
}
