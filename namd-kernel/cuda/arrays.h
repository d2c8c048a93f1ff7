/* arrays.h: device arrays that are kept from one load to the next, and only ever grow, since
 * allocating one costs about as much as a step. */
#ifndef MD_CUDA_ARRAYS_H
#define MD_CUDA_ARRAYS_H

#include "common/gpu/device.h"

typedef struct {
    const void *key;
    void *memory;
    size_t bytes;
} md_gpu_array;

typedef struct {
    tc_stream *stream; /* all other streams' work on the arrays is joined to it */
    md_gpu_array *all;
    size_t count, capacity;
} md_gpu_arrays;

/* The array that `key` names, of at least `bytes`. Unless `host` is NULL it then holds a copy of
 * that; otherwise its contents are undefined. */
void *md_gpu_array_for(md_gpu_arrays *arrays, const void *key, size_t bytes, const void *host);
void md_gpu_arrays_free(md_gpu_arrays *arrays);

/* Point a variable at its array; its address is the key. */
#define MD_GPU_COPY(arrays, pointer, count, host)                                                  \
    ((pointer) = md_gpu_array_for(arrays, &(pointer), (size_t)(count) * sizeof *(pointer), host))
#define MD_GPU_ALLOCATE(arrays, pointer, count) MD_GPU_COPY(arrays, pointer, count, NULL)

#endif
