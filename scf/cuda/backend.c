/* backend.c: the Fock build on a rank's GPUs, each driven by a thread of its own.
 *
 * Every GPU of the job keeps the pair list and owns a share of the bras. The SCF's matrices live on
 * each rank's first GPU; they pass through the host only to reach other GPUs and ranks. */
#include "scf/cuda/gpu.h"

#include "common/fail.h"
#include "common/memory.h"
#include "common/ranks.h"
#include "scf/boys_table.h"

#include <pthread.h>
#include <string.h>

enum { N_STREAMS = 8 }; /* so that small classes run side by side */

typedef struct {
    int device, multiprocessors;
    const scf_pairs *pairs;
    size_t first_bra[SCF_PAIR_TYPES + 1];
    scf_gpu_view view;
    tc_stream *streams[N_STREAMS]; /* the first orders the others */
    tc_event *event;
    void **allocations;
    size_t n_allocations, capacity;

    /* Pinned. The density comes from the host on all GPUs but the first, and the result goes to the
     * host unless this is the job's only GPU. */
    const double *host_density;
    double *host_half_g;
    scf_work *host_work;
} gpu;

typedef struct {
    scf_pairs *pairs;
    int n_gpus;
    gpu gpus[TC_MAX_RANK_GPUS];
    double *host_density;
} engine;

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
    const scf_pairs *pairs = g->pairs;
    const size_t n_slots = pairs->n_batches * SCF_GPU_WIDTH;
    scf_gpu_view *view = &g->view;
    view->n_functions = pairs->n_functions;
    view->n_groups = pairs->n_groups;
    view->n_batches = pairs->n_batches;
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
    if (pairs->values_f32) {
        view->values_f32 = keep(g, pairs->values_f32, pairs->n_values * sizeof(float));
        view->boys_f32 = keep(g, scf_boys_table_f32(), SCF_BOYS_SIZE(32) * sizeof(float));
    }
}

static void upload_bras(gpu *g, const int owner[], int part)
{
    const scf_pairs *pairs = g->pairs;
    size_t *bras = TC_NEW(size_t, pairs->n_batches * SCF_GPU_WIDTH), count = 0, slot = 0;
    for (int type = 0; type < SCF_PAIR_TYPES; type++) {
        for (; slot < pairs->first_batch[type + 1] * SCF_GPU_WIDTH; slot++)
            if (owner[slot] == part)
                bras[count++] = slot;
        g->first_bra[type + 1] = count;
    }
    g->view.bras = keep(g, bras, count * sizeof(size_t));
    free(bras);
}

static void open_gpu(gpu *g, const int owner[], int part, bool is_alone)
{
    const scf_pairs *pairs = g->pairs;
    tc_device_select(g->device);
    g->multiprocessors = tc_device_multiprocessors();
    for (int s = 0; s < N_STREAMS; s++)
        g->streams[s] = tc_stream_create();
    g->event = tc_event_create();
    upload_pairs(g);
    upload_bras(g, owner, part);

    scf_gpu_view *view = &g->view;
    view->packed_density = keep(g, NULL, pairs->n_elements * sizeof(double));
    view->coulomb = keep(g, NULL, pairs->n_elements * sizeof(double));
    view->block_bounds = keep(g, NULL, (size_t)pairs->n_groups * pairs->n_groups * sizeof(float));
    view->slot_bounds = keep(g, NULL, pairs->n_batches * SCF_GPU_WIDTH * sizeof(float));
    view->density_bound = keep(g, NULL, sizeof(float));
    view->half_g = keep(g, NULL, matrix_bytes(pairs));
    view->work = keep(g, NULL, sizeof(scf_work));
    if (g->host_density)
        view->density = keep(g, NULL, matrix_bytes(pairs));
    g->host_half_g = is_alone ? NULL : tc_pinned_allocate(matrix_bytes(pairs), 1);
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

static void *create(const scf_basis *basis, const tc_run *run, double screening)
{
    engine *e = TC_NEW(engine, 1);
    e->pairs =
        scf_pairs_create(basis, SCF_GPU_WIDTH, screening, run->precision == TC_PRECISION_MIXED);
    e->n_gpus = run->n_gpus;
    e->host_density = e->n_gpus > 1 ? tc_pinned_allocate(matrix_bytes(e->pairs), 1) : NULL;
    int first_part;
    const int n_parts = count_gpus(e->n_gpus, &first_part);
    int *owner = scf_pairs_split(e->pairs, screening, n_parts);
    for (int i = e->n_gpus - 1; i >= 0; i--) { /* which leaves the first one current */
        e->gpus[i] = (gpu){
            .device = run->gpus[i], .pairs = e->pairs, .host_density = i ? e->host_density : NULL};
        open_gpu(&e->gpus[i], owner, first_part + i, n_parts == 1);
    }
    free(owner);
    scf_gpu_algebra_start(e->gpus[0].streams[0]);
    return e;
}

static void destroy(void *context)
{
    engine *e = context;
    scf_gpu_algebra_stop();
    for (int i = e->n_gpus - 1; i >= 0; i--) {
        gpu *g = &e->gpus[i];
        tc_device_select(g->device);
        for (size_t k = 0; k < g->n_allocations; k++)
            tc_device_free(g->allocations[k]);
        free(g->allocations);
        tc_pinned_free(g->host_half_g);
        tc_pinned_free(g->host_work);
        tc_event_destroy(g->event);
        for (int s = 0; s < N_STREAMS; s++)
            tc_stream_destroy(g->streams[s]);
    }
    tc_pinned_free(e->host_density);
    scf_pairs_destroy(e->pairs);
    free(e);
}

/* The classes with the longest threads go first. */
static void queue_classes(gpu *g)
{
    const size_t *first_batch = g->pairs->first_batch;
    int turn = 0;
    for (int bra = SCF_PAIR_TYPES - 1; bra >= 0; bra--)
        for (int ket = bra; ket >= 0; ket--) {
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
            scf_gpu_contract_f64(&g->view, &task, g->streams[turn++ % N_STREAMS]);
            if (g->view.single_below > 0)
                scf_gpu_contract_f32(&g->view, &task, g->streams[turn++ % N_STREAMS]);
        }
}

/* One GPU's part of a build; it waits once, at the end. */
static void *drive(void *context)
{
    gpu *g = context;
    const scf_gpu_view *view = &g->view;
    tc_stream *first = g->streams[0];
    tc_device_select(g->device);
    if (g->host_density)
        tc_device_upload((double *)view->density, g->host_density, matrix_bytes(g->pairs), first);
    tc_device_zero(view->half_g, matrix_bytes(g->pairs), first);
    tc_device_zero(view->coulomb, g->pairs->n_elements * sizeof(double), first);
    tc_device_zero(view->density_bound, sizeof(float), first);
    tc_device_zero(view->work, sizeof(scf_work), first);
    scf_gpu_prepare(view, first);

    for (int s = 1; s < N_STREAMS; s++)
        tc_stream_follow(g->streams[s], first, g->event);
    queue_classes(g);
    for (int s = 1; s < N_STREAMS; s++)
        tc_stream_follow(first, g->streams[s], g->event);

    scf_gpu_collect(view, first);
    if (g->host_half_g)
        tc_device_download(g->host_half_g, view->half_g, matrix_bytes(g->pairs), first);
    tc_device_download(g->host_work, view->work, sizeof(scf_work), first);
    tc_stream_wait(first);
    return NULL;
}

static scf_work two_electron(void *context, const double *density, scf_accuracy accuracy, double *g)
{
    engine *e = context;
    gpu *first = &e->gpus[0];
    const int n = e->pairs->n_functions;
    first->view.density = density;
    if (e->host_density)
        scf_gpu_algebra.download(e->host_density, density, (size_t)n * n);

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
        pthread_join(threads[i], NULL);
        work.flops += e->gpus[i].host_work->flops;
        work.bytes += e->gpus[i].host_work->bytes;
        if (i > 0)
            scf_host_algebra.combine(n, 1, first->host_half_g, 1, e->gpus[i].host_half_g,
                                     first->host_half_g);
    }

    if (first->host_half_g) {
        tc_ranks_sum(first->host_half_g, (size_t)n * n);
        tc_device_upload(first->view.half_g, first->host_half_g, matrix_bytes(e->pairs),
                         first->streams[0]);
    }
    scf_gpu_algebra.add_transpose(n, first->view.half_g, 1, g);
    return work;
}

const scf_backend scf_cuda_backend = {&scf_gpu_algebra, scf_cpu_one_electron, create, destroy,
                                      two_electron};
