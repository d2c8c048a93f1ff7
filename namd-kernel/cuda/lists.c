#include "namd-kernel/cuda/lists.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "namd-kernel/pme/ewald.h"
#include "namd-kernel/system/nonbonded_tables.h"

#include <string.h>

/* In atoms per cubic angstrom. A thinner system is taken to be water with voids. */
static const double USUAL_DENSITY = 0.1;

/* A multiprocessor runs some 6 jobs at once, and needs a few rounds to even out. */
enum { JOBS_PER_MULTIPROCESSOR = 32, MAX_PARTS = 16 };
enum { LAYERS_PER_TILE = 32, FIRST_RECORDS = 4 };

void md_gpu_lists_open(md_gpu_lists *lists, const md_problem *problem, md_gpu_arrays *arrays)
{
    const md_system *system = problem->system;
    const md_exclusions *exclusions = &system->exclusions;
    const int n_atoms = system->structure.n_atoms;
    *lists = (md_gpu_lists){
        problem, arrays,
        .data = {system->cell, .n_types = system->lj.n_types, .max_records = FIRST_RECORDS},
        tc_pinned_allocate(1, sizeof(md_gpu_list_sizes))};
    md_gpu_data *data = &lists->data;
    MD_GPU_ALLOCATE(arrays, data->sizes, 1);
    MD_GPU_ALLOCATE(arrays, data->home_slot_of_id, n_atoms);
    MD_GPU_COPY(arrays, data->exclusions.first, n_atoms + 1, exclusions->first);
    MD_GPU_COPY(arrays, data->exclusions.partners, exclusions->first[n_atoms],
                exclusions->partners);
    MD_GPU_COPY(arrays, data->type_of_id, n_atoms, system->structure.type);

    double *charge = TC_NEW(double, n_atoms);
    for (int id = 0; id < n_atoms; id++)
        charge[id] = sqrt(system->model.coulomb) * system->structure.charge[id];
    MD_GPU_COPY(arrays, data->charge_of_id, n_atoms, charge);
    free(charge);

    void *table = md_lj_table(system, problem->all_double);
    data->lj_table = md_gpu_array_for(arrays, &data->lj_table,
                                      md_lj_table_bytes(&system->lj, problem->all_double), table);
    free(table);

    float cubics[MD_MAX_CUBICS][4];
    if (system->pme.order && !problem->all_double)
        data->n_cubics = md_ewald_cubics(system->model.beta, system->model.cutoff, cubics);
    MD_GPU_COPY(arrays, data->cubics, data->n_cubics, cubics);
}

void md_gpu_lists_close(md_gpu_lists *lists)
{
    tc_pinned_free(lists->sizes);
}

static double list_radius(const md_gpu_lists *lists)
{
    return lists->problem->list_radius * MD_LIST_SLACK;
}

static void list_images(md_gpu_lists *lists, const tc_grid *grid)
{
    md_gpu_data *data = &lists->data;
    double n_images = 1;
    for (int axis = 0; axis < 3; axis++) {
        const bool wraps = data->cell.periodic[axis] && grid->shape[axis] == 1;
        data->reach[axis] = wraps ? 1 + (int)(list_radius(lists) / data->cell.width[axis]) : 0;
        n_images *= 2 * data->reach[axis] + 1;
    }
    if (n_images > UINT16_MAX)
        tc_fail(TC_EXIT_BAD_INPUT, "pairlistdist spans too many periodic cells for a GPU");
    data->n_images = (int)n_images;
    md_vector *shifts = TC_NEW(md_vector, data->n_images);
    for (int image = 0; image < data->n_images; image++) {
        int steps[3];
        for (int axis = 0, rest = image; axis < 3; rest /= 2 * data->reach[axis] + 1, axis++)
            steps[axis] = rest % (2 * data->reach[axis] + 1) - data->reach[axis];
        md_cell_translation(&data->cell, steps, shifts[image]);
    }
    MD_GPU_COPY(lists->arrays, data->image_shift, data->n_images, shifts);
    free(shifts);
}

/* Columns as wide as a cubic tile, unless that would leave most of them empty. */
static void choose_bins(const md_gpu_data *data, const md_atoms *atoms, const int ids[],
                        md_gpu_set *set)
{
    double span[3], length[3];
    for (int axis = 0; axis < 3; axis++) {
        double low = data->reach[axis] ? 0 : INFINITY, high = data->reach[axis] ? 1 : -INFINITY;
        for (int i = 0; i < atoms->count && !data->reach[axis]; i++)
            if (ids[i] >= 0) {
                const double fraction = md_cell_fraction(&data->cell, atoms->position[i], axis);
                low = TC_MIN(low, fraction);
                high = TC_MAX(high, fraction);
            }
        set->low[axis] = isfinite(low) ? low : 0;
        span[axis] = fmax(high - low, 1 / data->cell.width[axis]);
        length[axis] = span[axis] * data->cell.width[axis];
    }
    const double volume = span[0] * span[1] * span[2] * md_cell_volume(&data->cell);
    const double edge = cbrt(MD_GPU_TILE / fmax(atoms->count / volume, USUAL_DENSITY));
    const double max_columns = 1 + 2.0 * atoms->count / MD_GPU_TILE;
    const double width = fmax(edge, sqrt(length[0] * length[1] / max_columns));
    double n_columns = 1;
    for (int axis = 0; axis < 2; axis++)
        n_columns *= set->n_bins[axis] =
            (int)fmax(fmin(round(length[axis] / width), max_columns / n_columns), 1);
    set->n_bins[2] =
        1 + (int)fmin(LAYERS_PER_TILE * length[2] / edge, 2.0 * atoms->count / n_columns);
    for (int axis = 0; axis < 3; axis++)
        set->bins_per_cell[axis] = set->n_bins[axis] / span[axis];
    set->n_atoms = atoms->count;
    set->max_tiles = atoms->count ? atoms->count / MD_GPU_TILE + (int)n_columns : 0;
}

static size_t n_tiles(const md_gpu_data *data)
{
    return (size_t)data->sets[MD_GPU_HOME].max_tiles + data->sets[MD_GPU_IMPORTS].max_tiles;
}

void md_gpu_lists_load(md_gpu_lists *lists, const md_domain *domain, const md_halo *halo)
{
    md_gpu_data *data = &lists->data;
    md_gpu_arrays *arrays = lists->arrays;
    md_gpu_set *sets = data->sets;
    const int n_home = domain->home.count, n_local = n_home + halo->imports.count;
    if (!data->n_images)
        list_images(lists, &domain->grid);

    int *ids = TC_NEW(int, n_local);
    memcpy(ids, domain->home.id, n_home * sizeof(int));
    for (int i = 0; i < halo->imports.count; i++)
        ids[n_home + i] = halo->request[i] < 0 ? halo->imports.id[i] : -1;
    choose_bins(data, &domain->home, ids, &sets[MD_GPU_HOME]);
    choose_bins(data, &halo->imports, ids + n_home, &sets[MD_GPU_IMPORTS]);
    sets[MD_GPU_IMPORTS].first_atom = n_home;
    sets[MD_GPU_IMPORTS].first_tile = sets[MD_GPU_HOME].max_tiles;
    MD_GPU_COPY(arrays, data->id, n_local, ids);
    free(ids);

    const size_t n_slots = n_tiles(data) * MD_GPU_TILE;
    for (md_gpu_set *set = sets; set < sets + MD_GPU_N_SETS; set++)
        MD_GPU_ALLOCATE(arrays, set->bin_first,
                        set->n_bins[0] * set->n_bins[1] * (set->n_bins[2] + 1));
    MD_GPU_ALLOCATE(arrays, data->wrap, n_local);
    MD_GPU_ALLOCATE(arrays, data->bin_and_rank, n_local);
    MD_GPU_ALLOCATE(arrays, data->atom, n_slots);
    MD_GPU_ALLOCATE(arrays, data->position, 3 * n_slots);
    MD_GPU_ALLOCATE(arrays, data->force, 3 * n_slots);
    MD_GPU_ALLOCATE(arrays, data->charge, n_slots);
    MD_GPU_ALLOCATE(arrays, data->type, n_slots);
    MD_GPU_ALLOCATE(arrays, data->tile_atoms, n_tiles(data));
    MD_GPU_ALLOCATE(arrays, data->tile_box, n_tiles(data));
    tc_device_zero(data->home_slot_of_id, lists->problem->system->structure.n_atoms * sizeof(int),
                   arrays->stream);
}

static void allocate_for_search(md_gpu_lists *lists)
{
    md_gpu_data *data = &lists->data;
    const size_t n_records = n_tiles(data) * MD_GPU_TILE_CLUSTERS * data->max_records;
    MD_GPU_ALLOCATE(lists->arrays, data->record_tile, n_records);
    MD_GPU_ALLOCATE(lists->arrays, data->record_kinds, n_records);
    for (md_gpu_set *set = data->sets; set < data->sets + MD_GPU_N_SETS; set++) {
        const size_t n_entries = (size_t)set->max_jobs * MD_GPU_JOB_ENTRIES;
        MD_GPU_ALLOCATE(lists->arrays, set->jobs, set->max_jobs);
        MD_GPU_ALLOCATE(lists->arrays, set->outer, n_entries);
        if (md_problem_prunes(lists->problem))
            MD_GPU_ALLOCATE(lists->arrays, set->pruned, n_entries);
        else
            set->pruned = set->outer;
    }
}

/* Raise the limits that the last search has passed; false if there are none. */
static bool raise_limits(md_gpu_lists *lists)
{
    md_gpu_data *data = &lists->data;
    const md_gpu_list_sizes *sizes = lists->sizes;
    bool raised = sizes->n_records > data->max_records;
    if (sizes->n_records > UINT8_MAX)
        tc_fail(TC_EXIT_FAILED,
                "four atoms have excluded partners in more than %d places, which "
                "is too many for a GPU; use --backend cpu",
                UINT8_MAX);
    if (raised)
        data->max_records = TC_MIN(sizes->n_records + 4, UINT8_MAX);
    for (int set = 0; set < MD_GPU_N_SETS; set++)
        if (sizes->n_jobs[set] > data->sets[set].max_jobs) {
            data->sets[set].max_jobs = sizes->n_jobs[set] + sizes->n_jobs[set] / 8;
            raised = true;
        }
    return raised;
}

void md_gpu_lists_build(md_gpu_lists *lists, md_vector *position)
{
    md_gpu_data *data = &lists->data;
    tc_stream *stream = lists->arrays->stream;
    const int wanted = JOBS_PER_MULTIPROCESSOR * tc_device_multiprocessors();
    int parts = TC_MIN(1 + wanted / (data->sets[MD_GPU_HOME].max_tiles + 1), MAX_PARTS);
    md_gpu_set *home = &data->sets[MD_GPU_HOME];
    home->max_jobs = TC_MAX(home->max_jobs, parts * home->max_tiles); /* a first guess */
    do {
        allocate_for_search(lists);
        tc_device_zero(data->sizes, sizeof(md_gpu_list_sizes), stream);
        for (int set = 0; set < MD_GPU_N_SETS; set++) {
            md_gpu_sort(data, set, position, stream);
            md_gpu_search(data, set, list_radius(lists), parts, stream);
        }
        tc_device_download(lists->sizes, data->sizes, sizeof(md_gpu_list_sizes), stream);
        tc_stream_wait(stream);
    } while (raise_limits(lists));
}
