#include "scf/linalg/node_shared.h"

#include "common/base/counts.h"
#include "common/base/memory.h"
#include "common/base/node.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/program/memory_limit.h"

#include <mpi.h>
#include <stdatomic.h>
#include <string.h>

enum { MIN_SHARED_BYTES = 16 << 10, MAX_IN_A_MESSAGE = 1 << 26 };

typedef struct window {
    const char *start;
    size_t bytes;
    MPI_Win handle;
    struct window *next;
} window;

static window *windows;

/* This rank's node, and the first ranks of all nodes. */
static MPI_Comm node = MPI_COMM_NULL, leaders = MPI_COMM_NULL;

static int free_leaders(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    if (leaders != MPI_COMM_NULL)
        MPI_Comm_free(&leaders);
    return MPI_SUCCESS;
}

static void split_world(void)
{
    if (node != MPI_COMM_NULL)
        return;
    node = tc_node_communicator();
    MPI_Comm_split(MPI_COMM_WORLD, tc_node_rank() ? MPI_UNDEFINED : 0, tc_rank(), &leaders);
    int key; /* MPI deletes this attribute as it stops */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_leaders, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

/* The link to the window that holds this address; it is NULL if there is none. */
static window **find(const void *address)
{
    window **link = &windows;
    while (*link && (uintptr_t)address - (uintptr_t)(*link)->start >= (*link)->bytes)
        link = &(*link)->next;
    return link;
}

static void zero_bytes(void *array, tc_range bytes, int thread)
{
    (void)thread;
    memset((char *)array + bytes.begin, 0, bytes.end - bytes.begin);
}

void *scf_shared_allocate(size_t count, size_t item_bytes)
{
    const size_t bytes = count * item_bytes;
    split_world();
    if (bytes < MIN_SHARED_BYTES || tc_node_rank_count() == 1)
        return tc_allocate(count, item_bytes);

    tc_memory_require_shared(bytes);
    window *new = TC_NEW(window, 1);
    char *start;
    MPI_Aint size;
    int unit;
    MPI_Win_allocate_shared(tc_node_rank() ? 0 : (MPI_Aint)bytes, 1, MPI_INFO_NULL, node, &start,
                            &new->handle);
    MPI_Win_shared_query(new->handle, 0, &size, &unit, &start);
    *new = (window){start, bytes, new->handle, windows};
    windows = new;
    scf_shared_for(start, bytes, 0, zero_bytes, start);
    return start;
}

void scf_shared_free(void *array)
{
    window **link = find(array), *old = *link;
    if (!old) {
        free(array);
        return;
    }
    scf_node_barrier(array);
    MPI_Win_free(&old->handle);
    *link = old->next;
    free(old);
}

bool scf_node_barrier(const void *array)
{
    if (!*find(array))
        return true;
    const double started = tc_now();
    atomic_thread_fence(memory_order_seq_cst);
    MPI_Barrier(node);
    atomic_thread_fence(memory_order_seq_cst);
    tc_count_traffic((tc_counts){0}, started);
    return tc_node_rank() == 0;
}

typedef struct {
    tc_pool_loop *loop;
    void *context;
    size_t n_items, chunk;
    int n_ranks, rank;
} shared_loop;

static void run_even_part(void *context, tc_range items, int thread)
{
    const shared_loop *l = context;
    const size_t first = tc_split_evenly(l->n_items, l->n_ranks, l->rank).begin;
    l->loop(l->context, (tc_range){first + items.begin, first + items.end}, thread);
}

/* The ranks take the chunks in turn. */
static void run_chunk(void *context, tc_range turn, int thread)
{
    const shared_loop *l = context;
    const size_t first = (turn.begin * l->n_ranks + l->rank) * l->chunk;
    if (first < l->n_items)
        l->loop(l->context, (tc_range){first, TC_MIN(first + l->chunk, l->n_items)}, thread);
}

void scf_shared_for(const void *array, size_t n_items, size_t chunk, tc_pool_loop *loop,
                    void *context)
{
    const bool shared = *find(array);
    shared_loop l = {loop,
                     context,
                     n_items,
                     chunk,
                     shared ? tc_node_rank_count() : 1,
                     shared ? tc_node_rank() : 0};
    const tc_range mine = tc_split_evenly(n_items, l.n_ranks, l.rank);
    scf_node_barrier(array);
    if (chunk)
        tc_pool_for_dynamic(TC_CEIL_DIV(n_items, chunk * l.n_ranks), 1, run_chunk, &l);
    else
        tc_pool_for(mine.end - mine.begin, run_even_part, &l);
    scf_node_barrier(array);
}

void scf_shared_gather(double *array, size_t count)
{
    if (count * sizeof(double) < MIN_SHARED_BYTES) {
        tc_allreduce_sum(array, count);
        return;
    }
    const bool leads = scf_node_barrier(array);
    const double started = tc_now();
    for (size_t done = 0; leads && done < count; done += MAX_IN_A_MESSAGE)
        MPI_Allreduce(MPI_IN_PLACE, array + done, (int)TC_MIN(count - done, MAX_IN_A_MESSAGE),
                      MPI_DOUBLE, MPI_SUM, leaders);
    tc_count_traffic((tc_counts){.sums = 1, .sum_bytes = (double)count * sizeof(double)}, started);
    scf_node_barrier(array);
}

static double reduce(const void *array, double value, MPI_Op operation)
{
    if (*find(array))
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, operation, node);
    return value;
}

double scf_shared_sum(const void *array, double value)
{
    return reduce(array, value, MPI_SUM);
}

double scf_shared_max(const void *array, double value)
{
    return reduce(array, value, MPI_MAX);
}
