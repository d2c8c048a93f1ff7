#include "common/base/ranks.h"

#include "common/base/counts.h"
#include "common/base/memory.h"
#include "common/base/node.h"
#include "common/base/timers.h"

#include <fcntl.h>
#include <mpi.h>
#include <string.h>
#include <unistd.h>

/* An MPI count is an int, so long arrays go in pieces of this many items. */
static const size_t PIECE = (size_t)1 << 26;

static int rank, n_ranks = 1, node_rank, n_node_ranks = 1, thread_support;
static MPI_Comm node;
static MPI_Comm meeting; /* for the last barrier: a failing rank leaves other traffic unfinished */
static _Thread_local bool may_call_mpi;
static int early_status = -1;

static void skip_older_handlers(void)
{
    if (early_status >= 0)
        _exit(early_status);
}

void tc_ranks_start(void)
{
    atexit(skip_older_handlers);
    /* A closed standard stream stays unusable, and does not become one of MPI's sockets. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &thread_support);
    may_call_mpi = true;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    MPI_Comm_dup(MPI_COMM_WORLD, &meeting);

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &node_rank);
    MPI_Comm_size(node, &n_node_ranks);
}

bool tc_ranks_allow_threads(void)
{
    return thread_support >= MPI_THREAD_FUNNELED;
}

void tc_ranks_stop(void)
{
    MPI_Comm_free(&meeting);
    MPI_Comm_free(&node);
    may_call_mpi = false;
    MPI_Finalize();
}

void tc_ranks_exit(int status)
{
    early_status = status;
    exit(status);
}

void tc_ranks_abort(int status)
{
    if (may_call_mpi && n_ranks > 1)
        MPI_Abort(MPI_COMM_WORLD, status);
    _exit(status); /* the launcher ends the other ranks */
}

int tc_rank(void)
{
    return rank;
}

int tc_rank_count(void)
{
    return n_ranks;
}

int tc_node_rank(void)
{
    return node_rank;
}

int tc_node_rank_count(void)
{
    return n_node_ranks;
}

MPI_Comm tc_node_communicator(void)
{
    return node;
}

static void count_sum(size_t bytes, double started)
{
    tc_count_traffic((tc_counts){.sums = 1, .sum_bytes = (double)bytes}, started);
}

static void reduce(double *values, size_t count, MPI_Op operation)
{
    const double started = tc_now();
    for (size_t done = 0; done < count && n_ranks > 1; done += PIECE)
        MPI_Allreduce(MPI_IN_PLACE, values + done, (int)TC_MIN(PIECE, count - done), MPI_DOUBLE,
                      operation, MPI_COMM_WORLD);
    count_sum(count * sizeof *values, started);
}

void tc_allreduce_sum(double *values, size_t count)
{
    reduce(values, count, MPI_SUM);
}

void tc_allreduce_max(double *values, size_t count)
{
    reduce(values, count, MPI_MAX);
}

void tc_broadcast(void *data, size_t bytes, int root)
{
    const double started = tc_now();
    for (size_t done = 0; done < bytes && n_ranks > 1; done += PIECE)
        MPI_Bcast((char *)data + done, (int)TC_MIN(PIECE, bytes - done), MPI_BYTE, root,
                  MPI_COMM_WORLD);
    count_sum(bytes, started);
}

int tc_ranks_first(bool condition)
{
    const double started = tc_now();
    int first = condition ? rank : n_ranks;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    count_sum(sizeof first, started);
    return first < n_ranks ? first : -1;
}

char *tc_broadcast_text(const char *text, int root)
{
    size_t bytes = rank == root ? strlen(text) + 1 : 0;
    tc_broadcast(&bytes, sizeof bytes, root);
    char *copy = rank == root ? tc_format("%s", text) : TC_NEW(char, bytes);
    tc_broadcast(copy, bytes, root);
    return copy;
}

void *tc_gather_items(const void *items, size_t count, size_t item_bytes, size_t *n_received)
{
    const double started = tc_now();
    int *got = TC_NEW(int, 2 * (size_t)n_ranks), *got_at = got + n_ranks;
    MPI_Gather(&(int){(int)count}, 1, MPI_INT, got, 1, MPI_INT, 0, MPI_COMM_WORLD);
    *n_received = 0;
    for (int r = 0; r < n_ranks; *n_received += got[r++])
        got_at[r] = (int)*n_received;
    void *received = tc_allocate(*n_received, item_bytes);
    MPI_Datatype item;
    MPI_Type_contiguous((int)item_bytes, MPI_BYTE, &item);
    MPI_Type_commit(&item);
    MPI_Gatherv(items, (int)count, item, received, got, got_at, item, 0, MPI_COMM_WORLD);
    MPI_Type_free(&item);
    free(got);
    const double sends = rank > 0 && count > 0;
    tc_count_traffic((tc_counts){sends, sends, sends * (double)(count * item_bytes), .sums = 1,
                                 .sum_bytes = sizeof(int)},
                     started);
    return received;
}

void *tc_alltoall_items(const void *items, size_t count, size_t item_bytes, const int owner[],
                        size_t *n_received)
{
    const int n = n_ranks;
    int *sent = TC_NEW(int, 4 * (size_t)n), *sent_at = sent + n, *got = sent_at + n,
        *got_at = got + n;
    for (size_t i = 0; i < count; i++)
        sent[owner[i]]++;
    MPI_Alltoall(sent, 1, MPI_INT, got, 1, MPI_INT, MPI_COMM_WORLD);
    *n_received = 0;
    for (int r = 0, end = 0; r < n; *n_received += got[r++]) {
        sent_at[r] = end += sent[r];
        got_at[r] = (int)*n_received;
    }
    char *sorted = tc_allocate(count, item_bytes), *received = tc_allocate(*n_received, item_bytes);
    for (size_t i = count; i-- > 0;)
        memcpy(sorted + --sent_at[owner[i]] * item_bytes, (const char *)items + i * item_bytes,
               item_bytes);
    MPI_Datatype item;
    MPI_Type_contiguous((int)item_bytes, MPI_BYTE, &item);
    MPI_Type_commit(&item);
    MPI_Alltoallv(sorted, sent, sent_at, item, received, got, got_at, item, MPI_COMM_WORLD);
    MPI_Type_free(&item);
    free(sorted);
    free(sent);
    return received;
}

void tc_barrier(void)
{
    const double started = tc_now();
    MPI_Barrier(MPI_COMM_WORLD);
    count_sum(0, started);
}

bool tc_barrier_timed(double seconds)
{
    if (!may_call_mpi)
        return false;
    MPI_Request request;
    MPI_Ibarrier(meeting, &request);
    int met = 0;
    for (const double deadline = tc_now() + seconds; !met && tc_now() < deadline; usleep(100))
        MPI_Test(&request, &met, MPI_STATUS_IGNORE);
    return met;
}
