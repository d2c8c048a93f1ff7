#include "common/parallel/exchange.h"

#include "common/base/counts.h"
#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/base/timers.h"
#include "common/gpu/gpu_mpi.h"

#include <mpi.h>
#include <string.h>

/* An MPI count is an int, so a longer message goes in pieces, which arrive in order. */
static const size_t PIECE_BYTES = (size_t)1 << 30;

/* All the messages of one direction. */
typedef struct {
    size_t *offsets; /* one per channel, and the total */
    char *buffer;    /* what the app sees */
    char *wire;      /* what MPI sees: the same, or a pinned copy of device memory */
} message_block;

struct tc_exchange {
    tc_channel *channels;
    int n_channels;
    tc_memory_space space;
    message_block out, in;
    tc_counts traffic; /* of one round */
    MPI_Request *requests;
    MPI_Status *statuses;
    int n_requests;
    tc_stream *copies; /* staging runs here, beside the app's interior work */
    tc_event *handover;
};

static void allocate_block(message_block *block, size_t bytes, tc_memory_space space)
{
    const bool on_device = space == TC_DEVICE_MEMORY;
    block->buffer = on_device ? tc_device_allocate(bytes, 1) : tc_allocate(bytes, 1);
    block->wire = on_device && !tc_gpu_mpi_is_on() ? tc_pinned_allocate(bytes, 1) : block->buffer;
}

static bool is_staged(const message_block *block)
{
    return block->wire != block->buffer;
}

static void free_block(message_block *block, tc_memory_space space)
{
    if (is_staged(block))
        tc_pinned_free(block->wire);
    if (space == TC_DEVICE_MEMORY)
        tc_device_free(block->buffer);
    else
        free(block->buffer);
    free(block->offsets);
}

tc_exchange *tc_exchange_create(const tc_channel channels[], int n_channels, tc_memory_space space)
{
    tc_exchange *exchange = TC_NEW(tc_exchange, 1);
    exchange->channels = TC_NEW(tc_channel, n_channels);
    exchange->n_channels = n_channels;
    exchange->space = space;
    size_t *out = exchange->out.offsets = TC_NEW(size_t, n_channels + 1);
    size_t *in = exchange->in.offsets = TC_NEW(size_t, n_channels + 1);
    size_t n_pieces = 0;
    for (int c = 0; c < n_channels; c++) {
        exchange->channels[c] = channels[c];
        out[c + 1] = out[c] + channels[c].send_bytes;
        in[c + 1] = in[c] + channels[c].receive_bytes;
        n_pieces += TC_CEIL_DIV(channels[c].send_bytes, PIECE_BYTES) +
                    TC_CEIL_DIV(channels[c].receive_bytes, PIECE_BYTES);
        if (channels[c].send_bytes && channels[c].send_to != tc_rank()) {
            exchange->traffic.exchanges = 1;
            exchange->traffic.messages++;
            exchange->traffic.bytes += (double)channels[c].send_bytes;
        }
    }
    allocate_block(&exchange->out, out[n_channels], space);
    allocate_block(&exchange->in, in[n_channels], space);
    exchange->requests = TC_NEW(MPI_Request, n_pieces);
    exchange->statuses = TC_NEW(MPI_Status, n_pieces);
    if (space == TC_DEVICE_MEMORY) {
        exchange->copies = tc_stream_create();
        exchange->handover = tc_event_create();
    }
    return exchange;
}

void tc_exchange_destroy(tc_exchange *exchange)
{
    if (!exchange)
        return;
    if (exchange->space == TC_DEVICE_MEMORY) {
        tc_stream_wait(exchange->copies);
        tc_stream_destroy(exchange->copies);
        tc_event_destroy(exchange->handover);
    }
    free_block(&exchange->out, exchange->space);
    free_block(&exchange->in, exchange->space);
    free(exchange->channels);
    free(exchange->requests);
    free(exchange->statuses);
    free(exchange);
}

void tc_exchange_plan(const size_t send_bytes[], tc_channel channels[])
{
    size_t *receive_bytes = TC_NEW(size_t, tc_rank_count());
    const double started = tc_now();
    MPI_Alltoall(send_bytes, sizeof(size_t), MPI_BYTE, receive_bytes, sizeof(size_t), MPI_BYTE,
                 MPI_COMM_WORLD);
    tc_count_traffic((tc_counts){.sums = 1, .sum_bytes = (double)sizeof(size_t) * tc_rank_count()},
                     started);
    for (int r = 0; r < tc_rank_count(); r++)
        channels[r] = (tc_channel){r, r, 0, send_bytes[r], receive_bytes[r]};
    free(receive_bytes);
}

void *tc_exchange_send_buffer(const tc_exchange *exchange, int channel)
{
    return exchange->out.buffer + exchange->out.offsets[channel];
}

void *tc_exchange_receive_buffer(const tc_exchange *exchange, int channel)
{
    return exchange->in.buffer + exchange->in.offsets[channel];
}

static void post_messages(tc_exchange *exchange)
{
    const double started = tc_now();
    for (int c = 0; c < exchange->n_channels; c++) {
        const tc_channel *channel = &exchange->channels[c];
        for (size_t done = 0; done < channel->receive_bytes; done += PIECE_BYTES)
            MPI_Irecv(exchange->in.wire + exchange->in.offsets[c] + done,
                      (int)TC_MIN(PIECE_BYTES, channel->receive_bytes - done), MPI_BYTE,
                      channel->receive_from, channel->tag, MPI_COMM_WORLD,
                      &exchange->requests[exchange->n_requests++]);
    }
    for (int c = 0; c < exchange->n_channels; c++) {
        const tc_channel *channel = &exchange->channels[c];
        for (size_t done = 0; done < channel->send_bytes; done += PIECE_BYTES)
            MPI_Isend(exchange->out.wire + exchange->out.offsets[c] + done,
                      (int)TC_MIN(PIECE_BYTES, channel->send_bytes - done), MPI_BYTE,
                      channel->send_to, channel->tag, MPI_COMM_WORLD,
                      &exchange->requests[exchange->n_requests++]);
    }
    tc_count_traffic(exchange->traffic, started);
}

static void await_messages(tc_exchange *exchange)
{
    const double started = tc_now();
    MPI_Waitall(exchange->n_requests, exchange->requests, exchange->statuses);
    exchange->n_requests = 0;
    tc_count_traffic((tc_counts){0}, started);
}

void tc_exchange_begin(tc_exchange *exchange, tc_stream *stream)
{
    if (exchange->space == TC_HOST_MEMORY) {
        post_messages(exchange);
        return;
    }
    tc_stream_follow(exchange->copies, stream, exchange->handover);
    if (is_staged(&exchange->out))
        tc_device_download(exchange->out.wire, exchange->out.buffer,
                           exchange->out.offsets[exchange->n_channels], exchange->copies);
}

void tc_exchange_progress(tc_exchange *exchange)
{
    if (exchange->n_requests == 0)
        return;
    const double started = tc_now();
    int done;
    MPI_Testall(exchange->n_requests, exchange->requests, &done, exchange->statuses);
    if (done)
        exchange->n_requests = 0;
    tc_count_traffic((tc_counts){0}, started);
}

/* With device memory the messages travel here, while the GPU works through the interior kernels
 * that were queued since tc_exchange_begin(). */
void tc_exchange_end(tc_exchange *exchange, tc_stream *stream)
{
    if (exchange->space == TC_HOST_MEMORY) {
        await_messages(exchange);
        return;
    }
    tc_stream_wait(exchange->copies); /* the packing, its download, and the last upload */
    post_messages(exchange);
    await_messages(exchange);
    if (!is_staged(&exchange->in))
        return;
    tc_device_upload(exchange->in.buffer, exchange->in.wire,
                     exchange->in.offsets[exchange->n_channels], exchange->copies);
    tc_stream_follow(stream, exchange->copies, exchange->handover);
}

void *tc_exchange_items(const void *items, size_t count, size_t item_bytes, const int owner[],
                        size_t *n_received)
{
    const int n_ranks = tc_rank_count();
    size_t *bytes = TC_NEW(size_t, n_ranks);
    for (size_t i = 0; i < count; i++)
        bytes[owner[i]] += item_bytes;
    tc_channel *channels = TC_NEW(tc_channel, n_ranks);
    tc_exchange_plan(bytes, channels);
    tc_exchange *exchange = tc_exchange_create(channels, n_ranks, TC_HOST_MEMORY);

    for (size_t i = count; i-- > 0;) { /* fill each message from its end */
        bytes[owner[i]] -= item_bytes;
        memcpy((char *)tc_exchange_send_buffer(exchange, owner[i]) + bytes[owner[i]],
               (const char *)items + i * item_bytes, item_bytes);
    }
    tc_exchange_begin(exchange, NULL);
    tc_exchange_end(exchange, NULL);

    void *received = exchange->in.buffer;
    exchange->in.buffer = exchange->in.wire = NULL;
    *n_received = exchange->in.offsets[n_ranks] / item_bytes;
    tc_exchange_destroy(exchange);
    free(channels);
    free(bytes);
    return received;
}
