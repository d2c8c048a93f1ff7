/* The bonded terms, a thread each. Flops: see md_term_flops(). Bytes: 76 per atom of a term. */
#define TC_REAL_BITS 64

#include "namd-kernel/bonded_terms.h"
#include "namd-kernel/cuda/kernels.h"
#include "namd-kernel/cuda/totals.cuh"

namespace
{

enum { THREADS = 128 };

/* One launch serves all kinds, the slowest first. */
struct block_ranges {
    unsigned first[MD_N_TERM_KINDS];
};

template <md_term_kind kind>
__device__ __forceinline__ void run_term(const md_gpu_terms &terms, const md_bodies &bodies,
                                         const block_ranges &blocks, double *sums)
{
    const size_t index = (size_t)(blockIdx.x - blocks.first[kind]) * THREADS + threadIdx.x;
    double energy = 0, virial[MD_N_VIRIAL] = {};
    if (index < terms.terms[kind].count) {
        const int *tuple = md_tuple(&terms.terms[kind], index);
        md_term term;
        energy = md_term_evaluate(kind, &terms.tables, &terms.cell, (const int(*)[1])tuple,
                                  bodies.position, &term);
        TC_UNROLL
        for (int i = 0; i < md_term_arity(kind); i++)
            for (int k = 0; k < 3; k++)
                atomicAdd(&bodies.force[tuple[i]][k], term.force[i][k]);
        if (sums)
            md_term_virial(kind, &term, virial);
    }
    if (sums)
        md_add_over_warp(sums, virial, MD_SUM_BONDED + kind, energy);
}

__global__ void __launch_bounds__(THREADS)
    run_terms(const __grid_constant__ md_gpu_terms terms, const __grid_constant__ md_bodies bodies,
              const __grid_constant__ block_ranges blocks, double *sums)
{
    if (blockIdx.x >= blocks.first[MD_BOND])
        run_term<MD_BOND>(terms, bodies, blocks, sums);
    else if (blockIdx.x >= blocks.first[MD_ANGLE])
        run_term<MD_ANGLE>(terms, bodies, blocks, sums);
    else if (blockIdx.x >= blocks.first[MD_UREY_BRADLEY])
        run_term<MD_UREY_BRADLEY>(terms, bodies, blocks, sums);
    else if (blockIdx.x >= blocks.first[MD_DIHEDRAL])
        run_term<MD_DIHEDRAL>(terms, bodies, blocks, sums);
    else
        run_term<MD_IMPROPER>(terms, bodies, blocks, sums);
}

/* Apart, since these few terms need twice the registers. */
__global__ void __launch_bounds__(THREADS)
    run_cross_terms(const __grid_constant__ md_gpu_terms terms,
                    const __grid_constant__ md_bodies bodies, double *sums)
{
    run_term<MD_CMAP>(terms, bodies, {}, sums);
}

} // namespace

void md_gpu_bonded(const md_gpu_terms *terms, const md_bodies *bodies, double *sums,
                   tc_stream *stream)
{
    block_ranges blocks = {};
    unsigned n_blocks = 0;
    for (int kind = MD_IMPROPER; kind >= 0; kind--) {
        blocks.first[kind] = n_blocks;
        n_blocks += (unsigned)TC_CEIL_DIV(terms->terms[kind].count, THREADS);
    }
    if (n_blocks)
        TC_LAUNCH(run_terms, n_blocks, THREADS, 0, stream, *terms, *bodies, blocks, sums);
    if (terms->terms[MD_CMAP].count)
        TC_LAUNCH(run_cross_terms, tc_blocks_for(terms->terms[MD_CMAP].count, THREADS), THREADS, 0,
                  stream, *terms, *bodies, sums);
}
