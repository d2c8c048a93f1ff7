/* BiCGstab (van der Vorst, SIAM J. Sci. Stat. Comput. 13, 631, 1992) on the even-odd Schur
 * complement S. With K = kappa A^-1 H,
 *
 *     S x_e = (1 - K^2) x_e = A^-1 b_e + K A^-1 b_o,    x_o = A^-1 b_o + K x_e.
 *
 * An iteration has four dslashes, two other passes over memory and two global sums. It needs no
 * third sum, because |r|^2 and rho of the next residual follow from the inner products that omega
 * needs. */
#include "lqcd/solvers/bicgstab.h"

#include "lqcd/backend/blas.h"

#include <float.h>

/* Give up on a correction after so many iterations that do not lower its best residual. */
enum { PATIENCE = 1000 };
/* A right-hand side stops at this fraction of its goal. */
#define FREEZE_MARGIN 1e-2
/* A correction whose residual has grown so much would spoil the solution. */
#define DIVERGED 1e3
/* If S r and r are nearly orthogonal, omega is so small that rounding takes over the next rho. So
 * omega is chosen as if their cosine were at least this (Sleijpen and van der Vorst, Numer.
 * Algorithms 10, 203, 1995). */
#define MIN_COSINE 0.7
/* Near the critical kappa a few low modes set the pace, and each correction in single precision
 * would have to find them anew. The sign of it is a decade of the residual that takes more than so
 * many iterations for each site along an edge of the lattice. */
#define SLOW_DECADE 2.0

typedef struct {
    lq_backend *backend;
    lq_field x, shadow, r, p, v, t, odd;
    double complex rho[LQ_N_RHS], alpha[LQ_N_RHS];
    double start2[LQ_N_RHS], r2[LQ_N_RHS];
    double frozen2; /* relative to start2 */
    bool broken;
} iteration;

/* out = S in, and then the inner products. */
static void apply_schur(const iteration *it, lq_field out, lq_field in, const lq_dot_list *pairs,
                        double complex products[][LQ_N_RHS])
{
    lq_backend *backend = it->backend;
    const double kappa = backend->action.kappa;
    lq_dslash_clover(backend, it->odd, lq_times(kappa, in), lq_nothing);
    lq_global_dslash_dots(backend, out, lq_times(-kappa, it->odd), lq_times(1, in), pairs,
                          products);
}

static bool is_moving(const iteration *it, int c)
{
    return it->r2[c] > it->frozen2 * it->start2[c];
}

/* A breakdown: an inner product with the shadow residual is lost in rounding. */
static bool vanishes(const iteration *it, double complex dot, int c)
{
    const double noise = 1e-3 * (it->r.precision == LQ_SINGLE ? FLT_EPSILON : DBL_EPSILON);
    return !(cabs(dot) > noise * sqrt(it->start2[c] * it->r2[c]));
}

/* v = S p, r -= alpha v */
static void take_bicg_step(iteration *it)
{
    double complex sum[1][LQ_N_RHS], minus_alpha[LQ_N_RHS];
    apply_schur(it, it->v, it->p, &(lq_dot_list){1, {it->shadow.data}, {it->v.data}}, sum);
    for (int c = 0; c < LQ_N_RHS; c++) {
        const bool broken = is_moving(it, c) && vanishes(it, sum[0][c], c);
        it->broken |= broken;
        it->alpha[c] = is_moving(it, c) && !broken ? it->rho[c] / sum[0][c] : 0;
        minus_alpha[c] = -it->alpha[c];
    }
    lq_caxpy(it->backend, minus_alpha, it->v, it->r); /* r -= alpha v */
}

/* The omega that minimises |r - omega t|, or a larger one if t and r are nearly orthogonal. */
static double complex choose_omega(double tt, double complex tr, double rr)
{
    const double cosine = cabs(tr) / sqrt(tt * rr);
    return tr / tt * (cosine > 0 && cosine < MIN_COSINE ? MIN_COSINE / cosine : 1);
}

/* t = S r, x += alpha p + omega r, r -= omega t, p = r + beta (p - omega v) */
static void take_stabilising_step(iteration *it)
{
    enum { TT, TR, RR, SHADOW_T, SHADOW_R, N_SUMS };
    const void *t = it->t.data, *r = it->r.data, *shadow = it->shadow.data;
    double complex sum[N_SUMS][LQ_N_RHS];
    double complex omega[LQ_N_RHS], minus_omega[LQ_N_RHS], beta[LQ_N_RHS], to_v[LQ_N_RHS];
    apply_schur(it, it->t, it->r,
                &(lq_dot_list){N_SUMS, {t, t, r, shadow, shadow}, {t, r, r, t, r}}, sum);
    for (int c = 0; c < LQ_N_RHS; c++) {
        const bool moving = is_moving(it, c) && creal(sum[TT][c]) > 0;
        omega[c] = moving ? choose_omega(creal(sum[TT][c]), sum[TR][c], creal(sum[RR][c])) : 0;
        it->r2[c] =
            fabs(creal(sum[RR][c] - conj(omega[c]) * (2 * sum[TR][c] - omega[c] * sum[TT][c])));
        const double complex rho = sum[SHADOW_R][c] - omega[c] * sum[SHADOW_T][c];
        const bool broken = is_moving(it, c) && (omega[c] == 0 || vanishes(it, rho, c));
        it->broken |= broken;
        beta[c] = is_moving(it, c) && !broken ? rho / it->rho[c] * it->alpha[c] / omega[c] : 0;
        it->rho[c] = rho;
        minus_omega[c] = -omega[c];
        to_v[c] = -omega[c] * beta[c];
    }
    lq_multi_caxpy caxpy = {0};
    lq_caxpy_add(&caxpy, NULL, it->x);
    lq_caxpy_add(&caxpy, it->alpha, it->p);
    lq_caxpy_add(&caxpy, omega, it->r);
    lq_caxpy_store(&caxpy, it->x);
    lq_caxpy_add(&caxpy, NULL, it->r);
    lq_caxpy_add(&caxpy, minus_omega, it->t);
    lq_caxpy_store(&caxpy, it->r);
    lq_caxpy_add(&caxpy, NULL, it->r);
    lq_caxpy_add(&caxpy, beta, it->p);
    lq_caxpy_add(&caxpy, to_v, it->v);
    lq_caxpy_store(&caxpy, it->p);
    lq_caxpy_run(it->backend, it->r, &caxpy);
}

/* The count at which a correction in single precision has proved too slow. */
static double slow_iteration(const lq_backend *backend, double goal)
{
    const double edge = pow((double)lq_global_volume(backend->lattice), 0.25);
    return (double)backend->counts.iterations + SLOW_DECADE * edge * fmax(-log10(goal), 3);
}

static void iterate(iteration *it, const lq_correction *correction)
{
    lq_backend *backend = it->backend;
    const double slow =
        it->r.precision == LQ_SINGLE ? slow_iteration(backend, correction->goal) : INFINITY;
    double best = INFINITY;
    for (int since_best = 0; since_best < PATIENCE && !it->broken; since_best++) {
        take_bicg_step(it);
        take_stabilising_step(it);
        if (!lq_correction_step(correction, lq_reduction(it->r2)))
            return;
        if ((double)backend->counts.iterations > slow) {
            backend->near_critical = true;
            return;
        }
        if (lq_reduction(it->r2) < best) {
            best = lq_reduction(it->r2);
            since_best = 0;
        }
    }
}

bool lq_bicgstab(const lq_correction *correction, const void *settings)
{
    (void)settings;
    lq_backend *backend = correction->equation->backend;
    const double kappa = backend->action.kappa;
    const lq_term b_odd = lq_times(1, lq_parity_of(backend, correction->r, LQ_ODD));
    iteration it = {backend, .x = lq_parity_of(backend, correction->delta, LQ_EVEN),
                    .shadow = lq_parity_of(backend, correction->r, LQ_EVEN),
                    .odd = lq_parity_of(backend, correction->delta, LQ_ODD),
                    .frozen2 = pow(FREEZE_MARGIN * correction->goal, 2)};
    lq_field *const scratch[] = {&it.r, &it.p, &it.v, &it.t};
    for (size_t i = 0; i < TC_COUNT(scratch); i++)
        *scratch[i] = lq_new_field(backend, LQ_EVEN, it.x.precision);

    lq_dslash_clover(backend, it.odd, lq_nothing, b_odd);
    lq_dslash_clover(backend, it.shadow, lq_times(kappa, it.odd), lq_times(1, it.shadow));
    lq_copy(backend, it.r, it.shadow);
    lq_copy(backend, it.p, it.shadow);
    lq_global_norms(backend, it.shadow, it.start2);
    for (int c = 0; c < LQ_N_RHS; c++)
        it.rho[c] = it.r2[c] = it.start2[c];
    iterate(&it, correction);
    lq_dslash_clover(backend, it.odd, lq_times(kappa, it.x), b_odd);

    for (size_t i = 0; i < TC_COUNT(scratch); i++)
        lq_free_field(backend, *scratch[i]);
    return lq_reduction(it.r2) < DIVERGED;
}
