#include "namd-kernel/simulation/piston.h"

#include "common/base/memory.h"
#include "common/base/ranks.h"
#include "namd-kernel/integrator/noise.h"
#include "namd-kernel/integrator/piston.h"
#include "namd-kernel/pme/ewald.h"
#include "namd-kernel/simulation/observables.h"
#include "namd-kernel/system/units.h"

#include <string.h>

enum { OPENING, CLOSING };

/* The slowest force acts once in a block of so many steps, and so does the scaling. */
static long block_length(const md_simulation *s)
{
    return s->system.pme.order ? s->settings->pme_interval : s->settings->pair_interval;
}

/* How many axes share a strain rate in the piston's equation. */
static double n_joined_axes(const md_settings *settings)
{
    return settings->piston.is_flexible ? 1 : 3;
}

/* kT over the piston's mass, which is d N kT period^2. */
static double rate_variance(const md_simulation *s)
{
    const md_mobility *mobility = &s->system.mobility;
    const long n_degrees = md_degrees_of_freedom(s), n_held = mobility->n_degrees - n_degrees;
    const long n_scaled =
        md_uses_group_pressure(s->settings) ? 3 * mobility->n_free_groups - n_held : n_degrees;
    return 3 / (n_joined_axes(s->settings) * (double)TC_MAX(n_scaled, 3) *
                pow(s->settings->piston.period_fs, 2));
}

/* Friction and noise act only at the ends of a block. */
static md_piston_friction friction_of(const md_simulation *s, int half)
{
    if (s->step % block_length(s) != 0)
        return (md_piston_friction){.kept = 1};
    const md_piston_settings *piston = &s->settings->piston;
    const double duration = (double)block_length(s) * s->settings->timestep_fs / 2;
    const double kept = exp(-duration / piston->decay_fs);
    md_piston_friction friction = {.kept = kept};
    md_vector normal;
    md_noise(s->seed, half, md_noise_step(s), MD_PISTON_STREAM, normal);
    for (int k = 0; k < 3; k++) {
        const bool follows_x = !piston->is_flexible || (k == 1 && piston->keeps_ratio);
        friction.noise[k] = sqrt((1 - kept * kept) * rate_variance(s)) * normal[follows_x ? 0 : k];
    }
    return friction;
}

/* The PME grid keeps its points, so it may become a quarter coarser than a run may start with. */
static double longest_vector(const md_system *system, int axis)
{
    const md_pme_grid *grid = &system->pme;
    return grid->order ? 1.25 * grid->size[axis] *
                             md_pme_widest_spacing(grid->order, system->model.beta, INFINITY)
                       : INFINITY;
}

static bool scales_next(const md_simulation *s)
{
    return s->step % block_length(s) == block_length(s) / 2;
}

/* A surface tension of 1 dyn/cm across 1 angstrom is 100 bar. */
static md_piston_step plan_step(const md_simulation *s)
{
    const md_piston_settings *piston = &s->settings->piston;
    const md_cell *cell = &s->system.cell;
    const long n = block_length(s);
    const double timestep = s->settings->timestep_fs;
    const double over_mass = rate_variance(s) / (MD_BOLTZMANN * piston->temperature);
    const double tension =
        piston->surface_tension != 0 ? 100 * piston->surface_tension / cell->basis[2][2] : 0;
    md_piston_step step = {.cell = *cell,
                           .closing = friction_of(s, CLOSING),
                           .opening = friction_of(s, OPENING),
                           .response = timestep / 2 * n_joined_axes(s->settings) * over_mass,
                           .scaling_fs = scales_next(s) ? (double)n * timestep : 0,
                           .is_flexible = piston->is_flexible,
                           .keeps_ratio = piston->keeps_ratio,
                           .least_width = 2 * s->system.model.cutoff,
                           .pair_weight = s->last_request.pair_weight,
                           .pme_weight = s->pending.pme_weight,
                           .tail_virial = s->system.tail.virial / md_cell_volume(cell)};
    for (int k = 0; k < 3; k++) {
        step.target[k] = (piston->target_bar - (k < 2 ? tension : 0)) / MD_PRESSURE_UNIT_BAR;
        step.is_held[k] =
            (piston->keeps_area && k < 2) || (piston->fixes_axes && piston->is_fixed[k]);
        step.longest[k] = longest_vector(&s->system, k);
    }
    return step;
}

bool md_piston_is_on_device(const md_simulation *s)
{
    return s->backend->move_piston && tc_rank_count() == 1;
}

bool md_piston_needs_motion(const md_simulation *s)
{
    return !md_piston_is_on_device(s) && (!s->backend->is_asynchronous || scales_next(s));
}

void md_piston_open_step(md_simulation *s, md_update *update)
{
    const md_piston_step step = plan_step(s);
    update->shifts = step.scaling_fs > 0;
    if (s->pending.sums_motion) {
        if (md_piston_is_on_device(s))
            s->backend->move_piston(s->state, &step, &s->piston);
        s->pending.piston = step;
        s->pending.has_piston = true;
        return;
    }
    md_cell scaled;
    s->piston = md_piston_open(&step, s->motion.pressure_volume, step.cell.strain_rate, &scaled);
    memcpy(s->system.cell.strain_rate, s->piston.rate, sizeof s->piston.rate);
    memcpy(update->scaling.now, s->piston.scale, sizeof s->piston.scale);
}

void md_piston_close_step(md_simulation *s)
{
    const md_piston_step step = plan_step(s);
    md_piston_close(&step, s->motion.pressure_volume, s->system.cell.strain_rate);
}

char *md_piston_describe_fault(const md_simulation *s)
{
    const int axis = s->piston.axis, n_points = s->system.pme.size[axis];
    md_cell cell = s->system.cell;
    md_cell_scale(&cell, s->piston.scale);
    if (s->piston.fault == MD_CELL_TOO_SMALL)
        return tc_format("the cell would become too small for the cutoff of %g: across vector %d "
                         "its faces would be %g angstrom apart, less than twice that",
                         s->system.model.cutoff, axis + 1, cell.width[axis]);
    if (s->piston.fault == MD_CELL_TOO_LARGE)
        return tc_format("the cell would outgrow the PME grid: along vector %d its %d points would "
                         "be %.3g angstrom apart",
                         axis + 1, n_points,
                         sqrt(md_dot(cell.basis[axis], cell.basis[axis])) / n_points);
    return tc_format("the cell would collapse or grow without bound; minimize first, or raise "
                     "langevinPistonPeriod");
}
