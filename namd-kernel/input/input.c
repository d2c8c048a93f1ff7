#include "namd-kernel/input/input.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "namd-kernel/backend/memory_estimate.h"
#include "namd-kernel/input/topology_files.h"
#include "namd-kernel/pme/ewald.h"
#include "namd-kernel/pme/mesh.h"
#include "namd-kernel/readers/coordinates.h"
#include "namd-kernel/system/mobility.h"
#include "namd-kernel/system/tables.h"
#include "namd-kernel/system/tail_correction.h"
#include "namd-kernel/system/units.h"
#include "namd-kernel/system/water.h"

#include <string.h>

/* Returns whether the system is the water box. */
static bool water_edges(const md_settings *settings, double edges[3])
{
    const tc_reals *box = &settings->water_box;
    for (int k = 0; k < 3; k++)
        edges[k] = box->count ? box->values[k % box->count] : 0;
    return box->count > 0;
}

static bool keeps_no_term(const md_system *system, md_term_kind kind, const int atoms[])
{
    (void)system, (void)kind, (void)atoms;
    return false;
}

/* Rigid bonds take their lengths from the bonds and angles, even if those add no energy. */
static int n_kinds_needed(const md_settings *settings)
{
    if (settings->terms == MD_TERMS_ALL)
        return MD_N_TERM_KINDS;
    return settings->rigid == MD_RIGID_NONE ? 0 : MD_ANGLE + 1;
}

static void apply_parameters(const md_settings *settings, md_system *system)
{
    md_parameters parameters = {0};
    if (settings->water_box.count)
        md_water_parameters(&parameters);
    else
        parameters = md_input_parameters(settings);
    system->lj = md_parameters_tabulate(&parameters, &system->structure);

    md_bonded_assign(&system->bonded, &parameters, &system->structure, n_kinds_needed(settings));
    md_parameters_free(&parameters);
}

/* The extra terms come last, so that they fix no lengths. */
static void find_interactions(const md_settings *settings, md_system *system)
{
    const md_structure *structure = &system->structure;
    if (settings->amber.is_on)
        md_bonded_add(&system->bonded, structure->terms);
    else
        apply_parameters(settings, system);
    system->groups = md_find_groups(structure, &system->bonded, settings->rigid);
    md_find_mobility(system, true);
    system->omits_fixed_terms = structure->is_fixed && !settings->fixed.keeps_forces;
    md_bonded_add(&system->bonded, structure->extra_terms);
    md_bonded_index(system, settings->terms == MD_TERMS_ALL ? md_term_is_flexible : keeps_no_term);
    const bool are_listed = settings->amber.is_on && settings->amber.reads_exclusions;
    system->exclusions =
        md_find_exclusions(structure, are_listed ? MD_EXCLUDE_NONE : settings->exclude);
    if (settings->corrects_tail && !md_cell_is_periodic(&system->cell))
        tc_fail(TC_EXIT_BAD_INPUT, "LJcorrection needs a cell of three vectors");
    if (settings->corrects_tail)
        system->tail = md_find_tail(system);
}

static void copy_if_given(const tc_reals *vector, double to[3])
{
    if (vector->count)
        memcpy(to, vector->values, 3 * sizeof(double));
}

/* An atom must not reach two images of another. */
static void check_cell_size(const md_cell *cell, const md_settings *settings)
{
    for (int axis = 0; axis < 3; axis++) {
        if (!cell->periodic[axis])
            continue;
        if (cell->width[axis] * (1 + 1e-12) < 2 * settings->cutoff)
            tc_fail(TC_EXIT_BAD_INPUT,
                    "the cell is too small for the cutoff of %g: across vector %d its faces are "
                    "%g angstrom apart, less than twice that",
                    settings->cutoff, axis + 1, cell->width[axis]);
        if (cell->width[axis] < settings->pairlist_distance / 4)
            tc_fail(TC_EXIT_BAD_INPUT, "pairlistdist (%g) spans more than four cells",
                    settings->pairlist_distance);
    }
}

static md_cell read_cell(const md_settings *settings, tc_hdf5 *checkpoint)
{
    md_cell cell = {0};
    double edges[3];
    water_edges(settings, edges);
    for (int axis = 0; axis < 3; axis++) {
        cell.basis[axis][axis] = edges[axis];
        copy_if_given(&settings->cell_vectors[axis], cell.basis[axis]);
    }
    copy_if_given(&settings->cell_origin, cell.origin);
    copy_if_given(&settings->piston.strain_rate, cell.strain_rate);
    if (checkpoint && tc_hdf5_has(checkpoint, "cell/vectors")) {
        tc_hdf5_read(checkpoint, "cell/vectors", TC_FLOAT64,
                     &(tc_hyperslab){2, {3, 3}, {0}, {3, 3}}, cell.basis);
        tc_hdf5_read_list(checkpoint, "cell/origin", TC_FLOAT64, 3, cell.origin);
        if (tc_hdf5_has(checkpoint, "cell/strain_rate"))
            tc_hdf5_read_list(checkpoint, "cell/strain_rate", TC_FLOAT64, 3, cell.strain_rate);
    } else if (settings->extended_system) {
        if (tc_root_begin())
            md_read_extended_system(settings->extended_system, &cell);
        tc_root_end();
        tc_broadcast(&cell, sizeof cell, 0);
    }
    if (!md_cell_complete(&cell))
        tc_fail(TC_EXIT_BAD_INPUT, "%s: the cell's vectors are not independent",
                settings->extended_system ? settings->extended_system : "cellBasisVector1 to 3");
    check_cell_size(&cell, settings);
    return cell;
}

static md_pair_model pair_model(const md_settings *settings, bool all_double)
{
    const md_form switched = settings->force_switching ? MD_FORCE_SWITCHED : MD_SWITCHED;
    md_pair_model model = {.form = settings->switching ? switched : MD_TRUNCATED,
                           .cutoff = settings->cutoff,
                           .switch_distance = settings->switch_distance,
                           .coulomb = MD_COULOMB / settings->dielectric,
                           .one_four_scale = settings->one_four_scale};
    if (!settings->pme)
        return model;
    if (settings->pme_tolerance * model.cutoff > 0.5)
        tc_fail(TC_EXIT_BAD_INPUT, "PMETolerance (%g) is too large for a cutoff of %g",
                settings->pme_tolerance, model.cutoff);
    model.beta = md_ewald_coefficient(model.cutoff, settings->pme_tolerance);
    model.correction = md_fit_ewald_correction(model.beta, model.cutoff, all_double);
    return model;
}

static void check_spacing(const md_settings *settings, const md_pme_grid *grid, int axis,
                          double length, double beta)
{
    const double widest = md_pme_widest_spacing(grid->order, beta, settings->pme_grid_spacing);
    if (length / grid->size[axis] > widest * (1 + 1e-9))
        tc_fail(TC_EXIT_BAD_INPUT,
                "the PME grid is too coarse: %d points along vector %d give a spacing of %.3g "
                "angstrom, above %.3g; set PMEGridSize%c to %d or more, or give only "
                "PMEGridSpacing 1",
                grid->size[axis], axis + 1, length / grid->size[axis], widest, 'X' + axis,
                md_pme_grid_size(length / widest));
}

/* A resumed run keeps its grid, although a barostat has changed the cell. */
static md_pme_grid choose_pme_grid(const md_settings *settings, const md_system *system,
                                   tc_hdf5 *checkpoint)
{
    enum { MAX_POINTS = 4096 };
    const md_cell *cell = &system->cell;
    if (!md_cell_is_periodic(cell))
        tc_fail(TC_EXIT_BAD_INPUT, "PME needs a cell of three vectors: give cellBasisVector1 to 3, "
                                   "or extendedSystem");
    md_pme_grid grid = {.order = (int)settings->pme_order,
                        .self_energy = md_ewald_self_energy(&system->structure, &system->model)};
    if (checkpoint && tc_hdf5_has(checkpoint, "mesh")) {
        int64_t size[3];
        tc_hdf5_read_list(checkpoint, "mesh", TC_INT64, 3, size);
        for (int axis = 0; axis < 3; axis++)
            grid.size[axis] = (int)size[axis];
        return grid;
    }
    for (int axis = 0; axis < 3; axis++) {
        const double length = sqrt(md_dot(cell->basis[axis], cell->basis[axis]));
        const double lowest = length / settings->pme_grid_spacing;
        grid.size[axis] = settings->pme_grid_size[axis]
                              ? (int)settings->pme_grid_size[axis]
                              : md_pme_grid_size(fmin(fmax(lowest, grid.order), MAX_POINTS + 1));
        if (grid.size[axis] < grid.order || grid.size[axis] > MAX_POINTS)
            tc_fail(TC_EXIT_BAD_INPUT,
                    "PMEGridSize%c, given or from PMEGridSpacing, must lie between PMEInterpOrder "
                    "(%d) and %d",
                    'X' + axis, grid.order, MAX_POINTS);
        check_spacing(settings, &grid, axis, length, system->model.beta);
    }
    return grid;
}

/* NULL if no file has them. */
static md_vector *read_velocities(const md_settings *settings, int n_atoms)
{
    if (settings->binary_velocities)
        return md_read_binary_coordinates(settings->binary_velocities, n_atoms);
    if (!settings->velocities)
        return NULL;
    md_vector *velocities = md_read_text_coordinates(settings->velocities, n_atoms);
    const tc_range ids = md_share_of_ids(n_atoms);
    for (size_t i = 0; i < ids.end - ids.begin; i++)
        for (int k = 0; k < 3; k++)
            velocities[i][k] /= MD_VELOCITY_UNIT_PER_PS;
    return velocities;
}

/* As in NAMD, the positions in text must fit the structure even where binary ones replace them. */
static md_start read_start(const md_settings *settings, int n_atoms, md_vector *text_positions)
{
    md_start start = {.positions = text_positions};
    double edges[3];
    if (water_edges(settings, edges))
        start.positions = md_water_positions(edges, md_share_of_ids(n_atoms));
    if (settings->binary_coordinates) {
        free(text_positions);
        start.positions = md_read_binary_coordinates(settings->binary_coordinates, n_atoms);
    }
    start.velocities = settings->plan_ranks ? NULL : read_velocities(settings, n_atoms);
    return start;
}

md_system md_input_system(const md_settings *settings, bool all_double, tc_hdf5 *checkpoint,
                          md_start *start)
{
    double edges[3];
    md_vector *text_positions = NULL;
    const md_topology topology =
        water_edges(settings, edges)
            ? (md_topology){md_water_structure(edges), .tables = md_tables_make()}
            : md_input_topology(settings, checkpoint ? NULL : &text_positions);
    md_system system = {.structure = topology.structure,
                        .lj = topology.lj,
                        .bonded = md_bonded_make(topology.tables),
                        .model = pair_model(settings, all_double)};
    system.cell = read_cell(settings, checkpoint);
    if (settings->pme)
        system.pme = choose_pme_grid(settings, &system, checkpoint);
    md_require_memory_for_atoms(&system, settings->plan_ranks > 0);
    if (!settings->plan_ranks)
        md_require_memory_for_pme(&system, all_double);
    find_interactions(settings, &system);
    *start =
        checkpoint ? (md_start){0} : read_start(settings, system.structure.n_atoms, text_positions);
    return system;
}

md_problem md_input_problem(const tc_run *run, const md_settings *settings, const md_system *system,
                            const md_partition *partition)
{
    const bool on_gpu = run->backend == TC_BACKEND_CUDA;
    const double radius = md_settings_list_radius(settings, on_gpu, partition->n_ranks);
    md_problem problem = {
        system, run->precision == TC_PRECISION_DOUBLE, radius,
        fmin(settings->cutoff + settings->prune_buffer, radius),
        .mesh_share = 1 / (double)TC_MIN(settings->pme_interval, settings->energy_interval)};
    if (system->pme.order)
        md_mesh_choose(&problem, partition,
                       settings->mesh_ranks.count ? settings->mesh_ranks.values : NULL, on_gpu);
    return problem;
}

/* The axes go in reverse to the search for a shape, so that ties cut the first, as PME's slabs do.
 */
tc_grid md_input_grid(const md_settings *settings, const md_system *system, md_vector positions[],
                      int n_ranks)
{
    const md_cell *cell = &system->cell;
    const tc_range ids = md_share_of_ids(system->structure.n_atoms);
    double extents[3];
    for (int axis = 0; axis < 3; axis++) {
        double ends[2] = {-INFINITY, -INFINITY}; /* minus the lowest fraction, and the highest */
        for (size_t i = 0; i < ids.end - ids.begin && !cell->periodic[axis]; i++) {
            ends[0] = fmax(ends[0], -md_cell_fraction(cell, positions[i], axis));
            ends[1] = fmax(ends[1], md_cell_fraction(cell, positions[i], axis));
        }
        tc_allreduce_max(ends, 2);
        extents[2 - axis] = cell->periodic[axis] ? cell->width[axis] : ends[0] + ends[1] + 1;
    }
    int reversed[3];
    tc_grid_best_shape(3, extents, 0, n_ranks, reversed);
    int shape[3] = {reversed[2], reversed[1], reversed[0]};
    for (int axis = 0; axis < settings->grid.count; axis++)
        shape[axis] = (int)settings->grid.values[axis];
    return tc_grid_make(3, shape, tc_rank());
}

static md_vector *read_stored(tc_hdf5 *checkpoint, const char *name, int n_atoms)
{
    const tc_range ids = md_share_of_ids(n_atoms);
    const tc_hyperslab share = {2, {n_atoms, 3}, {ids.begin}, {ids.end - ids.begin, 3}};
    md_vector *vectors = TC_NEW(md_vector, ids.end - ids.begin);
    tc_hdf5_read(checkpoint, name, TC_FLOAT64, &share, vectors);
    return vectors;
}

md_domain md_input_domain(const md_settings *settings, const md_system *system, md_start start,
                          tc_hdf5 *checkpoint)
{
    if (checkpoint) {
        start.positions = read_stored(checkpoint, "positions", system->structure.n_atoms);
        start.velocities = read_stored(checkpoint, "velocities", system->structure.n_atoms);
    }
    const tc_grid grid = md_input_grid(settings, system, start.positions, tc_rank_count());
    const md_domain domain = md_domain_make(system, start.positions, start.velocities, grid);
    free(start.positions);
    free(start.velocities);
    return domain;
}
