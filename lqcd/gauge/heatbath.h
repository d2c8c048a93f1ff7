/* heatbath.h: quenched gauge fields of the Wilson plaquette action. */
#ifndef LQ_HEATBATH_H
#define LQ_HEATBATH_H

#include "lqcd/gauge/gauge.h"

typedef struct {
    double beta;
    long seed;
    long sweeps;
    long overrelaxations; /* passes over the lattice before each sweep's heatbath pass */
    long first_sweep;     /* so many are done already */
    void (*after_sweep)(const lq_gauge *gauge, long n_done); /* may be NULL */
} lq_heatbath;

/* Run the chain from the given field, and round the result to 32 bits as a saved file would. The
 * bits depend on neither the ranks, the threads nor the SIMD target. Collective. */
void lq_heatbath_run(lq_gauge *gauge, const lq_heatbath *chain);

#endif
