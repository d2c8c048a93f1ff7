/* invert.h: quark propagators, the solutions of M G = b, by whichever solver suits. Collective. */
#ifndef LQ_INVERT_H
#define LQ_INVERT_H

#include "lqcd/solvers/equation.h"

/* While a solve is under way, its state is the fields `propagators`, which hold the solver's
 * unfinished solutions, and once `refining` also the residuals and levels. Any back end, precision
 * and rank grid can go on from it. */
typedef struct {
    lq_backend *backend;
    int n_masses;
    lq_field *propagators; /* of each mass, in double */
    double *residuals;     /* likewise: |b - M G| / |b| in double, of the worst right-hand side */
    double *slice_errors;  /* nt for each mass: the estimates of slice_error.h */
    bool refining;         /* the solver has ended, and only slices.h's corrections remain */
    double *levels;        /* of each mass, for those */
    long n_shared;         /* the iterations that it has had of block CG */
    bool out_of_iterations;
} lq_propagators;

typedef struct {
    int n_masses;         /* 1 for Wilson quarks */
    const double *masses; /* staggered quarks: positive, in any order; they may repeat */
    double tolerance;
    long max_iterations;
    long gcr_basis, block_sweeps; /* 0 for the plain solver: multi-mass CG or BiCGstab */
    lq_save_hook save_hook;
    double slice_tolerance; /* see slices.h; 0 leaves the slices as they are, and unjudged */
    int source_time;
} lq_problem;

/* Fields of zeros. Freeing passes over any that the caller has taken and left without data. */
lq_propagators lq_propagators_make(lq_backend *backend, int n_masses);
void lq_propagators_free(lq_propagators *quarks);

/* `b` is a double field of both parities. The work is added to the back end's counts. */
void lq_invert(const lq_problem *problem, lq_field b, lq_propagators *quarks);

/* Begin the solves of staggered sources by block CG; of one that no other shares a parity with,
 * only if `also_alone`. The problem then counts as resumed, and lq_invert() finishes each. */
void lq_invert_together(lq_problem *problem, int n_sources, bool also_alone, const lq_field b[],
                        lq_propagators quarks[]);

#endif
