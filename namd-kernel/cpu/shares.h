/* shares.h: deal the tiles to the threads. Each thread adds forces into a buffer of its own, which
 * holds just the clusters that its tiles touch. The deal is fixed, so results are reproducible. */
#ifndef MD_CPU_SHARES_H
#define MD_CPU_SHARES_H

#include "common/split.h"
#include "namd-kernel/cpu/lists.h"

/* The pairs of home atoms hide both messages: half run while positions travel, half while forces
 * return. */
typedef enum { MD_PASS_EARLY, MD_PASS_IMPORTED, MD_PASS_LATE, MD_N_PASSES } md_cpu_pass;

typedef struct {
    _Alignas(64) double sums[MD_N_SUMS];
    tc_range tiles[MD_N_PASSES];
    int n_clusters;
    int *clusters;  /* those in the buffer, ascending */
    double *buffer; /* all zero between evaluations */
    void *stage;
} md_cpu_share;

/* A new array with a share per thread. Sets the `buffer` of each tile's neighbours. Without a halo
 * all tiles run in the early pass. */
md_cpu_share *md_cpu_deal(md_cpu_tile tiles[], const md_pairlist *pairlist,
                          const md_layout *layout);
void md_cpu_shares_free(md_cpu_share shares[]);

/* Set a range of clusters of `force` to the sum of the buffers, and clear them there. */
void md_cpu_collect(const md_cpu_share shares[], tc_range clusters, double force[]);

#endif
