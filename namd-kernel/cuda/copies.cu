/* Copy vectors between the local atoms and the slots or the halo's messages, with a thread per
 * coordinate. Bytes: 16 to 24 per coordinate, and the atom's number. */
#include "common/device.cuh"
#include "namd-kernel/cuda/kernels.h"

namespace
{

enum { THREADS = 256 };

struct coordinate {
    int item, k;
};

__device__ __forceinline__ coordinate my_coordinate(int first)
{
    return {first + (int)(tc_thread_index() / 3), (int)(tc_thread_index() % 3)};
}

unsigned blocks_for(int count)
{
    return tc_blocks_for(3 * (size_t)count, THREADS);
}

__global__ void fill_slots(const md_gpu_data data, int begin, int end, md_vector *position)
{
    const auto [slot, k] = my_coordinate(begin);
    if (slot >= end)
        return;
    const size_t index = md_slot_index(slot, k, MD_GPU_CLUSTER);
    data.position[index] = data.atom[slot] < 0 ? MD_FAR_AWAY : position[data.atom[slot]][k];
    data.force[index] = 0;
}

__global__ void empty_slots(const md_gpu_data data, int begin, int end, md_vector *force)
{
    const auto [slot, k] = my_coordinate(begin);
    if (slot < end && data.atom[slot] >= 0)
        force[data.atom[slot]][k] += data.force[md_slot_index(slot, k, MD_GPU_CLUSTER)];
}

__global__ void pack(md_vector *message, md_vector *position, const int *atoms, md_vector *shifts,
                     int count)
{
    const auto [i, k] = my_coordinate(0);
    if (i < count)
        message[i][k] = position[atoms[i]][k] + shifts[i][k];
}

__global__ void add_returned(md_vector *force, md_vector *message, const int *atoms, int count)
{
    const auto [i, k] = my_coordinate(0);
    if (i < count)
        atomicAdd(&force[atoms[i]][k], message[i][k]);
}

} // namespace

void md_gpu_fill_slots(const md_gpu_data *data, int begin, int end, const md_bodies *bodies,
                       tc_stream *stream)
{
    TC_LAUNCH(fill_slots, blocks_for(end - begin), THREADS, 0, stream, *data, begin, end,
              bodies->position);
}

void md_gpu_empty_slots(const md_gpu_data *data, int begin, int end, const md_bodies *bodies,
                        tc_stream *stream)
{
    TC_LAUNCH(empty_slots, blocks_for(end - begin), THREADS, 0, stream, *data, begin, end,
              bodies->force);
}

void md_gpu_pack(md_vector *message, md_vector *position, const int *atoms, md_vector *shifts,
                 int count, tc_stream *stream)
{
    TC_LAUNCH(pack, blocks_for(count), THREADS, 0, stream, message, position, atoms, shifts, count);
}

void md_gpu_add_returned(md_vector *force, md_vector *message, const int *atoms, int count,
                         tc_stream *stream)
{
    TC_LAUNCH(add_returned, blocks_for(count), THREADS, 0, stream, force, message, atoms, count);
}
