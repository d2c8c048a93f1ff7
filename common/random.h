/* random.h: random numbers keyed by what they are for (Philox 4x32-10), so that they do not depend
 * on the number of ranks or threads, nor on the order in which they are drawn. */
#ifndef TC_RANDOM_H
#define TC_RANDOM_H

#include "common/compiler.h"

#include <Random123/philox.h>

/* Two independent numbers, uniform in (0, 1). `index` is a global site or atom, `step` a sweep or
 * time step, and `draw` counts the pairs used for that index in that step. */
static inline void tc_random_pair(uint64_t seed, uint64_t index, uint32_t step, uint32_t draw,
                                  double uniform[2])
{
    const philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    const philox4x32_ctr_t counter = {{(uint32_t)index, (uint32_t)(index >> 32), step, draw}};
    const philox4x32_ctr_t bits = philox4x32(counter, key);
    for (int i = 0; i < 2; i++) {
        const uint64_t mantissa = ((uint64_t)bits.v[i] << 32 | bits.v[i + 2]) >> 12;
        uniform[i] = ((double)mantissa + 0.5) * 0x1p-52;
    }
}

#endif
