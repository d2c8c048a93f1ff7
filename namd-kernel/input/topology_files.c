#include "namd-kernel/input/topology_files.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/paths.h"
#include "common/base/ranks.h"
#include "namd-kernel/readers/coordinates.h"
#include "namd-kernel/readers/extra_bonds.h"
#include "namd-kernel/readers/parm7.h"
#include "namd-kernel/readers/psf.h"
#include "namd-kernel/system/tables.h"
#include "namd-kernel/system/templates.h"

#include <string.h>

/* Rank 0's array, which is new on the other ranks. */
static void *broadcast_array(void *array, size_t count, size_t item_bytes)
{
    if (tc_rank() > 0)
        array = tc_allocate(count, item_bytes);
    tc_broadcast(array, count * item_bytes, 0);
    return array;
}

#define BROADCAST(array, count) ((array) = broadcast_array(array, count, sizeof *(array)))

static void broadcast_tuples(md_tuples *list)
{
    list->capacity = list->count;
    BROADCAST(list->items, list->count * (list->arity + 1));
}

static md_topology read_structure(const md_settings *settings)
{
    const bool writes_pdb = !settings->binary_output || !settings->binary_restart;
    if (!settings->amber.is_on)
        return md_read_psf(settings->structure, writes_pdb);
    const md_one_four_rule rule = {settings->exclude == MD_EXCLUDE_SCALED_1_4,
                                   settings->one_four_scale, settings->amber.lj_divisor,
                                   settings->amber.reads_exclusions};
    return md_read_parm7(settings->amber.topology, rule, writes_pdb);
}

/* The files with a line for each atom. They are read side by side, since one may have many uses. */
enum { POSITIONS, POINTS, STIFFNESS, MARKS, N_USES };

typedef struct {
    const md_settings *settings;
    md_topology *topology;
    md_columns *files[N_USES]; /* NULL if unused, or read for an earlier use */
    int source[N_USES];        /* the use for which its file is read */
} atom_files;

static void open_atom_files(atom_files *all, bool with_positions)
{
    const md_settings *settings = all->settings;
    const int n_atoms = all->topology->structure.n_atoms;
    const bool restrains = settings->restraints.is_on;
    const char *paths[N_USES] = {settings->coordinates, settings->restraints.points,
                                 settings->restraints.stiffness, settings->fixed.path};
    const unsigned columns[N_USES] = {
        with_positions && settings->coordinates ? MD_POSITION_COLUMNS : 0,
        restrains ? MD_POSITION_COLUMNS : 0, restrains ? 1u << settings->restraints.column : 0,
        settings->fixed.is_on ? 1u << settings->fixed.column : 0};
    unsigned wanted[N_USES] = {0};
    for (int use = 0; use < N_USES; use++) {
        int *source = &all->source[use];
        paths[use] = paths[use] ? paths[use] : settings->coordinates;
        while (*source < use &&
               !(columns[use] && wanted[*source] && tc_same_file(paths[*source], paths[use])))
            ++*source;
        wanted[*source] |= columns[use];
    }
    for (int use = 0; use < N_USES; use++)
        if (wanted[use])
            all->files[use] = md_columns_open(paths[use], n_atoms, wanted[use]);
    if (with_positions && settings->amber.coordinates)
        all->files[POSITIONS] = md_columns_open_amber(settings->amber.coordinates, n_atoms);
}

static void read_atom(void *context, int id, md_vector position)
{
    const atom_files *all = context;
    md_topology *topology = all->topology;
    double rows[N_USES][MD_N_COLUMNS] = {0};
    for (int use = 0; use < N_USES; use++)
        if (all->files[use])
            md_columns_next(all->files[use], rows[use]);
    const double *at = rows[all->source[POINTS]];
    const double k = rows[all->source[STIFFNESS]][all->settings->restraints.column];
    if (k > 0)
        md_add_extra_term(
            topology, MD_RESTRAINT, &id,
            md_add_restraint_entry(&topology->tables, (md_restraint){{at[0], at[1], at[2]}, k}));
    if (rows[all->source[MARKS]][all->settings->fixed.column] != 0)
        md_fix_atom(topology, id);
    memcpy(position, rows[POSITIONS], sizeof(md_vector));
}

/* Add the restraints and the fixed atoms to rank 0's topology. Returns this rank's share of the
 * positions in text, or NULL. */
static md_vector *read_atom_files(const md_settings *settings, md_topology *topology,
                                  bool with_positions)
{
    atom_files all = {settings, .topology = topology};
    int n_atoms = topology->structure.n_atoms;
    tc_broadcast(&n_atoms, sizeof n_atoms, 0);
    if (tc_root_begin())
        open_atom_files(&all, with_positions);
    tc_root_end();
    md_vector *positions = with_positions ? md_scatter_vectors(n_atoms, read_atom, &all) : NULL;
    if (tc_root_begin()) {
        for (int id = 0; id < n_atoms && !with_positions; id++)
            read_atom(&all, id, (md_vector){0});
        for (int use = 0; use < N_USES; use++)
            if (all.files[use])
                md_columns_close(all.files[use]);
    }
    tc_root_end();
    return positions;
}

static md_restraint_form restraint_form(const md_settings *settings)
{
    md_restraint_form form = {settings->restraints.scaling,
                              .exponent = (int)settings->restraints.exponent};
    for (int axis = 0; axis < 3; axis++)
        form.axes[axis] =
            !settings->restraints.selects_axes || settings->restraints.is_selected[axis];
    return form;
}

static md_topology read_terms(const md_settings *settings)
{
    md_topology topology = read_structure(settings);
    for (int i = 0; i < settings->extra_bonds.paths.count && settings->extra_bonds.is_on; i++)
        md_read_extra_bonds(settings->extra_bonds.paths.values[i],
                            settings->extra_bonds.has_cosine_angles, &topology);
    return topology;
}

static void complete(const md_settings *settings, md_topology *topology)
{
    md_find_templates(topology);
    if (settings->restraints.is_on)
        topology->tables.restraint_form = restraint_form(settings);
    if (settings->restraints.is_on && !topology->tables.n_restraints)
        tc_warn("constraints is on, but no atom has a positive k in conskcol");
    if (settings->fixed.is_on && !topology->structure.is_fixed)
        tc_warn("fixedAtoms is on, but fixedAtomsCol marks no atom");
}

static void broadcast_structure(md_structure *s)
{
    BROADCAST(s->blocks.each, s->blocks.count);
    BROADCAST(s->charge, s->n_template_atoms);
    BROADCAST(s->mass, s->n_template_atoms);
    BROADCAST(s->type, s->n_template_atoms);
    BROADCAST(s->n_copies, s->n_template_atoms);
    BROADCAST(s->type_names, s->n_types);
    if (s->is_fixed)
        BROADCAST(s->is_fixed, s->n_template_atoms);
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++) {
        broadcast_tuples(&s->terms[kind]);
        broadcast_tuples(&s->extra_terms[kind]);
    }
    broadcast_tuples(&s->explicit_exclusions);
}

static void broadcast_parameters(md_bonded_tables *tables, md_lennard_jones *lj)
{
    BROADCAST(tables->harmonics, tables->capacity.harmonics = tables->n_harmonics);
    BROADCAST(tables->torsions, tables->capacity.torsions = tables->n_torsions);
    BROADCAST(tables->cmaps, tables->capacity.cmaps = tables->n_cmaps);
    BROADCAST(tables->restraints, tables->capacity.restraints = tables->n_restraints);
    const size_t n_types = lj->n_types;
    if (!n_types)
        return;
    BROADCAST(lj->types, n_types);
    BROADCAST(lj->pairs, 2 * n_types * n_types);
    BROADCAST(lj->overridden, n_types * n_types);
}

md_topology md_input_topology(const md_settings *settings, md_vector **positions)
{
    md_topology topology = {0};
    if (tc_root_begin())
        topology = read_terms(settings);
    tc_root_end();
    md_vector *share = read_atom_files(
        settings, &topology, positions && (settings->coordinates || settings->amber.coordinates));
    if (positions)
        *positions = share;
    if (tc_root_begin())
        complete(settings, &topology);
    tc_root_end();
    tc_broadcast(&topology, sizeof topology, 0);
    if (tc_rank() > 0)
        topology.structure.labels = (md_labels){0};
    broadcast_structure(&topology.structure);
    broadcast_parameters(&topology.tables, &topology.lj);
    return topology;
}

md_parameters md_input_parameters(const md_settings *settings)
{
    md_parameters p = {0};
    if (tc_root_begin())
        for (int i = 0; i < settings->parameters.count; i++)
            (settings->charmm_parameters ? md_read_charmm_parameters : md_read_xplor_parameters)(
                settings->parameters.values[i], &p);
    tc_root_end();
    tc_broadcast(&p, sizeof p, 0);
    BROADCAST(p.nonbonded, p.n_nonbonded);
    BROADCAST(p.nbfixes, p.n_nbfixes);
    BROADCAST(p.masses, p.n_masses);
    BROADCAST(p.bonded, p.n_bonded);
    for (size_t i = 0; i < p.n_bonded; i++)
        if (p.bonded[i].grid)
            BROADCAST(p.bonded[i].grid, MD_CMAP_SIZE * MD_CMAP_SIZE);
    return p;
}
