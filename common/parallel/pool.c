#include "common/parallel/pool.h"

#include "common/base/fail.h"
#include "common/base/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

/* A waiting thread first polls, since kernels follow one another within microseconds; then yields,
 * in case it keeps another from its core; and at last sleeps. */
enum { POLLS_BEFORE_YIELD = 2000, POLLS_BEFORE_SLEEP = 2500, STACK_BYTES = 16 << 20 };

typedef struct {
    pthread_t handle;
    int number;
} worker;

static struct {
    int size;
    bool pinned;
    int cores[CPU_SETSIZE];
    worker *workers;
    void (*task)(void *context, int thread); /* NULL tells the workers to end */
    void *context;
} pool = {.size = 1};

static struct {
    _Alignas(64) atomic_int n_arrived;
    _Alignas(64) atomic_uint round;
    atomic_int n_asleep;
    pthread_mutex_t lock;
    pthread_cond_t next_round;
} barrier = {.lock = PTHREAD_MUTEX_INITIALIZER, .next_round = PTHREAD_COND_INITIALIZER};

static void sleep_through(unsigned round)
{
    pthread_mutex_lock(&barrier.lock);
    barrier.n_asleep++;
    while (barrier.round == round)
        pthread_cond_wait(&barrier.next_round, &barrier.lock);
    barrier.n_asleep--;
    pthread_mutex_unlock(&barrier.lock);
}

void tc_pool_barrier(void)
{
    if (pool.size == 1)
        return;
    const unsigned round = barrier.round;
    if (++barrier.n_arrived == pool.size) {
        barrier.n_arrived = 0;
        barrier.round++;
        if (barrier.n_asleep) {
            pthread_mutex_lock(&barrier.lock);
            pthread_cond_broadcast(&barrier.next_round);
            pthread_mutex_unlock(&barrier.lock);
        }
        return;
    }
    for (int polls = 0; barrier.round == round; polls++)
        if (polls >= POLLS_BEFORE_SLEEP)
            sleep_through(round);
        else if (polls >= POLLS_BEFORE_YIELD)
            sched_yield();
}

static void bind_to(const int cores[], int count)
{
    cpu_set_t mask;
    CPU_ZERO(&mask);
    for (int i = 0; i < count; i++)
        CPU_SET(cores[i], &mask);
    sched_setaffinity(0, sizeof mask, &mask);
}

static void *serve(void *argument)
{
    const worker *self = argument;
    if (pool.pinned)
        bind_to(&pool.cores[self->number], 1);
    for (tc_pool_barrier(); pool.task; tc_pool_barrier()) {
        pool.task(pool.context, self->number);
        tc_pool_barrier();
    }
    return NULL;
}

void tc_pool_start(int n_threads, const int cores[], int n_cores)
{
    for (int i = 0; i < n_cores; i++)
        pool.cores[i] = cores[i];
    pool.size = n_threads ? n_threads : TC_MAX(n_cores, 1);
    pool.pinned = pool.size == n_cores;
    /* The main thread keeps the whole share, which the threads that libraries start inherit. */
    if (pool.size <= n_cores)
        bind_to(pool.cores, n_cores);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pool.workers = TC_NEW(worker, pool.size);
    for (int t = 1; t < pool.size; t++) {
        pool.workers[t].number = t;
        const int error =
            pthread_create(&pool.workers[t].handle, &attributes, serve, &pool.workers[t]);
        if (error)
            tc_fail(TC_EXIT_FAILED, "cannot start %d threads: %s", pool.size, strerror(error));
    }
    pthread_attr_destroy(&attributes);
}

void tc_pool_stop(void)
{
    pool.task = NULL;
    tc_pool_barrier();
    for (int t = 1; t < pool.size; t++)
        pthread_join(pool.workers[t].handle, NULL);
    free(pool.workers);
    pool.workers = NULL;
    pool.size = 1;
}

int tc_pool_size(void)
{
    return pool.size;
}

void tc_pool_run(void (*task)(void *context, int thread), void *context)
{
    pool.task = task;
    pool.context = context;
    tc_pool_barrier();
    task(context, 0);
    tc_pool_barrier();
    pool.context = NULL;
}

typedef struct {
    size_t n_items, chunk;
    tc_pool_loop *loop;
    void *context;
    atomic_size_t next;
} loop_task;

static void run_even_range(void *context, int thread)
{
    const loop_task *task = context;
    task->loop(task->context, tc_split_evenly(task->n_items, pool.size, thread), thread);
}

void tc_pool_for(size_t n_items, tc_pool_loop *loop, void *context)
{
    tc_pool_run(run_even_range, &(loop_task){.n_items = n_items, .loop = loop, .context = context});
}

static void run_free_ranges(void *context, int thread)
{
    loop_task *task = context;
    for (size_t begin; (begin = atomic_fetch_add(&task->next, task->chunk)) < task->n_items;)
        task->loop(task->context, (tc_range){begin, TC_MIN(begin + task->chunk, task->n_items)},
                   thread);
}

void tc_pool_for_dynamic(size_t n_items, size_t chunk, tc_pool_loop *loop, void *context)
{
    tc_pool_run(run_free_ranges, &(loop_task){n_items, TC_MAX(chunk, 1), loop, context, 0});
}
