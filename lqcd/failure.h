/* failure.h: the message of a run whose solves missed their goal. */
#ifndef LQ_FAILURE_H
#define LQ_FAILURE_H

#include "lqcd/study.h"

/* A new string that names the propagator that missed --tolerance by most, all slices that missed
 * --slice-tolerance, and the cause; or NULL. */
char *lq_failure(const lq_settings *settings, const lq_spectrum *spectrum);

#endif
