#include "namd-kernel/input.h"

#include "common/fail.h"
#include "common/memory.h"
#include "namd-kernel/coordinates.h"
#include "namd-kernel/psf.h"
#include "namd-kernel/water.h"

#include <string.h>

/* Returns whether the system is the water box. */
static bool water_edges(const md_settings *settings, double edges[3])
{
    const tc_reals *box = &settings->water_box;
    for (int k = 0; k < 3; k++)
        edges[k] = box->count ? box->values[k % box->count] : 0;
    return box->count > 0;
}

md_structure md_input_structure(const md_settings *settings)
{
    double edges[3];
    return water_edges(settings, edges) ? md_water_structure(edges)
                                        : md_read_psf(settings->structure);
}

static md_lennard_jones read_lennard_jones(const md_settings *settings,
                                           const md_structure *structure)
{
    md_parameters parameters = {0};
    if (settings->water_box.count)
        md_water_parameters(&parameters);
    for (int i = 0; i < settings->parameters.count; i++)
        if (settings->charmm_parameters)
            md_read_charmm_parameters(settings->parameters.values[i], &parameters);
        else
            md_read_xplor_parameters(settings->parameters.values[i], &parameters);
    const md_lennard_jones lj = md_parameters_tabulate(&parameters, structure);
    md_parameters_free(&parameters);
    return lj;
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
        if (cell->width[axis] < md_settings_list_radius(settings) / 4)
            tc_fail(TC_EXIT_BAD_INPUT, "pairlistdist (%g) spans more than four cells",
                    md_settings_list_radius(settings));
    }
}

static md_cell read_cell(const md_settings *settings)
{
    md_cell cell = {0};
    double edges[3];
    water_edges(settings, edges);
    for (int axis = 0; axis < 3; axis++) {
        cell.basis[axis][axis] = edges[axis];
        copy_if_given(&settings->cell_vectors[axis], cell.basis[axis]);
    }
    copy_if_given(&settings->cell_origin, cell.origin);
    if (settings->extended_system)
        md_read_extended_system(settings->extended_system, &cell);
    if (!md_cell_complete(&cell))
        tc_fail(TC_EXIT_BAD_INPUT, "%s: the cell's vectors are not independent",
                settings->extended_system ? settings->extended_system : "cellBasisVector1 to 3");
    check_cell_size(&cell, settings);
    return cell;
}

md_system md_input_system(const md_settings *settings, md_structure structure)
{
    md_system system = {.structure = structure, .model = md_settings_model(settings)};
    system.cell = read_cell(settings);
    system.lj = read_lennard_jones(settings, &structure);
    system.exclusions = md_find_exclusions(&structure, settings->exclude);
    return system;
}

/* As in NAMD, `coordinates` must fit the structure even where binary ones replace them. */
static md_vector *read_positions(const md_settings *settings, int n_atoms)
{
    double edges[3];
    if (water_edges(settings, edges))
        return md_water_positions(edges);
    md_vector *positions =
        settings->coordinates ? md_read_text_coordinates(settings->coordinates, n_atoms) : NULL;
    if (!settings->binary_coordinates)
        return positions;
    free(positions);
    return md_read_binary_coordinates(settings->binary_coordinates, n_atoms);
}

md_domain md_input_domain(const md_settings *settings, const md_system *system)
{
    int shape[3];
    for (int axis = 0; axis < settings->grid.count; axis++)
        shape[axis] = (int)settings->grid.values[axis];
    md_vector *positions = read_positions(settings, system->structure.n_atoms);
    const md_domain domain =
        md_decompose(system, (const md_vector *)positions, settings->grid.count ? shape : NULL);
    free(positions);
    return domain;
}
