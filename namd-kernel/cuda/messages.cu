/* Pack and unpack the halo's messages, with a thread per coordinate.
 * Bytes: 16 to 24 per coordinate, and the slot. */
#include "common/device.cuh"
#include "namd-kernel/cuda/kernels.h"

enum { THREADS = 256 };

static __global__ void pack(md_vector *message, const double *by_slot, const int *slots,
                            md_vector *shifts, int count)
{
    const size_t i = tc_thread_index() / 3;
    const int k = (int)(tc_thread_index() % 3);
    if (i < (size_t)count)
        message[i][k] =
            by_slot[md_slot_index(slots[i], k, MD_GPU_CLUSTER)] + (shifts ? shifts[i][k] : 0);
}

static __global__ void unpack(double *by_slot, md_vector *message, const int *slots, bool adds,
                              int count)
{
    const size_t i = tc_thread_index() / 3;
    const int k = (int)(tc_thread_index() % 3);
    if (i >= (size_t)count)
        return;
    double *to = &by_slot[md_slot_index(slots[i], k, MD_GPU_CLUSTER)];
    if (adds)
        atomicAdd(to, message[i][k]);
    else
        *to = message[i][k];
}

void md_gpu_pack(md_vector *message, const double *by_slot, const int *slots, md_vector *shifts,
                 int count, tc_stream *stream)
{
    TC_LAUNCH(pack, tc_blocks_for(3 * (size_t)count, THREADS), THREADS, 0, stream, message, by_slot,
              slots, shifts, count);
}

void md_gpu_unpack(double *by_slot, md_vector *message, const int *slots, bool adds, int count,
                   tc_stream *stream)
{
    TC_LAUNCH(unpack, tc_blocks_for(3 * (size_t)count, THREADS), THREADS, 0, stream, by_slot,
              message, slots, adds, count);
}
