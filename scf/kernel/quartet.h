/* quartet.h: electron repulsion integrals by the McMurchie-Davidson scheme, and their contraction
 * with the density. One bra pair meets one ket pair per lane:
 *     (ab|cd) = sum over primitives and h, k of  E_ab[h] R[h + k] (-1)^|k| E_cd[k].
 * The pair types are constants wherever these functions are inlined, which specialises them.
 * The includer defines SCF_BRA_STRIDE and SCF_KET_STRIDE, the distance between the fields of a
 * primitive pair (pairs.h). scf_class_cost() in pairs.h counts the flops. */
#ifndef SCF_KERNEL_QUARTET_H
#define SCF_KERNEL_QUARTET_H

#include "scf/kernel/boys.h"
#include "scf/pairs.h"

/* A call computes the integrals of all functions c, or those of one: its row. */
enum { SCF_ALL_ROWS = -1 };

#include "scf/pair_steps.h"

typedef struct {
    const real *bra, *ket; /* the first primitive pair of each */
    int n_bra, n_ket;      /* how many there are */
    lane shift[3];         /* the bra's origin less the ket's */
    lane weight;           /* the ket's density bound times the bound of a primitive quartet ... */
    real neglect;          /* ... must reach this in some lane, or that quartet is left out */
    real scale;            /* of all integrals */
    const real *boys;
} scf_quartet;

/* Arrays of the caller, who knows their sizes at compile time; n_cd counts the rows wanted. */
typedef struct {
    lane *coulomb;   /* [Hermite Gaussians of the quartet] */
    lane *half;      /* [Hermite Gaussians of the bra][n_cd] */
    lane *integrals; /* [n_cd][n_a][n_b] */
} scf_quartet_arrays;

/* Primitive pairs of the bra, and primitive quartets, that were not left out. */
typedef struct {
    int bras, quartets;
} scf_quartet_count;

enum { SCF_MOST_UNROLLED = 480 }; /* multiply-adds of a loop */

SCF_INLINE void scf_clear(lane x[], int count)
{
    if (count <= 64) {
        TC_UNROLL
        for (int i = 0; i < count; i++)
            x[i] = lane_zero();
    } else {
        for (int i = 0; i < count; i++)
            x[i] = lane_zero();
    }
}

/* Large classes share these two loops, which keeps the code small and quick to compile. */
SCF_CALLED void scf_expand_large_ket(int ket_type, int row, int n_hermite, int n_cd,
                                     const lane *coulomb, const real *e, lane *half)
{
    SCF_ROLLED
    for (int h = 0; h < n_hermite; h++)
        scf_ket_step(ket_type, row, h, coulomb, e, half + h * n_cd);
}

SCF_CALLED void scf_expand_large_bra(int bra_type, int n_ab, int n_cd, const lane *half,
                                     const real *e, lane *integrals)
{
    SCF_ROLLED
    for (int cd = 0; cd < n_cd; cd++)
        scf_bra_step(bra_type, half + cd, n_cd, e, integrals + cd * n_ab);
}

/* half[h][cd] += sum over k of R[h + k] (-1)^|k| E_cd[k] */
SCF_INLINE void scf_expand_ket(int bra_type, int ket_type, int row, int n_cd, const real *e,
                               scf_quartet_arrays arrays)
{
    const int n_hermite = scf_shape_of(bra_type).n_hermite;
    if (n_hermite * scf_shape_of(ket_type).n_terms > SCF_MOST_UNROLLED) {
        scf_expand_large_ket(ket_type, row, n_hermite, n_cd, arrays.coulomb, e, arrays.half);
        return;
    }
    TC_UNROLL
    for (int h = 0; h < n_hermite; h++)
        scf_ket_step(ket_type, row, h, arrays.coulomb, e, arrays.half + h * n_cd);
}

/* integrals[cd][ab] += sum over h of E_ab[h] half[h][cd] */
SCF_INLINE void scf_expand_bra(int bra_type, int n_cd, const real *e, scf_quartet_arrays arrays)
{
    const scf_pair_shape bra = scf_shape_of(bra_type);
    const int n_ab = bra.n_a * bra.n_b;
    if (n_cd * bra.n_terms > SCF_MOST_UNROLLED / 2) {
        scf_expand_large_bra(bra_type, n_ab, n_cd, arrays.half, e, arrays.integrals);
        return;
    }
    TC_UNROLL
    for (int cd = 0; cd < n_cd; cd++)
        scf_bra_step(bra_type, arrays.half + cd, n_cd, e, arrays.integrals + cd * n_ab);
}

/* Fill arrays.integrals. `one_row` is a constant; `row` counts only if it is set. */
SCF_INLINE scf_quartet_count scf_integrals(int bra_type, int ket_type, bool one_row, int row,
                                           const scf_quartet *quartet, scf_quartet_arrays arrays)
{
    const scf_pair_shape bra = scf_shape_of(bra_type), ket = scf_shape_of(ket_type);
    const int order = bra.order + ket.order, n_cd = one_row ? ket.n_b : ket.n_a * ket.n_b;
    const int bra_size = (SCF_FIELD_TERMS + bra.n_terms) * SCF_BRA_STRIDE;
    const int ket_size = (SCF_FIELD_TERMS + ket.n_terms) * SCF_KET_STRIDE;
    scf_quartet_count count = {0, 0};
    int n_ket = quartet->n_ket;

    scf_clear(arrays.integrals, n_cd * bra.n_a * bra.n_b);
    for (; count.bras < quartet->n_bra; count.bras++) {
        /* Primitives come by falling bound, so each bra needs no more kets than the one before. */
        const real *p = quartet->bra + count.bras * bra_size;
        const real *bounds = quartet->ket + SCF_FIELD_BOUND * SCF_KET_STRIDE;
        const lane weight = quartet->weight * p[SCF_FIELD_BOUND * SCF_BRA_STRIDE];
        while (n_ket > 0 &&
               !lane_any(weight * lane_load(bounds + (n_ket - 1) * ket_size) >= quartet->neglect))
            n_ket--;
        if (n_ket == 0)
            break;
        count.quartets += n_ket;

        lane centre[3];
        TC_UNROLL
        for (int axis = 0; axis < 3; axis++)
            centre[axis] = quartet->shift[axis] + p[axis * SCF_BRA_STRIDE];
        scf_clear(arrays.half, bra.n_hermite * n_cd);
        SCF_ROLLED
        for (int k = 0; k < n_ket; k++) {
            const real *q = quartet->ket + k * ket_size;
            const lane inverse_alpha = lane_load(q + SCF_FIELD_INVERSE_EXPONENT * SCF_KET_STRIDE) +
                                       p[SCF_FIELD_INVERSE_EXPONENT * SCF_BRA_STRIDE];
            lane distance[3], seeds[SCF_MAX_ORDER + 1];
            TC_UNROLL
            for (int axis = 0; axis < 3; axis++)
                distance[axis] = centre[axis] - lane_load(q + axis * SCF_KET_STRIDE);
            scf_coulomb_seeds(order, quartet->boys, inverse_alpha, distance,
                              lane_broadcast(quartet->scale), seeds);
            scf_coulomb_step(order, seeds, distance, arrays.coulomb);
            scf_expand_ket(bra_type, ket_type, one_row ? row : (int)SCF_ALL_ROWS, n_cd,
                           q + SCF_FIELD_TERMS * SCF_KET_STRIDE, arrays);
        }
        scf_expand_bra(bra_type, n_cd, p + SCF_FIELD_TERMS * SCF_BRA_STRIDE, arrays);
    }
    return count;
}

/* Where the bra's functions meet one function of the ket: [n_a] and [n_b] elements of the density,
 * and the sums for the same elements of the exchange matrix. */
typedef struct {
    const lane *density_a, *density_b;
    lane *exchange_a, *exchange_b;
} scf_column;

/* Contract the integrals v[a][b] of one function pair cd with the density, in all six ways.
 * Returns the sum for the Coulomb matrix at cd. Flops: 12 per integral. */
SCF_INLINE lane scf_digest(int n_a, int n_b, const lane *v, const real *density_ab, lane density_cd,
                           scf_column c, scf_column d, lane *coulomb_ab)
{
    lane coulomb_cd = lane_zero();
    TC_UNROLL
    for (int a = 0; a < n_a; a++) {
        lane part = lane_zero(), ac = c.exchange_a[a], ad = d.exchange_a[a];
        TC_UNROLL
        for (int b = 0; b < n_b; b++) {
            const lane x = v[a * n_b + b];
            coulomb_ab[a * n_b + b] += x * density_cd;
            part += x * density_ab[a * n_b + b];
            ac += x * d.density_b[b];
            ad += x * c.density_b[b];
            c.exchange_b[b] += x * d.density_a[a];
            d.exchange_b[b] += x * c.density_a[a];
        }
        c.exchange_a[a] = ac;
        d.exchange_a[a] = ad;
        coulomb_cd += part;
    }
    return coulomb_cd;
}

#endif
