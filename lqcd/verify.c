#include "lqcd/verify.h"

#include "lqcd/equation.h"

void lq_verify(lq_backend *reference, const lq_solution *solution, lq_errors *errors)
{
    const lq_operations *ops = reference->ops;
    lq_field field[3];
    for (size_t i = 0; i < TC_COUNT(field); i++)
        field[i] = ops->new_field(reference, LQ_BOTH, LQ_DOUBLE);
    const lq_field b = field[0], g = field[1], r = field[2];
    ops->put(reference, b, solution->source);
    ops->put(reference, g, solution->propagator);
    lq_apply(&(lq_equation){reference, .mass = solution->mass}, r, -1, g, lq_times(1, b));
    double b2[LQ_COLUMNS], r2[LQ_COLUMNS];
    double complex bg[1][LQ_COLUMNS];
    lq_global_norms(reference, b, b2);
    lq_global_norms(reference, r, r2);
    lq_global_overlaps(reference, b, &(lq_pairs){1, {b.data}, {g.data}}, bg);
    for (size_t i = 0; i < TC_COUNT(field); i++)
        ops->free_field(reference, field[i]);

    double g2 = 0;
    for (int t = 0; t < reference->lattice->extent[LQ_T]; t++)
        g2 += solution->pion[t] / b2[0];
    const double scale = fmax(1, sqrt(g2));
    const double difference = fabs(lq_relative_residual(r2, b2) - solution->residual);
    errors->residual = lq_worse(errors->residual, difference / scale);
    if (reference->action.wilson)
        return;

    /* D is anti-Hermitian, so the two sides differ by Re tr(r^ G), which is at most |r| |G|. */
    const double gap =
        fabs(2 * solution->mass * g2 - creal(bg[0][0] + bg[0][1] + bg[0][2]) / b2[0]);
    const double excess = gap - solution->residual * sqrt(LQ_COLUMNS * g2);
    errors->ward = lq_worse(errors->ward, excess / scale);
}
