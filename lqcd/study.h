/* study.h: the inputs and the results of a run's solves, which the loop over sources, the
 * checkpoints and the output share. */
#ifndef LQ_STUDY_H
#define LQ_STUDY_H

#include "lqcd/gauge/photon.h"
#include "lqcd/measure/verify.h"
#include "lqcd/settings.h"

typedef struct lq_checkpoint lq_checkpoint;

typedef struct {
    const tc_run *run;
    const lq_settings *settings; /* with u0 chosen */
    const lq_gauge *gauge;
    const lq_photon *photon; /* its angles are NULL without a U(1) field */
    tc_hdf5 *output;         /* of --output, or NULL */
    lq_checkpoint *checkpoint;
} lq_study;

/* Each has nt numbers per row. `error` is the estimate of slice_error.h, and absolute. */
typedef struct {
    double *value, *error;
} lq_correlator;

/* There is a row for each mass, or one for Wilson quarks. */
typedef struct {
    int n_rows, nt;
    double *residuals; /* of the worst source right-hand side, spin and charge */
    lq_correlator pion;
    lq_correlator charged, neutral; /* NULL without --splitting */
    lq_counts counts;
    bool out_of_iterations;
    lq_errors errors;  /* under --verify */
    long n_unverified; /* sources */
} lq_spectrum;

#endif
