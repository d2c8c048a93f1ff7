/* backend.c: the Fock build on a rank's GPUs, each driven by a thread of its own.
 *
 * Every GPU of the job keeps the pair list and owns a share of the tasks. A rank's blocks of the
 * SCF's matrices lie on its first GPU, and so do its rows of the density and of the Fock
 * matrix. If the job has only that GPU, nothing leaves it. The pair blocks of several ranks, and
 * the rows of a rank's other GPUs, go through pinned memory. */
#include "scf/cuda/share.h"

#include "common/base/fail.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/gpu/tuning.h"
#include "common/parallel/pool.h"

#include <pthread.h>
#include <string.h>

enum { N_STREAMS = 8 }; /* so that small classes run side by side */

/* The launch shapes to choose from: the warps of a block, which share a batch of kets in the cache
 * but end together, and the most bras that a warp walks. */
static const struct {
    int warps, max_bras;
} shapes[] = {{4, 128}, {2, 256}, {4, 64}, {1, 128}};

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
    int turn, shape;               /* that is -1 until it has been chosen */
    tc_event *event;

    /* Pinned; NULL where nothing needs to come to the host. */
    double *host_sums, *host_potentials, *host_blocks;
    scf_work *host_tallies;
} gpu;

struct engine {
    scf_shell_pairs *pairs;
    scf_j_engine *j_engine;
    scf_grid *grid;
    scf_row_split split;
    size_t *first_pair_block; /* by rank */
    double load[2];           /* planned, by channel */
    int n_gpus;
    gpu gpus[TC_MAX_RANK_GPUS];
    double *pinned_density;

    /* Of the build under way. */
    scf_channel channel;
    float coulomb_share;
};

static void open_gpu(gpu *g, const scf_plan *plan, tc_range parts, int part)
{
    const scf_j_engine *j_engine = g->shared->j_engine;
    const bool gradient = j_engine->pairs->derivatives;
    tc_device_select(g->device);
    g->multiprocessors = tc_device_multiprocessors();
    for (int s = 0; s < N_STREAMS; s++)
        g->streams[s] = tc_stream_create();
    g->event = tc_event_create();
    g->share =
        scf_gpu_share_create(j_engine, plan, &g->shared->split.parts, parts, part, g->streams[0]);
    if (gradient || part > (int)parts.begin)
        g->host_sums = tc_pinned_allocate(g->share.n_sums, sizeof(double));
    if (gradient || plan->n_parts > 1)
        g->host_blocks = tc_pinned_allocate(j_engine->pairs->n_block_values, sizeof(double));
    if (gradient)
        g->host_potentials = tc_pinned_allocate(j_engine->n_potentials, sizeof(double));
    g->host_tallies = tc_pinned_allocate(SCF_GPU_TALLIES, sizeof(scf_work));
}

/* Number the GPUs of the job, rank after rank. Returns a new array of their ranks. Collective. */
static int *number_gpus(int n_mine, int *total, tc_range *mine)
{
    double *of_rank = TC_NEW(double, tc_rank_count());
    int *ranks = TC_NEW(int, (size_t)tc_rank_count() * TC_MAX_RANK_GPUS);
    of_rank[tc_rank()] = n_mine;
    tc_allreduce_sum(of_rank, tc_rank_count());
    *total = 0;
    for (int rank = 0; rank < tc_rank_count(); rank++) {
        if (rank == tc_rank())
            *mine = (tc_range){*total, *total + n_mine};
        for (int i = 0; i < (int)of_rank[rank]; i++)
            ranks[(*total)++] = rank;
    }
    free(of_rank);
    return ranks;
}

static void *create(const scf_basis *basis, const tc_run *run, scf_engine_options options)
{
    engine *e = TC_NEW(engine, 1);
    e->pairs = scf_shell_pairs_create(basis, SCF_GPU_WIDTH, options);
    e->j_engine = scf_j_engine_create(e->pairs);
    e->grid = scf_grid_of(&scf_gpu_algebra);
    e->n_gpus = run->n_gpus;
    tc_range parts = {0, 0};
    int n_parts, *rank_of_part = number_gpus(e->n_gpus, &n_parts, &parts);
    scf_plan plan = scf_plan_create(e->j_engine, options.screening, n_parts);
    e->split = scf_plan_rows(&plan, e->pairs, e->grid, rank_of_part);
    e->first_pair_block = scf_plan_pair_blocks(&plan, e->pairs, tc_rank_count(), rank_of_part);
    for (int i = e->n_gpus - 1; i >= 0; i--) { /* which leaves the first one current */
        e->gpus[i] = (gpu){.shared = e, .device = run->gpus[i], .shape = options.gradient ? 0 : -1};
        scf_plan_add_load(&plan, (int)parts.begin + i, e->load);
        open_gpu(&e->gpus[i], &plan, parts, (int)parts.begin + i);
    }
    if (e->n_gpus > 1)
        e->pinned_density = tc_pinned_allocate(e->gpus[0].share.n_elements, sizeof(double));
    scf_plan_free(&plan);
    free(rank_of_part);
    return e;
}

static void destroy(void *context)
{
    engine *e = context;
    tc_stream_wait(e->grid->stream);
    for (int i = e->n_gpus - 1; i >= 0; i--) {
        gpu *g = &e->gpus[i];
        tc_device_select(g->device);
        scf_gpu_share_free(&g->share);
        tc_pinned_free(g->host_sums);
        tc_pinned_free(g->host_blocks);
        tc_pinned_free(g->host_potentials);
        tc_pinned_free(g->host_tallies);
        tc_event_destroy(g->event);
        for (int s = 0; s < N_STREAMS; s++)
            tc_stream_destroy(g->streams[s]);
    }
    tc_pinned_free(e->pinned_density);
    scf_plan_rows_free(&e->split);
    free(e->first_pair_block);
    scf_j_engine_destroy(e->j_engine);
    scf_shell_pairs_destroy(e->pairs);
    free(e);
}

static const scf_row_split *split_of(void *context)
{
    return &((engine *)context)->split;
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
    const bool gradient = g->shared->pairs->derivatives;
    (gradient ? scf_gpu_differentiate_f64 : scf_gpu_contract_f64)(view, &task, next_stream(g));
    if (view->single_threshold > 0)
        (gradient ? scf_gpu_differentiate_f32 : scf_gpu_contract_f32)(view, &task, next_stream(g));
}

/* The classes with the longest threads go first. In a gradient a bra meets kets of all types. */
static void queue_classes(gpu *g, int shape, int stride)
{
    for (int bra = SCF_PAIR_TYPES - 1; bra >= 0; bra--)
        for (int ket = g->shared->pairs->derivatives ? SCF_PAIR_TYPES - 1 : bra; ket >= 0; ket--)
            queue_class(g, bra, ket, shape, stride);
}

static void try_shape(void *context, int shape)
{
    gpu *g = context;
    fork_streams(g);
    queue_classes(g, shape, 1 + (int)(g->shared->pairs->n_batches / BATCHES_IN_TRIAL));
    join_streams(g);
}

/* The trials have sums of their own. */
static void choose_shape(gpu *g)
{
    double *sums = g->share.view.sums;
    g->share.view.sums = TC_DEVICE_NEW(double, TC_MAX(g->share.n_sums, 1));
    tc_device_zero(g->share.view.sums, g->share.n_sums * sizeof(double), g->streams[0]);
    g->shape = tc_tune("scf_exchange", g->shared->pairs->n_batches, TC_COUNT(shapes), try_shape, g,
                       g->streams[0]);
    tc_stream_wait(g->streams[0]);
    tc_device_free(g->share.view.sums);
    g->share.view.sums = sums;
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
            const int target_order = to + (g->shared->pairs->derivatives != NULL);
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

static size_t block_bytes(const engine *e)
{
    return e->pairs->n_block_values * sizeof(double);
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
        if (g->host_blocks)
            tc_device_upload(device->pair_blocks, g->host_blocks, block_bytes(g->shared), stream);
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
    if (g != e->gpus)
        tc_device_upload(view->density_f64, e->pinned_density, g->share.n_elements * sizeof(double),
                         first);
    scf_gpu_bound_density(view, first);
    if (with_coulomb)
        queue_sources(g, first);
    if (g->shape < 0)
        choose_shape(g);
    if (g->host_sums)
        tc_device_zero(view->sums, g->share.n_sums * sizeof(double), first);
    tc_device_zero(view->tallies, SCF_GPU_TALLIES * sizeof(scf_work), first);

    fork_streams(g);
    queue_classes(g, g->shape, 1);
    if (with_coulomb)
        queue_potentials(g);
    join_streams(g);

    if (with_coulomb && gradient)
        tc_device_download(g->host_potentials, view->j_engine.potentials,
                           e->j_engine->n_potentials * sizeof(double), first);
    else if (with_coulomb)
        scf_gpu_make_blocks(view, first);
    if (with_coulomb && !gradient && g->host_blocks)
        tc_device_download(g->host_blocks, view->j_engine.pair_blocks, block_bytes(e), first);
    if (g->host_sums)
        tc_device_download(g->host_sums, view->sums, g->share.n_sums * sizeof(double), first);
    tc_device_download(g->host_tallies, view->tallies, SCF_GPU_TALLIES * sizeof(scf_work), first);
    tc_stream_wait(first);
    return NULL;
}

/* ---- The rank's part. The main thread drives the first GPU. */

/* Copy the pair blocks of this rank's bras to the host, or back. */
static void copy_own_blocks(const engine *e, bool to_host)
{
    const size_t *mine = e->first_pair_block + tc_rank(),
                 bytes = (mine[1] - *mine) * sizeof(double);
    double *on_host = e->gpus->host_blocks, *on_gpu = e->gpus->share.view.j_engine.pair_blocks;
    if (on_host && bytes)
        (to_host ? tc_device_download : tc_device_upload)((to_host ? on_host : on_gpu) + *mine,
                                                          (to_host ? on_gpu : on_host) + *mine,
                                                          bytes, e->grid->stream);
}

/* Give every GPU the rank's rows and, for a charge, the pair blocks of all ranks. */
static void take_density(engine *e, scf_local_rows density)
{
    gpu *first = e->gpus;
    const scf_gpu_view *view = &first->share.view;
    tc_stream *stream = e->grid->stream;
    first->share.view.density_f64 = density.data;
    if (e->pinned_density)
        tc_device_download(e->pinned_density, view->density_f64,
                           first->share.n_elements * sizeof(double), stream);
    if (e->channel == SCF_CHARGE) {
        scf_gpu_move_pair_blocks(view, true, stream);
        copy_own_blocks(e, true);
    }
    tc_stream_wait(stream);
    if (e->channel != SCF_CHARGE)
        return;
    scf_grid_allgather(e->grid, first->host_blocks, e->first_pair_block);
    if (!first->host_blocks) /* one GPU in all, and no gradient */
        return;
    for (int i = 1; i < e->n_gpus; i++)
        memcpy(e->gpus[i].host_blocks, first->host_blocks, block_bytes(e));
    if (e->pairs->derivatives) {
        memcpy(e->j_engine->pair_blocks, first->host_blocks, block_bytes(e));
        scf_j_engine_make_sources(e->j_engine);
    }
}

static scf_work run_build(engine *e, scf_channel channel, scf_local_rows density,
                          scf_accuracy accuracy)
{
    e->channel = channel;
    scf_buffer *floats = e->pairs->values_f32 ? scf_local_floats(&e->split) : NULL;
    e->gpus->share.view.density_f32 = floats ? (float *)floats->data : NULL;
    take_density(e, density);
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
    if (floats)
        scf_grid_give_back(e->grid, floats);
    return work;
}

static void add_other_blocks(void *context, tc_range values, int thread)
{
    (void)thread;
    const engine *e = context;
    for (int i = 1; i < e->n_gpus; i++)
        for (size_t k = values.begin; k < values.end; k++)
            e->gpus[0].host_blocks[k] += e->gpus[i].host_blocks[k];
}

static void add_coulomb(engine *e)
{
    const gpu *first = e->gpus;
    if (e->n_gpus > 1)
        tc_pool_for(e->pairs->n_block_values, add_other_blocks, e);
    scf_grid_reduce_scatter(e->grid, first->host_blocks, e->first_pair_block);
    copy_own_blocks(e, false);
    scf_gpu_move_pair_blocks(&first->share.view, false, e->grid->stream);
}

static void add_other_rows(const engine *e)
{
    const scf_gpu_share *first = &e->gpus[0].share;
    const int n = e->pairs->n_functions;
    scf_buffer *copy = scf_grid_take(e->grid, first->n_sums);
    for (int i = 1; i < e->n_gpus && first->n_sums; i++) {
        tc_device_upload(copy->data, e->gpus[i].host_sums, first->n_sums * sizeof(double),
                         e->grid->stream);
        scf_gpu_algebra.add((int)(first->n_sums / n), n, 1, (scf_view){copy->data, .stride = n}, 1,
                            (scf_view){first->view.sums, .stride = n});
    }
    scf_grid_give_back(e->grid, copy);
}

static scf_work two_electron(void *context, scf_channel channel, scf_local_rows density,
                             scf_accuracy accuracy, scf_local_rows terms)
{
    engine *e = context;
    e->gpus[0].share.view.sums = terms.data;
    const scf_work work = run_build(e, channel, density, accuracy);
    if (e->n_gpus > 1)
        add_other_rows(e);
    if (channel == SCF_CHARGE)
        add_coulomb(e);
    return work;
}

static void gradient(void *context, scf_channel channel, const scf_matrix *density,
                     scf_accuracy accuracy, double (*sum)[3])
{
    engine *e = context;
    scf_local_rows copies = scf_local_copies(&e->split, density);
    run_build(e, channel, copies, accuracy);
    scf_local_free(&copies);
    for (const gpu *g = e->gpus; g < e->gpus + e->n_gpus; g++) {
        for (size_t k = 0; channel == SCF_CHARGE && k < e->j_engine->n_potentials; k++)
            e->j_engine->potentials[k] += g->host_potentials[k];
        for (size_t k = 0; k < g->share.n_sums; k++) {
            const int side = (int)(k / 3 % 2);
            sum[scf_shell_of_slot(e->pairs, g->share.bras[k / 6].slot, side)->atom][k % 3] +=
                g->host_sums[k];
        }
    }
    if (channel == SCF_CHARGE)
        scf_j_engine_add_gradient(e->j_engine, sum);
}

const scf_backend scf_cuda_backend = {.algebra = &scf_gpu_algebra,
                                      .one_electron = scf_cpu_one_electron,
                                      .add_operators = scf_gpu_add_operators,
                                      .batch_width = SCF_GPU_WIDTH,
                                      .create = create,
                                      .destroy = destroy,
                                      .split = split_of,
                                      .two_electron = two_electron,
                                      .gradient = gradient};
