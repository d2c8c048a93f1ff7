/* algebra.cu: dense matrices on a GPU. cuBLAS stores columns where we store rows, so it is asked
 * for the transpose of each product: the same factors in the other order. */
#include "scf/cuda/gpu.h"

#include "common/base/memory.h"
#include "common/gpu/device.cuh"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <math.h>

enum { THREADS = 256, MAX_BLOCKS = 2048 };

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

static tc_stream *open_libraries(void)
{
    queue = tc_stream_create();
    check_blas(cublasCreate(&blas), "starting");
    check_blas(cublasSetStream(blas, queue), "choosing the stream");
    check_solver(cusolverDnCreate(&solver), "starting");
    check_solver(cusolverDnSetStream(solver, queue), "choosing the stream");
    device_largest = TC_DEVICE_NEW(double, 1);
    return queue;
}

static void close_libraries(void)
{
    tc_stream_wait(queue);
    tc_device_free(device_largest);
    check_blas(cublasDestroy(blas), "stopping");
    check_solver(cusolverDnDestroy(solver), "stopping");
    tc_stream_destroy(queue);
}

static void *allocate(size_t bytes)
{
    return tc_device_allocate(bytes, 1);
}

static void release(void *memory)
{
    tc_stream_wait(queue);
    tc_device_free(memory);
}

static void upload(void *memory, const void *host, size_t bytes)
{
    tc_device_upload(memory, host, bytes, queue);
    tc_stream_wait(queue);
}

static void download(void *host, const void *memory, size_t bytes)
{
    tc_device_download(host, memory, bytes, queue);
    tc_stream_wait(queue);
}

static void multiply(scf_product_form form, int rows, int columns, int inner, double alpha,
                     scf_view a, scf_view b, double beta, scf_view c)
{
    check_blas(cublasDgemm(blas, form == SCF_A_BT ? CUBLAS_OP_T : CUBLAS_OP_N,
                           form == SCF_AT_B ? CUBLAS_OP_T : CUBLAS_OP_N, columns, rows, inner,
                           &alpha, b.data, (int)b.stride, a.data, (int)a.stride, &beta, c.data,
                           (int)c.stride),
               "a matrix product");
}

/* Enough blocks to fill a GPU; their threads stride over the rest. */
static unsigned blocks_for(size_t count)
{
    return TC_MIN(tc_blocks_for(count, THREADS), (unsigned)MAX_BLOCKS);
}

/* The grid's y runs over the rows. Bytes: up to 24 per element. */
static __global__ void add_rows(int rows, int columns, double alpha, scf_view x, double beta,
                                scf_view z)
{
    const size_t j = tc_thread_index();
    for (size_t i = blockIdx.y; i < (size_t)rows && j < (size_t)columns; i += gridDim.y) {
        double *to = scf_row_of(z, i) + j;
        *to = (alpha != 0 ? alpha * scf_row_of(x, i)[j] : 0) + (beta != 0 ? beta * *to : 0);
    }
}

static void add(int rows, int columns, double alpha, scf_view x, double beta, scf_view z)
{
    const unsigned across = tc_blocks_for(columns, THREADS);
    const dim3 grid(across, TC_MIN(TC_CEIL_DIV((unsigned)MAX_BLOCKS, across), (unsigned)rows));
    TC_LAUNCH(add_rows, grid, THREADS, 0, queue, rows, columns, alpha, x, beta, z);
}

static void add_transposed(int rows, int columns, double alpha, scf_view x, double beta, scf_view z)
{
    check_blas(cublasDgeam(blas, CUBLAS_OP_T, CUBLAS_OP_N, columns, rows, &alpha, x.data,
                           (int)x.stride, &beta, z.data, (int)z.stride, z.data, (int)z.stride),
               "a sum with a transpose");
}

/* Bytes: up to 18 per element, and 10 in the next kernel. */
static __global__ void add_bfloat_elements(size_t count, double alpha, const scf_bfloat *x,
                                           double beta, double *z)
{
    for (size_t i = tc_thread_index(); i < count; i += (size_t)gridDim.x * blockDim.x)
        z[i] = alpha * scf_from_bfloat(x[i]) + (beta != 0 ? beta * z[i] : 0);
}

static void add_bfloats(size_t count, double alpha, const scf_bfloat *x, double beta, double *z)
{
    TC_LAUNCH(add_bfloat_elements, blocks_for(count), THREADS, 0, queue, count, alpha, x, beta, z);
}

static __global__ void round_elements(size_t count, double alpha, const double *x, scf_bfloat *z)
{
    for (size_t i = tc_thread_index(); i < count; i += (size_t)gridDim.x * blockDim.x)
        z[i] = scf_to_bfloat(alpha * x[i]);
}

static void round_to_bfloats(size_t count, double alpha, const double *x, scf_bfloat *z)
{
    TC_LAUNCH(round_elements, blocks_for(count), THREADS, 0, queue, count, alpha, x, z);
}

static __global__ void weigh_elements(size_t count, const double *x, double *z)
{
    for (size_t i = tc_thread_index(); i < count; i += (size_t)gridDim.x * blockDim.x)
        z[i] *= x[i];
}

static void weigh(size_t count, const double *x, double *z)
{
    TC_LAUNCH(weigh_elements, blocks_for(count), THREADS, 0, queue, count, x, z);
}

static double dot(size_t count, const double *x, const double *y)
{
    const size_t max_at_once = (size_t)1 << 30;
    double sum = 0;
    for (size_t at = 0; at < count; at += max_at_once) {
        double part;
        check_blas(
            cublasDdot(blas, (int)TC_MIN(count - at, max_at_once), x + at, 1, y + at, 1, &part),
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

static double largest(size_t count, const double *x)
{
    tc_device_zero(device_largest, sizeof(double), queue);
    TC_LAUNCH(find_largest, blocks_for(count), THREADS, 0, queue, count, x,
              (unsigned long long *)device_largest);
    double maximum;
    download(&maximum, device_largest, sizeof maximum);
    return isnan(maximum) ? INFINITY : maximum;
}

/* Returns cuSOLVER's `info`. Its 64-bit interface takes a workspace of any size. */
static int diagonalise(int n, double *matrix, double eigenvalues[])
{
    const cusolverEigMode_t job = CUSOLVER_EIG_MODE_VECTOR;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    double *values = TC_DEVICE_NEW(double, n);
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
    download(eigenvalues, values, n * sizeof(double));
    check_solver(cusolverDnDestroyParams(settings), "stopping");
    free(on_host);
    tc_device_free(on_device);
    tc_device_free(device_info);
    release(values);
    return info;
}

/* One GPU outruns many hosts, if it has room for the matrix and for cuSOLVER's workspace. */
static bool diagonalises_alone(int n)
{
    return (double)tc_device_free_bytes() > 6.0 * n * n * sizeof(double);
}

/* The longest history, of 160 blocks, then takes a sixth of the memory. */
static bool has_room(size_t count)
{
    return count * sizeof(double) < tc_device_free_bytes() / 1024;
}

const scf_algebra scf_gpu_algebra = {
    TC_DEVICE_MEMORY, open_libraries,     close_libraries, allocate, release,
    upload,           download,           multiply,        add,      add_transposed,
    add_bfloats,      round_to_bfloats,   weigh,           dot,      largest,
    diagonalise,      diagonalises_alone, has_room};
