/* reference.h: the plain path. Its integrals come from the Obara-Saika recurrences, in scalar
 * double precision, and share neither method nor code with the optimised kernels. */
#ifndef SCF_REFERENCE_REFERENCE_H
#define SCF_REFERENCE_REFERENCE_H

#include "common/parallel/pool.h"
#include "scf/backend/backend.h"

/* f[n] = F_n(t) for n <= order <= SCF_MAX_ORDER. */
void scf_reference_boys(int order, double t, double f[]);

scf_one_electron scf_reference_one_electron;

typedef double scf_quartet_block[SCF_OF_DEGREE(SCF_MAX_L + 1)][SCF_MAX_WIDTH][SCF_MAX_WIDTH]
                                [SCF_MAX_WIDTH];

/* out[i][j][k][l] = (a_i b_j | c_k d_l). Products of primitives whose size is estimated to be far
 * below `screening_threshold` are left out. */
void scf_reference_eri(const scf_shell *a, const scf_shell *b, const scf_shell *c,
                       const scf_shell *d, double screening_threshold, scf_quartet_block out);

/* What the reference back end keeps between builds. */
typedef struct {
    const scf_basis *basis;
    scf_row_split split; /* every rank has all rows */
    double *schwarz;     /* [a][b]: the root of the largest (ab|ab) */

    /* Of the build under way. */
    scf_channel channel;
    const double *density;
    double screening_threshold, *largest_density; /* [a][b] */
    double *sums; /* for each thread a matrix, a block or a gradient */
    int a, b;     /* the shells of that block */
    int atom;     /* whose shells are differentiated */
} scf_reference_engine;

void scf_reference_take_density(scf_reference_engine *engine, scf_channel channel,
                                const double *density, double screening_threshold);

/* Run a loop over all ordered pairs of shells, in which each thread has `size` sums. Returns a new
 * array that starts with their total on this rank. */
double *scf_reference_sum(scf_reference_engine *engine, tc_pool_loop *loop, size_t size);

/* A new host matrix: all of the two-electron matrix, for the density that the engine has taken.
 * Collective. */
scf_matrix *scf_reference_matrix(scf_reference_engine *engine);

/* The block of the two-electron matrix between shells a and b alone, for the density that the
 * engine has taken. This rank computes all of it. */
void scf_reference_block(scf_reference_engine *engine, int a, int b, scf_block g);

/* The density and the Fock matrix of each channel, whole. */
typedef struct {
    int n_spins;
    double *const *density, *const *fock;
} scf_reference_solution;

/* The whole derivative of a solution's energy by one atom's position. Collective. */
void scf_reference_atom_gradient(scf_reference_engine *engine,
                                 const scf_reference_solution *solution, int atom,
                                 double screening_threshold, double gradient[3]);

/* The back end's gradient(). */
void scf_reference_gradient(void *engine, scf_channel channel, const scf_matrix *density,
                            scf_accuracy accuracy, double (*gradient)[3]);

#endif
