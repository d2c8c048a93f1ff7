/* The device helpers on the shim, against sums in closed form. With PLANT set, the fault of that
 * name is committed instead; test_shim.py sees that each is caught. */
#include "validate/testing.h"

#include "common/device.cuh"

#include <cublas_v2.h>
#include <string.h>

enum { N = 1000, BLOCK = 128 };

static bool planted(const char *fault)
{
    const char *name = getenv("PLANT");
    return name && strcmp(name, fault) == 0;
}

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

    TC_LAUNCH(count_up, tc_blocks_for(N, BLOCK), planted("large block") ? 2048 : BLOCK,
              planted("large shared") ? 64 << 10 : 0, first,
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

TEST(cublas_multiplies_by_columns_and_checks_sizes)
{
    const double a[] = {1, 2, 3, 4, 5, 6}, one = 1, zero = 0, gram[] = {14, 32, 32, 77};
    double got[4];
    tc_stream *stream = tc_stream_create();
    double *A = (double *)tc_device_clone(a, sizeof a, stream), *C = TC_DEVICE_NEW(double, 4);
    cublasHandle_t blas;
    cublasCreate(&blas);
    cublasSetStream(blas, stream);
    for (int leading = 2; leading <= 3; leading++)
        assert_int_equal(cublasDgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 3, &one, A, leading, A,
                                     3, &zero, C, 2),
                         leading == 3 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE);
    tc_device_download(got, C, sizeof got, stream);
    tc_stream_wait(stream);
    assert_memory_equal(got, gram, sizeof gram);
    cublasDestroy(blas);
    tc_device_free(A);
    tc_device_free(C);
    tc_stream_destroy(stream);
}

TEST_MAIN(cmocka_unit_test(kernels_on_two_streams_give_the_triangular_number),
          cmocka_unit_test(threads_cooperate_as_in_cuda),
          cmocka_unit_test(cublas_multiplies_by_columns_and_checks_sizes))
