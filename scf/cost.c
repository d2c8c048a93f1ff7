/* cost.c: what a class of quartets costs, and the split of a Fock build that follows from it. */
#include "scf/pairs.h"

#include "common/memory.h"
#include "common/split.h"

scf_cost scf_class_cost(int bra_type, int ket_type)
{
    /* Distance, root and Boys function; then the Hermite recurrence, as the generator writes it. */
    static const int recurrence[4 * SCF_MAX_L + 1] = {0, 3, 15, 41, 88, 163, 274, 433, 652};
    const scf_pair_shape bra = scf_shape_of(bra_type), ket = scf_shape_of(ket_type);
    const int order = bra.order + ket.order, seeds = order ? 33 + 5 * order : 25;
    const int n_cd = ket.n_a * ket.n_b;
    return (scf_cost){seeds + recurrence[order] + 2.0 * bra.n_hermite * ket.n_terms,
                      2.0 * bra.n_terms * n_cd, 12.0 * bra.n_a * bra.n_b * n_cd};
}

/* The flops of a bra in this batch, if the density were 1: per primitive pair of it, and besides.
 */
static void predict(const scf_pairs *pairs, size_t batch, double screening, double *per_primitive,
                    double *besides)
{
    const scf_batch *bra = &pairs->batches[batch];
    *per_primitive = *besides = 0;
    for (int type = 0; type <= bra->type; type++) {
        const scf_cost cost = scf_class_cost(bra->type, type);
        const size_t end = TC_MIN(pairs->first_batch[type + 1], batch + 1);
        for (size_t k = pairs->first_batch[type]; k < end; k++) {
            const scf_batch *ket = &pairs->batches[k];
            if ((double)bra->bound * ket->bound < screening)
                continue;
            *per_primitive +=
                cost.per_bra_primitive + cost.per_primitive_quartet * ket->n_primitives;
            *besides += cost.per_quartet;
        }
    }
}

int *scf_pairs_split(const scf_pairs *pairs, double screening, int n_parts)
{
    const size_t width = pairs->width, n_slots = pairs->n_batches * width;
    int *owner = TC_NEW(int, n_slots);
    if (n_parts > 1) {
        double *costs = TC_NEW(double, n_slots);
        for (size_t batch = 0; batch < pairs->n_batches; batch++) {
            double per_primitive, besides;
            predict(pairs, batch, screening, &per_primitive, &besides);
            for (size_t slot = batch * width; slot < (batch + 1) * width; slot++)
                if (pairs->slots.n_primitives[slot])
                    costs[slot] = besides + per_primitive * pairs->slots.n_primitives[slot];
        }
        tc_split_by_cost(costs, n_slots, n_parts, owner);
        free(costs);
    }
    for (size_t slot = 0; slot < n_slots; slot++)
        if (!pairs->slots.n_primitives[slot])
            owner[slot] = -1;
    return owner;
}
