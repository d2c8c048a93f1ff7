/* reference.h: the plain path. Its integrals come from the Obara-Saika recurrences, in scalar
 * double precision, and share neither method nor code with the tuned kernels. */
#ifndef SCF_REFERENCE_H
#define SCF_REFERENCE_H

#include "scf/backend.h"

/* f[n] = F_n(t) for n <= order <= 4 SCF_MAX_L. */
void scf_reference_boys(int order, double t, double f[]);

scf_one_electron scf_reference_one_electron;

typedef scf_block scf_quartet_block[SCF_MAX_WIDTH][SCF_MAX_WIDTH];

/* out[i][j][k][l] = (a_i b_j | c_k d_l). Products of primitives whose size is estimated to be far
 * below `neglect` are left out. */
void scf_reference_repulsion(const scf_shell *a, const scf_shell *b, const scf_shell *c,
                             const scf_shell *d, double neglect, scf_quartet_block out);

/* The block of J - K / 2 between shells a and b alone, with the engine of the reference back end.
 * Collective. */
void scf_reference_block(void *context, const double *density, double neglect, int a, int b,
                         scf_block g);

#endif
