/* piston.h: the arithmetic of the Langevin piston, for the host and the GPU. `pressure_volume` is
 * the diagonal of the pressure times the volume, at the step that ends. */
#ifndef MD_INTEGRATOR_PISTON_H
#define MD_INTEGRATOR_PISTON_H

#include "namd-kernel/backend/piston_step.h"
#include "namd-kernel/backend/update.h"
#include "namd-kernel/system/energies.h"

/* Along one axis. The forces count with the weights of their impulses. It is linear in both arrays,
 * so it also serves for parts of their sums. */
TC_INLINE double md_pressure_volume(const double energies[], const double stats[], int axis,
                                    double pair_weight, double pme_weight)
{
    const double *virial = energies + md_diagonal(axis);
    return stats[MD_STAT_PUSH + axis] + virial[MD_BONDED_VIRIAL] +
           pair_weight * virial[MD_PAIR_VIRIAL] + pme_weight * virial[MD_MESH_VIRIAL];
}

TC_INLINE void md_piston_damp(const md_piston_friction *friction, double rate[3])
{
    for (int k = 0; k < 3; k++)
        rate[k] = friction->kept * rate[k] + friction->noise[k];
}

TC_INLINE void md_piston_push(const md_piston_step *step, const double pressure_volume[3],
                              double rate[3])
{
    const double volume = md_cell_volume(&step->cell);
    for (int k = 0; k < 3; k++)
        rate[k] += step->response * (pressure_volume[k] - step->target[k] * volume);
}

/* Axes that move together take their mean rate, and so feel their mean pressure. */
TC_INLINE void md_piston_tie_axes(const md_piston_step *step, double rate[3])
{
    if (!step->is_flexible)
        rate[0] = rate[1] = rate[2] = (rate[0] + rate[1] + rate[2]) / 3;
    else if (step->keeps_ratio)
        rate[0] = rate[1] = (rate[0] + rate[1]) / 2;
    for (int k = 0; k < 3; k++)
        rate[k] = step->is_held[k] ? 0 : rate[k];
}

/* The second half of the step that ends. */
TC_INLINE void md_piston_close(const md_piston_step *step, const double pressure_volume[3],
                               double rate[3])
{
    md_piston_push(step, pressure_volume, rate);
    md_piston_damp(&step->closing, rate);
    md_piston_tie_axes(step, rate);
}

TC_INLINE md_cell_fault md_fault_along(const md_piston_step *step, const md_cell *cell, int axis)
{
    const double length = sqrt(md_dot(cell->basis[axis], cell->basis[axis]));
    return !(length < MD_LARGEST_COORDINATE)       ? MD_CELL_COLLAPSES
           : cell->width[axis] < step->least_width ? MD_CELL_TOO_SMALL
           : length > step->longest[axis]          ? MD_CELL_TOO_LARGE
                                                   : MD_CELL_FITS;
}

/* The first half of the next step, from the rates that md_piston_close() gave. `scaled` gets the
 * cell after its drift. */
TC_INLINE md_piston_outcome md_piston_open(const md_piston_step *step,
                                           const double pressure_volume[3], const double rate[3],
                                           md_cell *scaled)
{
    md_piston_outcome next = {{rate[0], rate[1], rate[2]}, {1, 1, 1}, MD_CELL_FITS, 0};
    md_piston_damp(&step->opening, next.rate);
    md_piston_push(step, pressure_volume, next.rate);
    md_piston_tie_axes(step, next.rate);
    *scaled = step->cell;
    if (step->scaling_fs == 0)
        return next;
    for (int k = 0; k < 3; k++)
        next.scale[k] = exp(step->scaling_fs * next.rate[k]);
    if (!md_cell_scale(scaled, next.scale))
        next.fault = MD_CELL_COLLAPSES;
    for (int axis = 0; axis < 3; axis++)
        if (!next.fault) {
            next.fault = md_fault_along(step, scaled, axis);
            next.axis = axis;
        }
    for (int k = 0; k < 3; k++)
        next.rate[k] = next.fault ? rate[k] : next.rate[k];
    return next;
}

/* Both, from the rates of the step's cell. */
TC_INLINE md_piston_outcome md_piston_move(const md_piston_step *step,
                                           const double pressure_volume[3], md_cell *scaled)
{
    const double *before = step->cell.strain_rate;
    md_vector rate = {before[0], before[1], before[2]};
    md_piston_close(step, pressure_volume, rate);
    return md_piston_open(step, pressure_volume, rate, scaled);
}

#endif
