/* neighbour_table.h: the tables by which kernels find the slots that they read; see lq_view. */
#ifndef LQ_NEIGHBOUR_TABLE_H
#define LQ_NEIGHBOUR_TABLE_H

#include "lqcd/optimised/workspace.h"

enum { LQ_MAX_LANES = 16, LQ_ANY_SLOT = -1 };

/* In the kernels' memory. */
typedef struct {
    int32_t *entries, *scattered;
} lq_table;

typedef struct {
    const lq_real_kernels *kernels;
    size_t n_hops, n_entries, n_scattered, capacity;
    int32_t *entries, *scattered;
    int quarters;
} lq_table_draft;

lq_table_draft lq_table_start(const lq_real_kernels *kernels, size_t n_slots, int n_hops,
                              int quarters);

/* Enter the slots that the vector of lanes from slot `first` on reads across one hop. */
void lq_table_enter(lq_table_draft *draft, size_t first, int hop, const int32_t read[]);
lq_table lq_table_finish(const lq_workspace *space, lq_table_draft *draft);

/* All of that for a single hop, over which slot i reads read[i]. */
lq_table lq_table_of(const lq_workspace *space, lq_precision precision, const int32_t read[],
                     size_t n_slots);

void lq_table_free(const lq_workspace *space, lq_table table);

#endif
