/* Multi-shift conjugate gradients (Jegerlehner, hep-lat/9612014, 1996) in mixed precision, with
 * reliable updates (Clark, Babich, Barros, Brower and Rebbi, Comput. Phys. Commun. 181, 1517,
 * 2010). The first system is that of the lightest mass; shifts.c follows the others.
 *
 * How the precisions are mixed. Solutions are always kept in double. A step in single precision
 * makes a system's true residual drift from the iterated one, in proportion to the size that its
 * residual has at that step. The first system sheds the drift by reliable updates, which replace
 * its residual with the true one. The others cannot, as their residuals must stay parallel to it,
 * and polishing them one by one from 1e-6 would cost more than single precision saves. So the first
 * steps are in double, until the later systems' residuals are so small that the drift still to come
 * hardly exceeds the tolerance. Compressed links add more drift, and come in later still.
 *
 * A reliable update also puts back a trace of the lowest modes. Where these lie far apart, as for
 * a light mass in a small volume, CG has dealt with them one by one and would have to find them
 * again. There each precision also waits until that trace is below the tolerance. */
#include "lqcd/solvers/multishift_cg.h"

#include "common/base/progress.h"
#include "lqcd/backend/blas.h"

#include <math.h>

/* Each precision takes over when the second system's residual over the tolerance is down to
 * `second`; a little polishing is cheaper than starting later. `first` is the same for the first
 * system in a small volume. Below `min_sigma`, which stands for the masses 0.002 and 0.01, a
 * compression costs more in further steps than it saves in each. */
static const struct {
    double second, first, min_sigma;
} SINGLE_RANGES[] = {[LQ_UNCOMPRESSED] = {1e8, 5e7, 0},
                     [LQ_LONG_COMPRESSED] = {3e6, 1e6, 1.6e-5},
                     [LQ_ALL_COMPRESSED] = {5e4, 1e4, 4e-4}};
/* The volume is small while sigma times the number of sites is below this. */
#define SMALL_VOLUME 80
/* Below this sigma, a mass just under 0.02, `first` is a tenth as large. */
#define LIGHT_SIGMA 1.5e-3
/* A reliable update follows each reduction of the residual by this factor. */
#define UPDATE_REDUCTION 0.1
/* A right-hand side starts afresh if its true residual is above so many times the iterated one. */
#define MAX_DRIFT 2
/* A right-hand side is frozen at this fraction of its target. Until then it keeps iterating beside
 * the slower ones, which costs nothing. */
#define FREEZE_MARGIN 1e-2
/* The iterated residual aims at this fraction of the target, to allow for drift, and lower
 * after a stall; but never far below what double precision can resolve. */
#define AIM 0.98
#define STALL_AIM 0.25
#define SMALLEST_GOAL 1e-18

/* Give up after so many true residuals in a row that are not below half the best one. */
enum { MAX_STALLS = 3 };

/* The running sums that hold the squared norms of p, of D p and of r. */
static const lq_sum NORM_P = LQ_FIRST_SUM, NORM_DP = LQ_SECOND_SUM, NORM_R = LQ_FIRST_SUM;

typedef struct {
    lq_cg *cg;
    lq_system *systems;
    int n_systems;
    double target; /* for the first system's true residual */

    lq_precision precision;
    int position; /* in the batch; the residual is r[position] */
    lq_step step;
    double r2[LQ_N_RHS],
        last_r2[LQ_N_RHS]; /* of the stored residual; 0 restarts a right-hand side */
    double at_last_update; /* the residual when it was last replaced or converted */
} iteration;

static lq_krylov *vectors(const iteration *it)
{
    return &it->cg->vectors[it->precision];
}

/* A right-hand side's norm relative to the source's. */
static double relative(const lq_cg *cg, int rhs, double norm2)
{
    return norm2 == 0 ? 0 : sqrt(norm2 / cg->source_norm2[rhs]);
}

static double iterated_residual(const iteration *it, int rhs)
{
    return it->step.unit[rhs] * relative(it->cg, rhs, it->r2[rhs]);
}

static double worst_residual(const iteration *it, const lq_system *system)
{
    double worst = 0;
    for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
        worst = lq_worse(worst, system->zeta[rhs] * iterated_residual(it, rhs));
    return worst;
}

/* Apply the delayed updates of all solutions, and begin a new batch of steps. */
static void flush(iteration *it)
{
    lq_field *r = vectors(it)->r;
    lq_shifts_flush(it->cg->backend, it->systems, it->n_systems, r, it->position);
    const lq_field newest = r[it->position];
    r[it->position] = r[0];
    r[0] = newest;
    it->position = 0;
}

/* One step of CG, with two dslashes and two global sums. D is anti-Hermitian, so
 *
 *     p^dagger (sigma - D^2) p = sigma |p|^2 + |D p|^2.
 *
 * Alpha is thus known after the first dslash, and the second can
 * update r as it goes. */
static void take_step(iteration *it)
{
    lq_backend *backend = it->cg->backend;
    const lq_krylov *v = vectors(it);
    const lq_field r = v->r[it->position], next_r = v->r[it->position + 1];
    const double sigma = it->systems[0].sigma;
    lq_step *step = &it->step;
    double sums[LQ_N_SUMS][LQ_N_RHS], shift_weight[LQ_N_RHS];

    for (int c = 0; c < LQ_N_RHS; c++)
        step->beta[c] = it->last_r2[c] > 0 ? it->r2[c] / it->last_r2[c] : 0;
    lq_xpay(backend, r, step->beta, v->p, NORM_P); /* p = r + beta p */
    lq_dslash(backend, v->Dp, v->p, NORM_DP);      /* Dp = D p */
    lq_allreduce_norms(backend, sums);

    for (int c = 0; c < LQ_N_RHS; c++) {
        const double curvature = sigma * sums[NORM_P][c] + sums[NORM_DP][c];
        const bool moving = curvature > 0 && iterated_residual(it, c) > FREEZE_MARGIN * it->target;
        step->last_alpha[c] = step->alpha[c];
        step->alpha[c] = moving ? it->r2[c] / curvature : 0;
        shift_weight[c] = -step->alpha[c] * sigma;
        it->last_r2[c] = moving ? it->r2[c] : 0;
    }
    /* r = r - alpha (sigma p - D Dp) */
    lq_dslash_axpby(backend, next_r, lq_weighted(step->alpha, v->Dp), lq_times(1, r),
                    lq_weighted(shift_weight, v->p), NORM_R);
    lq_shifts_step(it->systems, it->n_systems, step, it->position);
    lq_allreduce_norms(backend, sums);

    for (int c = 0; c < LQ_N_RHS; c++) {
        it->r2[c] = sums[NORM_R][c];
        lq_shifts_freeze(it->systems, it->n_systems, c,
                         FREEZE_MARGIN * it->cg->tolerance / iterated_residual(it, c));
    }
    backend->counts.iterations++;
    backend->counts.in_single += it->precision == LQ_SINGLE;
    if (++it->position == LQ_BATCH_STEPS) {
        flush(it);
        lq_save_if_due(&it->cg->save_hook);
    }
}

/* A reliable update: replace the iterated residual by the true one, b - (sigma - D^2) x of the
 * first system in double. With `fresh`, CG restarts from it, scaled to unit norm. A right-hand side
 * whose residual has drifted far restarts too, and its other shifts are then left to polishing. */
static void replace_residual(iteration *it, bool fresh)
{
    lq_cg *cg = it->cg;
    lq_backend *backend = cg->backend;
    lq_system *first = &it->systems[0];
    const lq_krylov *exact = &cg->vectors[LQ_DOUBLE];
    double sums[LQ_N_SUMS][LQ_N_RHS], weight[LQ_N_RHS];
    flush(it);
    lq_dslash(backend, exact->Dp, first->x, LQ_NO_SUM);
    lq_dslash_axpby(backend, exact->r[1], lq_times(1, exact->Dp), lq_times(1, cg->source),
                    lq_times(-first->sigma, first->x), NORM_R);
    lq_allreduce_norms(backend, sums);

    for (int c = 0; c < LQ_N_RHS; c++) {
        const double norm2 = first->residual2[c] = sums[NORM_R][c];
        double *unit = &it->step.unit[c];
        const double iterated2 = *unit * *unit * it->r2[c];
        if (fresh || !(norm2 <= MAX_DRIFT * MAX_DRIFT * iterated2)) {
            *unit = norm2 > 0 ? sqrt(norm2) : 1;
            it->last_r2[c] = 0;
            if (!fresh)
                lq_shifts_freeze(it->systems, it->n_systems, c, INFINITY);
        }
        weight[c] = 1 / *unit;
        it->r2[c] = norm2 * weight[c] * weight[c];
    }
    lq_convert(backend, vectors(it)->r[0], lq_weighted(weight, exact->r[1]));
    it->at_last_update = first->residual = worst_residual(it, first);
}

/* Go on in single precision, with the residual scaled to unit norm. */
static void switch_to_single(iteration *it)
{
    flush(it);
    const lq_krylov *from = vectors(it);
    double weight[LQ_N_RHS];
    for (int c = 0; c < LQ_N_RHS; c++) {
        weight[c] = it->r2[c] > 0 ? 1 / sqrt(it->r2[c]) : 1;
        it->step.unit[c] /= weight[c];
        it->r2[c] *= weight[c] * weight[c];
        it->last_r2[c] *= weight[c] * weight[c];
    }
    it->precision = LQ_SINGLE;
    lq_convert(it->cg->backend, vectors(it)->r[0], lq_weighted(weight, from->r[0]));
    lq_convert(it->cg->backend, vectors(it)->p, lq_weighted(weight, from->p));
    it->at_last_update = worst_residual(it, &it->systems[0]);
}

static bool may_use_single(const iteration *it, lq_compression compression)
{
    const lq_cg *cg = it->cg;
    const double sigma = it->systems[0].sigma;
    const bool small = sigma * (double)lq_global_volume(cg->backend->lattice) < SMALL_VOLUME;
    const double first = small ? worst_residual(it, &it->systems[0]) : 0;
    const double second = it->n_systems > 1 ? worst_residual(it, &it->systems[1]) : 0;
    return sigma >= SINGLE_RANGES[compression].min_sigma &&
           second <= SINGLE_RANGES[compression].second * cg->tolerance &&
           first <=
               SINGLE_RANGES[compression].first * cg->tolerance / (sigma < LIGHT_SIGMA ? 10 : 1);
}

static void lower_precision(iteration *it)
{
    if (it->precision == LQ_DOUBLE && may_use_single(it, LQ_UNCOMPRESSED))
        switch_to_single(it);
    lq_compression *now = &it->cg->backend->compression;
    while (*now < LQ_ALL_COMPRESSED && may_use_single(it, *now + 1))
        ++*now;
}

/* Step until it is time to look at the true residual; the iterated one aims at `goal`. */
static void iterate(iteration *it, bool mixed, double goal)
{
    lq_cg *cg = it->cg;
    while (cg->backend->counts.iterations < cg->last_iteration) {
        if (mixed)
            lower_precision(it);
        take_step(it);
        const double residual = worst_residual(it, &it->systems[0]);
        tc_progress(lq_fraction_solved(residual, it->target),
                    "mass %g: iteration %ld, residual %.1e", sqrt(it->systems[0].sigma) / 2,
                    cg->backend->counts.iterations, residual);
        if (!(residual > goal) ||
            (it->precision == LQ_SINGLE && residual < UPDATE_REDUCTION * it->at_last_update))
            return;
    }
}

/* A heavy mass's solution is tiny far from the source, where a residual at the tolerance would
 * spoil it. It also gains a digit in a few steps, so masses above 0.1 go up to 50 times further. */
static double heavy_mass_margin(double sigma)
{
    const double heavy_sigma = 0.04;
    return fmin(fmax(heavy_sigma / sigma, 2 * FREEZE_MARGIN), 1);
}

void lq_cg_run(lq_cg *cg, lq_system systems[], int n_systems, bool mixed)
{
    iteration it = {.cg = cg, .systems = systems, .n_systems = n_systems};
    it.target = cg->tolerance * heavy_mass_margin(systems[0].sigma);
    cg->backend->compression = LQ_UNCOMPRESSED;
    lq_shifts_start(systems, n_systems);
    replace_residual(&it, true);
    double best = systems[0].residual;
    for (int stalls = 0; stalls < MAX_STALLS && systems[0].residual > it.target &&
                         cg->backend->counts.iterations < cg->last_iteration;) {
        iterate(&it, mixed, fmax(AIM * it.target * pow(STALL_AIM, stalls), SMALLEST_GOAL));
        replace_residual(&it, false);
        cg->backend->counts.reliable_updates++;
        stalls = systems[0].residual < best / 2 ? 0 : stalls + 1;
        best = fmin(best, systems[0].residual);
    }
}

lq_cg lq_cg_open(const lq_equation *equation, lq_field source, const double source_norm2[LQ_N_RHS])
{
    lq_backend *backend = equation->backend;
    lq_cg cg = {backend, source, .tolerance = equation->tolerance,
                .last_iteration = equation->last_iteration, .save_hook = equation->save_hook};
    for (lq_precision p = LQ_DOUBLE; p <= lq_lowest_precision(backend); p++) {
        lq_krylov *v = &cg.vectors[p];
        for (size_t i = 0; i < TC_COUNT(v->r); i++)
            v->r[i] = lq_new_field(backend, source.parity, p);
        v->p = lq_new_field(backend, source.parity, p);
        v->Dp = lq_new_field(backend, !source.parity, p);
    }
    for (int c = 0; c < LQ_N_RHS; c++)
        cg.source_norm2[c] = source_norm2[c];
    return cg;
}

void lq_cg_close(lq_cg *cg)
{
    lq_backend *backend = cg->backend;
    for (lq_precision p = LQ_DOUBLE; p <= lq_lowest_precision(backend); p++) {
        const lq_krylov *v = &cg->vectors[p];
        for (size_t i = 0; i < TC_COUNT(v->r); i++)
            lq_free_field(backend, v->r[i]);
        lq_free_field(backend, v->p);
        lq_free_field(backend, v->Dp);
    }
}
