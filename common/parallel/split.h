/* split.h: share work among ranks, threads or devices. Equal arguments give equal results, so
 * every rank can compute the whole split for itself. There may be more parts than items. */
#ifndef TC_SPLIT_H
#define TC_SPLIT_H

#include "common/base/compiler.h"

TC_BEGIN_DECLARATIONS

typedef struct {
    size_t begin, end;
} tc_range;

/* One of `n_parts` consecutive ranges whose lengths differ by at most 1. */
tc_range tc_split_evenly(size_t n_items, int n_parts, int part);

/* Give each item an owner, the costliest first, always to the part with the least so far.
 * Returns the largest part's cost over the mean. */
double tc_split_by_cost(const double costs[], size_t n_items, int n_parts, int owner[]);

/* Keep the order: part p gets the items bounds[p] <= i < bounds[p + 1], of nearly equal cost. */
void tc_split_in_order(const double costs[], size_t n_items, int n_parts, size_t bounds[]);

TC_END_DECLARATIONS

#endif
