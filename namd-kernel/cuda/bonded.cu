/* The bonded terms, a thread each. Flops: see md_term_flops(). Bytes: 76 per atom of a term. */
#define TC_REAL_BITS 64

#include "namd-kernel/bonded_terms.h"
#include "namd-kernel/cuda/kernels.h"
#include "namd-kernel/cuda/totals.cuh"

namespace
{

enum { THREADS = 128 };

template <md_term_kind kind>
__global__ void __launch_bounds__(THREADS)
    run_terms(const __grid_constant__ md_gpu_terms terms, const md_bodies bodies, double *sums)
{
    double energy = 0, virial[MD_N_VIRIAL] = {};
    if (tc_thread_index() < terms.terms[kind].count) {
        const int *tuple = md_tuple(&terms.terms[kind], tc_thread_index());
        md_term term;
        energy = md_term_evaluate(kind, &terms.tables, &terms.cell, (const int(*)[1])tuple,
                                  bodies.position, &term);
        for (int i = 0; i < md_term_arity(kind); i++)
            for (int k = 0; k < 3; k++)
                atomicAdd(&bodies.force[tuple[i]][k], term.force[i][k]);
        if (sums)
            md_term_virial(kind, &term, virial);
    }
    if (sums) {
        md_add_over_warp(&sums[MD_SUM_BONDED + kind], energy);
        md_add_virial_over_warp(sums, virial);
    }
}

} // namespace

void md_gpu_bonded(const md_gpu_terms *terms, const md_bodies *bodies, double *sums,
                   tc_stream *stream)
{
    decltype(&run_terms<MD_BOND>) const kernels[MD_N_TERM_KINDS] = {
        run_terms<MD_BOND>,     run_terms<MD_ANGLE>,    run_terms<MD_UREY_BRADLEY>,
        run_terms<MD_DIHEDRAL>, run_terms<MD_IMPROPER>, run_terms<MD_CMAP>};
    for (int kind = 0; kind < MD_N_TERM_KINDS; kind++)
        if (terms->terms[kind].count)
            TC_LAUNCH(kernels[kind], tc_blocks_for(terms->terms[kind].count, THREADS), THREADS, 0,
                      stream, *terms, *bodies, sums);
}
