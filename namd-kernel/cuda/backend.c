/* The cuda back end. The host sorts the atoms and searches the outer list; from then on positions,
 * forces and lists stay on the device, and the host waits only for messages and for the sums. */
#include "namd-kernel/backend.h"
#include "common/memory.h"
#include "common/timers.h"
#include "namd-kernel/cuda/jobs.h"
#include "namd-kernel/pair_data.h"

#include <string.h>

/* A multiprocessor runs some 20 of these warps at once, and needs a few rounds to even out. */
enum { JOBS_PER_MULTIPROCESSOR = 64 };

typedef struct {
    const md_system *system;
    md_layout layout;
    tc_stream *stream;
    md_gpu_data data;
    md_gpu_kernel *kernel;
    int n_home_jobs, n_jobs;
    double *sums, *pinned_sums;

    tc_exchange *positions_out, *forces_back; /* NULL without a halo */
    int *export_slot, *import_slot;           /* these three are on the device */
    md_vector *export_shift;
} cuda_state;

static size_t vector_bytes(const cuda_state *state)
{
    return state->layout.n_slots * sizeof(md_vector);
}

static void upload_atoms(cuda_state *state, bool all_double)
{
    const md_system *system = state->system;
    const md_layout *layout = &state->layout;
    const size_t real_bytes = all_double ? sizeof(double) : sizeof(float);
    const double root_coulomb = sqrt(system->model.coulomb);
    void *charge = tc_allocate(layout->n_slots, real_bytes);
    void *table = md_lj_table(&system->lj, all_double);
    int *type = TC_NEW(int, layout->n_slots);
    for (int slot = 0; slot < layout->n_slots; slot++) {
        const int id = layout->id[slot];
        if (id < 0)
            continue;
        md_store_real(charge, slot, root_coulomb * system->structure.charge[id], all_double);
        type[slot] = system->structure.type[id];
    }

    md_gpu_data *data = &state->data;
    tc_stream *stream = state->stream;
    data->position = tc_device_clone(layout->position, vector_bytes(state), stream);
    data->force = tc_device_allocate(vector_bytes(state), 1);
    data->charge = tc_device_clone(charge, layout->n_slots * real_bytes, stream);
    data->type = tc_device_clone(type, layout->n_slots * sizeof(int), stream);
    data->lj_table = tc_device_clone(table, md_lj_table_bytes(&system->lj, all_double), stream);
    data->n_types = system->lj.n_types;
    data->image_shift =
        tc_device_clone(layout->image_shift, layout->n_images * sizeof(md_vector), stream);
    free(type);
    free(table);
    free(charge);
}

/* Returns the number of entries. */
static size_t upload_lists(cuda_state *state, double radius)
{
    md_pairlist pairlist = md_pairlist_build(state->system, &state->layout, radius);
    md_gpu_jobs jobs =
        md_gpu_jobs_make(&pairlist, JOBS_PER_MULTIPROCESSOR * tc_device_multiprocessors());
    md_pairlist_free(&pairlist);

    md_gpu_data *data = &state->data;
    tc_stream *stream = state->stream;
    state->n_home_jobs = jobs.n_home_jobs;
    state->n_jobs = jobs.n_jobs;
    data->jobs = tc_device_clone(jobs.jobs, jobs.n_jobs * sizeof(md_gpu_job), stream);
    data->outer = tc_device_clone(jobs.entries, jobs.n_entries * sizeof(md_gpu_entry), stream);
    data->pruned = TC_DEVICE_NEW(md_gpu_entry, jobs.n_entries);
    data->kinds = tc_device_clone(jobs.kinds, jobs.n_kinds * sizeof(md_gpu_kinds), stream);
    md_gpu_jobs_free(&jobs);
    return jobs.n_entries;
}

static void prepare_halo(cuda_state *state)
{
    const md_layout *layout = &state->layout;
    const md_halo *halo = &layout->halo;
    tc_stream *stream = state->stream;
    state->positions_out = md_halo_position_exchange(halo, TC_DEVICE_MEMORY);
    state->forces_back = md_halo_force_exchange(halo, TC_DEVICE_MEMORY);
    state->export_slot =
        tc_device_clone(layout->export_slot, halo->n_exports * sizeof(int), stream);
    state->import_slot =
        tc_device_clone(layout->import_slot, halo->imports.count * sizeof(int), stream);
    state->export_shift =
        tc_device_clone(halo->export_shift, halo->n_exports * sizeof(md_vector), stream);
}

static void download_sums(cuda_state *state, double sums[], int count)
{
    tc_device_download(state->pinned_sums, state->sums, count * sizeof(double), state->stream);
    tc_stream_wait(state->stream);
    memcpy(sums, state->pinned_sums, count * sizeof(double));
}

static void *create(const md_problem *problem, md_work *work)
{
    cuda_state *state = TC_NEW(cuda_state, 1);
    state->system = problem->system;
    state->kernel = problem->all_double ? md_gpu_forces_f64 : md_gpu_forces_f32;
    state->stream = tc_stream_create();
    state->sums = TC_DEVICE_NEW(double, MD_N_SUMS);
    state->pinned_sums = tc_pinned_allocate(MD_N_SUMS, sizeof(double));
    state->layout = md_layout_make(&problem->system->cell, problem->domain, problem->list_radius,
                                   MD_GPU_CLUSTER, MD_GPU_TILE);
    upload_atoms(state, problem->all_double);
    const size_t n_entries = upload_lists(state, problem->list_radius);
    if (state->layout.halo.n_channels)
        prepare_halo(state);

    tc_timer_start("prune");
    tc_device_zero(state->sums, sizeof(double), state->stream);
    md_gpu_prune(&state->data, state->n_jobs, problem->pruned_radius, state->sums, state->stream);
    download_sums(state, &work->listed_pairs, 1);
    tc_timer_stop("prune");

    /* An upper bound: it counts the entries that pruning has dropped. */
    const size_t atom_bytes = 9 * sizeof(double) + sizeof(int) + (problem->all_double ? 8 : 4);
    work->bytes = (double)(n_entries * (sizeof(md_gpu_entry) + MD_GPU_CLUSTER * atom_bytes));
    md_count_pair_flops(problem->system->model.form, false, work);
    return state;
}

static void run_jobs(const cuda_state *state, int begin, int end, double *sums)
{
    state->kernel(&state->data, &state->system->model, begin, end - begin, sums, state->stream);
}

/* The pairs of home atoms hide both messages: half run while positions travel, half while forces
 * return. */
static void evaluate_with_halo(const cuda_state *state, double *sums)
{
    const md_gpu_data *data = &state->data;
    const int n_exports = state->layout.halo.n_exports,
              n_imports = state->layout.halo.imports.count;
    tc_stream *stream = state->stream;

    md_gpu_pack(tc_exchange_send_buffer(state->positions_out, 0), data->position,
                state->export_slot, state->export_shift, n_exports, stream);
    tc_exchange_begin(state->positions_out, stream);
    run_jobs(state, 0, state->n_home_jobs / 2, sums);
    tc_exchange_end(state->positions_out, stream);
    md_gpu_unpack(data->position, tc_exchange_receive_buffer(state->positions_out, 0),
                  state->import_slot, false, n_imports, stream);

    run_jobs(state, state->n_home_jobs, state->n_jobs, sums);

    md_gpu_pack(tc_exchange_send_buffer(state->forces_back, 0), data->force, state->import_slot,
                NULL, n_imports, stream);
    tc_exchange_begin(state->forces_back, stream);
    run_jobs(state, state->n_home_jobs / 2, state->n_home_jobs, sums);
    tc_exchange_end(state->forces_back, stream);
    md_gpu_unpack(data->force, tc_exchange_receive_buffer(state->forces_back, 0),
                  state->export_slot, true, n_exports, stream);
}

static void evaluate(void *context, double sums[MD_N_SUMS])
{
    cuda_state *state = context;
    double *device_sums = sums ? state->sums : NULL;
    tc_device_zero(state->data.force, vector_bytes(state), state->stream);
    if (sums)
        tc_device_zero(device_sums, MD_N_SUMS * sizeof(double), state->stream);
    if (state->positions_out)
        evaluate_with_halo(state, device_sums);
    else
        run_jobs(state, 0, state->n_jobs, device_sums);
    if (sums)
        download_sums(state, sums, MD_N_SUMS);
}

static void wait_for_device(void *context)
{
    const cuda_state *state = context;
    tc_stream_wait(state->stream);
}

static void read_forces(void *context, md_vector forces[])
{
    const cuda_state *state = context;
    double *by_slot = tc_allocate(vector_bytes(state), 1);
    tc_device_download(by_slot, state->data.force, vector_bytes(state), state->stream);
    tc_stream_wait(state->stream);
    md_layout_unsort(&state->layout, by_slot, forces);
    free(by_slot);
}

static void destroy(void *context)
{
    cuda_state *state = context;
    const md_gpu_data *data = &state->data;
    tc_stream_wait(state->stream);
    tc_exchange_destroy(state->positions_out);
    tc_exchange_destroy(state->forces_back);
    void *arrays[] = {data->position,     data->force,        data->charge, data->type,
                      data->lj_table,     data->image_shift,  data->jobs,   data->outer,
                      data->pruned,       data->kinds,        state->sums,  state->export_slot,
                      state->import_slot, state->export_shift};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        tc_device_free(arrays[i]);
    tc_pinned_free(state->pinned_sums);
    tc_stream_destroy(state->stream);
    md_layout_free(&state->layout);
    free(state);
}

const md_backend md_cuda_backend = {.create = create,
                                    .evaluate = evaluate,
                                    .wait = wait_for_device,
                                    .read_forces = read_forces,
                                    .destroy = destroy};
