#include "namd-kernel/domain/round_trip.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

tc_exchange *md_return_exchange(const tc_channel channels[], int n_channels, tc_memory_space space)
{
    tc_channel *back = TC_NEW(tc_channel, n_channels);
    for (int c = 0; c < n_channels; c++)
        back[c] = (tc_channel){.send_to = channels[c].receive_from,
                               .receive_from = channels[c].send_to,
                               .tag = channels[c].tag + 1,
                               .send_bytes = channels[c].receive_bytes,
                               .receive_bytes = channels[c].send_bytes};
    tc_exchange *exchange = tc_exchange_create(back, n_channels, space);
    free(back);
    return exchange;
}

md_round_trip md_round_trip_create(const tc_channel channels[], int n_channels,
                                   tc_memory_space space)
{
    if (tc_rank_count() == 1) {
        size_t bytes = 0;
        for (int c = 0; c < n_channels; c++)
            bytes += channels[c].send_bytes;
        void *all = (space == TC_DEVICE_MEMORY ? tc_device_allocate : tc_allocate)(bytes, 1);
        return (md_round_trip){all, all, all, all, .space = space};
    }
    tc_exchange *there = tc_exchange_create(channels, n_channels, space);
    tc_exchange *back = md_return_exchange(channels, n_channels, space);
    return (md_round_trip){.sent = tc_exchange_send_buffer(there, 0),
                           .arrived = tc_exchange_receive_buffer(there, 0),
                           .sent_back = tc_exchange_send_buffer(back, 0),
                           .returned = tc_exchange_receive_buffer(back, 0),
                           .there = there,
                           .back = back};
}

void md_round_trip_destroy(md_round_trip *round_trip)
{
    if (!round_trip->there)
        (round_trip->space == TC_DEVICE_MEMORY ? tc_device_free : free)(round_trip->sent);
    tc_exchange_destroy(round_trip->there);
    tc_exchange_destroy(round_trip->back);
}

static void run(tc_exchange *exchange, tc_stream *stream)
{
    if (!exchange)
        return;
    tc_exchange_begin(exchange, stream);
    tc_exchange_end(exchange, stream);
}

void md_round_trip_out(const md_round_trip *round_trip, tc_stream *stream)
{
    run(round_trip->there, stream);
}

void md_round_trip_back(const md_round_trip *round_trip, tc_stream *stream)
{
    run(round_trip->back, stream);
}
