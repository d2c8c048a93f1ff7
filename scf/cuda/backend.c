/* backend.c: the Fock build on a rank's GPUs, each driven by a thread of its own.
 *
 * Every GPU of the job keeps the pair list and owns a share of the tasks. The SCF's matrices live
 * on each rank's first GPU. In a build the density and the result pass through the host, which
 * makes the sources of the Coulomb engine and adds up the parts of all GPUs and ranks. */
#include "scf/cuda/gpu.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/ranks.h"
#include "scf/boys_table.h"

#include <pthread.h>
#include <string.h>

enum { N_STREAMS = 8 }; /* so that small classes run side by side */

typedef struct engine engine;

typedef struct {
    const engine *shared;
    int device, multiprocessors;
    size_t first_bra[SCF_PAIR_TYPES + 1], first_block[SCF_PAIR_ORDERS + 1]; /* in view.tasks */
    scf_gpu_view view;
    double *own_density;           /* NULL if it reads the SCF's own matrix */
    tc_stream *streams[N_STREAMS]; /* the first orders the others */
    int turn;
    tc_event *event;
    void **allocations;
    size_t n_allocations, capacity;

    /* Pinned. */
    double *host_sums, *host_potentials;
    scf_work *host_work;
} gpu;

struct engine {
    scf_pairs *pairs;
    scf_coulomb_engine *coulomb;
    size_t n_sums;
    int n_gpus;
    gpu gpus[TC_MAX_RANK_GPUS];
    double *pinned_density;

    /* Of the build under way. */
    scf_channel channel;
    const double *host_density;
};

static size_t matrix_bytes(const scf_pairs *pairs)
{
    return (size_t)pairs->n_functions * pairs->n_functions * sizeof(double);
}

/* Device memory that lasts as long as the engine: a copy of `host`, unless that is NULL. */
static void *keep(gpu *g, const void *host, size_t bytes)
{
    g->allocations = tc_reserve(g->allocations, &g->capacity, g->n_allocations + 1, sizeof(void *));
    return g->allocations[g->n_allocations++] = host && bytes
                                                    ? tc_device_clone(host, bytes, g->streams[0])
                                                    : tc_device_allocate(TC_MAX(bytes, 1), 1);
}

static void upload_pairs(gpu *g)
{
    const scf_pairs *pairs = g->shared->pairs;
    const size_t n_slots = pairs->n_batches * SCF_GPU_WIDTH;
    scf_gpu_view *view = &g->view;
    view->n_functions = pairs->n_functions;
    view->n_groups = pairs->n_groups;
    view->n_values = pairs->n_values;
    view->groups = keep(g, pairs->groups, pairs->n_groups * sizeof(scf_group));
    view->batches = keep(g, pairs->batches, pairs->n_batches * sizeof(scf_batch));
    for (int side = 0; side < 2; side++) {
        view->slots.group[side] = keep(g, pairs->slots.group[side], n_slots * sizeof(uint32_t));
        view->slots.first[side] = keep(g, pairs->slots.first[side], n_slots * sizeof(uint32_t));
    }
    for (int axis = 0; axis < 3; axis++)
        view->slots.origin[axis] = keep(g, pairs->slots.origin[axis], n_slots * sizeof(float));
    view->slots.n_primitives = keep(g, pairs->slots.n_primitives, n_slots * sizeof(int));
    view->slots.bound = keep(g, pairs->slots.bound, n_slots * sizeof(float));
    view->values_f64 = keep(g, pairs->values_f64, pairs->n_values * sizeof(double));
    view->boys_f64 = keep(g, scf_boys_table_f64(), SCF_BOYS_SIZE(64) * sizeof(double));
    if (pairs->slopes)
        view->slopes = keep(g, pairs->slopes, 3 * pairs->n_values * sizeof(double));
    if (pairs->values_f32) {
        view->values_f32 = keep(g, pairs->values_f32, pairs->n_values * sizeof(float));
        view->boys_f32 = keep(g, scf_boys_table_f32(), SCF_BOYS_SIZE(32) * sizeof(float));
    }
}

static void upload_tasks(gpu *g, const scf_plan *plan, int part)
{
    size_t *tasks = TC_NEW(size_t, plan->n_tasks), count = 0, slot = 0, block = 0;
    for (int type = 0; type < SCF_PAIR_TYPES; type++) {
        for (; slot < g->shared->pairs->first_batch[type + 1] * SCF_GPU_WIDTH; slot++)
            if (plan->owner[slot] == part)
                tasks[count++] = slot;
        g->first_bra[type + 1] = count;
    }
    g->first_block[0] = count;
    for (int order = 0; order < SCF_PAIR_ORDERS; order++) {
        for (; block < g->shared->coulomb->first_block[order + 1]; block++)
            if (plan->owner[plan->n_slots + block] == part)
                tasks[count++] = block;
        g->first_block[order + 1] = count;
    }
    g->view.tasks = keep(g, tasks, count * sizeof(size_t));
    free(tasks);
}

static void open_coulomb(gpu *g)
{
    const scf_coulomb_engine *coulomb = g->shared->coulomb;
    scf_gpu_view *view = &g->view;
    view->targets = keep(g, coulomb->targets,
                         coulomb->n_blocks * SCF_TARGET_FIELDS * SCF_GPU_WIDTH * sizeof(double));
    view->blocks = keep(g, NULL, coulomb->n_blocks * sizeof(scf_target_block));
    view->lists = keep(g, NULL, sizeof coulomb->lists);
    view->sources_f64 = keep(g, NULL, coulomb->n_source_values * sizeof(double));
    if (coulomb->sources_f32)
        view->sources_f32 = keep(g, NULL, coulomb->n_source_values * sizeof(float));
    view->potentials = keep(g, NULL, coulomb->n_potentials * sizeof(double));
    g->host_potentials = tc_pinned_allocate(coulomb->n_potentials, sizeof(double));
}

static void open_gpu(gpu *g, const scf_plan *plan, int part, bool needs_density)
{
    const scf_pairs *pairs = g->shared->pairs;
    tc_device_select(g->device);
    g->multiprocessors = tc_device_multiprocessors();
    for (int s = 0; s < N_STREAMS; s++)
        g->streams[s] = tc_stream_create();
    g->event = tc_event_create();
    upload_pairs(g);
    upload_tasks(g, plan, part);
    open_coulomb(g);

    scf_gpu_view *view = &g->view;
    view->block_bounds = keep(g, NULL, (size_t)pairs->n_groups * pairs->n_groups * sizeof(float));
    view->density_bound = keep(g, NULL, sizeof(float));
    view->sums = keep(g, NULL, g->shared->n_sums * sizeof(double));
    view->work = keep(g, NULL, sizeof(scf_work));
    if (needs_density)
        view->density = g->own_density = keep(g, NULL, matrix_bytes(pairs));
    g->host_sums = tc_pinned_allocate(g->shared->n_sums, sizeof(double));
    g->host_work = tc_pinned_allocate(1, sizeof(scf_work));
}

/* Number the GPUs of the job, rank after rank; returns how many there are. Collective. */
static int count_gpus(int n_mine, int *first_mine)
{
    double *of_rank = TC_NEW(double, tc_rank_count());
    of_rank[tc_rank()] = n_mine;
    tc_ranks_sum(of_rank, tc_rank_count());
    int total = *first_mine = 0;
    for (int rank = 0; rank < tc_rank_count(); rank++) {
        *first_mine += rank < tc_rank() ? (int)of_rank[rank] : 0;
        total += (int)of_rank[rank];
    }
    free(of_rank);
    return total;
}

static void *create(const scf_basis *basis, const tc_run *run, scf_purpose purpose)
{
    engine *e = TC_NEW(engine, 1);
    e->pairs = scf_pairs_create(basis, SCF_GPU_WIDTH, purpose);
    e->coulomb = scf_coulomb_create(e->pairs);
    e->n_gpus = run->n_gpus;
    e->pinned_density = purpose.gradient ? NULL : tc_pinned_allocate(matrix_bytes(e->pairs), 1);
    int first_part;
    scf_plan plan =
        scf_plan_create(e->coulomb, purpose.screening, count_gpus(e->n_gpus, &first_part));
    e->n_sums = purpose.gradient ? 6 * plan.n_slots : matrix_bytes(e->pairs) / sizeof(double);
    for (int i = e->n_gpus - 1; i >= 0; i--) { /* which leaves the first one current */
        e->gpus[i] = (gpu){.shared = e, .device = run->gpus[i]};
        open_gpu(&e->gpus[i], &plan, first_part + i, i > 0 || purpose.gradient);
    }
    scf_plan_free(&plan);
    return e;
}

static void destroy(void *context)
{
    engine *e = context;
    for (int i = e->n_gpus - 1; i >= 0; i--) {
        gpu *g = &e->gpus[i];
        tc_device_select(g->device);
        for (size_t k = 0; k < g->n_allocations; k++)
            tc_device_free(g->allocations[k]);
        free(g->allocations);
        tc_pinned_free(g->host_sums);
        tc_pinned_free(g->host_potentials);
        tc_pinned_free(g->host_work);
        tc_event_destroy(g->event);
        for (int s = 0; s < N_STREAMS; s++)
            tc_stream_destroy(g->streams[s]);
    }
    tc_pinned_free(e->pinned_density);
    scf_coulomb_destroy(e->coulomb);
    scf_pairs_destroy(e->pairs);
    free(e);
}

static tc_stream *next_stream(gpu *g)
{
    return g->streams[g->turn = (g->turn + 1) % N_STREAMS];
}

/* The classes with the longest threads go first. In a gradient a bra meets kets of all types. */
static void queue_classes(gpu *g)
{
    const size_t *first_batch = g->shared->pairs->first_batch;
    const bool gradient = g->view.slopes;
    for (int bra = SCF_PAIR_TYPES - 1; bra >= 0; bra--)
        for (int ket = gradient ? SCF_PAIR_TYPES - 1 : bra; ket >= 0; ket--) {
            const scf_gpu_class task = {bra,
                                        ket,
                                        g->first_bra[bra],
                                        g->first_bra[bra + 1] - g->first_bra[bra],
                                        first_batch[ket],
                                        first_batch[ket + 1],
                                        scf_class_cost(bra, ket),
                                        g->multiprocessors};
            if (task.n_bras == 0 || task.first_batch == task.end_batch)
                continue;
            (gradient ? scf_gpu_differentiate_f64 : scf_gpu_contract_f64)(&g->view, &task,
                                                                          next_stream(g));
            if (g->view.single_below > 0)
                (gradient ? scf_gpu_differentiate_f32 : scf_gpu_contract_f32)(&g->view, &task,
                                                                              next_stream(g));
        }
}

static void queue_potentials(gpu *g)
{
    for (int to = SCF_PAIR_ORDERS - 1; to >= 0; to--)
        for (int from = SCF_PAIR_ORDERS - 1; from >= 0; from--) {
            const int target_order = to + (g->view.slopes != NULL);
            const scf_gpu_orders task = {target_order,
                                         from,
                                         g->first_block[to],
                                         g->first_block[to + 1] - g->first_block[to],
                                         g->shared->coulomb->lists[from].reaching[0],
                                         scf_potential_flops(target_order, from),
                                         g->multiprocessors};
            if (task.n_blocks == 0 || task.n_sources == 0)
                continue;
            scf_gpu_potentials_f64(&g->view, &task, next_stream(g));
            if (g->view.single_below > 0)
                scf_gpu_potentials_f32(&g->view, &task, next_stream(g));
        }
}

static void upload_sources(gpu *g, tc_stream *stream)
{
    const scf_coulomb_engine *coulomb = g->shared->coulomb;
    const scf_gpu_view *view = &g->view;
    const size_t count = coulomb->n_source_values;
    tc_device_upload(view->blocks, coulomb->blocks, coulomb->n_blocks * sizeof *view->blocks,
                     stream);
    tc_device_upload(view->lists, coulomb->lists, sizeof coulomb->lists, stream);
    tc_device_upload(view->sources_f64, coulomb->sources_f64, count * sizeof(double), stream);
    if (view->sources_f32)
        tc_device_upload(view->sources_f32, coulomb->sources_f32, count * sizeof(float), stream);
    tc_device_zero(view->potentials, coulomb->n_potentials * sizeof(double), stream);
}

/* One GPU's part of a build; it waits once, at the end. */
static void *drive(void *context)
{
    gpu *g = context;
    const engine *e = g->shared;
    const scf_gpu_view *view = &g->view;
    tc_stream *first = g->streams[0];
    tc_device_select(g->device);
    if (g->own_density)
        tc_device_upload(g->own_density, e->host_density, matrix_bytes(e->pairs), first);
    if (e->channel == SCF_CHARGE)
        upload_sources(g, first);
    tc_device_zero(view->sums, e->n_sums * sizeof(double), first);
    tc_device_zero(view->density_bound, sizeof(float), first);
    tc_device_zero(view->work, sizeof(scf_work), first);
    scf_gpu_bound_density(view, first);

    for (int s = 1; s < N_STREAMS; s++)
        tc_stream_follow(g->streams[s], first, g->event);
    queue_classes(g);
    if (e->channel == SCF_CHARGE)
        queue_potentials(g);
    for (int s = 1; s < N_STREAMS; s++)
        tc_stream_follow(first, g->streams[s], g->event);

    tc_device_download(g->host_sums, view->sums, e->n_sums * sizeof(double), first);
    if (e->channel == SCF_CHARGE)
        tc_device_download(g->host_potentials, view->potentials,
                           e->coulomb->n_potentials * sizeof(double), first);
    tc_device_download(g->host_work, view->work, sizeof(scf_work), first);
    tc_stream_wait(first);
    return NULL;
}

/* Leaves this rank's totals in the first GPU's host_sums and in the Coulomb engine. */
static scf_work run_build(engine *e, scf_channel channel, const double *host_density,
                          scf_accuracy accuracy)
{
    e->channel = channel;
    e->host_density = host_density;
    if (channel == SCF_CHARGE)
        scf_coulomb_take_density(e->coulomb, host_density);
    pthread_t threads[TC_MAX_RANK_GPUS];
    for (int i = 0; i < e->n_gpus; i++) {
        e->gpus[i].view.neglect = (float)accuracy.neglect;
        e->gpus[i].view.single_below = e->pairs->values_f32 ? (float)accuracy.single_below : 0;
        const int error = pthread_create(&threads[i], NULL, drive, &e->gpus[i]);
        if (error)
            tc_fail(TC_EXIT_FAILED, "cannot start the thread of a GPU: %s", strerror(error));
    }
    scf_work work = {0, 0};
    for (int i = 0; i < e->n_gpus; i++) {
        const gpu *g = &e->gpus[i];
        pthread_join(threads[i], NULL);
        work.flops += g->host_work->flops;
        work.bytes += g->host_work->bytes;
        for (size_t k = 0; i > 0 && k < e->n_sums; k++)
            e->gpus[0].host_sums[k] += g->host_sums[k];
        for (size_t k = 0; channel == SCF_CHARGE && k < e->coulomb->n_potentials; k++)
            e->coulomb->potentials[k] += g->host_potentials[k];
    }
    return work;
}

static scf_work two_electron(void *context, scf_channel channel, const double *density,
                             scf_accuracy accuracy, double *g)
{
    engine *e = context;
    gpu *first = &e->gpus[0];
    first->view.density = density;
    scf_gpu_algebra.download(e->pinned_density, density, e->n_sums);
    const scf_work work = run_build(e, channel, e->pinned_density, accuracy);
    if (channel == SCF_CHARGE)
        scf_coulomb_add_matrix(e->coulomb, first->host_sums);
    tc_ranks_sum(first->host_sums, e->n_sums);
    scf_gpu_algebra.upload(first->view.sums, first->host_sums, e->n_sums);
    scf_gpu_algebra.add_transpose(e->pairs->n_functions, first->view.sums, 1, g);
    return work;
}

static void gradient(void *context, scf_channel channel, const double *density,
                     scf_accuracy accuracy, double (*sum)[3])
{
    engine *e = context;
    run_build(e, channel, density, accuracy);
    if (channel == SCF_CHARGE)
        scf_coulomb_add_gradient(e->coulomb, density, sum);
    for (size_t k = 0; k < e->n_sums; k++)
        sum[scf_shell_of_slot(e->pairs, k / 6, (int)(k / 3 % 2))->atom][k % 3] +=
            e->gpus[0].host_sums[k];
}

const scf_backend scf_cuda_backend = {&scf_gpu_algebra, scf_cpu_one_electron, SCF_GPU_WIDTH, create,
                                      destroy,          two_electron,         gradient,      NULL};
