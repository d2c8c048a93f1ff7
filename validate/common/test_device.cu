/* The device helpers on the shim, against sums in closed form. With PLANT set, the fault of that
 * name is committed instead; test_shim.py sees that each is caught. */
#include "validate/common/planting.h"

#include "common/gpu/device.cuh"

#include <thread>

enum { N = 1000, BLOCK = 128 };

static __global__ void count_up(double *values, size_t count)
{
    if (tc_thread_index() < count)
        values[tc_thread_index()] = (double)tc_thread_index();
}

static __global__ void add_up(const double *values, size_t count, double *total)
{
    const double sum = tc_block_sum(tc_thread_index() < count ? values[tc_thread_index()] : 0);
    if (threadIdx.x == 0)
        atomicAdd(total, sum);
}

TEST(kernels_on_two_streams_give_the_triangular_number)
{
    tc_stream *first = tc_stream_create(), *second = tc_stream_create();
    tc_event *filled = tc_event_create();
    double *values = TC_DEVICE_NEW(double, N), *total = TC_DEVICE_NEW(double, 1), result = 0;
    if (planted("other device"))
        tc_device_select(1);

    TC_LAUNCH(count_up, dim3(tc_blocks_for(N, BLOCK), planted("large grid") ? 65536 : 1),
              planted("large block") ? 2048 : BLOCK, planted("large shared") ? 64 << 10 : 0, first,
              planted("host argument") ? &result : values, N + planted("overrun"));
    if (!planted("missing event"))
        tc_stream_follow(second, first, filled);
    if (!planted("unwritten memory"))
        tc_device_zero(total, sizeof *total, second);
    TC_LAUNCH(add_up, tc_blocks_for(N, BLOCK), BLOCK, 0, second, values, N, total);
    if (planted("wrong direction"))
        tc_device_upload(&result, total, sizeof result, second);
    tc_device_download(&result, total, sizeof result, second);
    if (!planted("missing wait"))
        tc_stream_wait(second);
    assert_close(planted("host read") ? *total : result, N * (N - 1) / 2.0, 0);

    tc_device_free(values);
    tc_device_free(total);
    tc_event_destroy(filled);
    tc_stream_destroy(first);
    tc_stream_destroy(second);
}

enum cooperation_fault { NO_FAULT, MISSING_BARRIER, DIVERGENT_BARRIER, DIVERGENT_SHUFFLE };
enum { MIRROR, DOWN, UP, SWAP, BROADCAST, BALLOT, N_OUTPUTS };

static __global__ void cooperate(int (*out)[N_OUTPUTS], cooperation_fault fault)
{
    TC_DYNAMIC_SHARED(int, numbers);
    const int t = (int)threadIdx.x;
    numbers[t] = t;
    if (fault == DIVERGENT_BARRIER && t == 0)
        __syncthreads();
    if (fault == DIVERGENT_SHUFFLE && t == 0)
        __shfl_sync(TC_FULL_WARP, t, 1);
    if (fault != MISSING_BARRIER)
        __syncthreads();
    out[t][MIRROR] = numbers[BLOCK - 1 - t];
    out[t][DOWN] = __shfl_down_sync(TC_FULL_WARP, t, 3, 8);
    out[t][UP] = __shfl_up_sync(TC_FULL_WARP, t, 1);
    out[t][SWAP] = __shfl_xor_sync(t % TC_WARP < 16 ? 0xffffu : 0xffff0000u, t, 5);
    out[t][BROADCAST] = __shfl_sync(TC_FULL_WARP, t, 2, 4);
    out[t][BALLOT] = (int)__ballot_sync(TC_FULL_WARP, t % 2 == 0);
}

/* The expected lanes are those of the CUDA programming guide's section on warp shuffles. */
TEST(threads_cooperate_as_in_cuda)
{
    const cooperation_fault fault = planted("missing barrier")     ? MISSING_BARRIER
                                    : planted("divergent barrier") ? DIVERGENT_BARRIER
                                    : planted("divergent shuffle") ? DIVERGENT_SHUFFLE
                                                                   : NO_FAULT;
    int got[BLOCK][N_OUTPUTS];
    tc_stream *stream = tc_stream_create();
    void *out = tc_device_allocate(1, sizeof got);
    TC_LAUNCH(cooperate, 1, BLOCK, BLOCK * sizeof(int), stream, (int(*)[N_OUTPUTS])out, fault);
    tc_device_download(got, out, sizeof got, stream);
    tc_stream_wait(stream);
    for (int t = 0; t < BLOCK; t++) {
        const int want[] = {BLOCK - 1 - t, t % 8 < 5 ? t + 3 : t, t % 32 ? t - 1 : t,
                            t ^ 5,         t / 4 * 4 + 2,         0x55555555};
        assert_memory_equal(got[t], want, sizeof want);
    }
    tc_device_free(out);
    tc_stream_destroy(stream);
}

static __constant__ double factor[1], too_large[8193];

static __global__ void scale(double *value)
{
    *value *= factor[0];
}

static __global__ void add(double *sum, const double *term)
{
    *sum += *term;
}

/* Each step takes x to 2 x + 1, with the doubling on a second stream. */
TEST(two_streams_take_turns)
{
    tc_stream *first = tc_stream_create(), *side = tc_stream_create_urgent();
    tc_event *event = tc_event_create();
    const double two = 2;
    double *x = TC_DEVICE_NEW(double, 1);
    double *one = (double *)tc_pinned_allocate(2, sizeof(double)), *result = one + 1;
    *one = 1;
    tc_device_zero(x, sizeof *x, first);
    TC_CUDA(cudaMemcpyToSymbolAsync(factor, &two, sizeof two, 0, cudaMemcpyHostToDevice, first));
    if (planted("large constant"))
        TC_CUDA(cudaMemcpyToSymbolAsync(too_large, &two, 8, 0, cudaMemcpyHostToDevice, first));

    for (int step = 0; step < 8; step++) {
        tc_stream_follow(side, first, event);
        TC_LAUNCH(scale, 1, 1, 0, side, x);
        tc_stream_follow(first, side, event);
        TC_LAUNCH(add, 1, 1, 0, first, x, one);
    }
    tc_device_download(result, x, sizeof *x, first);
    tc_event_record(event, first);
    tc_event_wait(event);
    assert_close(*result, 255, 0);

    tc_pinned_free(one);
    tc_device_free(x);
    tc_event_destroy(event);
    tc_stream_destroy(first);
    tc_stream_destroy(side);
}

static __global__ void note_block(int *last)
{
    *last = (int)blockIdx.x;
}

TEST(each_host_thread_has_its_own_current_device)
{
    const char *why_none;
    const int device = tc_device_count(&why_none) - 1;
    tc_device_select(device);
    tc_stream *stream = tc_stream_create();
    int *last = (int *)tc_pinned_allocate(1, sizeof(int));
    std::thread([&] {
        if (!planted("thread's device"))
            tc_device_select(device);
        TC_LAUNCH(note_block, planted("block order") ? 10 : 1, 1, 0, stream, last);
        tc_stream_wait(stream);
    }).join();
    assert_close(*last, planted("block order") ? 9 : 0, 0);
    tc_pinned_free(last);
    tc_stream_destroy(stream);
}

/* The faults expect a device of 100 MiB. */
TEST(freed_memory_can_be_had_again)
{
    const size_t mib = 1 << 20, free_bytes = tc_device_free_bytes();
    void *block = tc_device_allocate(60, mib);
    assert_true(tc_device_free_bytes() <= free_bytes - 60 * mib);
    if (planted("large allocation"))
        tc_device_allocate(150, mib);
    tc_device_free(block);
    tc_device_require((planted("large share") ? 330.0 : 70.0) * mib,
                      (planted("large copy") ? 120.0 : 20.0) * mib);
}

TEST_MAIN(cmocka_unit_test(kernels_on_two_streams_give_the_triangular_number),
          cmocka_unit_test(threads_cooperate_as_in_cuda), cmocka_unit_test(two_streams_take_turns),
          cmocka_unit_test(each_host_thread_has_its_own_current_device),
          cmocka_unit_test(freed_memory_can_be_had_again))
