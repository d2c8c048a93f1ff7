/* The cuSOLVER stand-in: it checks the arguments and queues LAPACK, which works in the caller's
 * device workspace. */
#include "cusolverDn.h"

#include "shim.h"

#include <lapacke.h>

struct cusolverDnContext {
    int device;
    cudaStream_t stream;
};

struct cusolverDnParams {
};

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle)
{
    *handle = new cusolverDnContext{shim_current_device(), nullptr};
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle)
{
    delete handle;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t *params)
{
    *params = new cusolverDnParams;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t params)
{
    delete params;
    return CUSOLVER_STATUS_SUCCESS;
}

static const size_t HOST_BYTES = 64; /* cuSOLVER may ask for some */

static int work_count(int64_t n)
{
    return (int)(3 * n);
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                             cusolverEigMode_t, cublasFillMode_t, int64_t n,
                                             cudaDataType, const void *, int64_t lda, cudaDataType,
                                             const void *, cudaDataType, size_t *device_bytes,
                                             size_t *host_bytes)
{
    if (n < 0 || lda < max(n, 1))
        return CUSOLVER_STATUS_INVALID_VALUE;
    *device_bytes = work_count(n) * sizeof(double);
    *host_bytes = HOST_BYTES;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t, cusolverEigMode_t,
                                  cublasFillMode_t triangle, int64_t n, cudaDataType, void *a,
                                  int64_t lda, cudaDataType, void *w, cudaDataType, void *on_device,
                                  size_t device_bytes, void *on_host, size_t host_bytes, int *info)
{
    SHIM_LOCK;
    shim_check_current(handle->device, "a cuSOLVER handle");
    if (n < 1 || lda < n || device_bytes < work_count(n) * sizeof(double) || !on_host ||
        host_bytes < HOST_BYTES)
        return CUSOLVER_STATUS_INVALID_VALUE;
    shim_check_device_range(a, ((n - 1) * lda + n) * sizeof(double), "cuSOLVER's matrix");
    shim_check_device_range(w, n * sizeof(double), "cuSOLVER's eigenvalues");
    shim_check_device_range(on_device, device_bytes, "cuSOLVER's workspace");
    shim_check_device_range(info, sizeof *info, "cuSOLVER's info");
    memset(on_host, 0xff, host_bytes);
    shim_queue(handle->stream, [=] {
        *info = LAPACKE_dsyev_work(
            LAPACK_COL_MAJOR, 'V', triangle == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U', (int)n,
            (double *)a, (int)lda, (double *)w, (double *)on_device, work_count(n));
    });
    return CUSOLVER_STATUS_SUCCESS;
}
