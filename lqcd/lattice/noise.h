/* noise.h: random numbers keyed by global site, so that they do not depend on the ranks. */
#ifndef LQ_NOISE_H
#define LQ_NOISE_H

#include "common/base/random.h"
#include "lqcd/lattice/lattice.h"

/* Each use has a step of the generator to itself, counted down from the last. The heatbath's sweeps
 * count up from 0, and never get so far. */
typedef enum { LQ_PHOTON_NOISE, LQ_SOURCE_NOISE, LQ_SCHWARZ_NOISE, LQ_VERIFY_NOISE } lq_noise;

/* Pair number `draw` of the site at these local coordinates, uniform in (0, 1). */
static inline void lq_noise_pair(lq_noise use, long seed, const lq_lattice *lattice, lq_point point,
                                 int draw, double uniform[2])
{
    tc_random_pair((uint64_t)seed, (uint64_t)lq_global_number(lattice, point), UINT32_MAX - use,
                   (uint32_t)draw, uniform);
}

#endif
