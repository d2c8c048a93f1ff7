/* sample.h: the blocks of a matrix that --verify recomputes. Kernels differ by the types of their
 * shells, so the sample goes by type: s, p, d, f, and the two parts of an SP shell. */
#ifndef SCF_OUTPUT_SAMPLE_H
#define SCF_OUTPUT_SAMPLE_H

#include "scf/basis/basis.h"

typedef struct {
    size_t count, capacity;
    int (*shells)[2]; /* to be freed */
} scf_sample;

/* A diagonal block of each type. With `all_pairs` also one of each element; for every pair of types
 * a block as near to the diagonal as possible and one between neighbours; and some anywhere. Those
 * by type lie around the atom `focus`, or all over the molecule if that is -1. */
scf_sample scf_choose_sample(const scf_basis *basis, bool all_pairs, int focus);

#endif
