#include "namd-kernel/cuda/arrays.h"

#include "common/base/memory.h"

void *md_gpu_array_for(md_gpu_arrays *arrays, const void *key, size_t bytes, const void *host)
{
    size_t i = 0;
    while (i < arrays->count && arrays->all[i].key != key)
        i++;
    arrays->count += i == arrays->count;
    arrays->all = tc_reserve(arrays->all, &arrays->capacity, arrays->count, sizeof(md_gpu_array));
    md_gpu_array *array = &arrays->all[i];
    if (!array->memory || array->bytes < bytes) {
        const size_t capacity = array->memory ? bytes + bytes / 8 : bytes;
        tc_stream_wait(arrays->stream);
        tc_device_free(array->memory);
        *array = (md_gpu_array){key, tc_device_allocate(capacity, 1), capacity};
    }
    if (host) {
        tc_device_upload(array->memory, host, bytes, arrays->stream);
        tc_stream_wait(arrays->stream);
    }
    return array->memory;
}

void md_gpu_arrays_free(md_gpu_arrays *arrays)
{
    for (size_t i = 0; i < arrays->count; i++)
        tc_device_free(arrays->all[i].memory);
    free(arrays->all);
}
