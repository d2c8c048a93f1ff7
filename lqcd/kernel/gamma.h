/* gamma.h: the gamma matrices, and how the clover term is stored. */
#ifndef LQ_GAMMA_H
#define LQ_GAMMA_H

#include "lqcd/kernel/site.h"

/* Row `spin` of g_mu has one entry: i to the power gamma_turns(), in column gamma_partner(). */
TC_INLINE int gamma_partner(int mu, int spin)
{
    return spin ^ (mu < 2 ? 3 : 2);
}

TC_INLINE int gamma_turns(int mu, int spin)
{
    const uint64_t digits = 0x0000133120023311; /* one per row, from the right */
    return (int)(digits >> 4 * (LQ_SPINS * mu + spin) & 3);
}

/* i^turns z */
TC_INLINE lane_complex turned(int turns, lane_complex z)
{
    const lane_complex once = turns & 1 ? complex_of(-z.im, z.re) : z;
    return turns & 2 ? complex_of(-once.re, -once.im) : once;
}

/* a + i^turns b */
TC_INLINE lane_complex add_turned(lane_complex a, int turns, lane_complex b)
{
    if (turns & 1)
        return turns & 2 ? complex_of(a.re + b.im, a.im - b.re)
                         : complex_of(a.re - b.im, a.im + b.re);
    return turns & 2 ? complex_of(a.re - b.re, a.im - b.im) : complex_of(a.re + b.re, a.im + b.im);
}

/* The clover term is a Hermitian block for spins 0 and 1 and another for 2 and 3, with the index
 * 3 spin + colour. A block takes the place of its two spins in a field: first its diagonal, two
 * to an element, and then its lower triangle by rows. This is the element that holds (i, j <= i).
 */
enum { LQ_CHIRAL = 6 };

TC_INLINE int clover_offset(int i, int j)
{
    const int element = i == j ? i / 2 : LQ_CHIRAL / 2 + i * (i - 1) / 2 + j;
    return element / 9 * LQ_MATRIX_STRIDE + element % 9 * LQ_ELEMENT_STRIDE;
}

#endif
