/* backend.c: the Fock build on a rank's GPUs, each driven by a thread of its own.
 *
 * Every GPU of the job keeps the pair list and owns a share of the tasks. The SCF's matrices live
 * on each rank's first GPU. If the job has only that one, nothing leaves it. Otherwise the density
 * goes through the host to a rank's other GPUs, and the host adds up the parts of all. */
#include "scf/cuda/share.h"

#include "common/base/counts.h"
#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/gpu/tuning.h"
#include "common/parallel/pool.h"

#include <pthread.h>
#include <string.h>

enum { N_STREAMS = 8 }; /* so that small classes run side by side */

/* The launch shapes to choose from: the warps of a block, which share a batch of kets in the cache
 * but end together, and the most bras that a warp walks. */
static const struct {
    int warps, max_bras;
} shapes[] = {{4, 64}, {2, 128}, {4, 32}, {1, 64}};

/* Work is cut finely enough to give a multiprocessor this many warps in turn. */
enum { WARPS_TO_FILL = 128, WARPS_OF_TARGETS_TO_FILL = 512, MIN_BRAS = 4 };

enum { MAX_WARPS = 1 << 30, MAX_TURNS = 1 << 15 }; /* within the limits of a grid */
enum { BATCHES_IN_TRIAL = 256 };                   /* of kets, when the shapes are timed */

typedef struct engine engine;

typedef struct {
    const engine *shared;
    int device, multiprocessors;
    scf_gpu_share share;
    tc_stream *streams[N_STREAMS]; /* the first orders the others */
    int turn;
    tc_event *event;

    /* Pinned; NULL where nothing needs to come to the host. */
    double *host_sums, *host_potentials;
    scf_work *host_tallies;
} gpu;

struct engine {
    scf_shell_pairs *pairs;
    scf_j_engine *j_engine;
    size_t size;    /* of a matrix */
    double load[2]; /* planned, by channel */
    int n_gpus;
    gpu gpus[TC_MAX_RANK_GPUS];
    double *pinned_density;

    /* Of the build under way. */
    scf_channel channel;
    const double *host_density;
    float coulomb_share;
};

static void open_gpu(gpu *g, const scf_plan *plan, int part, bool is_first)
{
    const scf_j_engine *j_engine = g->shared->j_engine;
    const bool gradient = j_engine->pairs->derivatives;
    tc_device_select(g->device);
    g->multiprocessors = tc_device_multiprocessors();
    for (int s = 0; s < N_STREAMS; s++)
        g->streams[s] = tc_stream_create();
    g->event = tc_event_create();
    g->share = scf_gpu_share_create(j_engine, plan, part, gradient || !is_first, g->streams[0]);
    if (gradient || plan->n_parts > 1)
        g->host_sums = tc_pinned_allocate(g->share.n_sums, sizeof(double));
    if (gradient)
        g->host_potentials = tc_pinned_allocate(j_engine->n_potentials, sizeof(double));
    g->host_tallies = tc_pinned_allocate(SCF_GPU_TALLIES, sizeof(scf_work));
}

/* Number the GPUs of the job, rank after rank; returns how many there are. Collective. */
static int count_gpus(int n_mine, int *first_mine)
{
    double *of_rank = TC_NEW(double, tc_rank_count());
    of_rank[tc_rank()] = n_mine;
    tc_allreduce_sum(of_rank, tc_rank_count());
    int total = *first_mine = 0;
    for (int rank = 0; rank < tc_rank_count(); rank++) {
        *first_mine += rank < tc_rank() ? (int)of_rank[rank] : 0;
        total += (int)of_rank[rank];
    }
    free(of_rank);
    return total;
}

static void *create(const scf_basis *basis, const tc_run *run, scf_engine_options options)
{
    engine *e = TC_NEW(engine, 1);
    e->pairs = scf_shell_pairs_create(basis, SCF_GPU_WIDTH, options);
    e->j_engine = scf_j_engine_create(e->pairs);
    e->size = (size_t)basis->n_cartesian * basis->n_cartesian;
    e->n_gpus = run->n_gpus;
    if (e->n_gpus > 1 && !options.gradient)
        e->pinned_density = tc_pinned_allocate(e->size, sizeof(double));
    int first_part;
    scf_plan plan =
        scf_plan_create(e->j_engine, options.screening, count_gpus(e->n_gpus, &first_part));
    for (int i = e->n_gpus - 1; i >= 0; i--) { /* which leaves the first one current */
        e->gpus[i] = (gpu){.shared = e, .device = run->gpus[i]};
        scf_plan_add_load(&plan, first_part + i, e->load);
        open_gpu(&e->gpus[i], &plan, first_part + i, i == 0);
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
        scf_gpu_share_free(&g->share);
        tc_pinned_free(g->host_sums);
        tc_pinned_free(g->host_potentials);
        tc_pinned_free(g->host_tallies);
        tc_event_destroy(g->event);
        for (int s = 0; s < N_STREAMS; s++)
            tc_stream_destroy(g->streams[s]);
    }
    tc_pinned_free(e->pinned_density);
    scf_j_engine_destroy(e->j_engine);
    scf_shell_pairs_destroy(e->pairs);
    free(e);
}

/* ---- One GPU's part of a build */

static tc_stream *next_stream(gpu *g)
{
    return g->streams[g->turn = (g->turn + 1) % N_STREAMS];
}

static void fork_streams(gpu *g)
{
    for (int s = 1; s < N_STREAMS; s++)
        tc_stream_follow(g->streams[s], g->streams[0], g->event);
}

static void join_streams(gpu *g)
{
    for (int s = 1; s < N_STREAMS; s++)
        tc_stream_follow(g->streams[0], g->streams[s], g->event);
}

static void queue_class(gpu *g, int bra, int ket, int shape, int stride)
{
    const scf_gpu_view *view = &g->share.view;
    const size_t *first_bra = g->share.first_bra, *first_batch = view->pairs.first_batch;
    scf_gpu_class task = {bra,
                          ket,
                          first_bra[bra],
                          first_bra[bra + 1] - first_bra[bra],
                          first_batch[ket],
                          first_batch[ket + 1] - first_batch[ket],
                          stride,
                          scf_class_cost(bra, ket),
                          SCF_FIELD_TERMS + scf_shape_of(ket).n_terms,
                          shapes[shape].warps,
                          shapes[shape].max_bras};
    const size_t n_steps = task.n_bras * task.n_batches;
    if (n_steps == 0)
        return;
    while (task.bras_per_warp > MIN_BRAS &&
           n_steps < (size_t)task.bras_per_warp * g->multiprocessors * WARPS_TO_FILL)
        task.bras_per_warp /= 2;
    while (n_steps / task.bras_per_warp > MAX_WARPS)
        task.bras_per_warp *= 2;
    task.n_batches = TC_CEIL_DIV(task.n_batches, (size_t)stride);
    const bool gradient = view->packed_derivatives;
    (gradient ? scf_gpu_differentiate_f64 : scf_gpu_contract_f64)(view, &task, next_stream(g));
    if (view->single_threshold > 0)
        (gradient ? scf_gpu_differentiate_f32 : scf_gpu_contract_f32)(view, &task, next_stream(g));
}

/* The classes with the longest threads go first. In a gradient a bra meets kets of all types. */
static void queue_classes(gpu *g, int shape, int stride)
{
    for (int bra = SCF_PAIR_TYPES - 1; bra >= 0; bra--)
        for (int ket = g->share.view.packed_derivatives ? SCF_PAIR_TYPES - 1 : bra; ket >= 0; ket--)
            queue_class(g, bra, ket, shape, stride);
}

static void try_shape(void *context, int shape)
{
    gpu *g = context;
    fork_streams(g);
    queue_classes(g, shape, 1 + (int)(g->shared->pairs->n_batches / BATCHES_IN_TRIAL));
    join_streams(g);
}

static void queue_potentials(gpu *g)
{
    scf_gpu_view stricter = g->share.view, *view = &stricter;
    view->screening_threshold *= g->shared->coulomb_share;
    view->single_threshold *= g->shared->coulomb_share;
    const size_t *mine = g->share.first_block, *all = view->j_engine.first_block;
    for (int to = SCF_PAIR_ORDERS - 1; to >= 0; to--)
        for (int from = SCF_PAIR_ORDERS - 1; from >= 0; from--) {
            const size_t n_blocks = mine[to + 1] - mine[to];
            const size_t n_sources = (all[from + 1] - all[from]) * SCF_GPU_WIDTH;
            if (n_blocks == 0 || n_sources == 0)
                continue;
            const int target_order = to + (view->packed_derivatives != NULL);
            const size_t to_fill = (size_t)g->multiprocessors * WARPS_OF_TARGETS_TO_FILL / n_blocks;
            const scf_gpu_orders task = {
                target_order,
                from,
                mine[to],
                n_blocks,
                scf_potential_flops(target_order, from),
                (int)TC_MIN(TC_MIN(1 + to_fill, MAX_TURNS),
                            TC_CEIL_DIV(n_sources, (size_t)SCF_SOURCES_AT_ONCE))};
            scf_gpu_potentials_f64(view, &task, next_stream(g));
            if (view->single_threshold > 0)
                scf_gpu_potentials_f32(view, &task, next_stream(g));
        }
}

/* Those of a gradient include the nuclei, and come from the host. */
static void queue_sources(gpu *g, tc_stream *stream)
{
    const scf_j_engine *host = g->shared->j_engine, *device = &g->share.view.j_engine;
    const size_t count = host->n_source_values;
    if (host->pairs->derivatives) {
        tc_device_upload(device->blocks, host->blocks, host->n_blocks * sizeof *host->blocks,
                         stream);
        tc_device_upload(device->lists, host->lists, SCF_PAIR_ORDERS * sizeof *host->lists, stream);
        tc_device_upload(device->sources_f64, host->sources_f64, count * sizeof(double), stream);
        if (host->sources_f32)
            tc_device_upload(device->sources_f32, host->sources_f32, count * sizeof(float), stream);
    } else {
        scf_gpu_make_sources(&g->share.view, stream);
    }
    tc_device_zero(device->potentials, host->n_potentials * sizeof(double), stream);
}

/* It waits once, at the end. */
static void *drive(void *context)
{
    gpu *g = context;
    const engine *e = g->shared;
    const scf_gpu_view *view = &g->share.view;
    const bool gradient = e->pairs->derivatives, with_coulomb = e->channel == SCF_CHARGE;
    tc_stream *first = g->streams[0];
    tc_device_select(g->device);
    if (g->share.own_density)
        tc_device_upload(g->share.own_density, e->host_density, e->size * sizeof(double), first);
    scf_gpu_bound_density(view, first);
    if (with_coulomb)
        queue_sources(g, first);
    const int shape = gradient ? 0
                               : tc_tune("scf_exchange", e->pairs->n_batches, TC_COUNT(shapes),
                                         try_shape, g, first);
    tc_device_zero(view->sums, g->share.n_sums * sizeof(double), first);
    tc_device_zero(view->tallies, SCF_GPU_TALLIES * sizeof(scf_work), first);

    fork_streams(g);
    queue_classes(g, shape, 1);
    if (with_coulomb)
        queue_potentials(g);
    join_streams(g);

    if (with_coulomb && gradient)
        tc_device_download(g->host_potentials, view->j_engine.potentials,
                           e->j_engine->n_potentials * sizeof(double), first);
    else if (with_coulomb)
        scf_gpu_add_coulomb(view, first);
    if (g->host_sums)
        tc_device_download(g->host_sums, view->sums, g->share.n_sums * sizeof(double), first);
    tc_device_download(g->host_tallies, view->tallies, SCF_GPU_TALLIES * sizeof(scf_work), first);
    tc_stream_wait(first);
    return NULL;
}

/* ---- The rank's part. The main thread drives the first GPU. */

static scf_work run_build(engine *e, scf_channel channel, const double *host_density,
                          scf_accuracy accuracy)
{
    e->channel = channel;
    e->host_density = host_density;
    e->coulomb_share = (float)accuracy.coulomb_share;
    pthread_t threads[TC_MAX_RANK_GPUS];
    for (int i = e->n_gpus - 1; i >= 0; i--) {
        scf_gpu_view *view = &e->gpus[i].share.view;
        view->screening_threshold = (float)accuracy.screening_threshold;
        view->min_term = view->screening_threshold / 64;
        view->single_threshold = e->pairs->values_f32 ? (float)accuracy.single_threshold : 0;
        const int error = i ? pthread_create(&threads[i], NULL, drive, &e->gpus[i]) : 0;
        if (error)
            tc_fail(TC_EXIT_FAILED, "cannot start the thread of a GPU: %s", strerror(error));
    }
    drive(&e->gpus[0]);
    scf_work work = {.planned = e->load[channel]};
    for (int i = 0; i < e->n_gpus; i++) {
        if (i)
            pthread_join(threads[i], NULL);
        for (int k = 0; k < SCF_GPU_TALLIES; k++) {
            work.flops += e->gpus[i].host_tallies[k].flops;
            work.bytes += e->gpus[i].host_tallies[k].bytes;
        }
    }
    return work;
}

static void add_other_gpus(void *context, tc_range elements, int thread)
{
    (void)thread;
    const engine *e = context;
    for (int i = 1; i < e->n_gpus; i++)
        for (size_t k = elements.begin; k < elements.end; k++)
            e->gpus[0].host_sums[k] += e->gpus[i].host_sums[k];
}

static scf_work two_electron(void *context, scf_channel channel, const double *density,
                             scf_accuracy accuracy, double *g)
{
    engine *e = context;
    gpu *first = &e->gpus[0];
    first->share.view.density_f64 = density;
    if (e->pinned_density)
        scf_gpu_algebra.download(e->pinned_density, density, e->size);
    scf_gpu_await_algebra();
    const scf_work work = run_build(e, channel, e->pinned_density, accuracy);
    if (first->host_sums) {
        tc_pool_for(e->size, add_other_gpus, e);
        tc_allreduce_sum(first->host_sums, e->size);
        scf_gpu_algebra.upload(first->share.view.sums, first->host_sums, e->size);
    } else { /* a sum counts on one rank too */
        tc_count_traffic((tc_counts){.sums = 1, .sum_bytes = (double)e->size * sizeof(double)},
                         tc_now());
    }
    scf_gpu_algebra.add_transpose(e->pairs->n_functions, first->share.view.sums, 1, g);
    return work;
}

static void gradient(void *context, scf_channel channel, const double *density,
                     scf_accuracy accuracy, double (*sum)[3])
{
    engine *e = context;
    if (channel == SCF_CHARGE)
        scf_j_engine_take_density(e->j_engine, density);
    run_build(e, channel, density, accuracy);
    for (const gpu *g = e->gpus; g < e->gpus + e->n_gpus; g++) {
        for (size_t k = 0; channel == SCF_CHARGE && k < e->j_engine->n_potentials; k++)
            e->j_engine->potentials[k] += g->host_potentials[k];
        for (size_t k = 0; k < g->share.n_sums; k++) {
            const scf_kernel_shell *kernel_shell =
                &e->pairs->kernel_shells[g->share.bras[k / 6].kernel_shell[k / 3 % 2]];
            sum[scf_leading_shell(kernel_shell)->atom][k % 3] += g->host_sums[k];
        }
    }
    if (channel == SCF_CHARGE)
        scf_j_engine_add_gradient(e->j_engine, density, sum);
}

const scf_backend scf_cuda_backend = {&scf_gpu_algebra, scf_cpu_one_electron, SCF_GPU_WIDTH, create,
                                      destroy,          two_electron,         gradient,      NULL};
