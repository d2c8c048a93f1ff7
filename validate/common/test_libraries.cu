/* The stand-ins for cuBLAS, cuSOLVER and cuFFT: answers in closed form, and the statuses that the
 * libraries' manuals give for bad arguments. */
#include "validate/common/planting.h"

#include "common/base/memory.h"
#include "common/gpu/device.cuh"

#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>

static void assert_on_device(const double *device, const double want[4], tc_stream *stream)
{
    double got[4];
    tc_device_download(got, device, sizeof got, stream);
    tc_stream_wait(stream);
    for (int i = 0; i < 4; i++)
        assert_close(got[i], want[i], 1e-13);
}

TEST(cublas_multiplies_by_columns)
{
    const double a[] = {1, 2, 3, 4, 5, 6}, one = 1, zero = 0, gram[] = {14, 32, 32, 77};
    tc_stream *stream = tc_stream_create();
    double *A = (double *)tc_device_clone(a, sizeof a, stream), *C = TC_DEVICE_NEW(double, 4);
    cublasHandle_t blas;
    assert_int_equal(cublasCreate(&blas), CUBLAS_STATUS_SUCCESS);
    if (!planted("default stream"))
        assert_int_equal(cublasSetStream(blas, stream), CUBLAS_STATUS_SUCCESS);
    const auto multiply = [&](int leading) {
        return cublasDgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2 + planted("short matrix"), 3,
                           planted("device scalar") ? A : &one, A, leading, A, 3, &zero,
                           planted("product in place") ? A : C, 2);
    };
    assert_int_equal(multiply(2), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(multiply(3), CUBLAS_STATUS_SUCCESS);
    assert_int_equal(
        cublasDgeam(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, &one, C, 2, &one, A, 2, C, 2),
        CUBLAS_STATUS_INVALID_VALUE);
    assert_on_device(C, gram, stream);
    cublasDestroy(blas);
    tc_device_free(A);
    tc_device_free(C);
    tc_stream_destroy(stream);
}

/* Hückel's chain of four has the eigenvalues 2 cos(k pi / 5). */
TEST(cusolver_finds_eigenvalues)
{
    const double chain[] = {0, 1, 0, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 0, 1, 0};
    const double golden = (1 + sqrt(5.0)) / 2, want[] = {-golden, 1 - golden, golden - 1, golden};
    tc_stream *stream = tc_stream_create();
    void *A = tc_device_clone(chain, sizeof chain, stream);
    double *values = TC_DEVICE_NEW(double, 4);
    int *info = TC_DEVICE_NEW(int, 1), on_host;
    cusolverDnHandle_t solver;
    cusolverDnParams_t settings;
    assert_int_equal(cusolverDnCreate(&solver), CUSOLVER_STATUS_SUCCESS);
    assert_int_equal(cusolverDnSetStream(solver, stream), CUSOLVER_STATUS_SUCCESS);
    assert_int_equal(cusolverDnCreateParams(&settings), CUSOLVER_STATUS_SUCCESS);
    const cusolverEigMode_t job = CUSOLVER_EIG_MODE_VECTOR;
    size_t bytes, host_bytes;
    assert_int_equal(cusolverDnXsyevd_bufferSize(solver, settings, job, CUBLAS_FILL_MODE_LOWER, 4,
                                                 CUDA_R_64F, A, 4, CUDA_R_64F, values, CUDA_R_64F,
                                                 &bytes, &host_bytes),
                     CUSOLVER_STATUS_SUCCESS);
    void *work = tc_device_allocate(bytes - planted("short workspace"), 1);
    void *host_work = tc_allocate(host_bytes, 1);
    for (const int leading : {3, 4})
        assert_int_equal(cusolverDnXsyevd(solver, settings, job, CUBLAS_FILL_MODE_LOWER, 4,
                                          CUDA_R_64F, A, leading, CUDA_R_64F, values, CUDA_R_64F,
                                          work, bytes, host_work, host_bytes,
                                          planted("host info") ? &on_host : info),
                         leading == 4 ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE);
    assert_on_device(values, want, stream);
    cusolverDnDestroyParams(settings);
    cusolverDnDestroy(solver);
    free(host_work);
    for (void *each : {A, work, (void *)values, (void *)info})
        tc_device_free(each);
    tc_stream_destroy(stream);
}

TEST(cufft_transforms_reals)
{
    const double reals[] = {1, 2, 3, 4, 0, 0}, first_waves[] = {10, 0, -2, 2};
    tc_stream *stream = tc_stream_create();
    double *in = (double *)tc_device_clone(reals, sizeof reals, stream);
    cufftDoubleComplex *out = TC_DEVICE_NEW(cufftDoubleComplex, 3 - planted("short transform"));
    cufftHandle plan = 0;
    for (int n : {0, 4})
        assert_int_equal(cufftPlanMany(&plan, 1, &n, NULL, 1, 0, NULL, 1, 0, CUFFT_D2Z, 1),
                         n ? CUFFT_SUCCESS : CUFFT_INVALID_SIZE);
    assert_int_equal(cufftSetStream(plan, stream), CUFFT_SUCCESS);
    assert_int_equal(cufftExecD2Z(plan, in + 1, out), CUFFT_INVALID_VALUE);
    assert_int_equal(cufftExecD2Z(plan, planted("overlapping transform") ? &out[1].x : in, out),
                     CUFFT_SUCCESS);
    assert_on_device(&out->x, first_waves, stream);
    cufftDestroy(plan);
    tc_device_free(in);
    tc_device_free(out);
    tc_stream_destroy(stream);
}

TEST_MAIN(cmocka_unit_test(cublas_multiplies_by_columns),
          cmocka_unit_test(cusolver_finds_eigenvalues), cmocka_unit_test(cufft_transforms_reals))
