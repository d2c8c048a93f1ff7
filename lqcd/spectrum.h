/* spectrum.h: all the solves of a run, and the correlators made of them. Collective. */
#ifndef LQ_SPECTRUM_H
#define LQ_SPECTRUM_H

#include "lqcd/study.h"

lq_spectrum lq_spectrum_compute(const lq_study *study);
void lq_spectrum_free(lq_spectrum *spectrum);

#endif
