#include "lqcd/verify.h"

#include "common/ranks.h"
#include "lqcd/reference/reference.h"

#include <math.h>

lq_verifier lq_verifier_open(const lq_gauge *gauge, const lq_action *action,
                             const lq_matrix source[])
{
    return (lq_verifier){.reference = lq_reference_create(gauge, action), .source = source};
}

void lq_verifier_close(lq_verifier *verifier)
{
    verifier->reference->ops->destroy(verifier->reference);
}

/* |b - (2m + D) G| over all sites, of the worst column. */
static double full_residual(const lq_verifier *verifier, double mass, const lq_matrix propagator[])
{
    lq_backend *reference = verifier->reference;
    const lq_operations *ops = reference->ops;
    lq_field g[2];
    for (int parity = 0; parity < 2; parity++) {
        g[parity] = ops->new_field(reference, parity, LQ_DOUBLE);
        ops->put(reference, g[parity], propagator);
    }
    for (int parity = 0; parity < 2; parity++) {
        const lq_field b = ops->new_field(reference, parity, LQ_DOUBLE);
        ops->put(reference, b, verifier->source);
        ops->dirac(reference, b, lq_times(-1, g[!parity]), lq_times(1, b),
                   lq_times(-2 * mass, g[parity]), LQ_FIRST_SUM);
        ops->free_field(reference, b);
    }
    ops->free_field(reference, g[0]);
    ops->free_field(reference, g[1]);

    double sums[LQ_N_SUMS][LQ_COLUMNS], worst = 0;
    lq_global_sums(reference, sums);
    for (int column = 0; column < LQ_COLUMNS; column++)
        worst = lq_worse(worst, sums[LQ_FIRST_SUM][column]);
    return sqrt(worst);
}

static double source_overlap(const lq_verifier *verifier, const lq_matrix propagator[])
{
    double sum = 0;
    for (size_t site = 0; site < verifier->reference->lattice->n_sites; site++)
        sum += lq_real_trace(lq_product(lq_adjoint(verifier->source[site]), propagator[site]));
    tc_ranks_sum(&sum, 1);
    return sum;
}

void lq_verifier_add(lq_verifier *verifier, double mass, const lq_matrix propagator[],
                     double residual, const double pion[])
{
    double norm2 = 0;
    for (int t = 0; t < verifier->reference->lattice->extent[LQ_T]; t++)
        norm2 += pion[t];
    const double scale = fmax(1, sqrt(norm2));
    const double difference = fabs(full_residual(verifier, mass, propagator) - residual);
    verifier->residual_error = lq_worse(verifier->residual_error, difference / scale);

    /* D is anti-Hermitian, so the two sides differ by Re tr(r^ G), which is at most |r| |G|. */
    const double gap = fabs(2 * mass * norm2 - source_overlap(verifier, propagator));
    const double excess = gap - residual * sqrt(LQ_COLUMNS * norm2);
    verifier->ward_error = lq_worse(verifier->ward_error, excess / scale);
}
