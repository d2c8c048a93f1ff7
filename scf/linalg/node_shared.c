#include "scf/linalg/node_shared.h"

#include "common/base/counts.h"
#include "common/base/memory.h"
#include "common/base/node.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/program/memory_limit.h"

#include <mpi.h>
#include <string.h>

typedef struct window {
    const char *start;
    size_t bytes;
    MPI_Win handle;
    struct window *next;
} window;

static window *windows;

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

static void free_window(window **link)
{
    window *old = *link;
    MPI_Win_unlock_all(old->handle);
    MPI_Win_free(&old->handle);
    *link = old->next;
    free(old);
}

static int free_all_windows(MPI_Comm self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    while (windows)
        free_window(&windows);
    return MPI_SUCCESS;
}

/* A run that stops or fails still has windows, and over libfabric MPI_Finalize() would then abort.
 * It deletes the attributes of MPI_COMM_SELF first. */
static void free_windows_at_the_end(void)
{
    static int key = MPI_KEYVAL_INVALID;
    if (key != MPI_KEYVAL_INVALID)
        return;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_all_windows, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

void *scf_shared_allocate(size_t count, size_t item_bytes)
{
    const size_t bytes = count * item_bytes;
    if (bytes < SCF_MIN_SHARED_BYTES || tc_node_rank_count() == 1)
        return tc_allocate(count, item_bytes);

    tc_memory_require_shared(bytes);
    free_windows_at_the_end();
    window *new = TC_NEW(window, 1);
    char *start;
    MPI_Aint size;
    int unit;
    MPI_Win_allocate_shared(tc_node_rank() ? 0 : (MPI_Aint)bytes, 1, MPI_INFO_NULL,
                            tc_node_communicator(), &start, &new->handle);
    MPI_Win_shared_query(new->handle, 0, &size, &unit, &start);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, new->handle);
    *new = (window){start, bytes, new->handle, windows};
    windows = new;
    scf_shared_for(start, bytes, 0, zero_bytes, start);
    return start;
}

void scf_shared_free(void *array)
{
    window **link = find(array);
    if (!*link) {
        free(array);
        return;
    }
    scf_node_barrier(array);
    free_window(link);
}

bool scf_node_barrier(const void *array)
{
    const window *shared = *find(array);
    if (!shared)
        return true;
    const double started = tc_now();
    MPI_Win_sync(shared->handle);
    MPI_Barrier(tc_node_communicator());
    MPI_Win_sync(shared->handle);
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

tc_range scf_shared_part(const void *array, size_t n_items)
{
    return *find(array) ? tc_split_evenly(n_items, tc_node_rank_count(), tc_node_rank())
                        : (tc_range){0, n_items};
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
    const tc_range mine = scf_shared_part(array, n_items);
    scf_node_barrier(array);
    if (chunk)
        tc_pool_for_dynamic(TC_CEIL_DIV(n_items, chunk * l.n_ranks), 1, run_chunk, &l);
    else
        tc_pool_for(mine.end - mine.begin, run_even_part, &l);
    scf_node_barrier(array);
}
