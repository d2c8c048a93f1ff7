/* node_shared.h: large arrays that exist once per node, for all its ranks. Small ones, and those of
 * a rank that is alone on its node, are ordinary memory; every call here takes both kinds. Any rank
 * may read at any time. Writing goes through these calls, which are all collective. */
#ifndef SCF_LINALG_NODE_SHARED_H
#define SCF_LINALG_NODE_SHARED_H

#include "common/parallel/pool.h"

TC_BEGIN_DECLARATIONS

enum { SCF_MIN_SHARED_BYTES = 16 << 10 };

/* Zeroed. */
void *scf_shared_allocate(size_t count, size_t item_bytes) __attribute__((returns_nonnull));
void scf_shared_free(void *array);
#define SCF_SHARED_NEW(type, count) ((type *)scf_shared_allocate(count, sizeof(type)))

/* Run a loop over all items once, shared out among the threads of the ranks that have `array`.
 * A thread takes `chunk` items at a time, or one even range if that is 0. */
void scf_shared_for(const void *array, size_t n_items, size_t chunk, tc_pool_loop *loop,
                    void *context);

/* This rank's even share of the items, among the ranks that have `array`. Not collective. */
tc_range scf_shared_part(const void *array, size_t n_items);

/* A barrier over the ranks that share `array`; call it before and after writing to it directly.
 * Returns true on the one rank that should write. */
bool scf_node_barrier(const void *array);

TC_END_DECLARATIONS

#endif
