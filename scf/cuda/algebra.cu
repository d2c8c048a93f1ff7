/* algebra.cu: dense matrices on a GPU. cuBLAS stores columns where we store rows, so it is asked
 * for the transpose of each product: the same factors in the other order. */
#include "scf/cuda/gpu.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "common/gpu/device.cuh"
#include "scf/linalg/node_shared.h"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <math.h>

enum { THREADS = 256, MAX_BLOCKS = 1024 };

static cublasHandle_t blas;
static cusolverDnHandle_t solver;
static tc_stream *queue;
static double *device_largest;

static void check_blas(cublasStatus_t status, const char *what)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        tc_fail(TC_EXIT_FAILED, "cuBLAS: %s: %s", what, cublasGetStatusString(status));
}

static void check_solver(cusolverStatus_t status, const char *what)
{
    if (status != CUSOLVER_STATUS_SUCCESS)
        tc_fail(TC_EXIT_FAILED, "cuSOLVER: %s: status %d", what, (int)status);
}

static void open_libraries(void)
{
    queue = tc_stream_create();
    check_blas(cublasCreate(&blas), "starting");
    check_blas(cublasSetStream(blas, queue), "choosing the stream");
    check_solver(cusolverDnCreate(&solver), "starting");
    check_solver(cusolverDnSetStream(solver, queue), "choosing the stream");
    device_largest = TC_DEVICE_NEW(double, 1);
}

static void close_libraries(void)
{
    tc_stream_wait(queue);
    tc_device_free(device_largest);
    check_blas(cublasDestroy(blas), "stopping");
    check_solver(cusolverDnDestroy(solver), "stopping");
    tc_stream_destroy(queue);
}

void scf_gpu_await_algebra(void)
{
    tc_stream_wait(queue);
}

static double *allocate(size_t count)
{
    const size_t buffer = TC_MAX(count, 1);
    double *matrix = TC_DEVICE_NEW(double, buffer);
    tc_device_zero(matrix, buffer * sizeof(double), queue);
    return matrix;
}

static void release(double *matrix)
{
    tc_stream_wait(queue);
    tc_device_free(matrix);
}

static void upload(double *matrix, const double *host, size_t count)
{
    tc_device_upload(matrix, host, count * sizeof(double), queue);
    tc_stream_wait(queue);
}

static void download(double *host, const double *matrix, size_t count)
{
    if (scf_node_barrier(host))
        tc_device_download(host, matrix, count * sizeof(double), queue);
    tc_stream_wait(queue);
    scf_node_barrier(host);
}

static void copy(double *to, const double *from, size_t count)
{
    tc_device_copy(to, from, count * sizeof(double), queue);
}

static void multiply(scf_product_form form, int rows, int columns, int inner, double factor,
                     const double *a, const double *b, double *c)
{
    const bool at = form == SCF_AT_B, bt = form == SCF_A_BT;
    const double zero = 0;
    if (inner == 0)
        tc_device_zero(c, (size_t)rows * columns * sizeof(double), queue);
    else if (rows > 0 && columns > 0)
        check_blas(cublasDgemm(blas, bt ? CUBLAS_OP_T : CUBLAS_OP_N, at ? CUBLAS_OP_T : CUBLAS_OP_N,
                               columns, rows, inner, &factor, b, bt ? inner : columns, a,
                               at ? rows : inner, &zero, c, columns),
                   "a matrix product");
}

static void combine(int n, double alpha, const double *x, double beta, const double *y, double *z)
{
    check_blas(cublasDgeam(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, &alpha, x, n, &beta, y, n, z, n),
               "a matrix sum");
}

static void add_transpose(int n, const double *x, double sign, double *z)
{
    const double one = 1;
    check_blas(cublasDgeam(blas, CUBLAS_OP_N, CUBLAS_OP_T, n, n, &one, x, n, &sign, x, n, z, n),
               "a sum with a transpose");
}

static double dot(int n, const double *x, const double *y)
{
    const size_t size = (size_t)n * n, max_at_once = (size_t)1 << 30;
    double sum = 0;
    for (size_t at = 0; at < size; at += max_at_once) {
        double part;
        check_blas(
            cublasDdot(blas, (int)TC_MIN(size - at, max_at_once), x + at, 1, y + at, 1, &part),
            "a dot product");
        sum += part;
    }
    return sum;
}

/* Magnitudes are ordered as their bits are, with NaN above all. Bytes: 8 per element. */
static __global__ void find_largest(size_t count, const double *x, unsigned long long *result)
{
    unsigned long long maximum = 0;
    for (size_t i = tc_thread_index(); i < count; i += (size_t)gridDim.x * blockDim.x)
        maximum = max(maximum, (unsigned long long)__double_as_longlong(x[i]) & ~0ull >> 1);
    for (int distance = TC_WARP / 2; distance > 0; distance /= 2)
        maximum = max(maximum, __shfl_xor_sync(TC_FULL_WARP, maximum, distance));
    if (threadIdx.x % TC_WARP == 0)
        atomicMax(result, maximum);
}

static double largest(int n, const double *x)
{
    const size_t count = (size_t)n * n;
    const unsigned blocks = TC_MIN(tc_blocks_for(count, THREADS), (unsigned)MAX_BLOCKS);
    tc_device_zero(device_largest, sizeof(double), queue);
    TC_LAUNCH(find_largest, blocks, THREADS, 0, queue, count, x,
              (unsigned long long *)device_largest);
    double maximum;
    download(&maximum, device_largest, 1);
    return isnan(maximum) ? INFINITY : maximum;
}

/* Returns cuSOLVER's `info`. Its 64-bit interface takes a workspace of any size. */
static int solve(int n, double *matrix, double eigenvalues[])
{
    const cusolverEigMode_t job = CUSOLVER_EIG_MODE_VECTOR;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    double *values = allocate(n);
    int *device_info = TC_DEVICE_NEW(int, 1), info;
    cusolverDnParams_t settings;
    size_t device_bytes, host_bytes;
    check_solver(cusolverDnCreateParams(&settings), "starting");
    check_solver(cusolverDnXsyevd_bufferSize(solver, settings, job, lower, n, CUDA_R_64F, matrix, n,
                                             CUDA_R_64F, values, CUDA_R_64F, &device_bytes,
                                             &host_bytes),
                 "sizing the workspace");
    void *on_device = tc_device_allocate(TC_MAX(device_bytes, 1), 1);
    void *on_host = tc_allocate(host_bytes, 1);
    check_solver(cusolverDnXsyevd(solver, settings, job, lower, n, CUDA_R_64F, matrix, n,
                                  CUDA_R_64F, values, CUDA_R_64F, on_device, device_bytes, on_host,
                                  host_bytes, device_info),
                 "diagonalising");
    tc_device_download(&info, device_info, sizeof info, queue);
    download(eigenvalues, values, n);
    check_solver(cusolverDnDestroyParams(settings), "stopping");
    free(on_host);
    tc_device_free(on_device);
    tc_device_free(device_info);
    release(values);
    return info;
}

/* On rank 0's GPU, since two GPUs could choose differently among degenerate orbitals. */
static void diagonalise(int n, double *matrix, double eigenvalues[])
{
    const int info = tc_rank() == 0 ? solve(n, matrix, eigenvalues) : 0;
    tc_fail_if_any(info != 0, TC_EXIT_FAILED,
                   "cannot diagonalise a matrix of order %d (cuSOLVER's info is %d)", n, info);
    if (tc_rank_count() == 1)
        return;
    const size_t size = (size_t)n * n;
    double *vectors = TC_NEW(double, size);
    if (tc_rank() == 0)
        download(vectors, matrix, size);
    tc_broadcast(vectors, size * sizeof(double), 0);
    tc_broadcast(eigenvalues, n * sizeof(double), 0);
    upload(matrix, vectors, size);
    free(vectors);
}

const scf_algebra scf_gpu_algebra = {
    open_libraries, close_libraries, allocate,      release, upload,  download,   copy,
    multiply,       combine,         add_transpose, dot,     largest, diagonalise};
