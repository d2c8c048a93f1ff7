#include "namd-kernel/settings.h"

#include "common/fail.h"
#include "common/ranks.h"

#include <math.h>

static const double COULOMB_CONSTANT = 332.0636; /* NAMD's, in kcal angstrom / (mol e^2) */
static const double DEFAULT_LIST_BUFFER = 1.5;

#define FIELD(name) offsetof(md_settings, name)
#define VECTOR(field)                                                                              \
    .type = TC_OPT_REALS, .count = 3, .offset = FIELD(field), .unit = "angstrom",                  \
    .min = -MD_LARGEST_COORDINATE, .max = MD_LARGEST_COORDINATE

// clang-format off
const tc_option md_options[] = {
    {.name = "structure", .type = TC_OPT_PATH, .offset = FIELD(structure),
     .help = "PSF file"},
    {.name = "coordinates", .type = TC_OPT_PATH, .offset = FIELD(coordinates),
     .help = "PDB or CHARMM CRD file"},
    {.name = "binCoordinates", .type = TC_OPT_PATH, .offset = FIELD(binary_coordinates),
     .help = "NAMD binary coordinates; they replace those of `coordinates`"},
    {.name = "parameters", .type = TC_OPT_PATHS, .offset = FIELD(parameters),
     .help = "parameter or stream file; repeat it for more, of which the later override"},
    {.name = "paraTypeCharmm", .type = TC_OPT_SWITCH, .offset = FIELD(charmm_parameters),
     .fallback = "off", .help = "the parameters are in CHARMM's format, not X-PLOR's"},
    {.name = "waterBox", .type = TC_OPT_REALS, .offset = FIELD(water_box), .unit = "angstrom",
     .min = 3, .max = 2000,
     .help = "in place of all input files, a periodic box of TIP3P water with one or three edges"},
    {.name = "cellBasisVector1", VECTOR(cell_vectors[0]),
     .help = "first vector of the periodic cell; an axis without one is open"},
    {.name = "cellBasisVector2", VECTOR(cell_vectors[1]), .help = "second vector"},
    {.name = "cellBasisVector3", VECTOR(cell_vectors[2]), .help = "third vector"},
    {.name = "cellOrigin", VECTOR(cell_origin), .help = "centre of the cell"},
    {.name = "extendedSystem", .type = TC_OPT_PATH, .offset = FIELD(extended_system),
     .help = "NAMD .xsc file; its cell replaces that of the keywords"},
    {.name = "terms", .type = TC_OPT_CHOICE, .offset = FIELD(terms), .choices = "all|nonbonded",
     .fallback = "all",
     .help = "which terms to compute; a system that has bonded terms needs `nonbonded`"},
    {.name = "cutoff", .type = TC_OPT_REAL, .offset = FIELD(cutoff), .unit = "angstrom",
     .fallback = "12", .min = 0.1, .max = 1e4,
     .help = "distance beyond which atoms do not interact"},
    {.name = "switching", .type = TC_OPT_SWITCH, .offset = FIELD(switching), .fallback = "on",
     .help = "switch Lennard-Jones and shift electrostatics to zero; off truncates both"},
    {.name = "switchdist", .type = TC_OPT_REAL, .offset = FIELD(switch_distance),
     .unit = "angstrom", .fallback = "10", .min = 0, .max = 1e4,
     .help = "distance at which the switch begins"},
    {.name = "vdwForceSwitching", .type = TC_OPT_SWITCH, .offset = FIELD(force_switching),
     .fallback = "off", .help = "switch the Lennard-Jones force rather than its energy"},
    {.name = "exclude", .type = TC_OPT_CHOICE, .offset = FIELD(exclude),
     .choices = "none|1-2|1-3|1-4|scaled1-4", .fallback = "scaled1-4",
     .help = "bonded neighbours that do not interact"},
    {.name = "1-4scaling", .alias = "oneFourScaling", .type = TC_OPT_REAL,
     .offset = FIELD(one_four_scale), .fallback = "1", .min = 0, .max = 1,
     .help = "factor on the electrostatics of 1-4 pairs under scaled1-4"},
    {.name = "dielectric", .type = TC_OPT_REAL, .offset = FIELD(dielectric), .fallback = "1",
     .min = 1, .max = 1e9, .help = "relative permittivity"},
    {.name = "pairlistdist", .type = TC_OPT_REAL, .offset = FIELD(pairlist_distance),
     .unit = "angstrom", .min = 0.1, .max = 2e4, .same_results = true,
     .help = "radius of the halo and the outer pair list; by default the cutoff plus 1.5"},
    {.name = "pruneBuffer", .type = TC_OPT_REAL, .offset = FIELD(prune_buffer),
     .unit = "angstrom", .fallback = "0.5", .min = 0, .max = 100, .same_results = true,
     .help = "how far beyond the cutoff the kernel's own list reaches, up to pairlistdist"},
    {.name = "grid", .type = TC_OPT_INTEGERS, .count = 3, .offset = FIELD(grid),
     .min = 1, .max = 1e6, .same_results = true,
     .help = "ranks along each axis of the cell; by default those with the least surface"},
    {.name = "repeat", .type = TC_OPT_INTEGER, .offset = FIELD(repeat), .fallback = "1",
     .min = 1, .max = 1e9, .same_results = true,
     .help = "time this many evaluations of the forces, and as many with energies and virial"},
    {.name = "forces", .type = TC_OPT_OUTPUT, .offset = FIELD(forces),
     .help = "write the forces as text: atom (from 1), fx, fy, fz in kcal/mol/angstrom"},
    {.name = "configSeconds", .type = TC_OPT_REAL, .offset = FIELD(config_seconds), .unit = "s",
     .fallback = "10", .min = 0.01, .max = 1e6, .same_results = true,
     .help = "time limit for the config's Tcl; only the flag can change it"},
    {0}};
// clang-format on

static void check_water_box(const md_settings *settings, const tc_options *options)
{
    static const char *const REPLACED[] = {
        "structure",        "coordinates",      "binCoordinates",   "parameters",
        "cellBasisVector1", "cellBasisVector2", "cellBasisVector3", "extendedSystem"};
    if (settings->water_box.count != 1 && settings->water_box.count != 3)
        tc_options_fail(options, "waterBox", "give one edge or three");
    for (size_t i = 0; i < TC_COUNT(REPLACED); i++)
        if (tc_options_given(options, REPLACED[i]))
            tc_options_fail(options, REPLACED[i], "cannot go with waterBox, which replaces it");
}

static void check_files_named(const md_settings *settings)
{
    const char *missing = !settings->structure                                      ? "structure"
                          : !settings->coordinates && !settings->binary_coordinates ? "coordinates"
                          : !settings->parameters.count                             ? "parameters"
                                                                                    : NULL;
    if (missing)
        tc_fail(TC_EXIT_BAD_INPUT,
                "no %s given: name the file in a NAMD config or as --%s FILE, or try "
                "--waterBox 40 --terms nonbonded; see --help",
                missing, missing);
}

void md_settings_check(const md_settings *settings, const tc_options *options)
{
    if (settings->water_box.count)
        check_water_box(settings, options);
    else
        check_files_named(settings);

    const double distance = settings->switch_distance;
    if (settings->switching && (distance <= 0 || distance >= settings->cutoff))
        tc_options_fail(options, tc_options_given(options, "switchdist") ? "switchdist" : "cutoff",
                        "switchdist (%g) must lie between 0 and the cutoff (%g), unless switching "
                        "is off",
                        distance, settings->cutoff);
    if (md_settings_list_radius(settings) < settings->cutoff)
        tc_options_fail(options, "pairlistdist", "%g is less than the cutoff (%g)",
                        settings->pairlist_distance, settings->cutoff);

    const long *grid = settings->grid.values;
    if (settings->grid.count && grid[0] * grid[1] * grid[2] != tc_rank_count())
        tc_options_fail(options, "grid", "%ld x %ld x %ld domains do not match %d ranks", grid[0],
                        grid[1], grid[2], tc_rank_count());
}

md_pair_model md_settings_model(const md_settings *settings)
{
    const md_form switched = settings->force_switching ? MD_FORCE_SWITCHED : MD_SWITCHED;
    return (md_pair_model){.form = settings->switching ? switched : MD_TRUNCATED,
                           .cutoff = settings->cutoff,
                           .switch_distance = settings->switch_distance,
                           .coulomb = COULOMB_CONSTANT / settings->dielectric,
                           .one_four_scale = settings->one_four_scale};
}

double md_settings_list_radius(const md_settings *settings)
{
    return settings->pairlist_distance ? settings->pairlist_distance
                                       : settings->cutoff + DEFAULT_LIST_BUFFER;
}

double md_settings_pruned_radius(const md_settings *settings)
{
    return fmin(settings->cutoff + settings->prune_buffer, md_settings_list_radius(settings));
}
