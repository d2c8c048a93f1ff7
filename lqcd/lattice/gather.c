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

lq_gather lq_gather_plan(const lq_lattice *lattice, const int64_t wanted[], size_t n_wanted)
{
    lq_gather gather = {.channels = TC_NEW(tc_channel, tc_rank_count())};
    request *asked = TC_NEW(request, n_wanted);
    int *owner = TC_NEW(int, n_wanted);
    for (size_t i = 0; i < n_wanted; i++) {
        asked[i] = (request){wanted[i], tc_rank()};
        owner[i] = lq_owner(lattice, wanted[i]);
        gather.channels[owner[i]].receive_bytes++;
    }
    gather.arrival = arrivals(owner, n_wanted, gather.channels);

    request *granted = tc_exchange_items(asked, n_wanted, sizeof *asked, owner, &gather.n_sent);
    gather.sent = TC_NEW(size_t, gather.n_sent);
    for (size_t i = 0; i < gather.n_sent; i++) {
        gather.sent[i] = lq_local_site(lattice, granted[i].global_number);
        gather.channels[granted[i].asker].send_bytes++;
    }

    for (int rank = 0; rank < tc_rank_count(); rank++) {
        tc_channel channel = gather.channels[rank];
        channel.send_to = channel.receive_from = rank;
        if (channel.send_bytes || channel.receive_bytes)
            gather.channels[gather.n_channels++] = channel;
    }
    free(granted);
    free(owner);
    free(asked);
    return gather;
}

void lq_gather_free(lq_gather *gather)
{
    free(gather->sent);
    free(gather->arrival);
    free(gather->channels);
}

tc_exchange *lq_gather_exchange(const lq_gather *gather, size_t site_bytes, tc_memory_space space)
{
    if (gather->n_channels == 0)
        return NULL;
    tc_channel *channels = TC_NEW(tc_channel, gather->n_channels);
    for (int i = 0; i < gather->n_channels; i++) {
        channels[i] = gather->channels[i];
        channels[i].send_bytes *= site_bytes;
        channels[i].receive_bytes *= site_bytes;
    }
    tc_exchange *exchange = tc_exchange_create(channels, gather->n_channels, space);
    free(channels);
    return exchange;
}
