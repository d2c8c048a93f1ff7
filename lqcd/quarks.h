/* quarks.h: staggered quark propagators of several masses: the solutions of (2m + D) G = b for a
 * source b on the even sites. On the host, a source or propagator is a matrix for each of this
 * rank's sites. All calls are collective. */
#ifndef LQ_QUARKS_H
#define LQ_QUARKS_H

#include "lqcd/cg.h"

typedef struct {
    int n_masses;
    const double *masses; /* positive, in any order; they may repeat */
    double tolerance;
    long max_iterations;
} lq_problem;

typedef struct {
    lq_backend *backend;
    lq_problem problem;
    double *residuals; /* for each mass: |b - (2m + D) G| / |b| in double, of the worst column */
    lq_cg_counts counts;
    long polishing_iterations; /* those of counts.iterations that served a single mass */

    int n_systems, *system_of_mass;
    lq_system *systems; /* the distinct masses, lightest first */
} lq_quarks;

/* A new source: the unit matrix at the origin. */
lq_matrix *lq_point_source(const lq_lattice *lattice);

/* One multi-mass pass, then single-mass passes for those that it left short of the tolerance. */
lq_quarks lq_quarks_solve(lq_backend *backend, const lq_problem *problem, const lq_matrix source[]);
void lq_quarks_free(lq_quarks *quarks);

void lq_quarks_propagator(const lq_quarks *quarks, int mass, lq_matrix propagator[]);

/* C(t), the sum of |G|^2 over each of the lattice's time slices. */
void lq_pion(const lq_lattice *lattice, const lq_matrix propagator[], double correlator[]);

#endif
