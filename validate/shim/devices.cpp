/* The emulated devices: TERCET_SHIM_DEVICES of them, with a current one per host thread. */
#include "shim.h"

#include <stdio.h>
#include <stdlib.h>

std::recursive_mutex shim_mutex;
static thread_local int current_device;

long shim_setting(const char *variable, long fallback)
{
    const char *text = getenv(variable);
    return text ? atol(text) : fallback;
}

static int device_count()
{
    return (int)shim_setting("TERCET_SHIM_DEVICES", 1);
}

int shim_current_device()
{
    return current_device;
}

void shim_check_current(int device, const char *what)
{
    if (device != current_device)
        shim_fault("%s belongs to device %d while device %d is current", what, device,
                   current_device);
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaSuccess:
        return "no error";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorInvalidDevice:
        return "invalid device ordinal";
    default:
        return "no CUDA-capable device is detected";
    }
}

/* A bad launch has already ended the job. */
cudaError_t cudaGetLastError()
{
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = 0;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    return cudaRuntimeGetVersion(version);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (device_count() == 0)
        return cudaErrorNoDevice;
    *count = device_count();
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    if (device < 0 || device >= device_count())
        return cudaErrorInvalidDevice;
    current_device = device;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device)
{
    *device = current_device;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
    *properties = {"none: CUDA emulated on the CPU", 8, 0, {{(char)device}}};
    return device >= 0 && device < device_count() ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int room, int device)
{
    snprintf(id, room, "FFFF:%02X:00.0", device);
    return device >= 0 && device < device_count() ? cudaSuccess : cudaErrorInvalidDevice;
}

/* Few multiprocessors keep the grids that are sized by them small. */
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int)
{
    *value = 2;
    return cudaSuccess;
}
