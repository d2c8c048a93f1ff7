#include "namd-kernel/cuda/pairs.h"

#include "common/memory.h"
#include "namd-kernel/cuda/jobs.h"
#include "namd-kernel/pair_data.h"

/* A multiprocessor runs some 20 of these warps at once, and needs a few rounds to even out. */
enum { JOBS_PER_MULTIPROCESSOR = 64 };

static void upload_atoms(md_gpu_pairs *pairs)
{
    const md_system *system = pairs->problem->system;
    const md_layout *layout = &pairs->layout;
    const bool all_double = pairs->problem->all_double;
    const double root_coulomb = sqrt(system->model.coulomb);
    void *charge = tc_allocate(layout->n_slots, md_real_bytes(all_double));
    void *table = md_lj_table(system, all_double);
    int *type = TC_NEW(int, layout->n_slots);
    for (int slot = 0; slot < layout->n_slots; slot++) {
        const int id = layout->id[slot];
        if (id < 0)
            continue;
        md_store_real(charge, slot, root_coulomb * system->structure.charge[id], all_double);
        type[slot] = system->structure.type[id];
    }

    md_gpu_data *data = &pairs->data;
    tc_stream *stream = pairs->stream;
    data->position = tc_device_allocate(layout->n_slots, sizeof(md_vector));
    data->force = tc_device_allocate(layout->n_slots, sizeof(md_vector));
    data->atom = tc_device_clone(layout->atom, layout->n_slots * sizeof(int), stream);
    data->charge = tc_device_clone(charge, layout->n_slots * md_real_bytes(all_double), stream);
    data->type = tc_device_clone(type, layout->n_slots * sizeof(int), stream);
    data->lj_table = tc_device_clone(table, md_lj_table_bytes(&system->lj, all_double), stream);
    data->n_types = system->lj.n_types;
    data->image_shift =
        tc_device_clone(layout->image_shift, layout->n_images * sizeof(md_vector), stream);
    free(type);
    free(table);
    free(charge);
}

static void upload_lists(md_gpu_pairs *pairs, double radius)
{
    md_pairlist pairlist = md_pairlist_build(pairs->problem->system, &pairs->layout, radius);
    md_gpu_jobs jobs =
        md_gpu_jobs_make(&pairlist, JOBS_PER_MULTIPROCESSOR * tc_device_multiprocessors());
    md_pairlist_free(&pairlist);

    md_gpu_data *data = &pairs->data;
    tc_stream *stream = pairs->stream;
    pairs->n_home_jobs = jobs.n_home_jobs;
    pairs->n_jobs = jobs.n_jobs;
    data->jobs = tc_device_clone(jobs.jobs, jobs.n_jobs * sizeof(md_gpu_job), stream);
    data->outer = tc_device_clone(jobs.entries, jobs.n_entries * sizeof(md_gpu_entry), stream);
    data->pruned = TC_DEVICE_NEW(md_gpu_entry, jobs.n_entries);
    data->kinds = tc_device_clone(jobs.kinds, jobs.n_kinds * sizeof(md_gpu_kinds), stream);
    md_gpu_jobs_free(&jobs);

    const size_t atom_bytes =
        9 * sizeof(double) + sizeof(int) + md_real_bytes(pairs->problem->all_double);
    pairs->bytes = (double)(jobs.n_entries * (sizeof(md_gpu_entry) + MD_GPU_CLUSTER * atom_bytes));
    pairs->listed_pairs = (double)jobs.n_entries * MD_GPU_CLUSTER * MD_GPU_TILE;
}

md_gpu_pairs md_gpu_pairs_make(const md_problem *problem, const md_domain *domain,
                               tc_stream *stream)
{
    const double radius = problem->list_radius * MD_LIST_SLACK;
    md_gpu_pairs pairs = {
        problem, stream,
        md_layout_make(problem->system, domain, radius, MD_GPU_CLUSTER, MD_GPU_TILE),
        .n_pruned_pairs = TC_DEVICE_NEW(double, 1), .pruned_after = -INFINITY};
    upload_atoms(&pairs);
    upload_lists(&pairs, radius);
    return pairs;
}

void md_gpu_pairs_free(md_gpu_pairs *pairs)
{
    const md_gpu_data *data = &pairs->data;
    void *arrays[] = {data->position, data->force,    data->atom,        data->charge,
                      data->type,     data->lj_table, data->image_shift, data->jobs,
                      data->outer,    data->pruned,   data->kinds,       pairs->n_pruned_pairs};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        tc_device_free(arrays[i]);
    md_layout_free(&pairs->layout);
}

void md_gpu_pairs_run(md_gpu_pairs *pairs, md_pass pass, const md_request *request,
                      const md_bodies *bodies, double *sums)
{
    const md_problem *problem = pairs->problem;
    const md_gpu_data *data = &pairs->data;
    tc_stream *stream = pairs->stream;
    const bool imported = pass == MD_PASS_IMPORTED, has_halo = pairs->layout.halo.n_channels;
    const int n_home_slots = pairs->layout.home.n_clusters * MD_GPU_CLUSTER;
    const int first_slot = imported ? n_home_slots : 0;
    const int end_slot = imported ? pairs->layout.n_slots : n_home_slots;
    const int middle = has_halo ? pairs->n_home_jobs / 2 : pairs->n_home_jobs;
    const int first = imported ? pairs->n_home_jobs : pass == MD_PASS_LATE ? middle : 0;
    const int end = imported ? pairs->n_jobs : pass == MD_PASS_LATE ? pairs->n_home_jobs : middle;

    if (pass == MD_PASS_EARLY) {
        const double buffer = problem->pruned_radius - problem->system->model.cutoff;
        pairs->prunes = 2 * (request->travel - pairs->pruned_after) > buffer;
        if (pairs->prunes) {
            pairs->pruned_after = request->travel;
            tc_device_zero(pairs->n_pruned_pairs, sizeof(double), stream);
        }
    }
    if (pass != MD_PASS_LATE)
        md_gpu_fill_slots(data, first_slot, end_slot, bodies, stream);
    if (pairs->prunes)
        md_gpu_prune(data, first, end - first, problem->pruned_radius * MD_LIST_SLACK,
                     pairs->n_pruned_pairs, stream);
    (problem->all_double ? md_gpu_forces_f64 : md_gpu_forces_f32)(data, &problem->system->model,
                                                                  first, end - first, sums, stream);
    if (pass != MD_PASS_EARLY || !has_halo)
        md_gpu_empty_slots(data, first_slot, end_slot, bodies, stream);
}
