/* round_trip.h: an exchange and its reverse. On one rank neither copies anything. */
#ifndef MD_ROUND_TRIP_H
#define MD_ROUND_TRIP_H

#include "common/parallel/exchange.h"

TC_BEGIN_DECLARATIONS

/* The exchange that takes each message of `channels` back to its sender. */
tc_exchange *md_return_exchange(const tc_channel channels[], int n_channels, tc_memory_space space);

/* Data goes from `sent` to `arrived`, and later from `sent_back`, which is laid out as `arrived`,
 * to `returned`, which is laid out as `sent`. On one rank all four are the same memory. */
typedef struct {
    void *sent, *arrived, *sent_back, *returned;
    tc_exchange *there, *back;
    tc_memory_space space;
} md_round_trip;

md_round_trip md_round_trip_create(const tc_channel channels[], int n_channels,
                                   tc_memory_space space);
void md_round_trip_destroy(md_round_trip *round_trip);

/* Collective. `stream` is as for tc_exchange_begin(). */
void md_round_trip_out(const md_round_trip *round_trip, tc_stream *stream);
void md_round_trip_back(const md_round_trip *round_trip, tc_stream *stream);

TC_END_DECLARATIONS

#endif
