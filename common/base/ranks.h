/* ranks.h: the job's MPI ranks and the collectives that all apps need.
 * Everything runs on MPI_COMM_WORLD, and only the main thread communicates. */
#ifndef TC_RANKS_H
#define TC_RANKS_H

#include "common/base/compiler.h"

TC_BEGIN_DECLARATIONS

void tc_ranks_start(void);
void tc_ranks_stop(void);

/* After that, end the process without the exit handlers that are older than MPI's: OpenBLAS would
 * wait for threads that may lack their memory. MPI's own must run, since newer versions of MPICH
 * only then take leave of their launcher, which would else kill the other ranks. */
TC_NORETURN void tc_ranks_exit(int status);

/* Whether the MPI library gives MPI_THREAD_FUNNELED. */
bool tc_ranks_allow_threads(void);

/* Any thread may ask these. "Node" counts the ranks that share this one's memory. */
int tc_rank(void);
int tc_rank_count(void);
int tc_node_rank(void);
int tc_node_rank_count(void);

/* Collective and in place; counts may pass 2^31. */
void tc_allreduce_sum(double *values, size_t count);
void tc_allreduce_max(double *values, size_t count);
void tc_broadcast(void *data, size_t bytes, int root);
void tc_barrier(void);

/* The lowest rank on which `condition` holds, or -1. Collective. */
int tc_ranks_first(bool condition);

/* A new string on every rank: the text that `root` has. Collective. */
char *tc_broadcast_text(const char *text, int root);

/* Send `count` items to rank 0, which gets a new array of the *n_received items of all ranks, in
 * their order. The other ranks receive nothing, and get an empty array. Collective. */
void *tc_gather_items(const void *items, size_t count, size_t item_bytes, size_t *n_received);

/* Send each of `count` items to rank owner[i] by one MPI collective. Returns a new array of the
 * *n_received items that came here, ordered by sender and then as that sender had them. It is for
 * the reference paths, which must not share exchange.h with what they check. Collective. */
void *tc_alltoall_items(const void *items, size_t count, size_t item_bytes, const int owner[],
                        size_t *n_received);

/* Wait up to `seconds` for every rank to call this too, whatever else they have under way, and say
 * whether they did. For the end of a job: call it once. False on any thread but the main one. */
bool tc_barrier_timed(double seconds);

/* End all ranks at once, from any thread of one. Apps call tc_fail() instead. */
TC_NORETURN void tc_ranks_abort(int status);

TC_END_DECLARATIONS

#endif
