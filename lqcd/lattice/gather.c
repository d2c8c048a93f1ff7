#include "lqcd/lattice/gather.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"

typedef struct {
    int64_t global_number, asker;
} request;

/* Messages lie in the order of their senders' ranks. */
static size_t *arrivals(const int owner[], size_t n_wanted, const tc_channel by_rank[])
{
    size_t *next = TC_NEW(size_t, tc_rank_count()), *arrival = TC_NEW(size_t, n_wanted);
    for (int rank = 1; rank < tc_rank_count(); rank++)
        next[rank] = next[rank - 1] + by_rank[rank - 1].receive_bytes;
    for (size_t i = 0; i < n_wanted; i++)
        arrival[i] = next[owner[i]]++;
    free(next);
    return arrival;
}

lq_route lq_route_plan(const lq_lattice *lattice, const int64_t wanted[], size_t n_wanted)
{
    lq_route route = {.channels = TC_NEW(tc_channel, tc_rank_count())};
    request *asked = TC_NEW(request, n_wanted);
    int *owner = TC_NEW(int, n_wanted);
    for (size_t i = 0; i < n_wanted; i++) {
        asked[i] = (request){wanted[i], tc_rank()};
        owner[i] = lq_owner(lattice, wanted[i]);
        route.channels[owner[i]].receive_bytes++;
    }
    route.arrival = arrivals(owner, n_wanted, route.channels);

    request *granted = tc_exchange_items(asked, n_wanted, sizeof *asked, owner, &route.n_sent);
    route.sent = TC_NEW(size_t, route.n_sent);
    for (size_t i = 0; i < route.n_sent; i++) {
        route.sent[i] = lq_local_site(lattice, granted[i].global_number);
        route.channels[granted[i].asker].send_bytes++;
    }

    for (int rank = 0; rank < tc_rank_count(); rank++) {
        tc_channel channel = route.channels[rank];
        channel.send_to = channel.receive_from = rank;
        if (channel.send_bytes || channel.receive_bytes)
            route.channels[route.n_channels++] = channel;
    }
    free(granted);
    free(owner);
    free(asked);
    return route;
}

void lq_route_free(lq_route *route)
{
    free(route->sent);
    free(route->arrival);
    free(route->channels);
}

tc_exchange *lq_route_exchange(const lq_route *route, size_t site_bytes, tc_memory_space space)
{
    if (route->n_channels == 0)
        return NULL;
    tc_channel *channels = TC_NEW(tc_channel, route->n_channels);
    for (int i = 0; i < route->n_channels; i++) {
        channels[i] = route->channels[i];
        channels[i].send_bytes *= site_bytes;
        channels[i].receive_bytes *= site_bytes;
    }
    tc_exchange *exchange = tc_exchange_create(channels, route->n_channels, space);
    free(channels);
    return exchange;
}
