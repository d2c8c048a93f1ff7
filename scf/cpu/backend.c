/* backend.c: Fock builds and gradients on the CPU: hand the tasks to the threads, and collect their
 * sums. */
#include "scf/cpu/engine.h"

#include "common/base/memory.h"
#include "common/base/progress.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "scf/linalg/node_shared.h"

#include <time.h>
#if TC_SIMD_X86
#include <pmmintrin.h>
#endif

enum { WIDTH = SCF_CPU_WIDTH, QUIET_SECONDS = 2 };

static void create_thread(const scf_shell_pairs *pairs, scf_cpu_thread *thread)
{
    for (int side = 0; side < 2; side++)
        thread->exchange[side] =
            TC_NEW(double, (size_t)SCF_MAX_WIDTH * pairs->n_functions + SCF_STRIP_PADDING);
    thread->strip = TC_NEW(double, (size_t)SCF_MAX_WIDTH * pairs->n_functions);
    thread->bra = TC_NEW(double, pairs->max_slot_values *(pairs->derivatives ? 4 : 1));
    thread->weights = TC_NEW(float, pairs->n_batches *WIDTH);
    thread->row_bounds = TC_NEW(float, pairs->n_kernel_shells);
    thread->kets_f32.slots = TC_NEW(size_t, pairs->n_batches + 1);
    thread->kets_f64.slots = TC_NEW(size_t, 2 * pairs->n_batches + 1);
    thread->gradient = tc_allocate(pairs->basis->molecule->n_atoms, sizeof *thread->gradient);
}

static void take_tasks(scf_cpu_engine *engine)
{
    scf_plan plan = scf_plan_create(engine->j_engine, engine->screening, tc_rank_count());
    engine->tasks = TC_NEW(size_t, plan.n_tasks);
    for (size_t task = plan.n_slots; task-- > 0;)
        if (plan.owner[task] == tc_rank())
            engine->tasks[engine->n_tasks++] = task;
    engine->n_bras = engine->n_tasks;
    for (size_t task = plan.n_tasks; task-- > plan.n_slots;)
        if (plan.owner[task] == tc_rank())
            engine->tasks[engine->n_tasks++] = task;
    scf_plan_add_load(&plan, tc_rank(), engine->load);
    engine->split = scf_plan_rows(&plan, engine->pairs, scf_host_grid(), NULL);
    scf_share_rows_on_node(&engine->split);
    engine->first_pair_block = scf_plan_pair_blocks(&plan, engine->pairs, tc_rank_count(), NULL);
    scf_plan_free(&plan);
}

static void count_users(scf_cpu_engine *engine)
{
    const tc_range mine = engine->split.parts.boxes[tc_rank()].rows;
    size_t entry = mine.begin;
    for (int g = 0; g < engine->pairs->n_kernel_shells && entry < mine.end; g++)
        if (engine->split.parts.list[entry] == engine->pairs->kernel_shells[g].first) {
            engine->of_shell[g].n_users++;
            entry += engine->pairs->kernel_shells[g].width;
        }
    scf_node_barrier(engine->of_shell);
}

static void *create(const scf_basis *basis, const tc_run *run, scf_engine_options options)
{
    (void)run;
    scf_cpu_engine *engine = TC_NEW(scf_cpu_engine, 1);
    const scf_shell_pairs *pairs = engine->pairs = scf_shell_pairs_create(basis, WIDTH, options);
    engine->j_engine = scf_j_engine_create(pairs);
    engine->screening = options.screening;
    take_tasks(engine);
    for (int bra = 0; bra < SCF_PAIR_TYPES; bra++)
        for (int ket = 0; ket <= bra; ket++)
            engine->costs[bra][ket] = scf_class_cost(bra, ket);
    engine->threads = TC_NEW(scf_cpu_thread, tc_pool_size());
    for (int t = 0; t < tc_pool_size(); t++)
        create_thread(pairs, &engine->threads[t]);

    const size_t size = scf_local_size(&engine->split);
    engine->n_tiles = TC_CEIL_DIV(pairs->n_batches, SCF_TILE);
    /* It is large enough to be shared if the rows are. */
    const size_t bytes = TC_MAX(pairs->n_kernel_shells * sizeof(scf_cpu_rows),
                                TC_MIN(size * sizeof(double), (size_t)SCF_MIN_SHARED_BYTES));
    engine->of_shell = scf_shared_allocate(bytes, 1);
    engine->block_bounds =
        SCF_SHARED_NEW(float, (size_t)pairs->n_kernel_shells * pairs->n_kernel_shells);
    engine->reach = SCF_SHARED_NEW(float, pairs->n_kernel_shells * engine->n_tiles);
    count_users(engine);
    return engine;
}

static void destroy(void *context)
{
    scf_cpu_engine *engine = context;
    for (int t = 0; t < tc_pool_size(); t++) {
        scf_cpu_thread *thread = &engine->threads[t];
        void *arrays[] = {thread->exchange[0],    thread->exchange[1],    thread->bra,
                          thread->weights,        thread->row_bounds,     thread->gradient,
                          thread->kets_f32.slots, thread->kets_f64.slots, thread->strip};
        for (size_t i = 0; i < TC_COUNT(arrays); i++)
            free(arrays[i]);
    }
    scf_plan_rows_free(&engine->split);
    free(engine->first_pair_block);
    scf_j_engine_destroy(engine->j_engine);
    scf_shell_pairs_destroy(engine->pairs);
    void *arrays[] = {engine->tasks, engine->threads,  engine->block_bounds,
                      engine->reach, engine->of_shell, engine};
    for (size_t i = 0; i < TC_COUNT(arrays); i++)
        scf_shared_free(arrays[i]);
}

static const scf_row_split *split_of(void *context)
{
    return &((scf_cpu_engine *)context)->split;
}

/* ---- The tasks */

static void run_bra(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t slot)
{
    const bool gradient = engine->pairs->derivatives;
    scf_cpu_screen_kets(engine, thread, slot);
    if (thread->kets_f32.count)
        (gradient ? scf_cpu_differentiate_f32 : scf_cpu_contract_f32)(engine, thread, slot);
    if (thread->kets_f64.count)
        (gradient ? scf_cpu_differentiate_f64 : scf_cpu_contract_f64)(engine, thread, slot);
}

static void run_targets(scf_cpu_engine *engine, scf_cpu_thread *thread, size_t block)
{
    const float bound = engine->j_engine->blocks[block].bound;
    const scf_accuracy *accuracy = &engine->accuracy;
    const float screening_threshold =
        (float)(accuracy->coulomb_share * accuracy->screening_threshold);
    const float single_threshold =
        engine->pairs->values_f32 ? (float)(accuracy->coulomb_share * accuracy->single_threshold)
                                  : 0;
    for (int order = 0; order < SCF_PAIR_ORDERS; order++) {
        const scf_source_list *list = &engine->j_engine->lists[order];
        const size_t all = scf_sources_reaching(list, bound, screening_threshold);
        const size_t large = TC_MIN(all, scf_sources_reaching(list, bound, single_threshold));
        if (large > 0)
            scf_cpu_potentials_f64(engine, thread, block, order, (tc_range){0, large});
        if (all > large)
            scf_cpu_potentials_f32(engine, thread, block, order, (tc_range){large, all});
    }
}

/* Far pairs underflow, and subnormal numbers are slow. Returns the mode to restore. */
static unsigned flush_subnormals(void)
{
#if TC_SIMD_X86
    const unsigned before = _mm_getcsr();
    _mm_setcsr(before | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    return before;
#else
    return 0;
#endif
}

static void restore_float_mode(unsigned mode)
{
#if TC_SIMD_X86
    _mm_setcsr(mode);
#else
    (void)mode;
#endif
}

/* Processor time, which other programs on the same core do not inflate. */
static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void run_tasks(void *context, tc_range turns, int thread_number)
{
    scf_cpu_engine *engine = context;
    scf_cpu_thread *thread = &engine->threads[thread_number];
    const size_t n_slots = engine->pairs->n_batches * WIDTH;
    if (thread_number == 0 && tc_now() > engine->show_progress_from)
        tc_progress((double)turns.begin / engine->n_tasks,
                    engine->pairs->derivatives ? "gradient" : "Fock build");
    const unsigned mode = flush_subnormals();
    for (size_t i = turns.begin; i < turns.end; i++) {
        const size_t task = engine->tasks[i];
        const double start = engine->task_seconds ? thread_seconds() : 0;
        if (task < n_slots)
            run_bra(engine, thread, task);
        else
            run_targets(engine, thread, task - n_slots);
        if (engine->task_seconds)
            engine->task_seconds[task] = thread_seconds() - start;
    }
    restore_float_mode(mode);
}

typedef struct {
    scf_cpu_engine *engine;
    bool to_blocks;
    double *matrix;
} block_move;

static void move_pair_blocks(void *context, tc_range bras, int thread)
{
    (void)thread;
    const block_move *move = context;
    const scf_shell_pairs *pairs = move->engine->pairs;
    for (const size_t *slot = move->engine->tasks + bras.begin;
         slot < move->engine->tasks + bras.end; slot++)
        scf_move_pair_block(
            pairs, *slot, move->to_blocks,
            1.0 / move->engine->of_shell[pairs->slots.kernel_shell[0][*slot]].n_users,
            move->matrix + scf_cpu_start_of(move->engine, pairs->slots.first[0][*slot]),
            move->engine->j_engine->pair_blocks);
}

/* A term in the rows counts for each rank of the node that has them, and the kernels leave out the
 * factor of the exchange matrix. */
typedef struct {
    const scf_cpu_engine *engine;
    double *matrix;
    bool of_terms, to_strips;
} turning;

static void turn_shells(void *context, tc_range kernel_shells, int thread)
{
    const turning *t = context;
    const scf_cpu_engine *engine = t->engine;
    const size_t n = engine->pairs->n_functions;
    double *restrict copy = engine->threads[thread].strip;
    for (size_t a = kernel_shells.begin; a < kernel_shells.end; a++) {
        const size_t width = engine->pairs->kernel_shells[a].width;
        const double n_users = engine->of_shell[a].n_users;
        if (n_users == 0 || (width == 1 && !t->of_terms))
            continue;
        const double to_strips = t->of_terms ? n_users / SCF_EXCHANGE : 1;
        double *restrict place =
            t->matrix + scf_cpu_start_of(engine, engine->pairs->kernel_shells[a].first);
        memcpy(copy, place, width * n * sizeof(double));
        for (size_t i = 0; i < width; i++)
            if (t->to_strips)
                for (size_t j = 0; j < n; j++)
                    place[j * width + i] = copy[i * n + j] * to_strips;
            else
                for (size_t j = 0; j < n; j++)
                    place[i * n + j] = copy[j * width + i] / to_strips;
    }
}

static void turn(const scf_cpu_engine *engine, double *matrix, bool of_terms, bool to_strips)
{
    scf_shared_for(matrix, engine->pairs->n_kernel_shells, 0, turn_shells,
                   &(turning){engine, matrix, of_terms, to_strips});
}

static void take_density(scf_cpu_engine *engine, scf_channel channel, double *rows)
{
    if (channel == SCF_CHARGE) {
        tc_pool_for(engine->n_bras, move_pair_blocks, &(block_move){engine, true, rows});
        scf_grid_allgather(engine->split.grid, engine->j_engine->pair_blocks,
                           engine->first_pair_block);
        scf_j_engine_make_sources(engine->j_engine);
    }
    turn(engine, engine->strips_f64 = rows, false, true);
    scf_cpu_take_density(engine);
}

/* It leaves the density in strips. */
static void run_build(scf_cpu_engine *engine, scf_channel channel, double *density,
                      scf_accuracy accuracy)
{
    engine->accuracy = accuracy;
    engine->show_progress_from = tc_now() + QUIET_SECONDS;
    for (int t = 0; t < tc_pool_size(); t++) {
        memset(&engine->threads[t].tallies_f32, 0, sizeof(scf_cpu_tallies));
        memset(&engine->threads[t].tallies_f64, 0, sizeof(scf_cpu_tallies));
    }
    scf_buffer *floats = scf_local_floats(&engine->split);
    engine->strips_f32 = (float *)floats->data;
    take_density(engine, channel, density);
    tc_pool_for_dynamic(channel == SCF_CHARGE ? engine->n_tasks : engine->n_bras, 2, run_tasks,
                        engine);
    scf_node_barrier(density);
    scf_grid_give_back(engine->split.grid, floats);
}

/* ---- The results */

static void add_tallies(const scf_cpu_tallies *tallies, scf_work *work)
{
    const scf_cpu_tally *all = (const scf_cpu_tally *)tallies;
    for (size_t i = 0; i < sizeof *tallies / sizeof(scf_cpu_tally); i++) {
        work->flops += all[i].flops;
        work->bytes += all[i].bytes;
    }
}

static scf_work two_electron(void *context, scf_channel channel, scf_local_rows density,
                             scf_accuracy accuracy, scf_local_rows terms)
{
    scf_cpu_engine *engine = context;
    turn(engine, engine->exchange = terms.data, true, true);
    run_build(engine, channel, density.data, accuracy);
    turn(engine, density.data, false, false);
    turn(engine, terms.data, true, false);
    if (channel == SCF_CHARGE) {
        scf_j_engine_make_blocks(engine->j_engine);
        scf_grid_reduce_scatter(engine->split.grid, engine->j_engine->pair_blocks,
                                engine->first_pair_block);
        tc_pool_for(engine->n_bras, move_pair_blocks, &(block_move){engine, false, terms.data});
        scf_node_barrier(terms.data);
    }

    scf_work work = {.planned = engine->load[channel]};
    for (int t = 0; t < tc_pool_size(); t++) {
        add_tallies(&engine->threads[t].tallies_f32, &work);
        add_tallies(&engine->threads[t].tallies_f64, &work);
    }
    return work;
}

static void gradient(void *context, scf_channel channel, const scf_matrix *density,
                     scf_accuracy accuracy, double (*sum)[3])
{
    scf_cpu_engine *engine = context;
    engine->density_bound = (float)scf_largest(density);
    scf_local_rows copies = scf_local_copies(&engine->split, density);
    run_build(engine, channel, copies.data, accuracy);
    scf_local_free(&copies);
    if (channel == SCF_CHARGE)
        scf_j_engine_add_gradient(engine->j_engine, sum);
    for (int t = 0; t < tc_pool_size(); t++)
        for (int atom = 0; atom < engine->pairs->basis->molecule->n_atoms; atom++)
            for (int axis = 0; axis < 3; axis++) {
                sum[atom][axis] += engine->threads[t].gradient[atom][axis];
                engine->threads[t].gradient[atom][axis] = 0;
            }
}

static void profile(void *context, const scf_matrix *density, scf_accuracy accuracy,
                    int planned_ranks)
{
    scf_cpu_engine *engine = context;
    const size_t n_tasks = engine->pairs->n_batches * WIDTH + engine->j_engine->n_blocks;
    engine->task_seconds = TC_NEW(double, n_tasks);
    scf_matrix_free(
        scf_two_electron_matrix(&scf_cpu_backend, engine, SCF_CHARGE, density, accuracy));
    tc_allreduce_sum(engine->task_seconds, n_tasks);
    scf_cpu_report_profile(engine, planned_ranks);
    free(engine->task_seconds);
    engine->task_seconds = NULL;
}

const scf_backend scf_cpu_backend = {.algebra = &scf_host_algebra,
                                     .one_electron = scf_cpu_one_electron,
                                     .batch_width = WIDTH,
                                     .create = create,
                                     .destroy = destroy,
                                     .split = split_of,
                                     .two_electron = two_electron,
                                     .gradient = gradient,
                                     .profile = profile};
