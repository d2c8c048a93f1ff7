#include "lqcd/solvers/gcr.h"

/* A cycle that leaves this fraction of the residual ends the correction. */
#define STALLED 0.999

typedef struct {
    const lq_correction *correction;
    lq_backend *backend;
    int size; /* of z and w, which are allocated when first used */
    lq_field z[LQ_MAX_GCR_BASIS], w[LQ_MAX_GCR_BASIS]; /* the w are the M z, made orthogonal */
    double w2[LQ_MAX_GCR_BASIS][LQ_COLUMNS];
    double complex part[LQ_MAX_GCR_BASIS][LQ_MAX_GCR_BASIS][LQ_COLUMNS]; /* of w_j in M z_k */
    double complex step[LQ_MAX_GCR_BASIS][LQ_COLUMNS]; /* of w_k in the residual */
    double r2[LQ_COLUMNS];
} basis;

static void orthogonalise(basis *b, int k)
{
    lq_pairs pairs = {.n_pairs = k};
    for (int j = 0; j < k; j++) {
        pairs.left[j] = b->w[j].data;
        pairs.right[j] = b->w[k].data;
    }
    lq_global_overlaps(b->backend, b->w[k], &pairs, b->part[k]);
    lq_blend blend = {0};
    lq_blend_add(&blend, NULL, b->w[k]);
    for (int j = 0; j < k; j++) {
        double complex weight[LQ_COLUMNS];
        for (int c = 0; c < LQ_COLUMNS; c++) {
            b->part[k][j][c] = b->w2[j][c] > 0 ? b->part[k][j][c] / b->w2[j][c] : 0;
            weight[c] = -b->part[k][j][c];
        }
        lq_blend_add(&blend, weight, b->w[j]);
    }
    lq_blend_store(&blend, b->w[k]);
    b->backend->ops->blend(b->backend, b->w[k], &blend);
}

/* Take the part along w_k out of the residual. */
static void minimise(basis *b, int k)
{
    enum { WW, WR, RR, N_SUMS };
    const lq_field r = b->correction->r, w = b->w[k];
    double complex sum[N_SUMS][LQ_COLUMNS], weight[LQ_COLUMNS];
    lq_global_overlaps(b->backend, r,
                       &(lq_pairs){N_SUMS, {w.data, w.data, r.data}, {w.data, r.data, r.data}},
                       sum);
    for (int c = 0; c < LQ_COLUMNS; c++) {
        b->w2[k][c] = creal(sum[WW][c]);
        b->step[k][c] = b->w2[k][c] > 0 ? sum[WR][c] / b->w2[k][c] : 0;
        b->r2[c] = fabs(creal(sum[RR][c] - conj(b->step[k][c]) * sum[WR][c]));
        weight[c] = -b->step[k][c];
    }
    lq_blend blend = {0};
    lq_blend_add(&blend, NULL, r);
    lq_blend_add(&blend, weight, w);
    lq_blend_store(&blend, r);
    b->backend->ops->blend(b->backend, r, &blend);
}

/* Add to the solution what M turns into the steps along the first n of the w. */
static void update_solution(basis *b, int n)
{
    const lq_field delta = b->correction->delta;
    lq_blend blend = {0};
    lq_blend_add(&blend, NULL, delta);
    for (int k = n - 1; k >= 0; k--) {
        lq_blend_add(&blend, b->step[k], b->z[k]);
        for (int j = 0; j < k; j++)
            for (int c = 0; c < LQ_COLUMNS; c++)
                b->step[j][c] -= b->part[k][j][c] * b->step[k][c];
    }
    lq_blend_store(&blend, delta);
    b->backend->ops->blend(b->backend, delta, &blend);
}

/* From one restart to the next. Returns whether to go on. */
static bool run_cycle(basis *b, const lq_gcr *gcr)
{
    const lq_correction *correction = b->correction;
    const double before = lq_fall(b->r2);
    bool going = true;
    int k = 0;
    for (; k < gcr->basis && going; k++) {
        if (k == b->size) {
            b->z[k] = b->backend->ops->new_field(b->backend, LQ_BOTH, correction->r.precision);
            b->w[k] = b->backend->ops->new_field(b->backend, LQ_BOTH, correction->r.precision);
            b->size++;
        }
        lq_schwarz_apply(&gcr->schwarz, correction->equation->mass, b->z[k], correction->r);
        lq_apply(correction->equation, b->w[k], 1, b->z[k], lq_nothing);
        if (k > 0)
            orthogonalise(b, k);
        minimise(b, k);
        going = lq_correction_step(correction, lq_fall(b->r2));
    }
    update_solution(b, k);
    return going && lq_fall(b->r2) < STALLED * before;
}

bool lq_gcr_dd(const lq_correction *correction, const void *settings)
{
    if (correction->r.precision != lq_lowest_precision(correction->equation->backend))
        return false;
    basis b = {correction, correction->equation->backend, .r2 = {1, 1, 1}};
    while (run_cycle(&b, settings))
        ;
    for (int k = 0; k < b.size; k++) {
        b.backend->ops->free_field(b.backend, b.z[k]);
        b.backend->ops->free_field(b.backend, b.w[k]);
    }
    return lq_fall(b.r2) < 1;
}
