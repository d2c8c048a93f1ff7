/* spectrum.h: all the solves of a run, and the correlators made of them. Collective. */
#ifndef LQ_SPECTRUM_H
#define LQ_SPECTRUM_H

#include "lqcd/photon.h"
#include "lqcd/settings.h"
#include "lqcd/verify.h"

typedef struct lq_checkpoint lq_checkpoint;

typedef struct {
    const tc_run *run;
    const lq_settings *settings; /* with u0 settled */
    const lq_gauge *gauge;
    const lq_photon *photon; /* its angles are NULL without a U(1) field */
    tc_store *output;        /* of --output, or NULL */
    lq_checkpoint *checkpoint;
} lq_study;

/* There is a row for each mass, or one for Wilson quarks. A correlator has nt numbers per row. */
typedef struct {
    int n_rows, nt;
    double *residuals; /* of the worst source column, spin and charge */
    double *pion;
    double *charged, *neutral; /* NULL without --splitting */
    lq_counts counts;
    bool out_of_iterations;
    lq_errors errors;  /* under --verify */
    long n_unverified; /* sources */
} lq_spectrum;

lq_spectrum lq_spectrum_compute(const lq_study *study);
void lq_spectrum_free(lq_spectrum *spectrum);

/* A new string that says which propagator missed the tolerance by most, and why; or NULL. */
char *lq_spectrum_failure(const lq_settings *settings, const lq_spectrum *spectrum);

#endif
