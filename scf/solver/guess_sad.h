/* guess_sad.h: a first density, as the sum of those of the free, spherically averaged atoms. */
#ifndef SCF_GUESS_SAD_H
#define SCF_GUESS_SAD_H

#include "scf/backend/backend.h"

/* A new host matrix over the working functions. The atoms are solved on the host. Collective. */
double *scf_atomic_guess(const scf_basis *basis, const tc_run *run);

#endif
