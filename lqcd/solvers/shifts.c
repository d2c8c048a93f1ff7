#include "lqcd/solvers/shifts.h"

static void clear_update(lq_system *system)
{
    system->pending = false;
    system->update = (lq_shift_update){system->x.data, system->p.data, .to_p = {{1, 1, 1}}};
}

void lq_shifts_start(lq_system systems[], int n_systems)
{
    for (int s = 0; s < n_systems; s++) {
        clear_update(&systems[s]);
        for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
            systems[s].zeta[rhs] = systems[s].ratio[rhs] = 1;
    }
}

/* The recurrence of multi-shift CG. It is written for the ratio of successive zetas, because zeta
 * itself can underflow. */
static void step_rhs(lq_system *system, double offset, const lq_step *step, int position, int c)
{
    const double alpha = step->alpha[c], beta = step->beta[c], last_ratio = system->ratio[c];
    const double memory = beta == 0 ? 0 : alpha * beta / step->last_alpha[c] * (1 - last_ratio);
    const double ratio = 1 / (1 + offset * alpha + memory);

    lq_shift_update *update = &system->update;
    for (int j = 0; j <= position; j++)
        update->to_p[j][c] *= beta * last_ratio * last_ratio;
    update->to_p[1 + position][c] = system->zeta[c] * step->unit[c];
    for (int j = 0; j <= 1 + position; j++)
        update->to_x[j][c] += alpha * ratio * update->to_p[j][c];

    system->zeta[c] *= ratio;
    system->ratio[c] = ratio;
    system->pending = true;
}

void lq_shifts_step(lq_system systems[], int n_systems, const lq_step *step, int position)
{
    for (int s = 0; s < n_systems; s++)
        for (int rhs = 0; rhs < LQ_N_RHS; rhs++)
            if (step->alpha[rhs] != 0 && systems[s].zeta[rhs] != 0)
                step_rhs(&systems[s], systems[s].sigma - systems[0].sigma, step, position, rhs);
}

void lq_shifts_freeze(lq_system systems[], int n_systems, int rhs, double zeta)
{
    for (int s = 1; s < n_systems; s++)
        if (systems[s].zeta[rhs] <= zeta)
            systems[s].zeta[rhs] = 0;
}

void lq_shifts_flush(lq_backend *backend, lq_system systems[], int n_systems,
                     const lq_field residuals[], int n_steps)
{
    lq_multishift_batch batch = {.precision = residuals[0].precision};
    for (int j = 0; j < LQ_BATCH_STEPS; j++)
        batch.residual[j] = residuals[j < n_steps ? j : 0].data;
    for (int s = 0; s < n_systems; s++) {
        if (systems[s].pending)
            batch.shift[batch.n_shifts++] = systems[s].update;
        clear_update(&systems[s]);
        if (batch.n_shifts == LQ_BATCH_SHIFTS || (s == n_systems - 1 && batch.n_shifts > 0)) {
            backend->ops->multishift_update(backend, &batch);
            batch.n_shifts = 0;
        }
    }
}
