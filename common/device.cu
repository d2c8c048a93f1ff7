#include "common/device.cuh"

#include "common/memory.h"

int tc_device_count(const char **why_none)
{
    int count = 0;
    const cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaErrorInsufficientDriver)
        *why_none = "no NVIDIA driver is loaded, or it is too old for this CUDA version";
    else
        *why_none = cudaGetErrorString(error == cudaSuccess ? cudaErrorNoDevice : error);
    return error == cudaSuccess ? count : 0;
}

const char *tc_device_backend_name(void)
{
#ifdef __CUDACC__
    return "cuda";
#else
    return "cuda-emulated";
#endif
}

static int current_device(void)
{
    int device;
    TC_CUDA(cudaGetDevice(&device));
    return device;
}

char *tc_device_describe(void)
{
    cudaDeviceProp properties;
    int runtime, driver;
    TC_CUDA(cudaGetDeviceProperties(&properties, current_device()));
    TC_CUDA(cudaRuntimeGetVersion(&runtime));
    TC_CUDA(cudaDriverGetVersion(&driver));
    return tc_format("%s (sm_%d%d), CUDA runtime %d.%d, driver %d.%d", properties.name,
                     properties.major, properties.minor, runtime / 1000, runtime % 1000 / 10,
                     driver / 1000, driver % 1000 / 10);
}

static __global__ void do_nothing(int)
{
}

const char *tc_device_try(int device)
{
    cudaFuncAttributes attributes;
    cudaError_t error = cudaSetDevice(device);
    if (error == cudaSuccess)
        error = cudaFuncGetAttributes(&attributes, do_nothing);
    cudaGetLastError(); /* clear it */
    return error == cudaSuccess ? NULL : cudaGetErrorString(error);
}

void tc_device_select(int device)
{
    TC_CUDA(cudaSetDevice(device));
}

int tc_device_multiprocessors(void)
{
    int count;
    TC_CUDA(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, current_device()));
    return count;
}

void *tc_device_allocate(size_t count, size_t item_bytes)
{
    void *device = NULL;
    const size_t bytes = TC_MAX(count * item_bytes, 1);
    const cudaError_t error = cudaMalloc(&device, bytes);
    if (error == cudaErrorMemoryAllocation)
        tc_fail(TC_EXIT_FAILED, "out of GPU memory: cannot allocate %.0f MiB; use more GPUs",
                (double)bytes / (1 << 20));
    tc_cuda_check(error, "cudaMalloc", __FILE__, __LINE__);
    return device;
}

void tc_device_free(void *device)
{
    TC_CUDA(cudaFree(device));
}

void *tc_pinned_allocate(size_t count, size_t item_bytes)
{
    void *host;
    TC_CUDA(cudaHostAlloc(&host, TC_MAX(count * item_bytes, 1), cudaHostAllocPortable));
    return host;
}

void tc_pinned_free(void *host)
{
    TC_CUDA(cudaFreeHost(host));
}

void tc_device_upload(void *device, const void *host, size_t bytes, tc_stream *stream)
{
    TC_CUDA(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream));
}

void tc_device_download(void *host, const void *device, size_t bytes, tc_stream *stream)
{
    TC_CUDA(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream));
}

void tc_device_copy(void *to, const void *from, size_t bytes, tc_stream *stream)
{
    TC_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream));
}

void tc_device_zero(void *device, size_t bytes, tc_stream *stream)
{
    TC_CUDA(cudaMemsetAsync(device, 0, bytes, stream));
}

void *tc_device_clone(const void *host, size_t bytes, tc_stream *stream)
{
    void *device = tc_device_allocate(bytes, 1);
    tc_device_upload(device, host, bytes, stream);
    tc_stream_wait(stream);
    return device;
}

tc_stream *tc_stream_create(void)
{
    cudaStream_t stream;
    TC_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void tc_stream_destroy(tc_stream *stream)
{
    TC_CUDA(cudaStreamDestroy(stream));
}

void tc_stream_wait(tc_stream *stream)
{
    TC_CUDA(cudaStreamSynchronize(stream));
}

tc_event *tc_event_create(void)
{
    cudaEvent_t event;
    TC_CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return event;
}

void tc_event_destroy(tc_event *event)
{
    TC_CUDA(cudaEventDestroy(event));
}

void tc_stream_follow(tc_stream *later, tc_stream *earlier, tc_event *event)
{
    TC_CUDA(cudaEventRecord(event, earlier));
    TC_CUDA(cudaStreamWaitEvent(later, event, 0));
}
