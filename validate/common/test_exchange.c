/* The exchange, on any number of ranks. Every word says who sent it, and why. */
#include "validate/testing.h"

#include "common/base/memory.h"
#include "common/parallel/exchange.h"
#include "common/parallel/grid.h"

#include <string.h>

enum { N_WORDS = 20000, N_DIRECTIONS = 4 };

static int word(int sender, int direction, int round, int i)
{
    return ((i * 64 + sender) * N_DIRECTIONS + direction) * 4 + round;
}

/* With one or two ranks on an axis, both neighbours are the same rank. */
static void check_halos(tc_memory_space space)
{
    int shape[2];
    tc_grid_best_shape(2, (double[]){1, 1}, 0, tc_rank_count(), shape);
    const tc_grid grid = tc_grid_make(2, shape, tc_rank());
    static int words[N_DIRECTIONS][N_WORDS];
    tc_channel channels[N_DIRECTIONS];
    for (int d = 0; d < N_DIRECTIONS; d++)
        channels[d] = (tc_channel){tc_grid_neighbour(&grid, d / 2, d % 2 ? -1 : 1),
                                   tc_grid_neighbour(&grid, d / 2, d % 2 ? 1 : -1), d,
                                   sizeof words[d], sizeof words[d]};
    tc_exchange *exchange = tc_exchange_create(channels, N_DIRECTIONS, space);
    tc_stream *stream = space == TC_DEVICE_MEMORY ? tc_stream_create() : NULL;

    for (int round = 0; round < 3; round++) {
        for (int d = 0; d < N_DIRECTIONS; d++)
            for (int i = 0; i < N_WORDS; i++)
                words[d][i] = word(tc_rank(), d, round, i);
        if (stream)
            tc_device_upload(tc_exchange_send_buffer(exchange, 0), words, sizeof words, stream);
        else
            memcpy(tc_exchange_send_buffer(exchange, 0), words, sizeof words);
        tc_exchange_begin(exchange, stream);
        tc_exchange_progress(exchange);
        tc_exchange_end(exchange, stream);
        for (int d = 0; d < N_DIRECTIONS; d++) {
            if (stream) {
                tc_device_download(words[d], tc_exchange_receive_buffer(exchange, d),
                                   sizeof words[d], stream);
                tc_stream_wait(stream);
            } else {
                memcpy(words[d], tc_exchange_receive_buffer(exchange, d), sizeof words[d]);
            }
            for (int i = 0; i < N_WORDS; i++)
                assert_int_equal(words[d][i], word(channels[d].receive_from, d, round, i));
        }
    }
    tc_exchange_destroy(exchange);
    if (stream)
        tc_stream_destroy(stream);
}

TEST(halos_arrive_from_host_memory)
{
    check_halos(TC_HOST_MEMORY);
}

TEST(halos_arrive_from_device_memory)
{
    check_halos(TC_DEVICE_MEMORY);
}

static int owner_of(int sender, int i)
{
    return (i * i + sender) % tc_rank_count();
}

/* Rank r has 5 r items, so rank 0 sends nothing. */
TEST(items_reach_their_owners_in_order)
{
    const int count = 5 * tc_rank();
    int *items = TC_NEW(int, count), *owner = TC_NEW(int, count);
    for (int i = 0; i < count; i++) {
        items[i] = word(tc_rank(), 0, 0, i);
        owner[i] = owner_of(tc_rank(), i);
    }
    size_t n_received, next = 0;
    int *received = tc_exchange_items(items, count, sizeof *items, owner, &n_received);
    for (int sender = 0; sender < tc_rank_count(); sender++)
        for (int i = 0; i < 5 * sender; i++)
            if (owner_of(sender, i) == tc_rank())
                assert_int_equal(received[next++], word(sender, 0, 0, i));
    assert_int_equal(n_received, next);
    free(received);
    free(items);
    free(owner);
}

TEST(collectives_agree)
{
    const int n = tc_rank_count();
    double sum = tc_rank(), largest = tc_rank();
    tc_allreduce_sum(&sum, 1);
    tc_allreduce_max(&largest, 1);
    assert_close(sum, n * (n - 1) / 2.0, 0);
    assert_close(largest, n - 1, 0);
    assert_int_equal(tc_ranks_first(tc_rank() >= n / 2), n / 2);
    assert_int_equal(tc_ranks_first(false), -1);
}

TEST_MAIN(cmocka_unit_test(halos_arrive_from_host_memory),
          cmocka_unit_test(halos_arrive_from_device_memory),
          cmocka_unit_test(items_reach_their_owners_in_order), cmocka_unit_test(collectives_agree))
