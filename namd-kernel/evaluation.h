/* evaluation.h: run and time a back end. */
#ifndef MD_EVALUATION_H
#define MD_EVALUATION_H

#include "namd-kernel/backend.h"

/* The two kernels, as an index. */
enum { MD_FORCES_ONLY, MD_WITH_SUMS, MD_N_KERNELS };

typedef struct {
    double sums[MD_N_SUMS], listed_pairs; /* over all ranks */
    double seconds[MD_N_KERNELS];         /* for one evaluation, on the slowest rank */
    md_vector *forces[MD_N_KERNELS];      /* on the home atoms */
} md_evaluation;

/* Build the lists, evaluate once to warm up, then `repeat` times with each kernel. Atoms that lie
 * so close that a force overflows are bad input. Collective. */
md_evaluation md_evaluate(const md_backend *backend, const md_problem *problem, long repeat);
void md_evaluation_free(md_evaluation *evaluation);

/* The whole symmetric tensor. */
void md_virial_tensor(const double sums[MD_N_SUMS], double tensor[3][3]);

#endif
