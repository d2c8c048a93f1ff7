/* The CUDA kernels of the staggered and Wilson operators, in both precisions. */
#include "lqcd/cuda/threads.cuh"
#include "lqcd/site_dirac.h"
#include "lqcd/site_wilson.h"

template <bool compressed>
static __global__ void __launch_bounds__(LQ_BLOCK)
    dirac_kernel(dirac_terms terms, lq_view in, block_sums sums, tc_range slots)
{
    const size_t slot = slots.begin + tc_thread_index();
    lane norm2[LQ_COLUMNS] = {0, 0, 0};
    if (slot < slots.end) {
        const real *neighbour[LQ_DIRAC_HOPS];
        TC_UNROLL
        for (int hop = 0; hop < LQ_DIRAC_HOPS; hop++)
            neighbour[hop] = neighbour_of(&in, slot, 1, LQ_DIRAC_HOPS, hop);
        dirac_site(&terms, compressed, slot, neighbour, neighbour, norm2);
    }
    add_block_sums(sums, norm2);
}

void TC_REAL_NAME(lq_cuda_dirac)(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    const auto kernel = job->compressed ? dirac_kernel<TC_REAL_BITS == 32> : dirac_kernel<false>;
    LQ_LAUNCH(kernel, queue, slots.end - slots.begin, dirac_terms_of(job), job->in,
              block_sums_of(queue, job->result.sum), slots);
}

template <bool compressed>
static __global__ void __launch_bounds__(LQ_COLUMN_BLOCK)
    wilson_kernel(const __grid_constant__ wilson_terms terms, lq_view in, tc_range slots)
{
    const size_t slot = slots.begin + thread_slot(blockIdx.x);
    if (slot >= slots.end)
        return;
    const real *neighbour[LQ_KIND_HOPS] = {}, *links = nullptr;
    if (in.field) {
        TC_UNROLL
        for (int hop = 0; hop < LQ_KIND_HOPS; hop++)
            neighbour[hop] = neighbour_of(&in, slot, LQ_SPINS, LQ_KIND_HOPS, hop);
        links = wilson_links(&terms, compressed, slot);
    }
    wilson_column(&terms, links, compressed, slot, thread_column(), neighbour, neighbour);
}

void TC_REAL_NAME(lq_cuda_wilson)(const lq_queue *queue, const lq_dirac_job *job, tc_range slots)
{
    const auto kernel = job->compressed ? wilson_kernel<TC_REAL_BITS == 32> : wilson_kernel<false>;
    LQ_LAUNCH_COLUMNS(kernel, queue, (slots.end - slots.begin) / LQ_TILE, wilson_terms_of(job),
                      job->in, slots);
}
