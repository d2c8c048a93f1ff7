/* verify.h: compare an evaluation with the reference path. */
#ifndef MD_VERIFY_H
#define MD_VERIFY_H

#include "namd-kernel/evaluation.h"

/* Adds its checks to the report. Collective. */
void md_verify(const md_simulation *simulation, const md_evaluation *evaluation);

#endif
