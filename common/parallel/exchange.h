/* exchange.h: a repeated exchange of messages with other ranks: regular halos or irregular lists.
 * The app packs and unpacks; this module only moves bytes. Call it from the main thread. */
#ifndef TC_EXCHANGE_H
#define TC_EXCHANGE_H

#include "common/gpu/device.h"

TC_BEGIN_DECLARATIONS

/* One message out and one in. A message arrives in the receiver's channel that names the sender and
 * has the same tag, so a halo uses one tag per direction. A peer may be this rank; a size may be 0.
 */
typedef struct {
    int send_to, receive_from, tag;
    size_t send_bytes, receive_bytes;
} tc_channel;

typedef enum { TC_HOST_MEMORY, TC_DEVICE_MEMORY } tc_memory_space;

typedef struct tc_exchange tc_exchange;

/* Not collective. Exchanges that are under way together must begin and end in the same order on
 * all ranks. Device buffers lie on the calling thread's device; gpu_mpi.h says how they travel. */
tc_exchange *tc_exchange_create(const tc_channel channels[], int n_channels, tc_memory_space space);
void tc_exchange_destroy(tc_exchange *exchange);

/* For an irregular pattern: from the bytes that this rank sends to each rank, find what it gets.
 * Fills channels[r] for every rank r. Collective. */
void tc_exchange_plan(const size_t send_bytes[], tc_channel channels[]);

/* Where a channel's message lies. The messages of one direction follow one another in channel order
 * with no gaps, from an address that is aligned for any lane, so one loop can pack them all. */
void *tc_exchange_send_buffer(const tc_exchange *exchange, int channel);
void *tc_exchange_receive_buffer(const tc_exchange *exchange, int channel);

/* Start the exchange and return at once. Sending waits for work already queued on `stream` (NULL
 * for host memory), so queue the packing first. Until tc_exchange_end() the buffers belong to the
 * exchange; interior work may go on. */
void tc_exchange_begin(tc_exchange *exchange, tc_stream *stream);

/* Let MPI move host messages along during long interior work. Never waits. */
void tc_exchange_progress(tc_exchange *exchange);

/* Finish it. Work queued on `stream` after this call sees the received data. */
void tc_exchange_end(tc_exchange *exchange, tc_stream *stream);

/* Send each of `count` host items to rank owner[i], once. Returns a new array of the *n_received
 * items that came here, ordered by sender and then as that sender had them. Collective. */
void *tc_exchange_items(const void *items, size_t count, size_t item_bytes, const int owner[],
                        size_t *n_received);

TC_END_DECLARATIONS

#endif
