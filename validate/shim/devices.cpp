/* The emulated devices: TERCET_SHIM_DEVICES of them, with a current one per host thread. */
#include "shim.h"

#include <fcntl.h>
#include <map>
#include <sstream>
#include <stdio.h>
#include <stdlib.h>
#include <string>
#include <sys/file.h>

std::recursive_mutex shim_mutex;
static thread_local int current_device;

long shim_setting(const char *variable, long default_value)
{
    const char *text = getenv(variable);
    return text ? atol(text) : default_value;
}

/* The machine's number of each device that CUDA_VISIBLE_DEVICES names, by that number or by its
 * UUID, whose first byte is the number. As in CUDA, the list ends at a name that is unknown. */
static std::vector<int> visible_devices()
{
    const long n_installed = shim_setting("TERCET_SHIM_DEVICES", 1);
    const char *names = getenv("CUDA_VISIBLE_DEVICES");
    std::vector<int> numbers;
    for (int number = 0; !names && number < n_installed; number++)
        numbers.push_back(number);
    std::istringstream list(names ? names : "");
    for (std::string name; std::getline(list, name, ',');) {
        const bool is_uuid = name.rfind("GPU-", 0) == 0;
        const int number = is_uuid ? std::stoi(name.substr(4, 2), nullptr, 16) : std::stoi(name);
        if (number < 0 || number >= n_installed)
            break;
        numbers.push_back(number);
    }
    return numbers;
}

static int device_count()
{
    return (int)visible_devices().size();
}

static bool exists(int device)
{
    return device >= 0 && device < device_count();
}

/* Exclusive-process mode: a device is taken by locking a file in TERCET_SHIM_EXCLUSIVE. */
static bool take(int device)
{
    SHIM_LOCK;
    static std::map<int, int> files;
    const char *folder = getenv("TERCET_SHIM_EXCLUSIVE");
    if (!folder)
        return true;
    const std::string path = folder + ("/device" + std::to_string(visible_devices()[device]));
    if (!files.count(device))
        files[device] = open(path.c_str(), O_CREAT | O_WRONLY, 0600);
    return flock(files[device], LOCK_EX | LOCK_NB) == 0;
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
    case cudaErrorDevicesUnavailable:
        return "CUDA-capable device(s) is/are busy or unavailable";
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
    if (!exists(device))
        return cudaErrorInvalidDevice;
    if (!take(device))
        return cudaErrorDevicesUnavailable;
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
    if (!exists(device))
        return cudaErrorInvalidDevice;
    *properties = {"none: CUDA emulated on the CPU", 8, 0, {{(char)visible_devices()[device]}}};
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int room, int device)
{
    if (!exists(device))
        return cudaErrorInvalidDevice;
    snprintf(id, room, "FFFF:%02X:00.0", visible_devices()[device]);
    return cudaSuccess;
}

/* Few multiprocessors keep the grids that are sized by them small. */
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int)
{
    *value = attribute == cudaDevAttrMultiProcessorCount ? 2 : 2048;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit)
{
    *value = 1024; /* a thread's stack, by default */
    return cudaSuccess;
}
