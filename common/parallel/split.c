#include "common/parallel/split.h"

#include "common/base/memory.h"

tc_range tc_split_evenly(size_t n_items, int n_parts, int part)
{
    const size_t each = n_items / n_parts, n_longer = n_items % n_parts, p = part;
    const size_t begin = p * each + TC_MIN(p, n_longer);
    return (tc_range){begin, begin + each + (p < n_longer)};
}

/* An item or a part, with its cost. */
typedef struct {
    double cost;
    size_t index;
} load;

static bool lighter(load a, load b)
{
    return a.cost != b.cost ? a.cost < b.cost : a.index < b.index;
}

static int costliest_first(const void *a, const void *b)
{
    return lighter(*(const load *)a, *(const load *)b) -
           lighter(*(const load *)b, *(const load *)a);
}

/* Sift down: restore a min-heap after the cost of its root has grown. */
static void sink_top(load heap[], size_t count)
{
    const load top = heap[0];
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && lighter(heap[child + 1], heap[child]);
        if (!lighter(heap[child], top))
            break;
        heap[at] = heap[child];
    }
    heap[at] = top;
}

/* Greedy scheduling by the longest-processing-time rule, with the parts in a min-heap. */
double tc_split_by_cost(const double costs[], size_t n_items, int n_parts, int owner[])
{
    load *items = TC_NEW(load, n_items), *parts = TC_NEW(load, n_parts);
    for (size_t i = 0; i < n_items; i++)
        items[i] = (load){costs[i], i};
    qsort(items, n_items, sizeof *items, costliest_first);
    for (int p = 0; p < n_parts; p++)
        parts[p].index = p;

    double total = 0, largest = 0;
    for (size_t i = 0; i < n_items; i++) {
        owner[items[i].index] = (int)parts[0].index;
        parts[0].cost += items[i].cost;
        total += items[i].cost;
        largest = TC_MAX(largest, parts[0].cost);
        sink_top(parts, n_parts);
    }
    free(items);
    free(parts);
    return total > 0 ? largest * n_parts / total : 1;
}

void tc_split_in_order(const double costs[], size_t n_items, int n_parts, size_t bounds[])
{
    double total = 0, so_far = 0;
    for (size_t i = 0; i < n_items; i++)
        total += costs[i];
    size_t next = 0;
    for (int p = 0; p < n_parts; p++) {
        while (next < n_items && so_far + costs[next] / 2 < total * p / n_parts)
            so_far += costs[next++];
        bounds[p] = next;
    }
    bounds[n_parts] = n_items;
}
